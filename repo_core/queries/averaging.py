"""The mean that turns runs into a spelling's label, and spellings into an architecture's."""

import numpy as np
import polars as pl


def mean_per(
    rows: pl.DataFrame, *by: str, of: str = "value", count: str | None = None
) -> pl.DataFrame:
    """One row for each group, in the order of `by`, with the mean of its column `of`.

    Other columns come from the group's row with the least value. `count` names a new column for
    the group's size. Sums run in sorted order, so a label has the same bits on every database,
    and so has a dataset's hash.
    """
    rows = rows.sort(*by, of)
    is_first = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in by)
    starts = rows.select(is_first.arg_true()).to_series().to_numpy()
    sizes = np.diff(starts, append=len(rows)).astype(np.int64)
    values = rows[of].to_numpy()
    # Summing the excess over the least keeps the mean of equal values equal to them.
    excess = np.add.reduceat(values - np.repeat(values[starts], sizes), starts)
    means = rows[starts].with_columns(pl.Series(of, values[starts] + excess / sizes))
    return means if count is None else means.with_columns(pl.Series(count, sizes))
