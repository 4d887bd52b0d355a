"""Tuples, genotypes, long tables, copies and the report of bad rows."""

import json

import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from tests.support.samples import CHAIN, A, B, C, cell, synthetic_results, values, write

NORMAL = [["sep_conv_3x3", 0], ["skip_connect", 1]] * 4
REDUCE = [["max_pool_3x3", 1], ["dil_conv_5x5", 0]] * 4
GENOTYPE = (
    f"Genotype(normal={NORMAL}, normal_concat=range(2, 6), reduce={REDUCE}, "
    "reduce_concat=[2, 3, 4, 5])"
)


def load(repo, *lines, **options):
    return repo.import_table(write(*lines), **{"lab": "a", "task": "cifar10", **options})


def stored_key(repo):
    return repo.sql("SELECT key FROM architectures").item()


@pytest.mark.parametrize(
    ("text", "options", "spelling"),
    [
        ("(4, 0, 3, 1, 4, 3)", {"tuples": "naslib"}, cell("ps01p1")),
        ("[4 0 3 1 4 3]", {"tuples": "official"}, cell("p03sp3")),
        ("000300", {"tuples": "official"}, A),
        (
            "2-1-1-1-1-1",
            {"operations": "1=none,nor_conv_3x3", "edges": ["03", "0-1", "02", "12", "13", "23"]},
            A,
        ),
        ("(0,1,0,0,0,1,0,0,0,0,4,1)", {"space": "nasbench101", "tuples": "naslib"}, CHAIN),
        ("010001000:[-1, 0, -2]", {"space": "nasbench101", "tuples": "official"}, CHAIN),
        (
            str((((0, 3), (1, 2)) * 4, ((1, 0), (0, 6)) * 4)),
            {"space": "darts", "tuples": "naslib"},
            GENOTYPE,
        ),
    ],
)
def test_tuples_under_a_named_order(lite, text, options, spelling):
    load(lite, "arch,params", f'"{text}",5000', **{"space": "nasbench201", **options})
    assert lite.sql("SELECT spelling FROM spellings").item() == lite.keys(spelling)["spelling"][0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"space": None}, "only under a named order"),
        ({}, "only under a named order"),
        ({"tuples": "mine"}, "known: official, naslib"),
        ({"operations": "none,skip_connect"}, "`edges=` must list"),
        ({"operations": "none,conv"}, "'conv' is not a nasbench201 operation"),
        ({"operations": "none", "edges": "01,02,12,03,13,23"}, "'1' numbers no operation"),
        ({"operations": "none", "edges": "01,02"}, "has 6 numbers, but a cell has 2"),
        ({"operations": "none,skip_connect", "edges": "10,20,21,30,31,32"}, "`edges=` must list"),
    ],
)
def test_an_order_is_never_guessed(lite, options, cause):
    with pytest.raises(NasrepoError, match=cause):
        load(
            lite, "arch,params", '"(0, 1, 0, 1, 0, 1)",5000', **{"space": "nasbench201", **options}
        )


def test_genotypes_in_one_column_or_four(lite):
    concat = [2, 3, 4, 5]
    record = {"normal": NORMAL, "normal_concat": concat, "reduce": REDUCE, "reduce_concat": concat}
    load(lite, json.dumps(record | {"params": 5000}))
    load(lite, "Genotype,flops", f'"{GENOTYPE}",6e8')
    header = "normal;normal concat;reduce;reduce concat;train time"
    load(lite, header, f"{NORMAL};range(2, 6);{REDUCE};{concat};7")
    assert stored_key(lite) == nasrepo.key(GENOTYPE)
    assert lite.sql("SELECT count(DISTINCT run), count(*) FROM results").row(0) == (1, 3)


def test_a_row_for_each_value(lite):
    rows = [f"{A},valid_accuracy,,91", f"{A},Params,M,0.5", f"{A},valid_accuracy,,92", f"{B},,,"]
    assert load(lite, "arch,metric,unit,value", *rows).runs_added == 2
    assert (values(lite), values(lite, "params")) == ([0.91, 0.92], [500_000])
    with pytest.raises(NasrepoError, match=r"row 2: There is no metric 'speed'.*add_metric"):
        load(lite, "arch,metric,value", f"{A},speed,1")


