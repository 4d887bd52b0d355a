"""A correction touches only what it names."""

import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo import NasrepoError
from tests.support.labs import runs, views
from tests.support.samples import A, B, C, values, write


def load(repo, *rows, header="arch,valid_accuracy", name="s.csv", task="cifar10", **options):
    return repo.import_table(write(header, *rows, name=name), lab="a", task=task, **options)


def seeded(repo, *rows, **options):
    return load(repo, *rows, header="arch,seed,valid_accuracy", **options)


def test_replacing_by_name_spares_other_files_of_that_name(repo):
    first = load(repo, f"{A},91", f"{B},92")
    load(repo, f"{A},61", f"{B},62", task="cifar100")
    load(repo, f"{C},80")
    summary = load(repo, f"{A},90", f"{B},92", replaces="s.csv")
    assert summary.replaced == [first.id]
    assert first.id in summary.remarks[0]
    assert values(repo) == [0.61, 0.62, 0.8, 0.9, 0.92]
    assert load(repo, f"{A},90", f"{B},92", replaces=first.id).already_imported


def test_replacing_spares_other_metrics_and_may_be_repeated(lite):
    load(lite, f"{A},91,5000", header="arch,valid_accuracy,params")
    load(lite, f"{A},7,5000", header="arch,latency@x,params")
    load(lite, f"{A},80", epochs=12)
    for replaced in (1, 0):
        summary = load(
            lite, f"{A},90,5000", header="arch,valid_accuracy,params", replaces="./s.csv"
        )
        assert len(summary.replaced) == replaced
        assert (values(lite), values(lite, "latency@x")) == ([0.8, 0.9], [7])


def test_a_file_that_goes_back_to_an_earlier_version(repo):
    load(repo, f"{A},91")
    load(repo, f"{A},91", f"{A},99", f"{B},99", f"{C},99")
    for rows in ([f"{A},91"], [f"{A},91", f"{B},"]):
        with pytest.raises(NasrepoError, match="rows are missing now"):
            load(repo, *rows)
    assert len(load(repo, f"{A},91", f"{B},", replaces="s.csv").replaced) == 2
    assert values(repo) == [0.91]


def test_a_file_of_which_more_columns_are_read(lite):
    rows, header = (f"{A},done,91", f"{B},crashed,99"), "arch,state,valid_accuracy"
    load(lite, *rows, header=header, columns={"state": "ignore"})
    with pytest.raises(NasrepoError, match="row 3"):
        load(lite, *rows, header=header)
    load(lite, *rows, header=header, replaces="s.csv")
    assert values(lite) == [0.91]


def test_importing_a_pulled_file_makes_it_ones_own(repo, lite):
    number = load(lite, f"{A},91").id
    repo.pull(lite)
    assert load(repo, f"{A},91").already_imported
    lite.retract(number, reason="not for my study")
    assert len(repo.pull(lite).held_back) == 1


def test_replacing_one_seeds_file(lite):
    seeded(lite, f"{A},1,91")
    seeded(lite, f"{A},2,92")
    seeded(lite, f"{A},2,93", replaces="s.csv")
    assert values(lite) == [0.91, 0.93]


@pytest.mark.parametrize(("row", "task"), [(f"{B},80", "cifar10"), (f"{A},60", "cifar100")])
def test_a_name_alone_replaces_no_unrelated_import(lite, row, task):
    first = load(lite, f"{A},91")
    with pytest.raises(NasrepoError, match=f"unclear which import(.|\n)*{first.id}"):
        load(lite, row, task=task, replaces="s.csv")
    assert values(lite) == [0.91]
    assert load(lite, row, task=task, replaces=first.id).replaced == [first.id]


def test_replacing_mends_a_wrong_option(lite):
    load(lite, f"{A},61")
    load(lite, f"{A},61", task="cifar100", replaces="s.csv")
    load(lite, f"{A},62", task="cifar100", epochs=200, replaces="s.csv")
    assert lite.sql("SELECT protocol, value FROM results").rows() == [("cifar100/200/-@a", 0.62)]


