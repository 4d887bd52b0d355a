"""Telling copied values from values that agree by chance, for imports and for the audit.

There are two tests. `mostly_equal` counts exact matches, so an import can apply it part by part to
a table of any size. `copied_rows` needs both columns in memory, but it allows for rounding and also
finds a copy of only some rows, so the audit uses it to compare different sources.
"""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import polars as pl

from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.metrics import FRACTION, Metric

SINGLE_PRECISION = 1e-7
"""The relative error of a value that was once held in single precision."""
_MIN_EXACT_MATCHES = 10
_MIN_DISTINCT_MATCHES = 5
_MAX_RELATIVE_ROUNDING = 0.002
"""Values that are rounded more coarsely than this agree without having been copied."""


def without_perfect_scores(rows: pl.DataFrame, metric: Metric) -> pl.DataFrame:
    """Drop the rows whose `value` is an accuracy of 1, which many runs reach in training."""
    return rows.filter(pl.col("value") < 1) if metric.unit == FRACTION else rows


def may_coincide(name: str, other: str) -> bool:
    """Whether two metrics of one run may be the same measurement.

    A run's best epoch may be its last, and its held-out images may be any of its other sets.
    """
    names = {each.removeprefix("best_") for each in (name, other)}
    return len(names) == 1 or any(each.startswith("heldout_") for each in names)


def may_repeat_another(name: str, names: Collection[str]) -> bool:
    """Whether the metric `name` is the `best_` or `heldout_` form of a metric among `names`."""
    plain_forms = {name.removeprefix("best_"), name.replace("heldout_", "test_")} - {name}
    return not plain_forms.isdisjoint(names)


def count_matches(is_equal: pl.Expr) -> list[pl.Expr]:
    """Aggregations for `mostly_equal`: the rows compared, the matches, and the matches' range."""
    equal = pl.col("value").filter(is_equal)
    counts = {"shared": pl.len(), "equal": is_equal.sum(), "low": equal.min(), "high": equal.max()}
    return [count.alias(name) for name, count in counts.items()]


def mostly_equal(
    counts: Iterable[pl.DataFrame], by: Sequence[str], out_of: Sequence[str]
) -> pl.DataFrame:
    """Add up the results of `count_matches`, and return the groups that are copies.

    Over half of the rows must match: either all of them, or enough to rule out chance. The matches
    must not all have one value, since runs that diverged all score alike.

    Args:
        counts: The counts of each part of a table.
        by: The columns that name a group.
        out_of: Those of them over which the number of compared rows is summed.
    """
    equal, shared = pl.col("equal"), pl.col("shared")
    totals = (
        pl.concat(counts)
        .group_by(by)
        .agg(equal.sum(), shared.sum(), pl.min("low"), pl.max("high"))
        .with_columns(shared.sum().over(out_of))
    )
    return totals.filter(
        equal > shared / 2,
        pl.col("low") < pl.col("high"),
        (equal == shared) | (equal >= _MIN_EXACT_MATCHES),
    ).sort(by)


def copied_rows(ours: Array, theirs: Array, tolerance: float) -> Array | None:
    """Mark the rows in which one column is a copy of the other, or return None if it is not.

    The differences between independent measurements spread over neighbouring values, so zero is
    hardly more common among them than the next most common one. A copy shows as a spike at zero.
    `tolerance` is half the last digit of the more coarsely rounded column.
    """
    if len(ours) < _MIN_DISTINCT_MATCHES:
        return None
    size = np.median(abs(ours))
    tolerance = 1.001 * max(tolerance, SINGLE_PRECISION * size, 1e-300)
    steps = np.rint((ours - theirs) / (2 * tolerance))
    equal = steps == 0
    # A value that many networks share, such as the chance level, is no sign of copying.
    distinct, repeats = np.unique(ours[equal], return_counts=True)
    if len(distinct) < _MIN_DISTINCT_MATCHES:
        return None
    # A small test set allows few accuracies, however many digits they are written with.
    rounding = np.diff(distinct).min() / 2 if repeats.mean() > 1.2 else 0
    by_chance = np.unique(steps[~equal], return_counts=True)[1].max(initial=0)
    is_spike = equal.sum() - repeats.max() >= 4 * by_chance + _MIN_DISTINCT_MATCHES - 1
    is_too_coarse = max(tolerance, rounding) > _MAX_RELATIVE_ROUNDING * size
    return equal if is_spike and not is_too_coarse else None
