"""The other regressors of GIAug's ablation, fitted by scikit-learn with its defaults.

A model file holds no object, so each is kept as arrays and applied here.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from nasrepo.predictors.base import State, in_chunks
from nasrepo.predictors.giaug.binary_trees import from_nodes
from nasrepo.predictors.giaug.encoded import EncodedModel, EncodedRows, TreeModel, joined
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress

_CHUNK = 512


def _fitted(estimator: Any, rows: EncodedRows, rng: np.random.Generator) -> Any:
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the default limits are the method
        weights = rows.copies / rows.copies.mean()
        return estimator.fit(rows.features.astype(np.float32), rows.targets, sample_weight=weights)


def _converted(estimator: Any) -> tuple[Array, Array]:
    nodes = estimator.tree_
    columns = nodes.feature, nodes.children_left, nodes.children_right, nodes.value[:, 0, 0]
    table = list(zip(*(column.tolist() for column in columns), strict=True))
    return from_nodes(0, lambda at: table[at][3] if table[at][1] < 0 else table[at][:3])


@dataclass
class ExtraTree(TreeModel):
    """One extremely randomised tree."""

    def _learn(
        self, rows: EncodedRows, rng: np.random.Generator, progress: Progress
    ) -> dict[str, Array]:
        return joined([_converted(_fitted(tree.ExtraTreeRegressor(), rows, rng))])


@dataclass
class Gbrt(TreeModel):
    """A hundred boosted trees of depth 3."""

    def _learn(
        self, rows: EncodedRows, rng: np.random.Generator, progress: Progress
    ) -> dict[str, Array]:
        model = _fitted(ensemble.GradientBoostingRegressor(), rows, rng)
        return joined([_converted(each) for each in model.estimators_[:, 0]], model.learning_rate)


@dataclass
class Linear(EncodedModel):
    """Least squares."""

    def _learn(
        self, rows: EncodedRows, rng: np.random.Generator, progress: Progress
    ) -> dict[str, Array]:
        # One-hots are collinear; the least ridge picks the solution of least norm.
        model = _fitted(linear_model.Ridge(1e-4 * rows.copies.sum()), rows, rng)
        return {"slopes": model.coef_.astype(float), "intercept": np.array(model.intercept_)}

    def _apply(self, state: State, features: Array) -> Array:
        return (features * state["slopes"]).sum(axis=1) + state["intercept"]


@dataclass
class Perceptron(EncodedModel):
    """One hidden layer of 100 units."""

    def _learn(
        self, rows: EncodedRows, rng: np.random.Generator, progress: Progress
    ) -> dict[str, Array]:
        model = _fitted(neural_network.MLPRegressor(), rows, rng)
        names = "hidden", "output", "hidden_bias", "output_bias"
        return dict(zip(names, [*model.coefs_, *model.intercepts_], strict=True))

    def _apply(self, state: State, features: Array) -> Array:
        def apply(rows: Array) -> Array:
            hidden = np.maximum(features[rows] @ state["hidden"] + state["hidden_bias"], 0)
            return (hidden * state["output"][:, 0]).sum(axis=1) + state["output_bias"]

        return in_chunks(apply, len(features), _CHUNK)


@dataclass
class SupportVectors(EncodedModel):
    """Support vector regression with a Gaussian kernel."""

    most_rows: int = 10_000
    """Its time grows with the square of the rows, so it sees a sample of more."""

    def _learn(
        self, rows: EncodedRows, rng: np.random.Generator, progress: Progress
    ) -> dict[str, Array]:
        kept = rng.permutation(len(rows.targets))[: self.most_rows]
        rows = EncodedRows(rows.features[kept], rows.targets[kept], rows.copies[kept])
        gamma = 1 / (rows.features.shape[1] * (rows.features.var() or 1))
        model = _fitted(svm.SVR(gamma=gamma), rows, rng)
        return {
            "vectors": rows.features[model.support_],
            "weights": model.dual_coef_[0],
            "intercept": model.intercept_,
            "gamma": np.array(gamma),
        }

    def _apply(self, state: State, features: Array) -> Array:
        vectors = state["vectors"].astype(float)

        def apply(rows: Array) -> Array:
            kernel = rbf_kernel(features[rows].astype(float), vectors, float(state["gamma"]))
            return (kernel * state["weights"]).sum(axis=1) + state["intercept"]

        return in_chunks(apply, len(features), _CHUNK)


@dataclass
class NearestNeighbours(EncodedModel):
    """The mean of the five nearest encodings, copies counted."""

    neighbours: int = 5

    def _learn(
        self, rows: EncodedRows, rng: np.random.Generator, progress: Progress
    ) -> dict[str, Array]:
        kept = np.repeat(np.arange(len(rows.targets)), np.minimum(rows.copies, self.neighbours))
        kept = rng.permutation(kept)  # ties go to the first, which must not favour any row
        return {"features": rows.features[kept], "targets": rows.targets[kept]}

    def _apply(self, state: State, features: Array) -> Array:
        count = min(self.neighbours, len(state["targets"]) - 1)
        model = neighbors.KNeighborsRegressor(count, algorithm="brute")
        # Distances are whole numbers with many ties. A slight offset for each row settles them,
        # or the choice would depend on how scikit-learn splits the work.
        offsets = np.sqrt(np.linspace(0, 0.5, len(state["targets"])))
        model.fit(np.column_stack([state["features"], offsets]), state["targets"])
        return model.predict(np.pad(features.astype(float), ((0, 0), (0, 1))))
