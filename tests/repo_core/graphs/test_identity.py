import hashlib

import networkx as nx
import numpy as np
import polars as pl
import pynauty
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.graph_batches import INPUT, OUTPUT, Graphs
from nasrepo.repo_core.graphs import identity
from nasrepo.repo_core.spaces import SPACES
from tests.support.isomorphism import near_misses, relabelled_101, same_network
from tests.support.samples import A_TWIN, A_WASTEFUL, CHAIN, FORK, NO_PATH, A, B, cell, write

GOLDEN = {
    CHAIN: "c9f7b0950e4d54aab7eae041895eb953",
    FORK: "02de5273af57286137954c23dd929886",
    A: "015419c785597b2152d0308bfc685f68",
    B: "56c5b566130e8d4982508c0b4d828157",
    NO_PATH: "e3c3b984f02e83e2aa753cd1caa46538",
    cell("ssssss"): "5ca573514ebce5b4d343a605e5baec70",
}
# The SHA-256 of all of a space's keys, sorted and joined.
GOLDEN_SPACES = {
    "nasbench101": "ae10f0bc3b191e56bfe87fe7517508899d6b3d025d44b46fcf3846379cb50c83",
    "nasbench201": "ec093a2b10586a29cb516e57d109da552aa0a6e84c0308e8594e0634c36c0e0e",
}


def test_golden_keys():
    assert {spelling: nasrepo.key(spelling) for spelling in GOLDEN} == GOLDEN


def test_a_key_is_the_documented_hash():
    text = "nasbench101\ninput,conv3x3-bn-relu,output\n011121"
    assert nasrepo.key(CHAIN) == hashlib.sha256(text.encode()).hexdigest()[:32]


@pytest.mark.parametrize("name", GOLDEN_SPACES)
def test_every_key_of_a_space(name):
    space, keys = SPACES[name], set()
    for batch in space.shuffled(np.random.default_rng(0), 50_000):
        keys.update(identity.identify(space, batch).keys)
    assert len(keys) == space.n_architectures
    assert hashlib.sha256("".join(sorted(keys)).encode()).hexdigest() == GOLDEN_SPACES[name]


def test_relabelled_and_padded_cells_keep_their_keys():
    rng, cells = np.random.default_rng(1), nasrepo.sample("nasbench101", 2000, seed=1)
    others = [relabelled_101(each, rng, int(rng.integers(4))) for each in cells["spelling"]]
    assert identity.identify(SPACES["nasbench101"], others).keys == cells["key"].to_list()


@pytest.mark.parametrize("name", GOLDEN_SPACES)
def test_keys_agree_with_networkx(name):
    rng, space = np.random.default_rng(2), SPACES[name]
    pairs = list(near_misses(space, next(space.shuffled(rng, 1000)), rng))
    first, second = (identity.identify(space, side).keys for side in zip(*pairs, strict=True))
    expected = [same_network(name, *pair) for pair in pairs]
    assert [a == b for a, b in zip(first, second, strict=True)] == expected
    assert 50 < sum(expected) < len(expected) - 50


def test_wide_graphs_with_parallel_arcs_agree_with_networkx():
    rng, space, size = np.random.default_rng(3), SPACES["nasbench201"], 42
    graphs = Graphs.empty(30, size)
    graphs.operations[:] = [INPUT, *[3] * 40, OUTPUT]
    graphs.adjacency[:, 0, 1:21] = graphs.adjacency[:, 21:41, 41] = 1
    for adjacency in graphs.adjacency:  # regular, so that counting neighbours tells nothing apart
        adjacency[np.arange(1, 21), np.arange(21, 41)] = 1
        adjacency[np.arange(1, 21), 21 + np.roll(np.arange(20), rng.integers(1, 20))] = 2
    shuffled = graphs.reordered(np.array([rng.permutation(size) for _ in range(30)]))
    keys = identity.keys_of(space, identity.canonical(space, shuffled))
    assert keys == identity.keys_of(space, identity.canonical(space, graphs))
    sizes = [
        sorted(map(len, nx.connected_components(nx.from_numpy_array(each[1:41, 1:41]))))
        for each in graphs.adjacency
    ]
    assert [keys.index(key) for key in keys] == [sizes.index(each) for each in sizes]


def test_skips_are_wires_and_are_counted():
    assert nasrepo.key(A) == nasrepo.key(A_TWIN) == nasrepo.key(A_WASTEFUL)
    assert nasrepo.key(cell("000s00")) != nasrepo.key(cell("s00ss0"))
    assert nasrepo.key(NO_PATH) == nasrepo.key(cell("000000"))


def test_another_nauty_refuses_keys_but_still_reads(lite, monkeypatch):
    lite.import_table(write("arch,valid_accuracy", f"{A},90"), lab="a", task="cifar10")
    monkeypatch.setattr(pynauty, "canon_label", lambda g: range(g.number_of_vertices))
    identity._check_nauty.cache_clear()
    with pytest.raises(NasrepoError, match="labels graphs differently"):
        nasrepo.key(A)
    assert lite.show(GOLDEN[A]).results["value"].to_list() == [0.9]
    assert lite.top()["key"].to_list() == [GOLDEN[A]]


@pytest.mark.parametrize("name", GOLDEN_SPACES)
def test_networkx_round_trips(name):
    for spelling, key in nasrepo.sample(name, 12).iter_rows():
        assert nasrepo.from_networkx(nasrepo.to_networkx(spelling)) == spelling
        graph = nasrepo.to_networkx(spelling, canonical=True)
        assert all(source < target for source, target in graph.edges)
        renamed = nx.relabel_nodes(graph, {vertex: f"v{-vertex}" for vertex in graph})
        assert nasrepo.key(nasrepo.from_networkx(renamed)) == key == graph.graph["key"]


def test_graphs_that_are_no_cells():
    graph = nx.path_graph(6, nx.DiGraph)
    names = ["input", *["nor_conv_3x3"] * 4, "output"]
    nx.set_node_attributes(graph, dict(enumerate(names)), "operation")
    with pytest.raises(NasrepoError, match="No nasbench201 cell"):
        nasrepo.from_networkx(graph, "nasbench201")
    with pytest.raises(NasrepoError, match="not a nasbench101 operation"):
        nasrepo.from_networkx(graph, "nasbench101")
    graph.add_edge(3, 1)
    with pytest.raises(NasrepoError, match="cycle"):
        nasrepo.from_networkx(graph, "nasbench201")


def test_twins_in_the_real_table_differ_by_seed_noise(nasbench201):
    rows = nasbench201.sql(
        "SELECT key, value FROM results WHERE task = 'cifar10' AND metric = 'test_accuracy'"
    )
    assert rows["key"].n_unique() == 5425
    assert rows.group_by("key").agg(pl.std("value"))["value"].median() < 0.002
