"""What every space must do, a lab's own included."""

import contextlib

import networkx as nx
import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo.repo_core.errors import SpellingError
from nasrepo.repo_core.graph_batches import INPUT, OUTPUT, Graphs
from nasrepo.repo_core.graphs import augmentation
from nasrepo.repo_core.graphs.identity import canonical, canonical_graphs, identify, keys_of
from nasrepo.repo_core.spaces import SPACES, restore_space
from nasrepo.repo_core.spaces.base import is_valid
from tests.support.isomorphism import same_network
from tests.support.samples import OWN_SPACES, write

ALL = SPACES | {name: restore_space(name, text) for name, text in OWN_SPACES.items()}


@pytest.fixture(params=ALL, scope="module")
def space(request):
    return ALL[request.param]


@pytest.fixture(scope="module")
def spellings(space):
    return nasrepo.sample(space, 60)["spelling"].to_list()


def test_samples_are_seeded_and_twin_free(space):
    sample = nasrepo.sample(space, 100, seed=4)
    assert sample["key"].n_unique() == 100
    assert sample.equals(nasrepo.sample(space, 100, seed=4))
    assert not sample.equals(nasrepo.sample(space, 100, seed=5))
    with pytest.raises(nasrepo.NasrepoError, match="were asked for"):
        nasrepo.sample(space, 10**18)


def test_parsing_gives_topological_graphs(space, spellings):
    cells = space.parse(spellings)
    assert cells.spellings == spellings
    assert all(map(space.recognises, spellings))
    for graphs in (cells.graphs, canonical(space, cells.graphs)):
        assert graphs.width == space.max_vertices
        assert not np.tril(graphs.adjacency).any()
        assert (graphs.operations[:, 0] == INPUT).all()
        assert (graphs.operations[np.arange(len(graphs)), graphs.n_vertices - 1] == OUTPUT).all()


def test_no_rows(space):
    nothing = canonical_graphs(space, [])
    assert (
        len(space.costs(nothing)) == len(space.parameters([])) == len(keys_of(space, nothing)) == 0
    )
    assert {len(cell) for cell in augmentation.cells(space, nothing)} == {0}


def test_all_bad_spellings_are_named(space, spellings):
    with pytest.raises(SpellingError) as raised:
        space.parse(["", spellings[0], "nonsense", spellings[1][:-2] + "?"])
    assert list(raised.value.problems) == [0, 2, 3]


def test_damaged_text_is_refused_or_read_for_good(space, spellings):
    rng, pieces = (
        np.random.default_rng(0),
        [*"()[]{}'\"|~+:,;=#\\-.019 \n\0\u00b2\u0661", "none", ""],
    )
    for spelling in spellings * 3:
        at, length = rng.integers(len(spelling)), rng.integers(4)
        text = spelling[:at] + pieces[rng.integers(len(pieces))] + spelling[at + length :]
        with contextlib.suppress(SpellingError):
            found = identify(space, [text])
            assert is_valid(space, found.spellings[0])
            again = identify(space, found.spellings)
            assert (again.spellings, again.keys) == (found.spellings, found.keys)


def test_keys_ignore_vertex_order_and_padding(space, spellings):
    rng, found = np.random.default_rng(0), identify(space, spellings)
    wider = found.graphs.widened(found.graphs.width + 9)
    shuffled = wider.reordered(np.array([rng.permutation(wider.width) for _ in spellings]))
    both = canonical(space, Graphs.concatenate([found.graphs, shuffled]))
    assert keys_of(space, both) == 2 * found.keys


def test_keys_agree_with_networkx(space, spellings):
    rng = np.random.default_rng(0)
    pairs = [(each, space.mutate(each, rng)) for each in spellings]
    pairs = [pair for pair in pairs if is_valid(space, pair[1])]
    pairs += [(each, space.crossover(each, each, rng)) for each in spellings[:5]]
    first, second = (identify(space, texts).keys for texts in zip(*pairs, strict=True))
    expected = [same_network(space.name, *pair) for pair in pairs]
    assert [a == b for a, b in zip(first, second, strict=True)] == expected
    assert expected[-5:] == [True] * 5


