"""Values that do not belong to the networks beside which they stand.

Real results follow a network's operations and shape, at least roughly. Shuffled ones do not.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nasrepo.repo_core.metrics import FRACTION
from nasrepo.repo_core.queries.survey import Series
from nasrepo.reports.audit.agreement import Pair
from nasrepo.reports.audit.findings import FAULT, WARNING, Finding, about, named

_MIN_ALONE, _MIN_PAIRED, _MAX_ROWS = 200, 30, 20_000
_BY_CHANCE = 0.001
_NOISE_ALONE = 0.005
"""Accuracies whose middle half lies this close together may differ by their seeds alone."""
_ADVICE = "Was one column sorted or shifted without the others?"


def check(series: Series) -> Iterator[Finding]:
    rows = series.spellings
    low, high = np.quantile(rows["value"].to_numpy(), [0.25, 0.75])
    least_spread = _NOISE_ALONE if series.metric.unit == FRACTION else 0
    if len(rows) >= _MIN_ALONE and high - low > least_spread:
        share, chance = _explained(series, rows, "value")
        if chance > _BY_CHANCE and share < 0.05:
            text = (
                f"The operations and shapes of these {len(rows):,} spellings explain nothing of "
                f"their values. {_ADVICE}"
            )
            yield about(series, WARNING, "shuffled", text, rows, len(rows))


def check_pair(pair: Pair) -> Iterator[Finding]:
    """Find values that are unrelated both to another lab's and to the networks' structure.

    Two labs that retrain only the best networks correlate weakly too. But then neither lab's values
    follow the structure, whereas here the other's do.
    """
    low, high = pair.spearman_range()
    if len(pair.rows) < _MIN_PAIRED or low > 0.2 or high < -0.2:
        return
    flipped = pair.rows.select("spelling_id", value="expected", expected="value")
    for series, other, rows in (
        (pair.series, pair.other, pair.rows),
        (pair.other, pair.series, flipped),
    ):
        (ours, by_chance), (theirs, theirs_by_chance) = (
            _explained(series, rows, column) for column in ("value", "expected")
        )
        if by_chance > _BY_CHANCE > theirs_by_chance and theirs > max(ours, 0) + 0.25:
            text = (
                f"These values are unrelated to those of {named(other)} (Spearman "
                f"{pair.spearman or 0:.3f}), and to the networks' operations and shapes, which "
                f"explain {theirs:.0%} of the other's ranks. {_ADVICE}"
            )
            yield about(series, FAULT, "shuffled", text, rows, len(rows), other)


def _explained(series: Series, rows: pl.DataFrame, column: str) -> tuple[float, float]:
    """The adjusted R² of a linear fit to the ranks, and the F test's p-value."""
    from scipy.special import fdtrc

    rows = rows.gather_every(-(-len(rows) // _MAX_ROWS))
    shape = series.stored.at(rows)["n_edges", "depth", "shortest_path"].to_numpy()
    counts = series.stored.operation_counts(rows).to_numpy()
    features = np.column_stack([shape, counts, np.ones(len(rows))]).astype(np.float64)
    ranks = rows[column].rank().to_numpy()
    weights, _, used, _ = np.linalg.lstsq(features, ranks)
    free = len(rows) - used
    if used < 2 or free < 2 or not ranks.var():
        return 0, 0
    left = max(np.mean((ranks - features @ weights) ** 2) / ranks.var(), 1e-12)
    ratio = (1 - left) / (used - 1) / (left / free)
    return 1 - left * (len(rows) - 1) / free, fdtrc(used - 1, free, max(ratio, 0))
