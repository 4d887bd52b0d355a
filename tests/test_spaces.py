import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from repo_core.errors import SpellingError
from repo_core.graphs import INPUT, OUTPUT
from repo_core.spaces import SPACES, Spaces
from tests.samples import CHAIN, CHAIN_HASH, FORK, A, cell

CONV = "conv3x3-bn-relu"


@pytest.fixture(params=["nasbench101", "nasbench201"])
def space(request):
    return SPACES[request.param]


@pytest.fixture
def spellings(space):
    return nasrepo.sample(space.name, 200)["spelling"].to_list()


def test_samples_are_seeded_and_twin_free(space):
    sample = nasrepo.sample(space.name, 500, seed=4)
    assert sample["key"].n_unique() == 500
    assert sample.equals(nasrepo.sample(space.name, 500, seed=4))
    assert not sample.equals(nasrepo.sample(space.name, 500, seed=5))
    with pytest.raises(NasrepoError, match="were asked for"):
        nasrepo.sample(space.name, space.n_architectures + 1)


def test_parsing_gives_topological_graphs(space, spellings):
    cells = space.parse(spellings)
    assert cells.spellings == spellings
    assert {Spaces().recognise(spelling) for spelling in spellings} == {space}
    assert not np.tril(cells.graphs.adjacency).any()
    assert (cells.graphs.operations[:, 0] == INPUT).all()
    assert ((cells.graphs.operations == OUTPUT).sum(axis=1) == 1).all()
    assert len(space.parse([]).graphs) == 0


def test_all_bad_spellings_are_named(space, spellings):
    with pytest.raises(SpellingError) as raised:
        space.parse(["", spellings[0], "nonsense", spellings[1][:-3]])
    assert list(raised.value.problems) == [0, 2, 3]


def test_variation_moves_and_mixes(space, spellings):
    rng = np.random.default_rng(0)
    assert all(space.mutate(spelling, rng) != spelling for spelling in spellings)
    for spelling in spellings[:20]:
        assert nasrepo.key(space.crossover(spelling, spelling, rng)) == nasrepo.key(spelling)
    assert len({space.crossover(*spellings[:2], rng) for _ in range(50)}) > 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("010001000:input,conv5x5,output", "'conv5x5' is not a nasbench101 operation"),
        (f"0100001001010000:input,{CONV},{CONV},output", "has a cycle"),
        (f"010011000:input,{CONV},output", "has a cycle"),
        (f"010000000:input,{CONV},output", "no path from input to output"),
        (f"0100:input,{CONV},output", "has 4 entries, but 3 operations need 9"),
        (f"020001000:input,{CONV},output", "only 0 and 1"),
        (f"010001000:input,{CONV},input", "one input and one output"),
        ("010001000:input,null,output", "edge at a null vertex"),
        ("0111100111000110000100000:" + FORK.split(":")[1], "10 edges after pruning; .* allows 9"),
        (
            "".join(map(str, np.eye(8, k=1, dtype=int).flat)) + f":input,{f'{CONV},' * 6}output",
            "8 vertices after pruning; .* allows 7",
        ),
        ("0:input," + f"{CONV}," * 300 + "output", "at most 256"),
        ("1.11E+23:" + FORK.split(":")[1], "rounded as a number"),
        ("111000001000010000000000:" + FORK.split(":")[1], "rounded as a number"),
        (A.replace("3x3", "5x5"), "'nor_conv_5x5' is not a nasbench201 operation"),
        (A.replace("~2", "~3"), "is not a nasbench201 cell"),
    ],
)
def test_bad_cells(text, cause):
    with pytest.raises(NasrepoError, match=cause):
        nasrepo.key(text)


@pytest.mark.parametrize(
    "text",
    [
        f"[[0, 1, 0], [0, 0, 1], [0, 0, 0]]: ['input', '{CONV}', 'output']",
        f"10001000:input;{CONV.upper()};output",
        f"0100000100000000:input,{CONV},null,output",
    ],
)
def test_other_ways_to_write_a_cell(text):
    assert nasrepo.key(text) == nasrepo.key(CHAIN)


def test_published_hashes_and_counts():
    space = SPACES["nasbench101"]
    assert space.official_hash(CHAIN) == CHAIN_HASH
    assert space.official_hash(FORK) == "ce9bc2765d63f261e5ad257382c09e92"
    counts = space.parameters(["0100:input,output", CHAIN, FORK])
    assert counts.tolist() == [882_570, 10_177_674, 2_040_231]
    assert SPACES["nasbench201"].parameters([cell("p1s1ss")]).tolist() == [129_306]


def test_parameter_counts_equal_the_benchmarks(data):
    table = pl.read_csv(data / "nasbench101.csv.gz", infer_schema=False).gather_every(20)
    counts = SPACES["nasbench101"].parameters((table["matrix"] + ":" + table["ops"]).to_list())
    assert counts.tolist() == table["trainable_parameters"].cast(int).to_list()
