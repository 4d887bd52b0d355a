import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.graphs.identity import canonical_graphs
from nasrepo.repo_core.spaces import SPACES
from tests.support.samples import CHAIN, CHAIN_HASH, FORK, A, cell

CONV = "conv3x3-bn-relu"
PINAT_S = "/".join(
    ",".join("identity" if kernel == "-" else f"k{kernel}e3" for kernel in stage)
    for stage in ("75-3", "3353", "7355", "53-3", "5577", "7")
)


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
        (PINAT_S.replace("k7e3", "identity", 1), "layer 1 opens a stage"),
        (PINAT_S.replace("k7e3", "k9e3", 1), "'k9e3' is not a proxyless operation"),
        (PINAT_S[:-5], "lists 20 layers, not 21"),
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


def test_published_proxyless_costs():
    space, texts = SPACES["proxyless"], ["k3e3 " * 21, "7x7_MBConv6," * 21, PINAT_S]
    assert space.parameters(texts).tolist() == [3_191_928, 5_103_336, 3_232_512]
    assert round(space.costs(canonical_graphs(space, texts))[2, 1] / 1e6) == 252


def test_a_layer_moves_freely_within_its_stage_only():
    assert nasrepo.key(PINAT_S) == "c9c034a03819d04b8b391c010c623cc8"
    assert nasrepo.key(PINAT_S) == nasrepo.key(PINAT_S.replace("k5e3,identity", "identity,k5e3"))
    first, second = (["k3e3"] * 21 for _ in range(2))
    first[3] = second[5] = "identity"
    assert nasrepo.key(",".join(first)) != nasrepo.key(",".join(second))


def test_parameter_counts_equal_the_benchmarks(data):
    table = pl.read_csv(data / "nasbench101.csv.gz", infer_schema=False).gather_every(20)
    counts = SPACES["nasbench101"].parameters((table["matrix"] + ":" + table["ops"]).to_list())
    assert counts.tolist() == table["trainable_parameters"].cast(int).to_list()
