"""Random training rows, and the rows that they are scored on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from repo_core.errors import NasrepoError
from repo_core.graphs import Array

HOLDOUTS = ("twin-free", "rest", "all")


@dataclass(frozen=True)
class Pool:
    """Rows to draw from. Equal numbers mean the same spelling, or the same architecture."""

    spellings: Array
    architectures: Array


@dataclass(frozen=True)
class Split:
    train: Array
    test: Array
    """In random order, so that ties are broken by chance."""
    seed: int


def draw_splits(
    training: Pool,
    scoring: Pool,
    *,
    train_size: int,
    test_size: int | None,
    holdout: str,
    count: int,
    seed: int,
) -> Iterator[Split]:
    """Under one seed, a smaller training set is the start of a larger one."""
    if train_size > len(training.spellings):
        raise NasrepoError(
            f"The train size is {train_size:,}, but the dataset has "
            f"{len(training.spellings):,} rows."
        )
    for rng in np.random.default_rng(seed).spawn(count):
        train = rng.permutation(len(training.spellings))[:train_size]
        model_seed = int(rng.integers(2**31))
        test = rng.permutation(len(scoring.spellings))
        if holdout == "twin-free":
            test = test[~np.isin(scoring.architectures[test], training.architectures[train])]
        elif holdout == "rest":
            test = test[~np.isin(scoring.spellings[test], training.spellings[train])]
        if len(test) < (test_size or 2):
            raise NasrepoError(
                f"A train size of {train_size:,} leaves {len(test):,} rows to score on "
                f"({holdout}), but {test_size or 2:,} are needed. Choose smaller sizes."
            )
        yield Split(train, test[:test_size], model_seed)
