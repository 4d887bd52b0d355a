import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from nasrepo.predictors import build
from nasrepo.predictors.base import Training, standardised
from nasrepo.predictors.giaug import binary_trees
from nasrepo.predictors.giaug.boosting import converted
from nasrepo.predictors.one_hot import one_hot, plain
from nasrepo.repo_core.graph_batches import Graphs
from nasrepo.repo_core.graphs.augmentation import padded
from nasrepo.repo_core.graphs.identity import candidates_of
from nasrepo.repo_core.progress import silent
from nasrepo.repo_core.spaces import SPACES
from tests.support.samples import CHAIN, synthetic_results

ROOT = np.array([0])


def binary_problem():
    rng = np.random.default_rng(0)
    features = (rng.random((3000, 9)) < 0.4).astype(np.uint8)
    labels = (features @ rng.normal(0, 1e5, 9) + rng.normal(0, 1e5, 3000)).astype(np.int64)
    return features, labels, rng.integers(0, 4, 3000)


def test_the_papers_encoding():
    space = SPACES["nasbench101"]
    assert one_hot(SPACES["nasbench201"], Graphs.empty(1, 8)).shape == (1, 73)
    (encoded,) = one_hot(space, padded(candidates_of(space, [CHAIN])))
    assert np.flatnonzero(encoded[:36]).tolist() == [0, 11]
    assert encoded[36:].reshape(5, 4).argmax(axis=1).tolist() == [2, 0, 0, 0, 0]


def test_a_tree_equals_scikit_learns():
    features, labels, weights = binary_problem()
    ones = np.nonzero(features)[1].astype(np.uint16)
    starts = np.append(0, features.sum(axis=1).cumsum()).astype(np.uint64)
    feature, link = binary_trees.grow(features, ones, starts, labels, weights, np.arange(9), 0)
    theirs = DecisionTreeRegressor().fit(features, labels, weights)
    # Further down, two features may split a few rows alike, and either may be chosen.
    assert feature[:5].tolist() == theirs.tree_.feature[:5].tolist()
    assert len(feature) == theirs.tree_.node_count
    seen = features[weights > 0]
    ours = binary_trees.add_leaves(seen, feature, link, ROOT)
    np.testing.assert_allclose(ours, theirs.predict(seen), rtol=1e-6)


def test_converted_trees_predict_as_lightgbm_does():
    features, labels, _ = binary_problem()
    booster = lightgbm.train({"verbosity": -1}, lightgbm.Dataset(features, labels), 10)
    trees = converted(booster)
    ours = sum(binary_trees.add_leaves(features, *tree, ROOT) for tree in trees)
    np.testing.assert_allclose(ours, booster.predict(features), atol=0.1)


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("giaug-linear", LinearRegression()),
        ("giaug-svr", SVR()),
        ("giaug-gbrt", GradientBoostingRegressor()),
    ],
)
@pytest.mark.parametrize("encode", [one_hot, plain])
def test_regressors_kept_as_arrays_equal_scikit_learns(name, peer, encode):
    space, rows = SPACES["nasbench101"], synthetic_results("nasbench101", 200)
    graphs, labels = (
        candidates_of(space, rows["arch"].to_list()),
        rows["valid_accuracy"].to_numpy(),
    )
    model = build(name, {"augment": False, "one_hot": encode is one_hot})
    model.fit(Training(space, graphs, labels, 0), silent)
    features = encode(space, padded(graphs))
    theirs = peer.fit(features, standardised(labels)).predict(features)
    np.testing.assert_allclose(model.predict(graphs), theirs, atol=0.02)
