"""Two labs' values for the same networks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import atanh, isfinite, sqrt, tanh

import numpy as np
import polars as pl

from nasrepo.repo_core.queries.survey import Series
from nasrepo.repo_core.wording import counted
from nasrepo.reports.audit.findings import NOTE, WARNING, Finding, about, named
from nasrepo.reports.number_text import difference

_ENOUGH = 10
_POOR_SPEARMAN = 0.5
_SURE = 4.0
"""Standard errors."""
_FAR_IN_RANK = 0.3


@dataclass(frozen=True)
class Pair:
    """One metric of one task, measured twice. `series` came later than `other`."""

    series: Series
    other: Series
    per: str
    rows: pl.DataFrame
    """spelling_id, value, and the other's value as `expected`."""

    @property
    def offset(self) -> float:
        return float((self.rows["value"] - self.rows["expected"]).to_numpy().mean())

    @property
    def spearman(self) -> float | None:
        return spearman(self.rows["value"], self.rows["expected"])

    def spearman_range(self) -> tuple[float, float]:
        """An approximate 95% confidence interval of the Spearman correlation."""
        if self.spearman is None or len(self.rows) < _ENOUGH:
            return -1, 1
        centre = atanh(np.clip(self.spearman, -0.999, 0.999))
        margin = 2 / sqrt(len(self.rows) - 3)
        return tanh(centre - margin), tanh(centre + margin)


def spearman(first: pl.Series, second: pl.Series) -> float | None:
    """Spearman's rho, or None for fewer than three rows or for constant ones."""
    found = pl.select(pl.corr(pl.lit(first), pl.lit(second), method="spearman")).item()
    return found if len(first) > 2 and found is not None and isfinite(found) else None


def paired(series: Series, other: Series, per: str) -> Pair:
    ours, theirs = (s.spellings if per == "spelling" else s.architectures for s in (series, other))
    theirs = theirs.select(f"{per}_id", expected="value")
    rows = ours.join(theirs, on=f"{per}_id", maintain_order="left")
    return Pair(series, other, per, rows["spelling_id", "value", "expected"])


def pairs(everything: Sequence[Series]) -> Iterator[Pair]:
    """Pair the series that measure the same thing.

    They are matched by spelling, unless matching by architecture gives over twice as many rows.
    """
    for other, series in combinations(everything, 2):
        if (series.stored, series.task, series.metric) == (other.stored, other.task, other.metric):
            pair = paired(series, other, "spelling")
            if not series.metric.is_cost:
                twins = paired(series, other, "architecture")
                pair = twins if len(twins.rows) > 2 * len(pair.rows) else pair
            if len(pair.rows):
                yield pair


def check(pair: Pair) -> Iterator[Finding]:
    """A line on every pair of labs, which becomes a warning where they disagree."""
    series, other, shared = pair.series, pair.other, len(pair.rows)
    offset = difference(pair.offset, series.metric)
    text = f"{offset} from {named(other)} over {counted(shared, pair.per)}{_ranks(pair)}"
    if pair.per == "spelling" and not series.metric.is_cost:
        twins = paired(series, other, "architecture")
        if len(twins.rows) != shared:
            text += (
                f" (per architecture: {difference(twins.offset, series.metric)} over "
                f"{len(twins.rows):,}{_ranks(twins)})"
            )
    level, name, verdict = NOTE, "agreement", ""
    if pair.spearman_range()[1] < _POOR_SPEARMAN:
        level, name, verdict = WARNING, "disagreement", " They rank the networks differently."
    elif series.protocol == other.protocol and _is_shifted(pair):
        level, name = WARNING, "disagreement"
        verdict = " They state one protocol, so they are pooled, but the offset is no seed noise."
    found = about(series, level, name, f"{text}.{verdict}", pair.rows, shared, other)
    yield replace(found, offset=pair.offset, spearman=pair.spearman)

    apart = _far_apart(pair)
    if len(apart):
        text = (
            f"Ranks {len(apart):,} of {counted(shared, pair.per)} far from where {named(other)} "
            "does, though they agree closely on the others."
        )
        level = WARNING if len(apart) > shared / 50 else NOTE
        yield about(series, level, "disagreement", text, apart, shared, other)


def _ranks(pair: Pair) -> str:
    return "" if pair.spearman is None else f", Spearman {pair.spearman:.3f}"


def _is_shifted(pair: Pair) -> bool:
    """Whether one series lies above the other. It uses medians, to ignore diverged runs."""
    gaps = (pair.rows["value"] - pair.rows["expected"]).to_numpy()
    shift = abs(np.median(gaps))
    noise = 1.4826 * np.median(abs(gaps - np.median(gaps)))
    rounding = sum(np.median(each.runs["tolerance"]) for each in (pair.series, pair.other))
    least = max(noise / 2, _SURE * 1.25 * noise / sqrt(len(gaps)), rounding)
    return len(gaps) >= _ENOUGH and bool(shift > least)


def _far_apart(pair: Pair) -> pl.DataFrame:
    gaps = (pair.rows["value"].rank() - pair.rows["expected"].rank()).abs() / len(pair.rows)
    usual = np.median(gaps.to_numpy())
    is_far = gaps > max(_FAR_IN_RANK, 10 * usual)
    return pair.rows.filter(is_far & (len(gaps) >= 3 * _ENOUGH))