def test_variation_moves_and_mixes(space, spellings):
    rng = np.random.default_rng(0)
    mutants = [space.mutate(spelling, rng) for spelling in spellings]
    assert not any(map(str.__eq__, mutants, spellings))
    assert sum(is_valid(space, mutant) for mutant in mutants) > len(mutants) / 3
    assert len({space.crossover(*spellings[:2], rng) for _ in range(50)}) > 1


def test_costs(space, spellings):
    costs = space.costs(canonical_graphs(space, spellings))
    assert costs.shape[0] == len(spellings)
    assert (costs > 0).all()
    least = Graphs.empty(1, 3)
    least.operations[0], least.adjacency[0] = [INPUT, 3, OUTPUT], np.eye(3, k=1)
    assert (space.costs(least) > 0).all()
    assert (costs.shape[1] == 0) == (space.definition is not None)


def test_networkx_round_trips(space, spellings):
    for spelling in spellings[:3]:
        assert nasrepo.from_networkx(nasrepo.to_networkx(spelling, space), space) == spelling
    graph = nasrepo.to_networkx(spellings[0], space, canonical=True)
    renamed = nx.relabel_nodes(graph, {vertex: f"v{-vertex}" for vertex in graph})
    if space.name == "own-edges":
        with pytest.raises(nasrepo.NasrepoError, match="too many spellings to search"):
            nasrepo.from_networkx(renamed, space)
    else:
        assert nasrepo.key(nasrepo.from_networkx(renamed, space), space) == graph.graph["key"]


def test_from_import_to_augmentation(space, spellings, lite):
    check_from_import_to_augmentation(space, spellings, lite)


def test_two_cells_are_augmented_on_both_databases(repo):
    spellings = nasrepo.sample("darts", 3)["spelling"].to_list()
    check_from_import_to_augmentation(ALL["darts"], spellings, repo)
    cells = repo.sql("SELECT DISTINCT cell FROM augmented_encodings")["cell"]
    assert set(cells) == {"normal", "reduce"}


def check_from_import_to_augmentation(space, spellings, repo):
    if space.definition:
        repo.add_space(write(space.definition, name="space.toml"))
    table = pl.DataFrame({"arch": spellings[:3], "valid_accuracy": [0.9, 0.8, 0.7]})
    repo.import_table(table, lab="a", task="cifar10", space=space.name)
    shown, found = repo.show(spellings[0], space.name), identify(space, spellings[:1])
    assert repo.top(1)["key"].to_list() == [shown.key] == found.keys
    assert shown.edges["source", "target"].rows() == sorted(set(found.graphs.arcs(0)))
    assert shown.vertices["operation"].to_list() == [
        space.vocabulary[code] for code in found.graphs.operations[0] if code
    ]

    dataset = repo.create_dataset("d")
    graphs = canonical_graphs(space, dataset.rows["spelling"].to_list())
    stored, made = repo._store.read_encodings(dataset), augmentation.augment(space, graphs, 0)
    assert len(stored) == len(space.cell_names)
    for ours, theirs, cell in zip(stored, made, augmentation.cells(space, graphs), strict=True):
        assert np.array_equal(ours.graphs.adjacency, theirs.graphs.adjacency)
        assert np.array_equal(ours.graphs.operations, theirs.graphs.operations)
        assert np.array_equal(ours.copies, theirs.copies)
        assert ours.graphs.width == space.cell_width
        assert np.array_equal(ours.graphs.adjacency[0], cell.adjacency[0])
        assert (ours.graphs.operations[:, : space.n_inputs] == INPUT).all()
        assert (ours.graphs.operations[:, -1] == OUTPUT).all()
        assert set(np.bincount(ours.rows, ours.copies)) == {repo.augment("d").permutations}
