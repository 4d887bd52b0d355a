"""Which rows of a table are finished runs of one experiment, and of which network."""

import logging

import pandas as pd
import polars as pl
import pytest

from nasrepo import NasrepoError
from tests.support.labs import views
from tests.support.samples import MACRO, A, B, C, values, write


def load(repo, *lines, task="cifar10", **options):
    return repo.import_table(write(*lines), lab="a", task=task, **options)


def statuses(repo):
    query = "SELECT status, count(DISTINCT run) FROM results GROUP BY 1"
    return dict(repo.sql(query).rows())


@pytest.mark.parametrize("header", ["status", "State", "trial_state"])
@pytest.mark.parametrize(
    "word", ["PRUNED", "TrialState.FAIL", "stopped", "killed (OOM)", "In progress", "WAITING"]
)
def test_unfinished_runs_are_left_out(lite, header, word):
    summary = load(lite, f"arch,{header},valid_accuracy", f"{A},{word},0.5")
    assert (summary.runs_added, summary.rows_left_out) == (0, 1)
    load(lite, f"arch,{header},valid_accuracy", f"{A},{word},0.5", f"{B},COMPLETE,0.9")
    assert values(lite) == [0.9]


def test_a_column_that_says_whether_a_run_finished(lite):
    load(lite, "arch,finished,valid_accuracy", f"{A},False,50", f"{B},True,90")
    assert values(lite) == [0.9]


@pytest.mark.parametrize("word", ["TERMINATED", "early_stopped"])
def test_a_status_that_may_mean_either(lite, word):
    lines = "arch,status,valid_accuracy", f"{A},{word},90", f"{B},ERROR,10"
    with pytest.raises(
        NasrepoError, match=f'only=."status": "{word}"., columns=."status": "ignore"'
    ):
        load(lite, *lines[:2])
    load(lite, *lines, only={"status": word}, columns={"status": "ignore"})
    assert values(lite) == [0.9]


def test_a_state_that_is_no_status(lite):
    summary = load(lite, "arch,status,state,valid_accuracy", f"{A},done,Ohio,90")
    assert (summary.columns_unread, values(lite)) == (["state"], [0.9])
    with pytest.raises(NasrepoError, match="unclear whether a run with the state 'odd'"):
        load(lite, "arch,state,valid_accuracy", f"{A},done,90", f"{B},odd,91")


NAN = float("nan")
DIVERGED = {"arch": [A, A, A, B], "seed": [1, 2, 3, 1], "valid_accuracy": [94.0, NAN, NAN, 93.0]}


@pytest.mark.parametrize(
    "table",
    [
        lambda: write("arch,valid_accuracy", f"{A},94", f"{A},NaN", f"{A},-inf", f"{B},93"),
        lambda: pl.DataFrame(DIVERGED).with_columns(train_time=60.0),
        lambda: pd.DataFrame(DIVERGED),
        lambda: (
            pl.DataFrame(DIVERGED)
            .with_columns(test_accuracy=pl.col("valid_accuracy") - 1)
            .unpivot(index=["arch", "seed"], variable_name="metric")
        ),
    ],
)
def test_runs_without_a_finite_result_are_failed(repo, lite, table, caplog):
    summary = repo.import_table(table(), lab="a", task="cifar10")
    assert summary.failed_runs == 2
    assert statuses(repo) == {"completed": 2, "failed": 2}
    assert values(repo) == [0.93, 0.94]
    top = repo.top(metric="valid_accuracy")
    assert top["value", "runs", "failed"].rows() == [(0.94, 1, 2), (0.93, 1, 0)]
    assert "2 runs of these networks failed" in caplog.text
    repo.export("all.bundle")
    lite.pull("all.bundle")
    assert views(lite) == views(repo)
    assert repo.verify().is_empty()
    repo.retract(summary.id, reason="wrong")
    assert statuses(repo) == {}


def test_what_is_no_failure(lite):
    rows = [f"{A},90,nan,", f"{B},,,nan", f"{C},,,"]
    summary = load(lite, "arch,valid_accuracy,valid_loss,latency@x", *rows)
    assert (statuses(lite), summary.failed_runs) == ({"completed": 1}, 0)
    assert summary.remarks == ["Rows without a value, which add only their architectures: 2."]


def test_a_failed_run_may_be_made_again(lite):
    load(lite, "arch,seed,valid_accuracy", f"{A},1,nan", f"{B},1,90")
    load(lite, "arch,seed,valid_accuracy", f"{A},1,91", f"{B},1,90")
    assert (values(lite), statuses(lite)) == ([0.9, 0.91], {"completed": 2, "failed": 1})


def test_usual_names_are_read(lite):
    rows = [f"{A},CIFAR-10,12,1,80", f"{A},cifar100,200,2,70"]
    load(lite, "arch,Dataset,num_epochs,random_seed,valid_accuracy", *rows, task=None)
    found = lite.sql("SELECT task, epochs, seed, value FROM results ORDER BY 1")
    assert found.rows() == [("cifar10", 12, 1, 0.8), ("cifar100", 200, 2, 0.7)]


def crossed(column, first, second):
    rows = [
        f"{arch},{text},{value}" for arch in (A, B) for text, value in ((first, 80), (second, 90))
    ]
    return f"arch,{column},valid_accuracy", *rows


