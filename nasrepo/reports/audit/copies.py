"""Columns that agree to the last digit more often than chance allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import polars as pl

from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.metrics import COUNT, FRACTION
from nasrepo.repo_core.queries.survey import Series
from nasrepo.reports.audit.findings import FAULT, WARNING, Finding, about, named

_LEAST_EQUAL = 5
_MOST_RUNS = 5
_COARSEST = 0.002
"""Values rounded more than this, for their size, agree without having been copied."""


@dataclass(frozen=True)
class _Column:
    """A value a spelling, in the order of their ids."""

    spellings: Array
    values: Array
    tolerance: float
    is_run: bool


def check(everything: Sequence[Series]) -> Iterator[Finding]:
    columns = {each: list(_columns(each)) for each in everything if each.metric.unit != COUNT}
    for other, series in combinations(columns, 2):
        if not _are_independent(series, other):
            continue
        rows, shared = _most_copied(product(columns[series], columns[other]))
        if len(rows):
            text = (
                f"For {len(rows):,} of {shared:,} shared spellings, this equals the "
                f"{other.metric.name} of {named(other)} to the last digit. One is a copy."
            )
            yield about(series, FAULT, "copied", text, rows, shared, other)
    for series, own in columns.items():
        runs = [each for each in own if each.is_run and not series.metric.is_cost]
        rows, shared = _most_copied(combinations(runs, 2))
        if len(rows):
            text = (
                f"{len(rows):,} of {shared:,} spellings have one value in two runs, which "
                "understates the seed noise."
            )
            yield about(series, WARNING, "repeated", text, rows, shared)


def _are_independent(series: Series, other: Series) -> bool:
    """Whether the two should come from different measurements."""
    if series.stored is not other.stored or series.metric.unit != other.metric.unit:
        return False
    if series.metric.is_cost or other.metric.is_cost:
        return series.metric == other.metric and series.lab != other.lab
    # A run's best epoch may be its last, and its held-out images may be its test set.
    names = {each.metric.name.removeprefix("best_") for each in (series, other)}
    overlap = len(names) == 1 or any(name.startswith("heldout_") for name in names)
    return not (overlap and (series.lab, series.protocol) == (other.lab, other.protocol))


def _columns(series: Series) -> Iterator[_Column]:
    """Each spelling's first run, its second and so on, its stated mean, and its runs' mean."""
    rows = series.values.filter(~pl.col("diverged"))
    if series.metric.unit == FRACTION:  # many runs fit their training set perfectly
        rows = rows.filter(pl.col("value") < 1)
    rows = rows.with_columns(slot=pl.int_range(pl.len()).over("spelling_id", "is_mean"))
    parts = rows.filter(pl.col("slot") < _MOST_RUNS).sort("is_mean", "slot", "spelling_id")
    found = parts.partition_by("is_mean", "slot")
    if rows["slot"].max():
        means = rows.filter("counts").group_by("spelling_id", maintain_order=True)
        found.append(means.agg(pl.mean("value"), tolerance=1e-12, is_mean=True))
    for part in found:
        tolerance = float(np.median(part["tolerance"].to_numpy()))
        ids, values = (part[name].to_numpy() for name in ("spelling_id", "value"))
        yield _Column(ids, values, tolerance, not part["is_mean"][0])


def _most_copied(pairs: Iterator[tuple[_Column, _Column]]) -> tuple[pl.DataFrame, int]:
    found = (_copied(*pair) for pair in pairs)
    return max(found, key=lambda each: len(each[0]), default=(pl.DataFrame(), 0))


def _copied(column: _Column, other: _Column) -> tuple[pl.DataFrame, int]:
    """The copied rows, and how many the two share.

    Honest differences spread over neighbouring values, so zero is hardly more common among them
    than the next most common one.
    """
    at = np.searchsorted(other.spellings, column.spellings).clip(max=len(other.spellings) - 1)
    shared = other.spellings[at] == column.spellings
    ours, theirs = column.values[shared], other.values[at[shared]]
    if len(ours) < _LEAST_EQUAL:
        return pl.DataFrame(), 0
    size = np.median(abs(ours))
    # Single precision changes the eighth digit.
    tolerance = 1.001 * max(column.tolerance, other.tolerance, 1e-7 * size, 1e-300)
    steps = np.rint((ours - theirs) / (2 * tolerance))
    equal = steps == 0
    # A value that many networks share, such as a collapsed one's, is no sign of copying.
    distinct, repeats = np.unique(ours[equal], return_counts=True)
    if len(distinct) < _LEAST_EQUAL:
        return pl.DataFrame(), 0
    # A small test set allows few accuracies, however many digits they are written with.
    rounding = np.diff(distinct).min() / 2 if repeats.mean() > 1.2 else 0
    by_chance = np.unique(steps[~equal], return_counts=True)[1].max(initial=0)
    is_spike = equal.sum() - repeats.max() >= 4 * by_chance + _LEAST_EQUAL - 1
    if not is_spike or max(tolerance, rounding) > _COARSEST * size:
        return pl.DataFrame(), 0
    rows = {"spelling_id": column.spellings[shared], "value": ours, "expected": theirs}
    return pl.DataFrame(rows).filter(equal), len(ours)
