import numpy as np
import pytest

import nasrepo
from repo_core.progress import silent
from repo_core.spaces import SPACES
from search_driver import loop
from search_driver.genetic import GeneticAlgorithm

RUN = "search run s --space nasbench201 --oracle dataset:all"


@pytest.mark.parametrize("strategy", ["giaug", "random"])
def test_a_search_stays_within_its_dataset_and_budget(filled, shell, strategy):
    line = f"{RUN} --budget 30 --strategy {strategy}"
    results = filled.sql("SELECT count(*) FROM results").item()
    steps, labels = shell.rows(line), dict(filled.dataset("all").rows["spelling", "label"].rows())
    assert [step["step"] for step in steps] == list(range(1, 31))
    assert len({step["key"] for step in steps}) == 30
    assert all(step["value"] == labels[step["spelling"]] for step in steps)
    assert filled.sql("SELECT count(*) FROM results").item() == results

    best = max(steps, key=lambda step: step["value"])
    rank = 1 + sum(label > best["value"] for label in labels.values())
    report = shell(line).stdout
    assert f"Best: {best['spelling']}" in report
    assert f"rank {rank} of 300" in report
    assert shell.rows(f"{RUN} --budget 35 --strategy {strategy}")[:30] == steps
    assert "already exists, with seed 0" in shell.error(f"{line} --seed 1")


def test_an_interrupted_search_ends_as_an_unbroken_one(filled, monkeypatch):
    def stop_at_the_model(situation, rng, progress):
        if situation.known:
            raise KeyboardInterrupt
        return giaug(situation, rng, progress)

    asked, giaug = (
        {"oracle": "dataset:all", "budget": 25, "strategy": "giaug"},
        loop.STRATEGIES["giaug"],
    )
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(loop.STRATEGIES, "giaug", stop_at_the_model)
        filled.search("broken", **asked)
    assert len(filled.sql("SELECT * FROM search_steps")) == 20
    assert filled.search("broken", **asked).steps.equals(filled.search("whole", **asked).steps)


def test_small_budgets_small_datasets_and_costs(filled, shell):
    assert [
        len(filled.search(f"b{n}", oracle="dataset:all", budget=n).steps) for n in (1, 2, 3)
    ] == [1, 2, 3]
    smallest = filled.create_dataset("few", metric="params", sample=8).rows["label"].min()
    found = filled.search("few", oracle="dataset:few", budget=100)
    assert (len(found.steps), found.rank, found.value) == (8, 1, smallest)
    assert "holds nasbench201" in shell.error(RUN.replace("201", "101") + " --budget 5")
    assert "not an oracle" in shell.error("search run s --budget 5 --oracle all")


@pytest.mark.parametrize("name", ["nasbench101", "nasbench201"])
def test_evolution_climbs(name):
    space, founders = SPACES[name], nasrepo.sample(name, 20)["spelling"].to_list()
    rng = np.random.default_rng(0)
    last = GeneticAlgorithm().evolve(space, founders, space.parameters, rng, silent)
    others = space.parameters(nasrepo.sample(name, 2000, seed=1)["spelling"].to_list())
    assert space.parameters(last[:1])[0] >= np.quantile(others, 0.999)


def test_giaug_finds_a_top_cell_of_nasbench101(nasbench101):
    found = nasbench101.search("s", oracle="dataset:all", budget=200, strategy="giaug", seed=7)
    assert found.rank < 400
    assert found.steps["value"][-10:].mean() > found.steps["value"][:-10].quantile(0.9)
