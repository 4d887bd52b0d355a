"""Runs and twins that differ from each other far more than seeds usually do."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.queries.survey import Series
from nasrepo.repo_core.wording import counted
from nasrepo.reports.audit.findings import NOTE, WARNING, Finding, about
from nasrepo.reports.number_text import difference, figure

_STRAY_RUN, _STRAY_TWIN = 8, 6
"""Standard deviations. Seed noise has long tails."""
_MIN_GROUPS, _GROUPS_PER_BAND, _MAX_BANDS = 5, 30, 20
_MIN_FOR_RECORDS, _RECORDS = 50, 3


def check(series: Series) -> Iterator[Finding]:
    if series.metric.is_cost:
        return
    runs = series.runs
    diverged = runs.filter("diverged")
    if len(diverged):
        wired = (series.stored.at(diverged)["n_edges"] > 0).sum()
        text = f"{len(diverged):,} of {counted(len(runs), 'run')} ended at chance level"
        if wired < len(diverged):
            text += f", {len(diverged) - wired:,} of them in cells with no path"
        yield about(series, NOTE, "diverged", f"{text}.", diverged, len(runs))

    sound = runs.filter(~pl.col("diverged"))
    singles = sound.filter(~pl.col("is_mean"))
    seeds = _Noise.within(singles, "spelling_id")
    if seeds:
        strays = seeds.strays(singles.with_columns(runs=1), "spelling_id", _STRAY_RUN)
        if len(strays):
            text = (
                f"{len(strays):,} of {counted(len(singles), 'run')} lie far from their spelling's "
                f"other runs, {_extent(series, strays, seeds, 'seeds')}."
            )
            yield about(series, NOTE, "outlier", text, strays, len(singles))

    spellings = series.spellings.filter(~pl.col("diverged"))
    if not seeds:
        spellings = spellings.with_columns(runs=1)
    if noise := seeds or _Noise.within(spellings, "architecture_id", sound):
        strays = noise.strays(spellings, "architecture_id", _STRAY_TWIN)
        if len(strays):
            usual = "seeds" if seeds else "twins"
            text = (
                f"{len(strays):,} of {counted(len(spellings), 'spelling')} lie far from their "
                f"twins, {_extent(series, strays, noise, usual)}."
            )
            yield about(series, NOTE, "twins", text, strays, len(spellings))
    yield from _records(series, sound)


class _Noise:
    """The usual deviation within groups, by level: poor networks vary more than good ones."""

    def __init__(self, levels: Array, deviations: Array) -> None:
        self.levels, self.deviations = levels, deviations

    @staticmethod
    def within(
        rows: pl.DataFrame, group: str, source: pl.DataFrame | None = None
    ) -> "_Noise | None":
        # The median of a sample's deviation lies below the true one by this factor.
        bias = (1 - 2 / (9 * (pl.len() - 1))) ** 1.5
        groups = (
            rows.filter(pl.col(group).is_duplicated())
            .group_by(group)
            .agg(level=pl.median("value"), deviation=pl.std("value") / bias)
            .filter(pl.col("deviation") > 0)
            .sort("level", "deviation")
        )
        if len(groups) < _MIN_GROUPS:
            return None
        n_bands = int(np.clip(len(groups) // _GROUPS_PER_BAND, 1, _MAX_BANDS))
        bands = np.array_split(groups["level", "deviation"].to_numpy(), n_bands)
        levels, deviations = np.array([np.median(band, axis=0) for band in bands]).T
        rounding = np.median((rows if source is None else source)["tolerance"].to_numpy())
        return _Noise(levels, np.maximum(deviations, rounding))

    def strays(self, rows: pl.DataFrame, group: str, limit: float) -> pl.DataFrame:
        """The rows that are over `limit` usual deviations from their group's median."""
        rows = rows.with_columns(expected=pl.median("value").over(group))
        usual = np.interp(rows["expected"], self.levels, self.deviations) / rows["runs"].sqrt()
        return rows.filter((rows["value"] - rows["expected"]).abs() > limit * usual)


def _extent(series: Series, strays: pl.DataFrame, noise: _Noise, usual: str) -> str:
    furthest = np.abs((strays["value"] - strays["expected"]).to_numpy()).max()
    by, typical = (
        difference(float(each), series.metric, "")
        for each in (furthest, np.median(noise.deviations))
    )
    return f"by up to {by}; {usual} usually deviate by {typical}"


def _records(series: Series, runs: pl.DataFrame) -> Iterator[Finding]:
    """Find runs that are far better than all others, as a typing error would make them."""
    if len(runs) < _MIN_FOR_RECORDS:
        return
    runs = runs.sort("value", descending=series.metric.higher_is_better)
    values = runs["value"].to_numpy()
    middle_half = np.ptp(np.quantile(values, [0.25, 0.75]))
    for ahead in range(_RECORDS, 0, -1):
        best_tenth = abs(values[ahead] - values[max(len(values) // 10, _MIN_FOR_RECORDS // 2)])
        if abs(values[ahead - 1] - values[ahead]) > max(1.5 * best_tenth, middle_half) > 0:
            best, following = (figure(values[at], series.metric) for at in (0, ahead))
            text = f"{best} is far better than the rest, which begin at {following}."
            rows = runs.head(ahead).with_columns(expected=values[ahead])
            yield about(series, WARNING, "outlier", text, rows, len(runs))
            return
