"""Gradient boosting on the ranks of GIAug's augmented rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nasrepo.predictors.base import unit_ranks
from nasrepo.predictors.giaug.binary_trees import from_nodes
from nasrepo.predictors.giaug.encoded import EncodedRows, TreeModel, joined
from nasrepo.predictors.threads import usable_cores
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress

# On fewer, threads gain little, and where a core is busy they spend minutes waiting for each other.
_THREADED_FROM_ROWS = 200_000


@dataclass
class GiaugBoost(TreeModel):
    """LightGBM on the ranks of the augmented rows."""

    relabellings: int = 3
    trees: int = 400
    depth: int = 8
    learning_rate: float = 0.2

    def _targets(self, labels: Array) -> Array:
        return unit_ranks(labels)

    def _learn(
        self, rows: EncodedRows, rng: np.random.Generator, progress: Progress
    ) -> dict[str, Array]:
        import lightgbm  # slow to import, and scoring does without it

        if not 0 < self.learning_rate <= 1:
            raise NasrepoError(f"The learning rate is {self.learning_rate}; it must be in (0, 1].")
        copies = rows.copies.sum() / len(np.unique(rows.targets))
        options = {
            "num_leaves": 63,
            "max_depth": self.depth,
            "learning_rate": self.learning_rate,
            "feature_fraction_bynode": 0.3,
            # A row stands for all its copies, so leaves are held back by weight, not by count.
            "lambda_l2": min(copies, 100),
            "min_sum_hessian_in_leaf": min(copies, 10),
            "min_data_in_leaf": 1,
            "min_data_in_bin": 1,
            "seed": int(rng.integers(2**31)),
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": usable_cores() if len(rows.targets) >= _THREADED_FROM_ROWS else 1,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(rows.features, rows.targets, weight=rows.copies)
        report: Any = [lambda state: progress("Fitting", state.iteration + 1, self.trees)]
        return joined(converted(lightgbm.train(options, data, self.trees, callbacks=report)))


def converted(booster: Any) -> list[tuple[Array, Array]]:
    """LightGBM's trees in the form of `binary_trees`. Its thresholds send 0 left and 1 right."""

    def split(node: dict[str, Any]) -> Any:
        if "split_feature" in node:
            return node["split_feature"], node["left_child"], node["right_child"]
        return node["leaf_value"]

    return [from_nodes(tree["tree_structure"], split) for tree in booster.dump_model()["tree_info"]]
