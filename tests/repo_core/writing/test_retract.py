import shlex

import pytest

from nasrepo import NasrepoError
from tests.support.labs import SHARED, runs, views
from tests.support.samples import A_TWIN, A, B, C, values, write


def load(repo, *rows, name="results.csv", lab="a", **options):
    file = write("arch,seed,valid_accuracy", *rows, name=name)
    return repo.import_table(file, lab=lab, **SHARED, **options).id


def n_retracted(repo):
    return dict(repo.sql("SELECT dataset, n_retracted FROM datasets").rows())


def test_a_run_and_an_import_go_and_come_back(repo, shell):
    first = load(repo, f"{A},1,0.5", f"{B},1,0.6", lab="a/b")
    load(repo, f"{C},1,0.7", name="more.csv")
    before, (run,) = views(repo, ["results"]), runs(repo, "value = 0.5")
    assert shell.rows(f"retract {shlex.quote(run)} more.csv --reason '=a bug'")[0] == {
        **{"kind": "run", "name": run, "lab": "a/b", "outcome": "retracted"}
    }
    assert values(repo) == [0.6]
    assert repo.retract(run, reason="again")["outcome"].item() == "already retracted"
    outcomes = repo.retract([run, "more.csv", first[:6]], reason="no bug", undo=True)["outcome"]
    assert outcomes.to_list() == ["restored", "restored", "not retracted"]
    assert views(repo, ["results"]) == before

    log = shell.rows("log --lab a/b")
    assert [(row["action"], row["subject"], row["detail"]) for row in log] == [
        ("undo", run, "no bug"),
        ("retract", run, "=a bug"),
        ("import", first, "results.csv, 2 rows"),
    ]
    assert len(shell.rows("log -n 2")) == 2
    assert ",'=a bug," in shell("log --output csv").stdout
    assert "no lab 'c'" in shell.error("log --lab c")


def test_a_dataset_stays_and_counts_the_rows_that_lost_a_value(repo, shell):
    main = load(repo, f"{A},1,0.5", f"{A},2,0.6", f"{A_TWIN},1,0.7", f"{B},1,0.8", f"{C},1,0.9")
    repo.retract(runs(repo, "value = 0.9"), reason="before any dataset")
    repo.create_dataset("pooled")
    repo.create_dataset("apart", per="spelling")
    repo.create_dataset("first seed", where="seed = 1")
    frozen = views(repo, ["dataset_rows"])
    assert set(n_retracted(repo).values()) == {0}

    message = shell(f"retract {runs(repo, 'seed = 2')[0]} --reason crashed").stderr
    assert "'pooled' is frozen, and 1 of" in message
    assert n_retracted(repo) == {"pooled": 1, "apart": 1, "first seed": 0}
    load(repo, f"{A},1,0.5", f"{A_TWIN},1,0.75", f"{B},1,0.80", replaces=main)  # one is corrected
    assert n_retracted(repo) == {"pooled": 1, "apart": 2, "first seed": 1}
    assert views(repo, ["dataset_rows"]) == frozen
    assert repo.verify().is_empty()


def test_what_still_shows_and_what_stays_hidden_is_said(lite, caplog):
    small = load(lite, f"{A},1,0.5")
    grown = load(lite, f"{A},1,0.5", f"{B},1,0.6")
    with pytest.raises(NasrepoError, match=f"fits 2 imports. Give ids: {small}"):
        lite.retract("results.csv", reason="which?")
    lite.retract(small, reason="old")
    assert f"still show: import {grown}" in caplog.text
    lite.retract(runs(lite, "value = 0.6"), reason="crashed")
    load(lite, f"{B},1,0.6", name="again.csv")
    assert "1 of its runs were retracted" in caplog.text
    assert values(lite) == [0.5]


def test_undoing_cannot_give_a_run_two_values(repo):
    old = load(repo, f"{A},1,0.19")
    load(repo, f"{A},1,0.91", replaces=old)
    with pytest.raises(NasrepoError, match=r"0\.91(.|\n)*0\.19(.|\n)*nothing was restored"):
        repo.retract(old, reason="mistake", undo=True)
    (run,) = runs(repo)
    repo.retract(run, reason="hidden, so nothing is compared")
    repo.retract(old, reason="mistake", undo=True)
    with pytest.raises(NasrepoError, match="nothing was restored"):
        repo.retract(run, reason="mistake", undo=True)


@pytest.mark.parametrize(
    ("targets", "reason", "cause"),
    [
        (["results.csv", "other.csv"], "why", "no run or import 'other.csv'"),
        ("abc/a/t/#1", "why", "no run or import"),
        ([], "why", "Name a run or an import"),
        ("results.csv", " ", "Give the reason"),
        ("results.csv", "a\0b", "Give the reason"),
        ("results.csv", "x" * 2001, "Give the reason"),
    ],
    ids=range(6),
)
def test_bad_requests_change_nothing(lite, targets, reason, cause):
    load(lite, f"{A},1,0.5")
    with pytest.raises(NasrepoError, match=cause):
        lite.retract(targets, reason=reason)
    assert values(lite) == [0.5]
