"""Costs on which runs or labs disagree."""

import polars as pl

from nasrepo.repo_core.metrics import COUNT, Metric
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.queries.selection import Scope

# Counts differ only by their rounding. Timings also differ by chance, and trainings by machine.
_ROUNDING, _NOISE = 0.01, 0.25
_SHOWN = 3


def costs_differ(metric: Metric, first: pl.Expr, second: pl.Expr) -> pl.Expr:
    """Whether two values of a cost are too far apart to be the same network's, measured alike."""
    allowed = _ROUNDING if metric.unit == COUNT else _NOISE
    return (first - second).abs() > allowed * pl.max_horizontal(first.abs(), second.abs())


def own_first(figures: pl.DataFrame) -> pl.DataFrame:
    """For each `spelling_id`, the rows that are the selected labs' (`is_own`), or else all."""
    return figures.filter(pl.col("is_own") == pl.col("is_own").max().over("spelling_id"))


def note_disagreeing(
    scope: Scope, values: pl.DataFrame, outcome: str = "Each value is their mean."
) -> None:
    """Name the spellings with differing costs. `values` has spelling, lab_id and value."""
    metric, value = scope.metric, pl.col("value")
    if not metric.is_cost:
        return
    each = pl.col("spelling_id")
    rows = values.filter(costs_differ(metric, value.min().over(each), value.max().over(each)))
    if rows.is_empty():
        return
    labs = dict(scope.coverage["lab_id", "lab"].iter_rows())
    spellings, lines = rows["spelling"].unique().sort(), []
    for spelling in spellings[:_SHOWN]:
        ends = rows.filter(spelling=spelling).sort("value", "lab_id")[[0, -1]]
        low, high = (
            f"{figure:,.0f} (lab {labs[lab]})"
            if figure >= 1000
            else f"{figure:.4g} (lab {labs[lab]})"
            for figure, lab in ends["value", "lab_id"].iter_rows()
        )
        lines.append(f"\n  {spelling}: {low} and {high}")
    counted = f"{len(spellings):,} {'spelling' if len(spellings) == 1 else 'spellings'}"
    note(f"Runs disagree on the {metric.name} of {counted}. {outcome}{''.join(lines)}")
