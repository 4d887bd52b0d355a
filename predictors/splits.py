"""Training rows, and the rows that they are scored on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nasrepo.repo_core.errors import NasrepoError, require_at_least, unknown
from nasrepo.repo_core.graph_batches import Array

HOLDOUTS = ("twin-free", "rest", "all")


@dataclass(frozen=True)
class NumberedRows:
    """Rows to draw from. Equal numbers mean the same spelling, or the same architecture."""

    spellings: Array
    architectures: Array


@dataclass(frozen=True)
class Split:
    number: int
    train: Array
    test: Array
    """In random order, so that ties are broken by chance."""
    seed: int


@dataclass(frozen=True)
class Splitter:
    """Draws training rows from one dataset, and test rows from the same or another."""

    training: NumberedRows
    scoring: NumberedRows
    holdout: str
    test_size: int | None
    seed: int

    def __post_init__(self) -> None:
        require_at_least(2, test_size=self.test_size)
        require_at_least(0, seed=self.seed)
        if self.holdout not in HOLDOUTS:
            raise unknown("hold-out", self.holdout, HOLDOUTS)

    def random(self, train_size: int, count: int) -> Iterator[Split]:
        """Draw random splits. With one seed, a smaller training set is part of a larger one."""
        rows = len(self.training.spellings)
        if train_size > rows:
            raise NasrepoError(
                f"The train size is {train_size:,}, but the dataset has {rows:,} rows."
            )
        for number, rng in enumerate(np.random.default_rng(self.seed).spawn(count), 1):
            yield self._split(number, rng.permutation(rows)[:train_size], None, rng)

    def fixed(self, splits: Sequence[tuple[Array, Array | None]]) -> Iterator[Split]:
        """Make splits of given training rows and any test rows. The hold-out still applies."""
        for number, rng in enumerate(np.random.default_rng(self.seed).spawn(len(splits)), 1):
            yield self._split(number, *splits[number - 1], rng)

    def _split(
        self, number: int, train: Array, test: Array | None, rng: np.random.Generator
    ) -> Split:
        model_seed = int(rng.integers(2**31))
        test = rng.permutation(np.arange(len(self.scoring.spellings)) if test is None else test)
        if self.holdout == "twin-free":
            test = test[
                ~np.isin(self.scoring.architectures[test], self.training.architectures[train])
            ]
        elif self.holdout == "rest":
            test = test[~np.isin(self.scoring.spellings[test], self.training.spellings[train])]
        if len(test) < (self.test_size or 2):
            raise NasrepoError(
                f"A train size of {len(train):,} leaves {len(test):,} rows to score on "
                f"({self.holdout}), but {self.test_size or 2:,} are needed. Choose smaller sizes."
            )
        return Split(number, train, test[: self.test_size], model_seed)
