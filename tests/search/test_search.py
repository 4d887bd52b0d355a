"""Searches of a dataset."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from nasrepo.search.strategies import STRATEGIES
from tests.support.samples import A_TWIN, A_WASTEFUL, A, B, C, synthetic_results

RUN = "search run s --space nasbench201 --oracle dataset:all"


@pytest.fixture
def small(lite):
    lite.import_table(synthetic_results("nasbench201", 300), lab="a", task="cifar10")
    lite.create_dataset("all", metric="valid_accuracy")
    return lite


def test_a_search_stays_within_its_dataset_and_budget(filled, shell):
    line = f"{RUN} --budget 12"
    results = filled.sql("SELECT count(*) FROM results").item()
    steps, labels = shell.rows(line), dict(filled.dataset("all").rows["spelling", "label"].rows())
    assert [step["step"] for step in steps] == list(range(1, 13))
    assert len({step["key"] for step in steps}) == 12
    assert all(step["value"] == labels[step["spelling"]] for step in steps)
    assert filled.sql("SELECT count(*) FROM results").item() == results

    best = max(steps, key=lambda step: step["value"])
    rank = 1 + sum(label > best["value"] for label in labels.values())
    report = shell(line).stdout
    assert f"Best: {best['spelling']}" in report
    assert f"rank {rank} of 300" in report
    assert shell.rows(f"{RUN} --budget 14")[:12] == steps
    assert "already exists, with seed 0" in shell.error(f"{line} --seed 1")
    view = filled.sql("SELECT value, best FROM search_steps ORDER BY step")
    assert view["best"].equals(view["value"].cum_max(), check_names=False)
    assert shell.rows("search status")[0]["told"] == 14
    assert "gets its answers from a dataset" in shell.error("search ask s")


@pytest.mark.parametrize("strategy", ["bayes", "giaug"])
def test_an_interrupted_search_ends_as_an_unbroken_one(small, monkeypatch, strategy):
    def stop_late(situation, rng):
        if len(situation.known) >= 8:
            raise KeyboardInterrupt
        return propose(situation, rng)

    asked = {"oracle": "dataset:all", "budget": 10, "strategy": strategy, "model": "auto"}
    propose = STRATEGIES[strategy].propose
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(STRATEGIES[strategy], "propose", stop_late)
        small.search("broken", **asked)
    assert len(small.sql("SELECT * FROM search_steps")) == 8
    assert small.search("broken", **asked).steps.equals(small.search("whole", **asked).steps)


def test_unpaid_labels_have_no_say(small):
    steps = small.search("first", oracle="dataset:all", budget=15).steps
    rows = small.dataset("all").rows
    paid = pl.col("key").is_in(steps["key"].to_list())
    other = rows.select("spelling", valid_accuracy=pl.when(paid).then("label").otherwise(0.999))
    small.import_table(other, lab="b", task="cifar10")
    small.create_dataset("other", lab="b")
    assert small.search("second", oracle="dataset:other", budget=15).steps.equals(steps)


def test_small_budgets_small_datasets_and_costs(small):
    assert [len(small.search(f"b{n}", oracle="dataset:all", budget=n).steps) for n in (1, 2)] == [
        1,
        2,
    ]
    smallest = small.create_dataset("few", metric="params", sample=8).rows["label"].min()
    found = small.search("few", oracle="dataset:few", budget=100)
    assert (len(found.steps), found.rank, found.value) == (8, 1, smallest)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--space nasbench101", "holds nasbench201"),
        ("--oracle all", "not an oracle"),
        ("--strategy bays", "Did you mean 'bayes'"),
        ("--max params=10", "params at most 10, where the least is 73306"),
        ("--max latency@pixel3=5", "Import that metric first"),
        ("--objective latency@pixel3", "Import that metric first"),
        ("--also all", "cannot borrow from it"),
        ("--where 1=1", "is frozen"),
        ("--plot nowhere/s.png", "its folder does not exist"),
    ],
)
def test_a_mistake_leaves_no_search(small, bare_shell, options, cause):
    assert cause in bare_shell.error(f"--db {small.location} {RUN} --budget 5 {options}")
    assert small.searches().is_empty()


def test_limits_apply_to_spellings_and_choose_among_twins(lite):
    accuracies = {"arch": [A, A_TWIN, A_WASTEFUL, B, C], "valid_accuracy": [0.8] * 3 + [0.9, 0.7]}
    latencies = {"arch": [A, A_TWIN, A_WASTEFUL, B], "latency@phone": [3.0, 2.0, 9.0, 7.0]}
    for lab, table in (("a", accuracies), ("b", latencies)):
        lite.import_table(pl.DataFrame(table), lab=lab, task="cifar10")
    lite.create_dataset("all", metric="valid_accuracy")
    asked = {"oracle": "dataset:all", "budget": 9}
    assert lite.search("l", max={"latency@phone": 5}, **asked).steps["spelling"].to_list() == [
        A_TWIN
    ]
    front = lite.search("f", objective="latency@phone", **asked).front
    assert front["spelling", "value", "latency@phone"].rows() == [(B, 0.9, 7), (A_TWIN, 0.8, 2)]
    assert A_WASTEFUL not in lite.search("p", **asked).steps["spelling"]


def test_the_front_is_what_nothing_queried_beats(small, bare_shell):
    line = f"--db {small.location} {RUN} --budget 20 --objective params --plot front.png"
    points = {(row["value"], -row["params"]) for row in bare_shell.rows(line)}
    unbeaten = {
        p for p in points if not any(q != p and min(np.subtract(q, p)) >= 0 for q in points)
    }
    front = bare_shell.rows(f"--db {small.location} search status s --front")
    assert {(row["value"], -row["params"]) for row in front} == unbeaten
    assert len(unbeaten) > 2
    assert Path("front.png").stat().st_size > 10_000


def test_compare_stores_nothing_and_agrees_with_single_searches(small, bare_shell):
    line = f"--db {small.location} search compare --oracle dataset:all --budget 12 --seeds 3"
    rows = bare_shell.rows(f"{line} --plot regret.svg")
    assert small.searches().is_empty()
    last = {row["strategy"]: row for row in rows if row["queries"] == 12}
    found = [small.search(str(n), oracle="dataset:all", budget=12, seed=n).value for n in range(3)]
    assert last["bayes"]["best"] == pytest.approx(np.mean(found))
    assert last["bayes"]["regret"] < last["random"]["regret"]
    assert "<svg" in Path("regret.svg").read_text()


def test_borrowed_labels_and_a_model_file_guide_the_first_queries(small):
    small.create_dataset("some", metric="valid_accuracy", sample=60)
    small.fit("some", out="m")
    good = small.dataset("all").rows["label"].quantile(0.9)
    for name, help in (("a", {"also": "some"}), ("b", {"model_file": "m", "strategy": "giaug"})):
        assert (
            small.search(name, oracle="dataset:all", budget=3, **help).steps["value"].min() > good
        )


def test_the_best_cell_of_nasbench201_and_its_test_figure(nasbench201):
    nasbench201.create_dataset("searched", task="cifar10", metric="valid_accuracy")
    found = nasbench201.search("s", oracle="dataset:searched", budget=100, seed=500)
    assert found.rank == 1
    assert found.test_protocol == "cifar10/200/standard"
    assert 0.935 < found.test_value < 0.945
