import json

import numpy as np
import pytest

import nasrepo
from nasrepo import NasrepoError
from nasrepo.repo_core.graphs import augmentation
from nasrepo.repo_core.graphs.identity import canonical_graphs, identify
from nasrepo.repo_core.spaces import SPACES
from nasrepo.repo_core.spaces.genotype_text import FIELDS, spell_fields
from tests.support.isomorphism import (
    fields_of,
    genotype_of,
    genotype_pairs,
    random_genotype,
    same_network,
)

DARTS = SPACES["darts"]
V2 = (
    "Genotype(normal=[('sep_conv_3x3', 0), ('sep_conv_3x3', 1), ('sep_conv_3x3', 0), "
    "('sep_conv_3x3', 1), ('sep_conv_3x3', 1), ('skip_connect', 0), ('skip_connect', 0), "
    "('dil_conv_3x3', 2)], normal_concat=[2, 3, 4, 5], reduce=[('max_pool_3x3', 0), "
    "('max_pool_3x3', 1), ('skip_connect', 2), ('max_pool_3x3', 1), ('max_pool_3x3', 0), "
    "('skip_connect', 2), ('skip_connect', 2), ('max_pool_3x3', 1)], reduce_concat=[2, 3, 4, 5])"
)
PPI = (
    "Genotype(normal=[('conv_1x1', 0), ('gin', 1), ('gat', 1), ('edge_conv', 2), ('mr_conv', 0), "
    "('edge_conv', 2)], normal_concat=[1, 2, 3, 4])"
)
MODELNET = (
    "Genotype(normal=[('gat', 0), ('edge_conv', 1), ('sage', 1), ('skip_connect', 2), "
    "('mr_conv', 2), ('gin', 3)], normal_concat=range(1, 5))"
)