def test_one_report_has_every_kind_of_bad_row(lite):
    rows = [f"{A},1,91", f"{A[:-4]},1,92", f"{B},1,good", f"{C},1", f"{C},x,93", "conv,2,-1"]
    with pytest.raises(NasrepoError) as raised:
        load(lite, "arch,seed,valid_accuracy", *rows)
    lines = str(raised.value).split("\n")
    assert [int(line.split()[2][:-1]) for line in lines] == [3, 4, 5, 6, 7, 7]


def test_copies_are_pointed_out(lite, bare_shell):
    noise = np.random.default_rng(0).normal(90, 0.2, (3, 40)).round(1)
    spellings = nasrepo.sample("nasbench201", 40)["spelling"]

    def table(seeds, shift):
        return pl.concat(
            pl.DataFrame({"arch": spellings, "seed": seed, "params": 5000}).with_columns(
                valid_accuracy=noise[row], test_accuracy=noise[row + shift]
            )
            for seed, row in seeds.items()
        )

    honest = table({1: 0, 2: 1}, shift=1)
    assert lite.import_table(honest, lab="a", task="t").remarks == []
    table({1: 0, 2: 0}, shift=0).write_csv("copied.csv")
    summary = bare_shell("import copied.csv --lab b --task t").stdout
    assert "valid_accuracy is a copy of test_accuracy for 80 of 80 runs" in summary
    assert "valid_accuracy of run seed=2 is a copy of run seed=1's for 40 of 40" in summary
    assert "params of run" not in summary


def test_copied_columns_of_a_wide_table(lite):
    entries = [f'columns.r{n} = {{ metric = "test_accuracy", run = {n} }}' for n in (1, 2, 3)]
    rows = f"{A},91,92,91", f"{B},80,81,80"
    summary = load(lite, "arch,r1,r2,r3", *rows, map=write(*entries, name="map.toml"))
    assert summary.remarks == [
        "The test_accuracy of run #3 is a copy of run #1's for 2 of 2 spellings "
        "under cifar10/-/-@a."
    ]


def test_best_epochs_and_curves(repo):
    entries = (
        "[columns]",
        'top = { metric = "valid_accuracy", best = true }',
        'acc = { metric = "valid_accuracy", curve = true, missing = -1 }',
        'loss = { metric = "train_loss", curve = true, first_epoch = 0 }',
    )
    rows = [f'{A},91,"[50.5, null, 91]",2.5 1.5', f"{B},,10;-1,", f"{C},80,[],"]
    options = {"map": write(*entries, name="map.toml")}
    with pytest.raises(NasrepoError, match="row 2: acc has 3 points from epoch 1, but the run has"):
        load(repo, "arch,top,acc,loss", *rows, epochs=2, **options)
    with pytest.raises(NasrepoError, match="row 2: acc '191' is out of range"):
        load(repo, "arch,top,acc,loss", f"{A},,50 191,", **options)
    assert load(repo, "arch,top,acc,loss", *rows, epochs=3, **options).runs_added == 3
    assert values(repo, "best_valid_accuracy") == [0.8, 0.91]
    assert repo.sql("SELECT spelling, metric, epoch, value FROM curves ORDER BY 4").rows() == [
        (B, "valid_accuracy", 1, 0.1),
        (A, "valid_accuracy", 1, 0.505),
        (A, "valid_accuracy", 3, 0.91),
        (A, "train_loss", 1, 1.5),
        (A, "train_loss", 0, 2.5),
    ]


def test_copies_are_counted_over_all_parts_of_a_long_table(lite, monkeypatch):
    monkeypatch.setattr("nasrepo.importers.columns.copies._ROWS_AT_ONCE", 7)
    rows = synthetic_results("nasbench101", 30).with_columns(test_accuracy="valid_accuracy")
    twice = pl.concat(rows.with_columns(seed=seed) for seed in (1, 2))
    remarks = " ".join(lite.import_table(twice, lab="a", task="t").remarks)
    assert "is a copy of test_accuracy for 60 of 60 runs" in remarks
    assert "is a copy of run seed=1's for 30 of 30" in remarks
