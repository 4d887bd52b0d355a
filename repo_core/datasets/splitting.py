"""Comparing two datasets, and splitting one into training and test rows."""

from functools import partial
from numbers import Real

import numpy as np
import polars as pl

from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError, quote, require_at_least
from nasrepo.repo_core.queries.averaging import mean_per

_USUAL_TEST_SHARE = 0.2
_MAX_ROWS = 20_000_000


def diff(first: Dataset, second: Dataset) -> pl.DataFrame:
    """change (removed, added, changed or same), key, spelling, both labels and their difference.

    Rows are matched by spelling where both have a row per spelling, and otherwise by key.
    """
    if first.space != second.space:
        raise NasrepoError(
            f"{quote(first.name)} holds {first.space} and {quote(second.name)} holds "
            f"{second.space}, so they have no row in common."
        )
    on = "spelling" if first.per == second.per == "spelling" else "key"
    other = "key" if on == "spelling" else "spelling"
    before, after = (
        mean_per(each.rows.select(on, pl.first(other).over(on), "label"), on, of="label")
        for each in (first, second)
    )
    old, new = pl.col("label"), pl.col("label_right")
    change = (
        pl.when(new.is_null())
        .then(pl.lit("removed"))
        .when(old.is_null())
        .then(pl.lit("added"))
        # The mean of twins may differ from a pooled label in its last bits.
        .when(old.is_close(new, rel_tol=1e-12))
        .then(pl.lit("same"))
        .otherwise(pl.lit("changed"))
    )
    rows = before.join(after, on=on, how="full", coalesce=True)
    rows = rows.with_columns(pl.coalesce(other, f"{other}_right"), change=change)
    rows = rows.select("change", "key", "spelling", first=old, second=new, difference=new - old)
    return rows.sort("change", -pl.col("difference").abs(), "key", "spelling")


def split(
    dataset: Dataset,
    train: float | None,
    test: float | None,
    folds: int | None,
    splits: int,
    seed: int,
) -> pl.DataFrame:
    """Split a dataset into rows of split (from 1), part, key, spelling and label.

    The sizes count architectures, so twins stay on one side.
    """
    require_at_least(0, seed=seed)
    require_at_least(1, number_of_splits=splits)
    require_at_least(2, number_of_folds=folds)
    owners = dataset.rows["key"].rle_id().to_numpy()
    total = int(owners[-1]) + 1
    if (size := splits * (folds or 1) * len(owners)) > _MAX_ROWS:
        raise NasrepoError(f"The splits would have {size:,} rows; the limit is {_MAX_ROWS:,}.")
    if folds is not None and (train, test) != (None, None):
        raise NasrepoError("Give either --folds, or --train and --test.")
    if folds is not None and folds > total:
        raise NasrepoError(f"{folds:,} folds are more than the {total:,} architectures.")
    n_train, n_test = (0, 0) if folds else _sizes(train, test, total)

    parts = []
    for rng in np.random.default_rng(seed).spawn(splits):
        places = rng.permutation(total)[owners]
        if folds:
            parts += [(places % folds != fold, places % folds == fold) for fold in range(folds)]
        else:
            # From opposite ends, so that under one seed either size leaves the other part alone.
            parts.append((places < n_train, places >= total - n_test))
    return pl.concat(
        dataset.rows.filter(chosen).select(
            pl.lit(number, pl.Int64).alias("split"), pl.lit(name).alias("part"), pl.all()
        )
        for number, masks in enumerate(parts, 1)
        for name, chosen in zip(("train", "test"), masks, strict=True)
    )


def count_of(size: float, total: int, what: str = "part's size") -> int:
    """The number of rows that `size` means: a whole number, or a share of `total`."""
    is_number = isinstance(size, Real)
    if not is_number or not (0 < size < 1 or (size >= 1 and size % 1 == 0)):
        found = size if is_number else quote(size)
        raise NasrepoError(f"A {what} is a share under 1 or a whole number, not {found}.")
    return int(size) if size >= 1 else max(round(size * total), 1)


def _sizes(train: float | None, test: float | None, total: int) -> tuple[int, int]:
    count = partial(count_of, total=total)
    if train is None:
        n_test = count(_USUAL_TEST_SHARE if test is None else test)
        n_train = max(total - n_test, 1)
    else:
        n_train = count(train)
        # Two shares that make a whole may both round up.
        n_test = max(total - n_train, 1) if test is None or train + test == 1 else count(test)
    if n_train + n_test > total:
        raise NasrepoError(
            f"{n_train:,} architectures to train on and {n_test:,} to test on are more than the "
            f"dataset's {total:,}."
        )
    return n_train, n_test
