import shutil

import numpy as np
import polars as pl
import pytest

import nasrepo
from tests.support.samples import A_TWIN, A_WASTEFUL, MAPS, NO_PATH, A, synthetic_results, write

PROTOCOL = {"task": "cifar10", "epochs": 200, "recipe": "r"}
MISTAKES = {"unit", "copied", "shuffled"}


def measured(seed, count=300, noise=0.002):
    """One lab's honest table: the same networks, with its own seed noise."""
    rows = synthetic_results("nasbench201", 300)
    errors = np.random.default_rng(seed).normal(0, noise, len(rows))
    return rows.with_columns((pl.col("valid_accuracy") + errors).round(5)).head(count)


def findings(repo, *levels, **options):
    found = repo.audit(**options)
    return found.filter(pl.col("level").is_in(levels or ["fault", "warning"]))[
        "check", "lab"
    ].rows()


@pytest.fixture
def first(lite):
    lite.import_table(measured(1), lab="a", **PROTOCOL)
    return lite


def test_honest_labs_agree(repo, shell):
    for seed, lab in enumerate("ab"):
        repo.import_table(measured(seed), lab=lab, **PROTOCOL)
    assert findings(repo) == []
    (row,) = shell.rows("audit --check agreement --metric valid_accuracy --strict")
    assert (row["lab"], row["other_lab"], row["count"]) == ("b", "a", 300)
    assert abs(row["offset"]) < 0.001
    assert row["spearman"] > 0.98
    assert "0 faults, 0 warnings" in shell("audit").stderr


def test_an_offset_is_a_warning_only_under_one_protocol(first):
    shifted = measured(2).with_columns(pl.col("valid_accuracy") + 0.01)
    first.import_table(shifted, lab="b", task="cifar10")
    assert findings(first) == []
    first.import_table(
        shifted.with_columns(measured(3)["valid_accuracy"] + 0.01), lab="c", **PROTOCOL
    )
    (row,) = first.audit(check="disagreement").to_dicts()
    assert (row["lab"], row["other_lab"]) == ("c", "a")
    assert row["offset"] == pytest.approx(0.01, abs=0.001)
    assert findings(first, lab="b") == []