@pytest.mark.parametrize(
    "text",
    [
        V2.replace("[2, 3, 4, 5]", "range(2, 6)"),
        V2.replace("[2, 3, 4, 5]", "list(range(2,6))"),
        V2.replace(", normal_concat=[2, 3, 4, 5]", "").replace(", reduce_concat=[2, 3, 4, 5]", ""),
        "DARTS_V2 = genotypes." + V2.replace("), ", "),  # an edge\r\n\t").replace(")]", "),]"),
        f"2019-03-01 10:00:00,123 genotype = {V2}\n",
        V2.replace("('", '["')
        .replace("', 0)", '", 0]')
        .replace("', 1)", '", 1]')
        .replace("', 2)", '", 2]'),
        V2.replace(", 0)", ", np.int64(0))").replace("sep", "SEP"),
        V2.replace("('", "(\u2018").replace("',", "\u2019,"),
        V2.replace("normal=", "").replace("normal_concat=", ""),
        f'"{V2}"',
        json.dumps(
            dict(zip(FIELDS, [part for cell in DARTS.read(V2) for part in cell], strict=True))
        ),
    ],
)
def test_ways_to_write_a_genotype(text, lite):
    assert lite.keys(text)["spelling"].to_list() == [V2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (V2.replace("dil_conv_3x3", "conv_9x9"), "'conv_9x9' is not a darts operation"),
        (V2.replace("3x3', 2", "3x3', 5"), "item 8 of normal.* from 0 to 4"),
        (V2.replace("3x3', 2", "3x3', -1"), "states from 0"),
        (V2.replace("3x3', 2", "3x3', True"), "states from 0"),
        (V2.replace("('sep_conv_3x3', 0)", "(0, 3)"), "item 1 of normal is no"),
        (V2.replace(", ('dil_conv_3x3', 2)", ""), "two .* a node"),
        (V2.replace("4, 5]", "4, 6]"), "normal_concat must list states from 0 to 5"),
        (V2.replace("[2, 3, 4, 5]", "[]"), "must list states"),
        (V2.replace("[2, 3, 4, 5]", "range(10**12)"), "never run"),
        (V2.replace("[2, 3, 4, 5]", "range(99999999999)"), "never run"),
        (V2.replace("reduce_concat", "normal_concat"), "twice"),
        (V2.replace("reduce=", "reduction="), "'reduction' is not a field"),
        (V2.split(", reduce=")[0] + ")", "has no reduce"),
        (V2[:-30], "is not a genotype"),
        (V2 + V2, "is not a genotype"),
        ("Genotype(reduce=" + "-" * 9000 + "1)", "genotype"),
        (V2 + " " * 20_000, "at most 20,000"),
        (
            V2.replace("normal=[", "normal=[" + "('none', 0), " * 150),
            "257 vertices; the limit is 256",
        ),
        (PPI, "sgas-ppi and of sgas-modelnet. Name its space"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_genotypes(text, cause):
    with pytest.raises(NasrepoError, match=cause):
        nasrepo.key(text)


def with_normal(*edges, concat=(2, 3)):
    return genotype_of(fields_of(V2) | {"normal": (list(edges), list(concat))})


def test_what_keeps_a_key_and_what_changes_it():
    a, b, c, d = ("sep_conv_3x3", 0), ("max_pool_3x3", 1), ("dil_conv_3x3", 0), ("skip_connect", 1)
    key = nasrepo.key(with_normal(a, b, c, d))
    assert key == nasrepo.key(with_normal(b, a, c, d)) == nasrepo.key(with_normal(c, d, a, b))
    assert key == nasrepo.key(with_normal(a, b, c, d, a, a))  # a node that leads nowhere
    cells = fields_of(with_normal(a, b, c, d))
    others = [
        with_normal(a, d, c, b),
        with_normal(*((name, 1 - source) for name, source in (a, b, c, d))),
        with_normal(a, b, c, d, concat=(2, 3, 3)),
        genotype_of({"normal": cells["reduce"], "reduce": cells["normal"]}),
    ]
    assert len({key, *map(nasrepo.key, others)}) == 5


def test_keys_agree_with_networkx():
    pairs = list(genotype_pairs(np.random.default_rng(0), 30))
    first, second = (identify(DARTS, texts).keys for texts in zip(*pairs, strict=True))
    expected = [same_network("darts", *pair) for pair in pairs]
    assert [a == b for a, b in zip(first, second, strict=True)] == expected
    assert 60 < sum(expected) < len(expected) - 50


def test_genotypes_of_any_shape():
    rng = np.random.default_rng(1)
    texts = [random_genotype(rng) for _ in range(40)] + [with_normal(*[("none", 0)] * 4)]
    found = identify(DARTS, texts)
    assert (DARTS.costs(found.graphs)[:, 0] > 0).all()
    assert (DARTS.costs(found.graphs)[:, 0] <= DARTS.parameters(texts)).all()
    for text, key in zip(texts, found.keys, strict=True):
        assert nasrepo.from_networkx(nasrepo.to_networkx(text)) == text
        assert nasrepo.key(nasrepo.from_networkx(nasrepo.to_networkx(text, canonical=True))) == key


def test_giaug_sees_each_cell_with_its_operations_as_vertices():
    text = with_normal(
        ("sep_conv_3x3", 1), ("none", 0), ("max_pool_3x3", 2), ("skip_connect", 0), concat=[3]
    )
    normal, reduce = augmentation.cells(DARTS, canonical_graphs(DARTS, [text]))
    names = [DARTS.vocabulary[code] for code in normal.operations[0]]
    names[:2] = "older", "newer"
    assert {(names[source], names[target]) for source, target in normal.arcs(0)} == {
        ("newer", "sep_conv_3x3"),
        ("sep_conv_3x3", "max_pool_3x3"),
        ("older", "skip_connect"),
        ("max_pool_3x3", "output"),
        ("skip_connect", "output"),
    }
    assert names[5:] == ["null"] * 5 + ["output"]
    assert reduce.n_vertices.tolist() == [11]


def test_nothing_is_evaluated(tmp_path):
    with pytest.raises(NasrepoError, match="never run"):
        nasrepo.key(V2.replace("[2, 3, 4, 5]", "open('ran', 'w').close() or [2]"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "text", "count"),
    [
        ("darts", V2, 3_349_342),
        ("sgas-ppi", PPI, 21_869_810),
        ("sgas-modelnet", MODELNET, 3_954_088),
    ],
    ids=["darts", "ppi", "modelnet"],
)
def test_published_parameter_counts(name, text, count):
    space = SPACES[name]
    assert space.parameters([text]).tolist() == [count]
    assert space.costs(canonical_graphs(space, [text]))[0, 0] == count


def test_counts_of_the_named_genotypes(data):
    rows = list(map(json.loads, (data / "darts_named.jsonl").read_text().splitlines()))
    texts = [spell_fields({field: row[field] for field in FIELDS}) for row in rows]
    counts = [row["computed_params_c36_l20_noaux"] for row in rows]
    assert DARTS.parameters(texts).tolist() == counts
    assert DARTS.costs(canonical_graphs(DARTS, texts))[:, 0].tolist() == counts


def test_golden_keys():
    assert nasrepo.key(V2) == "836f75ca038dfb40a91c418bcb9eca12"
    assert nasrepo.key(PPI, "sgas-ppi") == "db3a0bbd8fbf37056b5d9a47bc6b2c2b"
    assert nasrepo.key(MODELNET, "sgas-modelnet") == "53d5d5f2616767d43f9e281814bc70d7"
