"""Values that were probably given in another unit than the stated one."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nasrepo.repo_core.metrics import FRACTION
from nasrepo.repo_core.protocols import chance
from nasrepo.repo_core.queries.survey import Series
from nasrepo.reports.audit.agreement import Pair
from nasrepo.reports.audit.findings import FAULT, Finding, about, named
from nasrepo.reports.number_text import figure

SLIP = 300
"""Units lie a thousandfold apart; networks of other sizes, and other devices, far less."""
_MINUTES_SLIP = 40
_MIN_COUNT = 1000
_ADVICE = "Import the file again with --unit and --replaces."


def is_off(times: float) -> pl.Expr:
    ratio = pl.col("value") / pl.col("expected")
    return (ratio > 0) & ratio.is_finite() & ((ratio > times) | (ratio < 1 / times))


def check(series: Series) -> Iterator[Finding]:
    """Find signs of a wrong unit in one series."""
    runs, value = series.runs, pl.col("value")
    if series.metric.unit == FRACTION:
        guess = chance(series.task) or 0
        is_all_small = (value.max() <= 0.01) & ((value.median() - guess).abs() > guess / 4)
        rows = runs.filter((value > 0) & (is_all_small | (value < guess / 5)))
        rows = rows.with_columns(expected=100 * value)
        cause = "so low that they look like fractions read as percent"
    elif series.metric.name == "params" and series.stored.parameters(runs).max():
        rows = runs.with_columns(expected=series.stored.parameters(runs)).filter(is_off(SLIP))
        cause = f"{_times(rows)} the computed count"
    elif series.metric.is_cost:
        # A cell without any operation may cost next to nothing.
        rows = runs.filter(series.stored.at(runs)["depth"] > 1)
        rows = rows.with_columns(expected=value.quantile(0.5)).filter(is_off(SLIP))
        cause = f"{_times(rows)} the median"
        if series.metric.name in ("params", "flops") and rows.is_empty():
            rows = runs.filter((value > 0) & (value < _MIN_COUNT))
            cause = "too small for a count, and may be millions"
    else:
        return
    if len(rows):
        example = figure(rows["value"][0], series.metric)
        text = f"{len(rows):,} of {len(runs):,} values, such as {example}, are {cause}. {_ADVICE}"
        yield about(series, FAULT, "unit", text, rows, len(runs))


def check_pair(pair: Pair) -> Iterator[Finding]:
    """Find signs of a wrong unit by comparison with another lab's or protocol's values."""
    series, other, rows = pair.series, pair.other, pair.rows
    ours, theirs = (np.median(rows[name].to_numpy()) for name in ("value", "expected"))
    if series.metric.unit == FRACTION:
        if pair.spearman_range()[1] < 0 and abs(1 - ours - theirs) < abs(ours - theirs) / 2:
            series, other = (series, other) if ours < theirs else (other, series)
            if series is not pair.series:
                rows = rows.select("spelling_id", value="expected", expected="value")
            text = f"These look like error rates: they mirror {named(other)}."
            yield about(series, FAULT, "unit", text, rows, len(rows), other)
        return

    times, scope = SLIP, ""
    if series.metric.name == "train_time":
        if series.epochs and other.epochs:
            rows = rows.with_columns(pl.col("expected") * series.epochs / other.epochs)
            times, scope = _MINUTES_SLIP, " for as many epochs"
        else:
            times *= 3
    off = rows.filter(is_off(times))
    # A single loss may explode, but not most of them.
    if len(off) > (0 if series.metric.is_cost else len(rows) / 2):
        text = (
            f"{len(off):,} of {len(rows):,} values are {_times(off)} those of {named(other)}"
            f"{scope}, so one of the two has the wrong unit. {_ADVICE}"
        )
        yield about(series, FAULT, "unit", text, off, len(rows), other)


def _times(rows: pl.DataFrame) -> str:
    ratio = rows.select((pl.col("value") / pl.col("expected")).quantile(0.5)).item() or 1
    rounded = f"{float(f'{max(ratio, 1 / ratio):.2g}'):,.0f}"
    return f"about {rounded} times" if ratio >= 1 else f"about 1/{rounded} of"
