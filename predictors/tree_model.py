"""What both GIAug models are once fitted: a sum of trees over one-hot encodings."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from predictors import binary_trees
from predictors.one_hot import n_features, one_hot
from predictors.threads import in_threads, usable_cores
from repo_core.augmentation import padded
from repo_core.graphs import Array, Graphs
from repo_core.spaces import Space

_TREES = ("feature", "link", "roots")


@dataclass
class TreeModel:
    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self)

    def predict(self, graphs: Graphs) -> Array:
        """The mean over fixed relabellings of each canonical graph, scaled to the labels."""
        graphs, state = padded(graphs), self._state

        def total(rows: Array) -> Any:
            views = (
                graphs[rows].reordered(np.tile(order, (len(rows), 1))) for order in state["orders"]
            )
            trees = [state[name] for name in _TREES]
            return sum(
                binary_trees.add_leaves(one_hot(self._space, view), *trees) for view in views
            )

        parts = np.array_split(np.arange(len(graphs)), usable_cores())
        offset, factor = state["scale"]
        return offset + factor * np.concatenate(list(in_threads(total, parts))) / len(
            state["orders"]
        )

    def state(self) -> dict[str, Array]:
        return self._state

    def restore(self, space: Space, state: Mapping[str, Array]) -> Self:
        binary_trees.check(state["feature"], state["link"], state["roots"], n_features(space))
        orders, scale = state["orders"], state["scale"]
        permutes = (np.sort(orders) == np.arange(space.max_vertices)).all()
        if not (permutes and orders.ndim == 2 and len(orders) and orders.dtype == np.int64):
            raise ValueError("its relabellings are no permutations")
        self._space, self._state = space, {**state, "scale": scale.reshape(2).astype(float)}
        return self

    def _keep(
        self,
        space: Space,
        trees: Sequence[tuple[Array, Array]],
        scale: tuple[float, float] = (0, 1),
        relabellings: int = 1,
    ) -> Self:
        """A score is `scale[0] + scale[1] *` the trees' sum."""
        sizes = np.array([len(feature) for feature, _ in trees])
        orders = np.tile(np.arange(space.max_vertices), (relabellings, 1))
        orders[1:, 1:-1] = np.random.default_rng(0).permuted(orders[1:, 1:-1], axis=1)
        self._space = space
        self._state = {
            "feature": np.concatenate([feature for feature, _ in trees]),
            "link": np.concatenate([link for _, link in trees]),
            "roots": np.cumsum(sizes) - sizes,
            "orders": orders,
            "scale": np.array(scale, float),
        }
        return self
