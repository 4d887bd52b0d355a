"""`show` names what a spelling holds in vain."""

import polars as pl
import pytest

import nasrepo
from nasrepo.repo_core.graphs.dead_parts import parameter_counts
from nasrepo.repo_core.spaces import SPACES
from tests.conftest import Shell
from tests.support.samples import A_WASTEFUL, MACRO, A, B, cell

SEPARABLE = [("sep_conv_3x3", 0), ("sep_conv_3x3", 1)]
WASTEFUL_GENOTYPE = (
    f"Genotype(normal={SEPARABLE * 2}, normal_concat=[2, 3], "
    f"reduce={[*SEPARABLE, ('dil_conv_5x5', 2), ('none', 0), *SEPARABLE]}, reduce_concat=[2, 4])"
)


def shown(repo, arch, **options):
    repo.import_table(
        pl.DataFrame({"arch": [arch], "test_accuracy": 0.9}), lab="a", task="t", **options
    )
    return repo.show(arch, **options)


@pytest.mark.parametrize(
    ("arch", "dead", "saves"),
    [
        (B, [], False),
        (cell("s00031"), [("edge 2 -> 3", "nor_conv_1x1")], True),
        (cell("0p0s00"), [("edge 0 -> 2", "avg_pool_3x3")], False),
        (cell("s00000"), [("edge 0 -> 1", "skip_connect")], False),
        # NAS-Bench-101 prunes a cell before it builds it.
        (
            "0110000100000000:input,maxpool3x3,conv3x3-bn-relu,output",
            [("vertex 2", "conv3x3-bn-relu")],
            False,
        ),
        (WASTEFUL_GENOTYPE, [("reduce edge 2 -> 3", "dil_conv_5x5")], True),
        (",".join(["k3e3", "identity", "k5e6", "identity"] * 5 + ["k7e6"]), [], False),
    ],
)
def test_dead_operations_and_their_parameters(lite, arch, dead, saves):
    found = shown(lite, arch)
    assert found.dead["place", "operation"].rows() == dead
    ((_, written, pruned),) = found.parameters.rows()
    assert written > pruned > 0 if saves else written == pruned > 0


def test_a_space_without_a_network_has_no_counts(lite):
    space = lite.add_space(MACRO).name
    found = shown(lite, lite.sample(space, 1)["spelling"][0], space=space)
    assert (len(found.dead), len(found.parameters)) == (0, 0)


def test_show_covers_the_spelling_asked_for_and_the_stored_one(lite):
    shown(lite, A)
    asked, stored = Shell(lite.location)(f"show '{A_WASTEFUL}'").stdout.split("Spelling 1 of 1")
    assert "nor_conv_3x3 at edge 0 -> 2, nor_conv_3x3 at edge 1 -> 2" in asked
    assert "1,045,466 as written, 316,346 pruned" in asked
    assert "dead" not in stored
    assert "316,346 as written, 316,346 pruned" in stored


def test_a_cell_without_dead_parts_has_one_count():
    space = SPACES["nasbench101"]
    counts = parameter_counts(space, nasrepo.sample(space.name, 300)["spelling"].to_list())
    assert counts["as_written"].equals(counts["pruned"])
