import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from tests.support.samples import A_TWIN, MACRO, A, B, synthetic_results, write

NEW = "search create s --space nasbench201 --task cifar10 --lab a"
FRESH = {"space": "nasbench201", "task": "cifar10", "lab": "a"}


def statuses(repo):
    return repo.sql("SELECT status FROM search_steps ORDER BY search, step")["status"].to_list()


def test_a_batch_goes_out_as_a_file_and_comes_back_with_a_column(repo, shell):
    shell(NEW)
    Path("batch.csv").write_text(shell("search ask s --count 4 --output csv").stdout)
    batch = pl.read_csv("batch.csv")
    batch.with_columns(valid_accuracy=pl.Series([81.5, 92.5, None, 70.0])).write_csv("batch.csv")
    for _ in range(2):
        assert "3 told, 1 pending" in shell("search tell s batch.csv").stderr
        assert len(repo.sql("SELECT * FROM results")) == 3
    assert repo.search_status("s").spelling == batch["spelling"][1]
    assert shell.rows("search ask s")[0]["step"] == 5

    table = pl.DataFrame({"arch": batch["spelling"][2:3], "valid_accuracy": 0.95})
    repo.import_table(table, lab="a", task="cifar10")
    assert statuses(repo) == ["told"] * 4 + ["pending"]

    batch.with_columns(valid_accuracy=pl.Series([18.5, None, None, 70.0])).write_csv("new.csv")
    shell("search tell s new.csv --replaces batch.csv")
    steps = repo.search_status("s").steps
    assert steps["value"].to_list() == [0.185, None, 0.95, 0.7, None]
    assert steps["failure"][1] == "its result was retracted"


def test_stored_results_warm_start_and_are_never_proposed(lite):
    table, protocol = synthetic_results("nasbench201", 60), {"epochs": 9, "recipe": "r"}
    lite.import_table(table, lab="other", task="cifar10", **protocol)
    assert (
        lite.create_search("s", budget=5, **FRESH, **protocol).value
        == table["valid_accuracy"].max()
    )
    batch = lite.ask("s", 8)
    assert len(batch) == 5
    assert not set(batch["key"]) & set(lite.sql("SELECT key FROM results")["key"])
    assert min(each.count("conv_3x3") for each in batch["spelling"]) >= 3
    with pytest.raises(NasrepoError, match="spent its budget of 5"):
        lite.ask("s")

    lite.create_search("same", **FRESH, **protocol)
    assert not set(lite.ask("same", 5)["key"]) & set(batch["key"])
    lite.tell("s", {batch["spelling"][0]: 0.99})
    assert lite.sql("SELECT lab, protocol FROM results WHERE value = 0.99").row(0) == (
        "a",
        "cifar10/9/r",
    )


def test_settings_are_taken_from_the_stored_results_but_never_a_test_metric(lite):
    lite.import_table(write("arch,test_accuracy", f"{A},80", f"{B},90"), lab="a", task="cifar10")
    with pytest.raises(NasrepoError, match=r"Name another with `metric=` \(test_accuracy\)"):
        lite.create_search("s")
    assert lite.create_search("s", metric="test_accuracy").spelling == B
    assert lite.tell("s", {A_TWIN: 0.7}).value == 0.9
    with pytest.raises(NasrepoError, match="is a's own, not b's"):
        lite.tell("s", {A: 0.5}, lab="b")
    with pytest.raises(NasrepoError, match="`lab=` and `task=`"):
        lite.create_search("t", space="darts")


def test_expiry_and_cancelling(repo, shell):
    shell(f"{NEW} --strategy random")
    kept, lapsing = repo.ask("s", 2), repo.ask("s", 1, expire="1ms")
    time.sleep(0.01)
    assert repo.ask("s").equals(lapsing)
    assert [row["step"] for row in shell.rows("search cancel s 1 --again")] == [1]
    assert repo.ask("s", 2)["step"].to_list() == [1, 4]
    assert "no pending step 9" in shell.error("search cancel s 9")
    assert len(shell.rows("search cancel s")) == 4
    assert repo.ask("s")["step"].item() == 5
    repo.tell("s", {kept["spelling"][1]: 0.5})
    assert statuses(repo) == ["failed", "told", "failed", "failed", "pending"]


def test_a_small_space_ends_with_a_message(lite):
    lite.create_search("s", max={"params": 80_000}, **FRESH)
    given = lite.ask("s", 1000)
    assert given["key"].n_unique() == len(given) < 1000
    assert not given["spelling"].str.contains("conv").any()
    with pytest.raises(NasrepoError, match="nothing untried left"):
        lite.ask("s")


def test_sixteen_workers_ask_and_tell_at_once(repo, location):
    def work(number):
        own = nasrepo.open(location)
        for _ in range(2):
            (spelling,) = own.ask("s")["spelling"]
            own.tell("s", {spelling: 0.5 + number / 100})

    repo.create_search("s", space="darts", task="cifar10", lab="a", strategy="evolution")
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(work, range(16)))
    assert statuses(repo) == ["told"] * 32
    assert repo.sql("SELECT count(*), count(DISTINCT key) FROM results").row(0) == (32, 32)


def test_a_limit_on_an_unknown_size_is_named_as_the_cause(lite):
    space = lite.add_space(MACRO).name
    known = lite.sample(space, 3).select(arch="spelling", valid_accuracy=0.9, params=5000)
    lite.import_table(known, lab="a", task="cifar10", space=space)
    lite.create_search("s", lab="a", max={"params": 10_000})
    with pytest.raises(NasrepoError, match="No untried network has a known params"):
        lite.ask("s")


@pytest.mark.parametrize("name", ["figure.png", "paper.pdf", "logo.svg"])
def test_a_plot_replaces_only_its_own_file(lite, bare_shell, name):
    lite.create_search("s", space="nasbench201", task="t", lab="a")
    lite.tell("s", {lite.ask("s")["spelling"][0]: 0.9})
    line = f"--db {lite.location} search status s --plot {name}"
    Path(name).write_text("precious")
    assert "--overwrite" in bare_shell.error(line)
    assert Path(name).read_text() == "precious"
    bare_shell(f"{line} --overwrite")
    bare_shell(line)
    assert Path(name).stat().st_size > 1000