def test_labs_that_share_only_twins_are_compared_per_architecture(lite):
    lite.import_table(write("arch,valid_accuracy", f"{A},90"), lab="a", task="t")
    lite.import_table(write("arch,valid_accuracy", f"{A_TWIN},91"), lab="b", task="t")
    (row,) = lite.audit().to_dicts()
    assert (row["offset"], row["spearman"]) == (pytest.approx(0.01), None)
    assert "+1.00 points" in row["message"]
    assert "1 architecture." in row["message"]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (measured(2).with_columns(pl.col("params") // 1000), {"units": {"params": "count"}}),
        (measured(2).with_columns(pl.col("params") * np.where(np.arange(300) == 7, 1000, 1)), {}),
        (measured(2), {"units": {"valid_accuracy": "percent"}}),
        (measured(2).with_columns(valid_accuracy=1 - pl.col("valid_accuracy")), {}),
        (measured(2).with_columns(flops=pl.col("params") // 10_000), {"units": {"flops": "count"}}),
    ],
    ids=["thousands", "one row", "fractions as percent", "error rates", "flops in millions"],
)
def test_unit_slips(first, table, options):
    first.import_table(table, lab="b", task="cifar10", **options)
    assert findings(first, "fault") == [("unit", "b")]


@pytest.mark.parametrize(
    ("metric", "epochs", "times", "is_slip"),
    [
        ("latency@gpu", 200, 1e-3, True),
        ("latency@gpu", 200, 5, False),
        ("train_time", 200, 1 / 60, True),
        ("train_time", 4, 1 / 60, False),
    ],
)
def test_costs_beside_another_labs(lite, metric, epochs, times, is_slip):
    units = {metric: "ms" if "latency" in metric else "s"}
    for lab, length, scale in (("a", 200, 1), ("b", epochs, times)):
        noise = np.random.default_rng(ord(lab)).normal(1, 0.02, 300)
        table = measured(1).select("arch", (pl.col("params") / 1e4 * noise * scale).alias(metric))
        lite.import_table(table, lab=lab, task="cifar10", epochs=length, recipe=lab, units=units)
    assert findings(lite) == [("unit", "b")] * is_slip


@pytest.mark.parametrize(("copied", "digits"), [(300, 5), (300, 3), (60, 5)])
def test_a_copied_column(first, copied, digits):
    table = pl.concat([measured(1).head(copied), measured(2).slice(copied)])
    table = table.select("arch", test_accuracy=pl.col("valid_accuracy").round(digits))
    first.import_table(table, lab="b", task="cifar100")
    (row,) = first.audit(check="copied").to_dicts()
    assert (row["level"], row["lab"], row["other_lab"]) == ("fault", "b", "a")
    assert copied <= row["count"] <= copied + 3


@pytest.mark.parametrize("images", [100, 360, 1000, 10_000])
def test_coarse_accuracies_are_no_copies(lite, images):
    for seed, lab in enumerate("ab"):
        hits = (pl.col("valid_accuracy") * images).round() / images
        lite.import_table(measured(seed).with_columns(hits), lab=lab, **PROTOCOL)
    assert findings(lite) == []


def test_copies_within_a_lab(lite):
    twice = pl.concat([measured(1), measured(1)])
    lite.import_table(twice.with_columns(test_accuracy="valid_accuracy"), lab="a", **PROTOCOL)
    assert set(findings(lite)) == {("copied", "a"), ("repeated", "a")}


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_shuffled_rows_are_laid_at_the_right_door(lite, order):
    tables = {
        "a": measured(1),
        "b": measured(2, 80).with_columns(pl.col("valid_accuracy").shuffle(0)),
    }
    for lab in order:
        lite.import_table(tables[lab], lab=lab, task="cifar10")
    assert findings(lite, "fault") == [("shuffled", "b")]


def test_shuffled_rows_show_without_a_second_lab(lite):
    lite.import_table(measured(1).with_columns(pl.col("valid_accuracy").sort()), lab="a", task="t")
    assert findings(lite) == [("shuffled", "a")]


def test_a_block_of_shifted_rows(first):
    table = measured(2)
    block = table.tail(60).with_columns(pl.col("valid_accuracy").reverse())
    first.import_table(pl.concat([table.head(240), block]), lab="b", task="cifar10")
    assert findings(first) == [("disagreement", "b")]
    flagged = first.audit(check="disagreement", rows=True)["spelling"]
    assert len(flagged) > 10
    assert set(flagged) <= set(block["arch"])


def test_retraining_the_best_networks_is_no_shuffle(first):
    best = measured(2, noise=0.02).filter(measured(1)["valid_accuracy"].rank("ordinal") > 260)
    first.import_table(best, lab="b", task="cifar10")
    assert findings(first, "fault") == []


@pytest.mark.parametrize(
    ("stated", "levels"),
    [
        (pl.col("params"), []),
        (pl.col("params") + 5850, []),
        (pl.col("params") * 4 + 100, ["note"]),
    ],
)
def test_stated_costs_against_computed_ones(lite, stated, levels):
    table = measured(1).with_columns(stated)
    table[5, "params"] *= 2
    lite.import_table(table, lab="a", **PROTOCOL)
    assert lite.audit(check="cost")["level"].to_list() == ["warning", *levels]
    wrong = lite.audit(check="cost", rows=True).filter(level="warning")
    assert wrong["spelling", "expected"].rows() == [
        (table["arch"][5], pytest.approx(table["params"][5] / 2))
    ]


def test_rounded_costs_are_right(lite):
    table = measured(1).with_columns((pl.col("params") / 1e6).round(2))
    lite.import_table(table, lab="a", units={"params": "millions"}, **PROTOCOL)
    assert lite.audit(check=["cost", "unit"]).is_empty()


def test_stray_runs_and_twins(repo, shell):
    cells = measured(0, 100).filter(~pl.col("arch").is_in([A, A_TWIN, A_WASTEFUL]))["arch"]
    cells = [each for each in cells if nasrepo.key(each) not in map(nasrepo.key, (A, NO_PATH))]
    runs = [measured(seed).filter(pl.col("arch").is_in(cells)).drop("params") for seed in range(3)]
    runs[2][4, "valid_accuracy"] -= 0.1
    extra = {"arch": [A, A_TWIN, A_WASTEFUL, NO_PATH], "valid_accuracy": [0.65, 0.651, 0.6, 0.1]}
    repo.import_table(pl.concat([*runs, pl.DataFrame(extra)]), lab="a", **PROTOCOL)
    rows = {row["check"]: row for row in shell.rows("audit --rows")}
    assert {check: row["spelling"] for check, row in rows.items()} == {
        "outlier": cells[4],
        "twins": A_WASTEFUL,
        "diverged": NO_PATH,
    }
    stored = repo.sql(f"SELECT value FROM results WHERE run = '{rows['outlier']['run']}'")
    assert stored.item() == rows["outlier"]["value"]


def test_a_run_too_good_to_be_true(lite):
    table = measured(1)
    table[9, "valid_accuracy"] = 0.9987
    lite.import_table(table, lab="a", **PROTOCOL)
    assert findings(lite) == [("outlier", "a")]


def test_overlap_of_datasets(repo, shell):
    rows = [f"{A},90", f"{A_TWIN},91", f"{NO_PATH},10"]
    repo.import_table(write("arch,valid_accuracy", *rows), lab="a", task="t")
    for name, where in (("x", "value = 0.9"), ("y", "value <> 0.9"), ("z", "value = 0.1")):
        repo.create_dataset(name, where=where)
    assert repo.audit()["count", "out_of"].rows() == [(1, 1), (1, 1)]
    assert "1 of them only under other spellings" in repo.audit(dataset=["x", "y"])["message"][0]
    assert shell.rows("audit --dataset x --dataset z")[0]["count"] == 0
    assert "two or more" in shell.error("audit --dataset x")


def test_the_command(first, bare_shell):
    def audit(line, **options):
        return bare_shell(f"--db {first.location} audit {line}", **options)

    first.import_table(measured(1), lab="=1+1\x9b", task="cifar10")
    assert "fault: copied\n  nasbench201  =1+1\\x9b" in audit("--strict", status=3).stdout
    assert ",'=1+1" in audit("--output csv").stdout
    assert "expected" in audit("--rows --check copied").stdout
    assert "Did you mean 'unit'" in audit("--check units", status=1).stderr
    assert "no results with lab 'c'" in audit("--lab c", status=1).stderr


def test_an_empty_repository_has_no_findings(repo):
    repo.upgrade()
    assert repo.audit().is_empty()
    assert repo.audit(rows=True).is_empty()


def test_the_two_real_labs(data, nasbench201, tmp_path):
    shutil.copy(nasbench201.location, tmp_path / "two.db")
    repo, name = nasrepo.open(tmp_path / "two.db"), "nasbench201_analog_lab"
    repo.import_table(data / f"{name}.csv.gz", lab="ibm", map=MAPS / f"{name}.toml")
    found = repo.audit()
    assert not MISTAKES & set(found["check"])

    ours, theirs = pl.read_csv(data / f"{name}.csv.gz"), pl.read_csv(data / "nasbench201.csv.gz")
    both = ours.join(theirs, on="arch")
    (row,) = found.filter(check="agreement", protocol="cifar10/-/-@ibm").to_dicts()
    assert (row["other_protocol"], row["count"]) == ("cifar10/200/standard", 15_625)
    assert round(row["spearman"], 3) == 0.991
    assert 100 * row["offset"] == pytest.approx(
        (both["baseline_accuracy"] - both["cifar10_test"]).mean()
    )
    with pytest.raises(nasrepo.NasrepoError, match="Several protocols fit"):
        repo.top(task="cifar10", metric="test_accuracy")