@pytest.mark.parametrize(
    "lines",
    [
        crossed("dataset", "cifar10", "svhn"),
        crossed("epoch", 12, 200),
        crossed("lr", 0.1, 0.025),
        crossed("Batch Size", 64, 256),
        crossed("init", "xavier", "kaiming"),
        crossed("use_se", 0, 1),
        crossed("params_dataset", "cifar10", "cifar100"),
        crossed("config.lr", 0.1, 0.2),
        crossed("loss_fn", "ce", "mse"),
        crossed("protocol", "short", "long"),
        crossed("step", 1, 2),
        ("arch,device,latency@gpu", f"{A},gpu,5", f"{A},phone,90"),
        ("arch,optimizer,valid_accuracy", f"{A},sgd,80", f"{A},adam,90"),
        ("arch,seed,cutout,valid_accuracy", f"{A},1,no,80", f"{A},2,yes,90"),
        ("arch,epoch,valid_accuracy", f"{A},12,80", f"{B},200,90"),
        ("arch,dataset,valid_accuracy", f"{A},cifar100,70"),
        ("arch,epoch,valid_accuracy", f"{A},40,70"),
    ],
)
def test_a_column_that_splits_experiments_is_named(lite, lines):
    column = lines[0].split(",")[-2]
    with pytest.raises(NasrepoError, match=f"the column '{column}' sets its rows apart"):
        load(lite, *lines, epochs=200)
    assert load(lite, *lines, columns={column: "ignore"}).runs_added == len(lines) - 1


@pytest.mark.parametrize(
    "lines",
    [
        crossed("when", "2026-03-01 10:00", "2026-03-02 11:30"),
        crossed("run_name", "first", "second"),
        crossed("host", "node1", "node2"),
        crossed("versuch", 1, 2),
        crossed("manualSeed", 777, 888),
        crossed("final_lr", 0.001, 0.002),
        crossed("lr", "0.1", "1e-1"),
        crossed("dataset", "cifar10", "CIFAR-10"),
        crossed("epoch", 199, 199),
        ("arch,tag,valid_accuracy", f"{A},bold-sun,80", f"{A},calm-sea,90", f"{B},dry-oak,85"),
        ("arch,lr,valid_accuracy", f"{A},0.1,80", f"{A},0.1,81", f"{B},0.05,85"),
    ],
)
def test_a_column_that_only_tells_repeats_apart(lite, lines):
    assert load(lite, *lines, epochs=200).runs_added == len(lines) - 1


@pytest.mark.parametrize("header", ["index", "net"])
def test_an_index_is_not_read_as_a_cell(lite, header):
    lines, options = (f"{header},test_accuracy", "42,90", "11400,91"), {"columns": {header: "arch"}}
    for space, order in (("nasbench201", "official"), (lite.add_space(MACRO).name, None)):
        with pytest.raises(NasrepoError, match="'42' may be an index"):
            load(lite, *lines, space=space, tuples=order, **options)
    assert lite.sql("SELECT count(*) FROM spellings").item() == 0


def test_the_advice_for_an_index_is_not_to_read_it_as_a_tuple(lite):
    with pytest.raises(NasrepoError, match="an index alone names no cell") as refusal:
        load(lite, "idx,test_accuracy", "1203,90", columns={"idx": "arch"}, space="nasbench201")
    assert "--tuples" not in str(refusal.value)


def test_lost_zeros_are_restored_beside_a_number_with_all_its_digits(lite):
    load(lite, "arch,valid_accuracy", "300,80", "331243,90", space="nasbench201", tuples="official")
    assert lite.top()["spelling"].to_list() == [B, A]


def test_top_names_what_it_ranked(lite, caplog):
    load(lite, "arch,test_accuracy", f"{A},90", epochs=30, recipe="mine")
    with caplog.at_level(logging.INFO, "nasrepo"):
        lite.top()
    assert "test_accuracy (fraction) of nasbench201 under cifar10/30/mine" in caplog.text


def test_a_limit_goes_by_the_ranked_labs_own_cost(repo, caplog):
    shared = {"task": "cifar10", "epochs": 200, "recipe": "standard"}
    own = write("arch,test_accuracy,flops", f"{A},90,1e8", f"{B},91,", f"{C},92,3e8")
    repo.import_table(own, lab="p", **shared)
    theirs = write("arch,flops", f"{A},2e8", f"{B},1.2e8", f"{C},1e7")
    repo.import_table(theirs, lab="q", **shared)
    top = repo.top(lab="p", metric="test_accuracy", max={"flops": "150M"})
    assert top["spelling", "flops"].rows() == [(B, 1.2e8), (A, 1e8)]
    assert "100,000,000 (lab p) and 200,000,000 (lab q)" in caplog.text
    assert "goes by the figures of p" in caplog.text


def test_costs_that_differ_between_runs_are_pointed_out(lite, caplog):
    load(lite, "arch,params,latency@x", f"{A},600000,5.0", f"{A},800000,5.2")
    lite.top(metric="latency@x")
    assert caplog.text == ""
    assert lite.top(metric="latency@x", max={"params": "0.75M"}).is_empty()
    for ask in (lite.top, lambda **select: lite.create_dataset("d", **select)):
        caplog.clear()
        ask(metric="params")
        assert "600,000 (lab a) and 800,000 (lab a)" in caplog.text