def test_every_version_of_a_grown_file_is_replaced(lite):
    load(lite, f"{A},99")
    latest = load(lite, f"{A},99", f"{B},90")
    summary = load(lite, f"{B},90", replaces=latest.id, dry_run=True)
    assert "Values that it drops still show" in summary.remarks[-1]
    assert len(load(lite, f"{B},90", replaces="s.csv").replaced) == 2
    assert values(lite) == [0.9]


@pytest.mark.parametrize("edited", [[f"{B},90", f"{C},80"], [f"{A},", f"{B},90"]])
def test_deleted_results_are_not_kept_silently(repo, edited):
    load(repo, f"{A},99", f"{B},90")
    with pytest.raises(NasrepoError, match=r"row 2: \|none(.|\n)*replaces=.s.csv.*batch="):
        load(repo, *edited)
    assert values(repo) == [0.9, 0.99]
    load(repo, *edited, replaces="s.csv")
    assert max(values(repo)) == 0.9


def test_a_deleted_repeat_is_missed_too(lite):
    load(lite, f"{A},99", f"{A},90")
    with pytest.raises(NasrepoError, match="row 2"):
        load(lite, f"{A},90")


def test_what_is_no_deletion(lite):
    load(lite, f"{A},99", f"{B},90")
    load(lite, f"{C},80")  # the name again, for new rows
    load(lite, f"{B},90", name="part.csv")
    load(lite, f"{B},4.5", header="arch,latency@x")
    lite.retract(runs(lite, "value = 0.99"), reason="wrong")
    load(lite, f"{B},90", f"{B},91")
    assert values(lite) == [0.8, 0.9, 0.91]


def test_a_sorted_file_adds_nothing(repo):
    load(repo, f"{A},85.1", f"{A},91.2", f"{A},nan", f"{B},70")
    before = views(repo, ["results"])
    summary = load(repo, f"{B},70", f"{A},nan", f"{A},91.2", f"{A},85.1")
    assert (summary.runs_added, summary.values_added) == (0, 0)
    assert views(repo, ["results"]) == before
    assert load(repo, f"{A},95", f"{A},91.2", f"{A},85.10", f"{B},70").runs_added == 1
    with pytest.raises(NasrepoError, match=r"0\.861, which conflicts with 0\.851"):
        load(repo, f"{A},91.2", f"{A},95", f"{A},86.1", f"{B},70")


def test_added_seeds_name_the_same_runs(repo, lite):
    load(repo, f"{A},85.1", f"{A},91.2", f"{B},70")
    lite.pull(repo)
    assert seeded(repo, f"{A},7,91.2", f"{A},8,85.1", f"{B},7,70", f"{B},8,71").runs_added == 1
    found = repo.sql("SELECT seed, value FROM results ORDER BY 2")
    assert found.rows() == [(7, 0.7), (8, 0.71), (8, 0.851), (7, 0.912)]
    lite.pull(repo)
    assert views(lite) == views(repo)
    assert load(repo, f"{A},91.2", f"{A},85.1", f"{B},71", f"{B},70").runs_added == 0


def test_new_seeds_that_agree_by_chance_are_new_runs(lite):
    load(lite, f"{A},91", f"{B},92", f"{C},93")
    assert seeded(lite, f"{A},2,91", f"{B},2,92.4", f"{C},2,92.7", name="more.csv").runs_added == 3


@pytest.mark.parametrize("seed", range(6))
def test_any_order_and_growth_stores_each_run_once(lite, seed):
    rng = np.random.default_rng(seed)
    rows = pl.DataFrame(
        {
            "arch": rng.choice([A, B, C], 60),
            "valid_accuracy": rng.integers(900, 915, 60) / 10,
            "test_accuracy": rng.integers(8000, 9000, 60) / 100,
        }
    ).with_row_index("seed")
    for count, has_seeds in ((10, False), (30, False), (45, seed % 2), (60, seed % 3 == 0)):
        version = rows.head(count).sample(fraction=1, shuffle=True, seed=seed + count)
        (version if has_seeds else version.drop("seed")).write_csv("s.csv")
        lite.import_table("s.csv", lab="a", task="cifar10")
        stored = values(lite, "test_accuracy")
        assert stored == pytest.approx(sorted(version["test_accuracy"] / 100))


