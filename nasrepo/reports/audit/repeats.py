"""Runs of one spelling that agree in every figure, as when a seed's row was pasted twice.

`copies` compares whole columns, and needs several equal values. Here one pair of runs may be
enough, because all of their figures are weighed together.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from nasrepo.repo_core.copied_values import SINGLE_PRECISION, may_repeat_another
from nasrepo.repo_core.metrics import COUNT, FRACTION
from nasrepo.repo_core.queries.survey import Series
from nasrepo.reports.audit.findings import NOTE, WARNING, Finding, about

_NOTE_BELOW, _WARNING_BELOW = 0.25, 0.02
"""The share of the agreeing runs that chance alone would explain."""
_USUAL_DIFFERENCE = 0.002
"""Between two seeds, as a share of the value. It stands in where no two runs differ."""
_LARGEST_TEST_SET, _VALUES_TRIED = 50_000, 20


def check(everything: Sequence[Series]) -> Iterator[Finding]:
    """At most one finding for each lab, protocol and space."""
    groups = defaultdict(list)
    for series in everything:
        if series.metric.unit != COUNT:
            groups[series.space.name, series.protocol, series.lab].append(series)
    for group in groups.values():
        names = {each.metric.name for each in group}
        scores = [
            each
            for each in group
            if not each.metric.is_cost and not may_repeat_another(each.metric.name, names)
        ]
        costs = [each for each in group if each.metric.is_cost]
        if not scores:
            continue
        # Equal times are further evidence, but different ones do not clear equal accuracies.
        found = filter(None, [_finding(scores), _finding(scores + costs) if costs else None])
        yield from sorted(found, key=lambda each: each.level != WARNING)[:1]


def _finding(group: Sequence[Series]) -> Finding | None:
    runs = _runs(group)
    if runs.is_empty():
        return None
    names = [str(at) for at in range(len(group))]
    copies = []
    # Runs are compared with those that have the same metrics.
    for _, alike in runs.group_by(pl.col(names).is_null(), maintain_order=True):
        held = {n: each for n, each in zip(names, group, strict=True) if not alike[n].has_nulls()}
        if any(not each.metric.is_cost for each in held.values()):
            copies += _unlikely_copies(alike, held)
    if not copies:
        return None
    rows = pl.concat(copies)
    at = next(at for at, name in enumerate(names) if rows[name].count())
    shared = [each.metric.name for n, each in zip(names, group, strict=True) if rows[n].count()]
    rows = rows.with_columns(value=pl.col(names[at]), expected=pl.col(names[at]))
    spellings = group[at].stored.at(rows)["spelling"].unique(maintain_order=True)
    others = f" and {len(spellings) - 1:,} more" if len(spellings) > 1 else ""
    text = (
        f"{len(rows):,} runs agree with another run of their spelling in every figure "
        f"({', '.join(shared)}), in {spellings[0]}{others}. Copies understate the seed noise."
    )
    level = WARNING if (rows["by_chance"] < _WARNING_BELOW).all() else NOTE
    return about(group[at], level, "repeated", text, rows, len(runs))


def _runs(group: Sequence[Series]) -> pl.DataFrame:
    """spelling_id, run_id and a column a series, for the spellings that have several runs."""
    parts = [
        series.values.filter(~pl.col("is_mean"), ~pl.col("diverged"))
        .filter(pl.col("spelling_id").is_duplicated())
        .select("spelling_id", "run_id", pl.col("value").alias(str(at)))
        for at, series in enumerate(group)
    ]
    return pl.concat(parts, how="align_full")


def _unlikely_copies(runs: pl.DataFrame, figures: dict[str, Series]) -> list[pl.DataFrame]:
    """The runs that equal another, with the share that comes `by_chance`, unless that is large."""
    same = ["spelling_id", *figures]
    distinct = runs.unique(same, maintain_order=True)
    if len(distinct) == len(runs):
        return []
    expected = _pairs(runs, "spelling_id") * np.prod(
        [_chance_of_agreeing(distinct, name, series) for name, series in figures.items()]
    )
    share = float(expected) / (len(runs) - len(distinct))
    copies = runs.filter(pl.struct(same).is_duplicated()).with_columns(by_chance=share)
    return [copies] if share < _NOTE_BELOW else []


def _chance_of_agreeing(runs: pl.DataFrame, name: str, series: Series) -> float:
    """The chance that two independent runs of a spelling are equal in the column `name`."""
    values = runs[name].to_numpy()
    differences = runs.select(pl.col(name).diff().over("spelling_id").abs())[name].to_numpy()
    differences = differences[differences > 0]
    usual = np.median(differences if len(differences) else _USUAL_DIFFERENCE * abs(values))
    by_rounding = _resolution(series) / max(2 * usual, 1e-300)
    observed = _pairs(runs, "spelling_id", name) / max(_pairs(runs, "spelling_id"), 1)
    return min(max(by_rounding, observed), 1.0)


def _resolution(series: Series) -> float:
    """The step between possible values. For an accuracy, that is one test image."""
    rows = series.values.filter(~pl.col("is_mean"))
    values = rows["value"].head(100 * _VALUES_TRIED).unique(maintain_order=True)[:_VALUES_TRIED]
    rounding = np.median(rows["tolerance"].to_numpy())
    tolerance = max(rounding, SINGLE_PRECISION * abs(values.to_numpy()).max())
    if series.metric.unit != FRACTION:
        return float(2 * tolerance)
    sizes = np.arange(1, _LARGEST_TEST_SET + 1)[:, None]
    correct = sizes * values.to_numpy()
    fits = (abs(correct - np.rint(correct)) <= 1.001 * tolerance * sizes).all(axis=1)
    return float(max(2 * tolerance, 1 / (fits.argmax() + 1) if fits.any() else 0))


def _pairs(runs: pl.DataFrame, *columns: str) -> int:
    """How many pairs of runs agree in these columns."""
    counts = runs.group_by(columns).len()["len"].cast(pl.Int64)
    return int((counts * (counts - 1) // 2).sum())
