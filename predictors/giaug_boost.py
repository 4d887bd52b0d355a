"""Gradient boosting on the ranks of GIAug's augmented rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from predictors.base import Training, unit_ranks
from predictors.binary_trees import LEAF
from predictors.one_hot import one_hot
from predictors.threads import usable_cores
from predictors.tree_model import TreeModel
from repo_core.graphs import Array
from repo_core.progress import Progress


@dataclass
class GiaugBoost(TreeModel):
    trees: int = 500
    leaves: int = 63
    depth: int = 8
    learning_rate: float = 0.2
    features_per_split: float = 0.3
    l2: float = 100
    relabellings: int = 3
    """A score is the mean over this many; trees are only nearly invariant."""

    def fit(self, training: Training, progress: Progress) -> Self:
        import lightgbm  # slow to import, and scoring does without it

        (encodings,) = training.encodings()
        rows = lightgbm.Dataset(
            one_hot(training.space, encodings.graphs),
            unit_ranks(training.labels)[encodings.rows],
            weight=encodings.copies,
        )
        options = {
            "num_leaves": self.leaves,
            "max_depth": self.depth,
            "learning_rate": self.learning_rate,
            "feature_fraction_bynode": self.features_per_split,
            "lambda_l2": self.l2,
            # A row stands for all its copies, so it is their weight that a leaf needs enough of.
            "min_data_in_leaf": 1,
            "min_data_in_bin": 1,
            "min_sum_hessian_in_leaf": 10,
            "seed": training.seed % 2**31,
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": usable_cores(),
            "verbosity": -1,
        }
        report = [lambda state: progress("Fitting", state.iteration + 1, self.trees)]
        booster = lightgbm.train(options, rows, self.trees, callbacks=list(report))
        trees = [_flatten(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]
        return self._keep(training.space, trees, relabellings=self.relabellings)


def _flatten(root: dict[str, Any]) -> tuple[Array, Array]:
    """A LightGBM tree in the form of `binary_trees`. Its thresholds send 0 left and 1 right."""
    features: list[int] = []
    numbers: list[float] = []

    def visit(node: dict[str, Any]) -> None:
        at = len(features)
        features.append(node.get("split_feature", LEAF))
        numbers.append(node.get("leaf_value", 0))
        if features[at] != LEAF:
            visit(node["left_child"])
            numbers[at] = len(features) - at
            visit(node["right_child"])

    visit(root)
    feature, number = np.array(features, np.int16), np.array(numbers, np.float32)
    return feature, np.where(feature == LEAF, number.view(np.int32), number.astype(np.int32))
