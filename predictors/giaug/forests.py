"""Means of unpruned trees: GIAug's random forest and its relatives."""

from dataclasses import dataclass

import numpy as np

from nasrepo.predictors.giaug import binary_trees
from nasrepo.predictors.giaug.encoded import EncodedRows, TreeModel, joined
from nasrepo.predictors.threads import in_threads
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress

_LABEL_STEPS = 2**32


@dataclass
class GiaugForest(TreeModel):
    """GIAug as published: a random forest on the one-hot encodings of all relabellings."""

    trees: int = 230
    bootstrap: bool = True

    def _learn(
        self, rows: EncodedRows, rng: np.random.Generator, progress: Progress
    ) -> dict[str, Array]:
        features, width = rows.features, rows.features.shape[1]
        ones = (np.flatnonzero(features) % width).astype(np.uint16)
        starts = np.append(0, np.cumsum(features.sum(axis=1, dtype=np.int64))).astype(np.uint64)
        step = np.ptp(rows.targets) / _LABEL_STEPS
        labels = np.rint(rows.targets / step).astype(np.int64)
        # The paper keeps duplicate encodings, so the bootstrap draws from every copy.
        owners = np.repeat(np.arange(len(features), dtype=np.int32), rows.copies)

        def grow(rng: np.random.Generator) -> tuple[Array, Array]:
            drawn = rng.choice(owners, len(owners)) if self.bootstrap else owners
            weights, seed = np.bincount(drawn, minlength=len(features)), int(rng.integers(2**32))
            allowed = self._allowed_features(width, rng)
            return binary_trees.grow(features, ones, starts, labels, weights, allowed, seed)

        trees = []
        for tree in in_threads(grow, rng.spawn(self.trees)):
            trees.append(tree)
            progress("Fitting", len(trees), self.trees)
        return joined(trees, step / self.trees)

    def _allowed_features(self, width: int, rng: np.random.Generator) -> Array:
        return np.arange(width)


@dataclass
class Bagging(GiaugForest):
    """Ten bootstrapped trees."""

    trees: int = 10


@dataclass
class DecisionTree(GiaugForest):
    """One tree."""

    trees: int = 1
    bootstrap: bool = False


@dataclass
class E2epp(GiaugForest):
    """E2EPP: trees that each see all rows and a feature subset of random size."""

    augment: bool = False
    trees: int = 1000
    bootstrap: bool = False

    def _allowed_features(self, width: int, rng: np.random.Generator) -> Array:
        return rng.permutation(width)[: rng.integers(1, width + 1)]
