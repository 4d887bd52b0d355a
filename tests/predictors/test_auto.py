import networkx as nx
import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import kendalltau
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process.kernels import Matern

import nasrepo
from nasrepo.predictors.auto import ensemble, gaussian_process, graph_network
from nasrepo.predictors.auto.extra_trees import ExtraTrees
from nasrepo.predictors.auto.graph_features import describe
from nasrepo.predictors.base import Training
from nasrepo.repo_core.graphs.identity import candidates_of
from nasrepo.repo_core.progress import silent
from nasrepo.repo_core.spaces import SPACES
from tests.support.isomorphism import graph_201
from tests.support.samples import NO_PATH, synthetic_results


def problem(space, count, seed=0):
    rows = synthetic_results(space, count, seed)
    return candidates_of(SPACES[space], rows["arch"].to_list()), rows["valid_accuracy"].to_numpy()


def test_path_features_equal_an_enumeration():
    space, cells = SPACES["nasbench201"], nasrepo.sample("nasbench201", 100)["spelling"].to_list()
    for cell, row in zip(cells, describe(space, candidates_of(space, cells)).values, strict=True):
        graph = graph_201(cell)
        paths = [
            [edge[1] for edge in path] for path in nx.all_simple_edge_paths(graph, "in", "out")
        ]
        shares = [1 / np.prod([graph.in_degree(vertex) for vertex in path]) for path in paths]
        wide = [sum(graph.nodes[v]["name"] == "nor_conv_3x3" for v in path) for path in paths]
        assert row[6:8] == pytest.approx(
            [np.log1p(len(paths)), np.dot(shares, [len(p) - 1 for p in paths])]
        )
        own = row[10:94].reshape(12, 7)[:, 1]
        expected = [
            np.log1p(sum(wide)),
            np.dot(shares, wide),
            min(wide, default=0),
            np.log1p(max(wide, default=0)),
        ]
        assert own[[1, 2, 7, 8]] == pytest.approx(expected)


def test_the_process_has_materns_kernel_and_true_gradients():
    rng = np.random.default_rng(0)
    rows, logs = rng.normal(size=(30, 4)), rng.normal(0, 0.5, 7)
    theirs = Matern(np.sqrt(3), nu=1.5)(rows)
    np.testing.assert_allclose(gaussian_process._matern(rows, rows)[0], theirs, atol=1e-7)
    rest = np.full(4, 0.2), [(rows, np.sin(rows[:, 0]), rng.uniform(1, 2, 30))]
    numeric = approx_fprime(
        logs, lambda at: gaussian_process._negative_log_posterior(at, *rest)[0], 1e-6
    )
    np.testing.assert_allclose(
        gaussian_process._negative_log_posterior(logs, *rest)[1], numeric, atol=1e-3
    )


def test_the_networks_gradients():
    rng, (graphs, _) = np.random.default_rng(0), problem("nasbench201", 20)
    weights, features = graph_network.initial(6, 3, rng), rng.normal(size=(20, 3))
    slope = rng.normal(size=20)
    for name, gradient in graph_network.forward(weights, graphs, features)[1](slope).items():
        step = 0.01 * gradient / np.linalg.norm(gradient)
        above, below = (
            graph_network.forward({**weights, name: weights[name] + each}, graphs, features)[0]
            @ slope
            for each in (step, -step)
        )
        assert (above - below) / 2 == pytest.approx(np.vdot(gradient, step), rel=0.02)


def test_networks_join_and_use_the_rows_beyond_the_process(monkeypatch):
    monkeypatch.setattr(ensemble, "LABELS_FOR_NETWORKS", 200)
    monkeypatch.setattr(ensemble, "_MAX_POINTS", 150)
    monkeypatch.setattr(graph_network, "_EPOCHS", 20)
    space, (unseen, truth) = SPACES["nasbench101"], problem("nasbench101", 300, seed=1)
    model = ensemble.Auto().fit(Training(space, *problem("nasbench101", 500), 0), silent)
    state = model.state()
    assert len(state["process0.points"]) == 150
    assert np.array_equal(
        ensemble.Auto().restore(space, state).predict(unseen), model.predict(unseen)
    )
    networks = ensemble.Auto().restore(space, {**state, "blend": np.ones(())})
    assert kendalltau(networks.predict(unseen), truth).statistic > 0.8
    assert networks.predict(unseen[5:6])[0] == pytest.approx(networks.predict(unseen)[5], abs=1e-5)


def test_a_cell_with_no_path_ranks_last_unless_the_label_is_a_cost(lite):
    lite.import_table(synthetic_results("nasbench201", 10), lab="a", task="t")
    cells = [NO_PATH, *nasrepo.sample("nasbench201", 30, seed=5)["spelling"]]
    lite.create_dataset("accuracy", metric="valid_accuracy", where="connected")
    lite.create_dataset("size", metric="params", where="connected")
    assert lite.fit("accuracy").predict(cells)["score"].arg_min() == 0
    scores = lite.fit("size").predict(cells)["score"]
    assert scores[0] > scores.median()


def test_borrowed_labels(nasbench201):
    for task in ("cifar10", "cifar100"):
        nasbench201.create_dataset(task, task=task, metric="valid_accuracy")
    nasbench201.create_dataset("cheap", task="cifar10", metric="valid_accuracy", sample=800)
    asked = {"splits": 5, "seed": 7}
    alone = nasbench201.evaluate("cifar100", train_size=25, **asked)["kendall_tau"][0]
    helped = nasbench201.evaluate("cifar100", train_size=25, also="cheap", **asked)["kendall_tau"][
        0
    ]
    assert helped > alone + 0.08

    nasbench201.create_dataset("few", task="cifar100", metric="valid_accuracy", sample=25)
    model, cells = nasbench201.fit("few", also="cheap", out="m"), nasrepo.sample("nasbench201", 50)
    loaded = nasrepo.load_model("m")
    assert loaded.predict(cells).equals(model.predict(cells))
    assert list(loaded.borrowed) == ["cheap"]
    assert loaded.predict(cells)["estimate"].max() < 0.75  # on CIFAR-100's scale, not CIFAR-10's


def test_the_stored_trees_predict_as_scikit_learns():
    rows = np.random.default_rng(0).normal(size=(300, 6)).astype(np.float32)
    targets, seed = rows[:, 0] * rows[:, 1], int(np.random.default_rng(1).integers(2**31))
    ours = ExtraTrees.fit(rows[:200], targets[:200], np.random.default_rng(1))
    options = {"max_depth": 20, "min_samples_leaf": 2, "max_features": 0.3, "random_state": seed}
    theirs = ExtraTreesRegressor(40, **options).fit(rows[:200], targets[:200])
    assert ours.predict(rows) == pytest.approx(theirs.predict(rows))