def test_a_corrected_answer_is_corrected_in_the_search(shell, repo):
    shell("search create s --space nasbench201 --lab a --task cifar10 --strategy random")

    def tell(arch, figure, more=""):
        write("arch,valid_accuracy", f"{arch},{figure}")
        return shell(f"search tell s results.csv {more}").stderr

    first, second = repo.ask("s", 2)["spelling"]
    assert "read valid_accuracy as valid_accuracy (percent)" in tell(first, 70)
    tell(second, 99.1)
    assert "It replaces import" in tell(second, 89.1, "--replaces results.csv")
    assert repo.sql("SELECT value, best FROM search_steps").rows() == [(0.7, 0.7), (0.891, 0.891)]
    assert repo.searches()["best"].item() == 0.891
    tell(first, 72, "--batch again")
    assert repo.search_status("s").steps["value"].to_list() == [0.71, 0.891]
    repo.retract(runs(repo, "value = 0.891"), reason="wrong")
    assert repo.searches()["best"].item() == 0.71


def test_a_told_failure_closes_its_proposal(repo):
    repo.create_search("s", space="nasbench201", lab="a", task="cifar10", strategy="random")
    archs = repo.ask("s", 4)["spelling"]
    assert repo.tell("s", {archs[0]: float("nan")}).imported.failed_runs == 1
    rows = [f"{archs[1]},failed,", f"{archs[2]},pruned,0.4", f"{archs[3]},running,0.3"]
    found = repo.tell("s", write("arch,status,valid_accuracy", *rows))
    assert found.steps["status"].to_list() == ["failed", "failed", "failed", "pending"]
    assert (found.value, found.imported.failed_runs, found.imported.rows_left_out) == (None, 2, 1)
    assert repo.sql("SELECT DISTINCT status, value FROM results").rows() == [("failed", None)]
    found = repo.tell("s", write("arch,status", f"{archs[3]},crashed", name="late.csv"))
    assert set(found.steps["status"]) == {"failed"}
    assert repo.tell("s", {archs[0]: 0.9}).steps["status"][0] == "told"


@pytest.mark.parametrize("target", ["import", "run"])
def test_another_copys_retraction_is_held_back(repo, shell, target):
    number = load(repo, f"{A},91", f"{B},93").id
    copy, relay = nasrepo.open("copy.db"), nasrepo.open("relay.db")
    copy.pull(repo)
    copy.retract(number if target == "import" else runs(copy)[0], reason="not for my study")
    copy.import_table(write("arch,valid_accuracy", f"{C},80"), lab="b", task="cifar10")
    relay.pull(copy)
    relay.export("relayed.bundle")

    said = shell("pull relayed.bundle").stderr
    assert all(each in said for each in ("held back", "not for my study", "--accept"))
    assert values(repo) == [0.8, 0.91, 0.93]
    (held,) = repo.pull(copy).held_back["retraction"]
    with pytest.raises(NasrepoError, match="no new retraction 'abcdef'"):
        repo.pull(copy, accept="abcdef")
    assert "retracted" in shell(f"pull copy.db --accept {held[:8]}").stderr
    assert views(repo) == views(copy)


def test_another_copy_does_not_undo_the_owners_retraction(repo):
    number = load(repo, f"{A},91").id
    copy = nasrepo.open("copy.db")
    copy.pull(repo)
    repo.retract(number, reason="wrong")
    assert copy.pull(repo).held_back.is_empty()
    assert values(copy) == []
    copy.retract(number, reason="I like it", undo=True)
    assert repo.pull(copy).held_back["action"].to_list() == ["undo"]
    assert values(repo) == []
    repo.pull(copy, accept="all")
    assert values(repo) == [0.91]
