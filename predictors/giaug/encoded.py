"""What the models on GIAug's encodings share: the two switches, and one regressor for each cell."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nasrepo.predictors import one_hot
from nasrepo.predictors.base import Predictor, State, Training, nested, standardised, unnested
from nasrepo.predictors.giaug import binary_trees
from nasrepo.predictors.threads import in_threads, usable_cores
from nasrepo.repo_core.graph_batches import Array, Graphs
from nasrepo.repo_core.graphs.augmentation import Encodings, cells, random_orders
from nasrepo.repo_core.graphs.candidates import Candidates
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.spaces import Notation


@dataclass(frozen=True)
class EncodedRows:
    """Encoded graphs, each standing for `copies` equal ones."""

    features: Array
    targets: Array
    copies: Array


@dataclass
class EncodedModel(Predictor):
    augment: bool = True
    one_hot: bool = True
    relabellings: int = 1
    """A score is the mean over this many of the canonical graph's, the identity first."""

    def fit(self, training: Training, progress: Progress) -> Self:
        self._space, self._cells = training.space, []
        rng, targets = np.random.default_rng(training.seed), self._targets(training.labels)
        for encodings in training.encodings() if self.augment else _as_they_are(training):
            rows = EncodedRows(
                self._encode(encodings.graphs), targets[encodings.rows], encodings.copies
            )
            count = self.relabellings if self.augment else 1
            orders = random_orders(
                self._space, encodings.graphs.width, count, np.random.default_rng(0)
            )
            self._cells.append({**self._learn(rows, rng, progress), "orders": orders})
        return self

    def predict(self, candidates: Candidates) -> Array:
        scores = []
        for cell, state in zip(cells(self._space, candidates), self._cells, strict=True):
            cell = one_hot.resized(cell, state["orders"].shape[1])
            for order in state["orders"]:
                relabelled = cell.reordered(np.tile(order, (len(cell), 1)))
                scores.append(self._apply(state, self._encode(relabelled)))
        return sum(scores[1:], scores[0]) / len(scores)

    def state(self) -> dict[str, Array]:
        return nested("cell", [*self._cells])

    def restore(self, space: Notation, state: State) -> Self:
        self._space, self._cells = space, unnested("cell", state)
        for cell in self._cells:
            self._check(cell, self._encode(Graphs.empty(0, cell["orders"].shape[1])).shape[1])
        return self

    def _targets(self, labels: Array) -> Array:
        return standardised(labels)

    def _encode(self, padded: Graphs) -> Array:
        return (one_hot.one_hot if self.one_hot else one_hot.plain)(self._space, padded)

    def _check(self, state: State, n_features: int) -> None:
        """Refuse a state from a file that `_apply` could not safely use."""

    @abstractmethod
    def _learn(
        self, rows: EncodedRows, rng: np.random.Generator, progress: Progress
    ) -> dict[str, Array]:
        """Fit a regressor, and return it as arrays."""

    @abstractmethod
    def _apply(self, state: State, features: Array) -> Array: ...


@dataclass
class TreeModel(EncodedModel):
    """Its regressor is a sum of trees on binary features, times a `factor`."""

    def _encode(self, padded: Graphs) -> Array:
        return (one_hot.one_hot if self.one_hot else one_hot.thresholds)(self._space, padded)

    def _check(self, state: State, n_features: int) -> None:
        binary_trees.check(state["feature"], state["link"], state["roots"], n_features)

    def _apply(self, state: State, features: Array) -> Array:
        trees = state["feature"], state["link"], state["roots"]
        parts = np.array_split(features, usable_cores())
        sums = in_threads(lambda part: binary_trees.add_leaves(part, *trees), parts)
        return state["factor"] * np.concatenate(list(sums))


def joined(trees: list[tuple[Array, Array]], factor: Any = 1.0) -> dict[str, Array]:
    """The state of a TreeModel's regressor."""
    sizes = np.array([len(feature) for feature, _ in trees])
    return {
        "feature": np.concatenate([feature for feature, _ in trees]),
        "link": np.concatenate([link for _, link in trees]),
        "roots": np.cumsum(sizes) - sizes,
        "factor": np.array(factor),
    }


def _as_they_are(training: Training) -> list[Encodings]:
    rows = np.arange(len(training.labels))
    return [
        Encodings(cell, rows, np.ones_like(rows)) for cell in cells(training.space, training.graphs)
    ]
