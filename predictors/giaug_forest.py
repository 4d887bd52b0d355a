"""GIAug as published: a random forest on the one-hot encodings of all relabellings."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from predictors import binary_trees
from predictors.base import Training
from predictors.one_hot import one_hot
from predictors.threads import in_threads
from predictors.tree_model import TreeModel
from repo_core.graphs import Array
from repo_core.progress import Progress

_LABEL_STEPS = 2**32


@dataclass
class GiaugForest(TreeModel):
    trees: int = 230

    def fit(self, training: Training, progress: Progress) -> Self:
        (encodings,) = training.encodings()
        features = one_hot(training.space, encodings.graphs)
        ones = (np.flatnonzero(features) % features.shape[1]).astype(np.uint16)
        starts = np.append(0, np.cumsum(features.sum(axis=1, dtype=np.int64))).astype(np.uint64)
        least, step = training.labels.min(), np.ptp(training.labels) / _LABEL_STEPS
        labels = np.rint((training.labels - least) / step).astype(np.int64)[encodings.rows]
        # The paper keeps duplicate encodings, so the bootstrap draws from every copy.
        owners = np.repeat(np.arange(len(features), dtype=np.int32), encodings.copies)

        def grow(rng: np.random.Generator) -> tuple[Array, Array]:
            weights = np.bincount(rng.choice(owners, len(owners)), minlength=len(features))
            seed = int(rng.integers(2**32))
            return binary_trees.grow(features, ones, starts, labels, weights, seed)

        trees = []
        for tree in in_threads(grow, np.random.default_rng(training.seed).spawn(self.trees)):
            trees.append(tree)
            progress("Fitting", len(trees), self.trees)
        return self._keep(training.space, trees, scale=(least, step / self.trees))
