"""Columns that agree to the last digit more often than chance allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import polars as pl

from nasrepo.repo_core.copied_values import copied_rows, may_coincide, without_perfect_scores
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.metrics import COUNT
from nasrepo.repo_core.queries.averaging import mean_per
from nasrepo.repo_core.queries.survey import Series
from nasrepo.reports.audit.findings import FAULT, WARNING, Finding, about, named

_MAX_RUNS = 5
"""Only this many runs of each spelling are compared."""


@dataclass(frozen=True)
class _Column:
    """One value for each spelling, in the order of the spellings' ids."""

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
    is_same_source = (series.lab, series.protocol) == (other.lab, other.protocol)
    return not (is_same_source and may_coincide(series.metric.name, other.metric.name))


def _columns(series: Series) -> Iterator[_Column]:
    """Each spelling's first run, its second and so on, its stated mean, and its runs' mean."""
    rows = without_perfect_scores(series.values.filter(~pl.col("diverged")), series.metric)
    rows = rows.with_columns(slot=pl.int_range(pl.len()).over("spelling_id", "is_mean"))
    parts = rows.filter(pl.col("slot") < _MAX_RUNS).sort("is_mean", "slot", "spelling_id")
    found = parts.partition_by("is_mean", "slot")
    if rows["slot"].max() and rows["counts"].any():
        means = mean_per(rows.filter("counts")["spelling_id", "value"], "spelling_id")
        found.append(means.with_columns(tolerance=1e-12, is_mean=True))
    for part in found:
        tolerance = float(np.median(part["tolerance"].to_numpy()))
        ids, values = (part[name].to_numpy() for name in ("spelling_id", "value"))
        yield _Column(ids, values, tolerance, not part["is_mean"][0])


def _most_copied(pairs: Iterator[tuple[_Column, _Column]]) -> tuple[pl.DataFrame, int]:
    found = (_copied(*pair) for pair in pairs)
    return max(found, key=lambda each: len(each[0]), default=(pl.DataFrame(), 0))


def _copied(column: _Column, other: _Column) -> tuple[pl.DataFrame, int]:
    """Return the copied rows, and how many spellings the two columns share."""
    at = np.searchsorted(other.spellings, column.spellings).clip(max=len(other.spellings) - 1)
    shared = other.spellings[at] == column.spellings
    ours, theirs = column.values[shared], other.values[at[shared]]
    equal = copied_rows(ours, theirs, max(column.tolerance, other.tolerance))
    if equal is None:
        return pl.DataFrame(), 0
    rows = {"spelling_id": column.spellings[shared], "value": ours, "expected": theirs}
    return pl.DataFrame(rows).filter(equal), len(ours)
