"""`top --contains` and `similar`, against slow and plain versions in networkx."""

from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import nasrepo
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.queries import leaderboard, similarity
from nasrepo.repo_core.queries.patterns import Pattern
from nasrepo.repo_core.spaces import SPACES
from tests.support.samples import A_TWIN, NO_PATH, A, B, C, cell, synthetic_results, write


def paths(space, spelling):
    """The operations along each way through a cell, as one text."""
    graph = nasrepo.to_networkx(spelling, space, canonical=True)
    names = {v: name.partition("@")[0] for v, name in graph.nodes("operation")}
    kept = {"input", "output", *SPACES[space].operations}
    return [
        [names[v] for v in path if names[v] in kept]
        for path in nx.all_simple_paths(graph, 0, len(graph) - 1)
    ]


@pytest.mark.parametrize("space", SPACES)
def test_patterns_equal_a_walk_along_every_path(space):
    spellings = nasrepo.sample(space, 30)["spelling"].to_list()
    graphs = identify(SPACES[space], spellings).graphs
    walks, rng = [paths(space, each) for each in spellings], np.random.default_rng(0)
    pool = [path for own in walks for path in own if len(path) > 2]
    for number in rng.choice(len(pool), 12):
        at = rng.integers(len(pool[number]) - 2)
        a, b, c = pool[number][at : at + 3]
        for text, holds in {
            f"{a}>{b},{c}": lambda p, i, a=a, b=b, c=c: p[i : i + 3] == [a, b, c],
            f"{a} -> * -> {c}": lambda p, i, a=a, c=c: p[i : i + 3 : 2] == [a, c],
            f"{a.upper()} > ... > {c}": lambda p, i, a=a, c=c: p[i] == a and c in p[i + 1 :],
        }.items():
            expected = [any(holds(p, i) for p in own for i in range(len(p))) for own in walks]
            assert Pattern.read(SPACES[space], text).matches(graphs).tolist() == expected, text


def test_top_contains(repo, shell):
    rows = [f"{A},90", f"{B},92", f"{C},91", f"{cell('000s00')},50", f"{NO_PATH},10"]
    repo.import_table(write("arch,valid_accuracy", *rows), lab="a", task="t")

    def best(*patterns):
        return repo.top(contains=patterns)["spelling"].to_list()

    assert best("input > nor_conv_3x3 > output") == [A]
    assert best("*pool*") == [B, C]
    assert best("*pool*", "input > nor_conv_1x1 > ... > avg*") == []
    assert best("*pool*", "*1x1 > *3x3") == [C]
    assert [row["value"] for row in shell.rows("top --contains input,output")] == [0.91, 0.5]
    assert "a skip is a wire" in shell.error("top --contains skip_connect")
    assert "Did you mean 'nor_conv_3x3'" in shell.error("top --contains conv_3x3")
    assert "not a pattern" in shell.error("top --contains 'input >'")


def test_a_rare_pattern_is_found_beyond_the_first_candidates(filled, monkeypatch):
    asked = {"metric": "valid_accuracy", "contains": "input > avg* > avg*"}
    whole = filled.top(3, **asked)
    monkeypatch.setattr(leaderboard, "_FIRST_CANDIDATES", 1)
    assert len(whole) == 3
    assert filled.top(3, **asked).equals(whole)


def bag(space, spelling):
    graph = nasrepo.to_networkx(spelling, space, canonical=True)
    name = dict(graph.nodes("operation"))
    chains = Counter((each,) for each in name.values())
    for u, v, first in graph.edges(data="multiplicity"):
        chains[name[u], name[v]] += first
        for _, w, second in graph.out_edges(v, data="multiplicity"):
            chains[name[u], name[v], name[w]] += first * second
    return chains


@pytest.mark.parametrize("space", SPACES)
def test_similarity_is_the_share_of_common_chains(space):
    spellings = nasrepo.sample(space, 25)["spelling"].to_list()
    graphs, bags = identify(SPACES[space], spellings).graphs, [bag(space, s) for s in spellings]
    for at in (0, 1, 2):
        expected = [(bags[at] & each).total() / (bags[at] | each).total() for each in bags]
        assert similarity.similarity(graphs[[at]], graphs) == pytest.approx(expected)


def test_similar(repo, shell):
    near, far = cell("33s1p1"), cell("p000p0")
    rows = [f"{B},92,1e4", f"{near},,2e4", f"{far},40,3e4", f"{A},90,4e4", f"{A_TWIN},80,5e4"]
    repo.import_table(write("arch,valid_accuracy,params", *rows), lab="a", task="t")
    found = repo.similar(nasrepo.key(B)[:8])
    assert len(found) == 3
    assert found["spelling", "change"].row(0) == (near, "nor_conv_1x1 +1, nor_conv_3x3 -1")
    assert found["similarity"].is_sorted(descending=True)

    labelled = shell.rows(f"similar '{cell('000100')}' --metric valid_accuracy")
    assert {row["key"]: row["value"] for row in labelled} == pytest.approx(
        {nasrepo.key(B): 0.92, nasrepo.key(far): 0.4, nasrepo.key(A): 0.85}
    )
    assert repo.similar(B, 1, metric="valid_accuracy")["spelling"][0] in (A, far)
    assert repo.similar(nasrepo.sample("darts", 1)["spelling"][0]).is_empty()
    assert "no such key" in shell.error("similar 0123456789abcdef")


def test_neighbours_do_not_depend_on_the_order_of_import(filled):
    other = nasrepo.open(Path("other.db"))
    other.import_table(synthetic_results("nasbench201", 300).reverse(), lab="a", task="cifar10")
    assert filled.similar(B, 25).equals(other.similar(B, 25))
