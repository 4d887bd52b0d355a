"""Extremely randomised trees on numeric features, kept as plain arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nasrepo.repo_core.graph_batches import Array

_TREES, _DEPTH = 40, 20


@dataclass(frozen=True)
class ExtraTrees:
    """All trees' nodes in one list. A leaf is its own child."""

    roots: Array
    feature: Array
    threshold: Array
    children: Array
    """[node, whether the feature is above the threshold]"""
    value: Array

    @classmethod
    def fit(cls, rows: Array, targets: Array, rng: np.random.Generator) -> Self:
        from sklearn.ensemble import ExtraTreesRegressor

        forest = ExtraTreesRegressor(
            _TREES,
            max_depth=_DEPTH,
            min_samples_leaf=2,
            max_features=0.3,
            random_state=int(rng.integers(2**31)),
        )
        trees = [each.tree_ for each in forest.fit(rows, targets).estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum(sizes) - sizes
        feature, threshold, left, right, value = (
            np.concatenate([getattr(tree, name).ravel() for tree in trees])
            for name in ("feature", "threshold", "children_left", "children_right", "value")
        )
        children = np.where(
            left < 0, np.arange(len(left)), np.stack([left, right]) + roots.repeat(sizes)
        )
        return cls(roots, feature.clip(0), threshold, children.T.copy(), value)

    def predict(self, rows: Array) -> Array:
        nodes = np.tile(self.roots, (len(rows), 1))
        for _ in range(_DEPTH):
            is_above = np.take_along_axis(rows, self.feature[nodes], 1) > self.threshold[nodes]
            nodes = self.children.ravel()[2 * nodes + is_above]
        return self.value[nodes].mean(axis=1)
