"""A huge count gets the right answer, or a refusal that names the most allowed."""

import numpy as np
import pytest

import nasrepo
from nasrepo import NasrepoError
from tests.conftest import Shell
from tests.support.samples import A, synthetic_results

HUGE = [10**9, 10**18, 10**30]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("huge")
    repo = nasrepo.open(folder / "small.db")
    repo.import_table(synthetic_results("nasbench201", 40), lab="a", task="cifar10")
    repo.create_dataset("all", metric="valid_accuracy")
    repo.fit("all", model="giaug-linear", out=folder / "small.model")
    return folder


@pytest.mark.parametrize(
    ("line", "rows"),
    [
        ("top --metric valid_accuracy -n {n}", 40),
        (f"similar '{A}' -n {{n}}", 39),
        ("predict {folder}/small.model --top {n}", 5425),
    ],
)
def test_a_count_beyond_the_rows_gives_them_all(folder, line, rows):
    shell = Shell(str(folder / "small.db"))
    assert len(shell.rows(line.format(n=10**18, folder=folder))) == rows
    refusal = shell.error(line.format(n=10**30, folder=folder))
    assert f"is {10**30:,}; the most is {2**63 - 1:,}" in refusal


@pytest.mark.parametrize("number", HUGE)
@pytest.mark.parametrize(
    "line",
    [
        "evaluate all --train-size 20 --splits {n}",
        "predict {folder}/small.model --top 3 --sample {n}",
        "search compare --oracle dataset:all --budget 5 --seeds {n}",
        "search create s --space darts --lab a --task cifar10 --epochs {n}0",
        "search create s --space darts --lab a --task cifar10 --expire {n}",
        "search run s --oracle command:w --space darts --lab a --task t --budget 1 --timeout {n}",
        "train --space darts --lab a --task digits --sample {n}",
        "fit all --out m.model --model giaug-forest:trees={n}",
        "fit all --out m.model --model giaug-forest:relabellings={n}",
        "fit all --out m.model --model giaug-knn:neighbours={n}0",
    ],
)
def test_work_without_end_is_refused(folder, line, number):
    refusal = Shell(str(folder / "small.db")).error(line.format(n=number, folder=folder))
    assert str(number) in refusal.replace(",", "")
    assert "the most is" in refusal or "from 1 to" in refusal


def test_python_keywords_have_the_same_limits(folder):
    repo = nasrepo.open(folder / "small.db")
    for call in (
        lambda: repo.create_dataset("d", metric="valid_accuracy", sample=5, seed=10**30),
        lambda: repo.augment("all", seed=10**30),
        lambda: repo.log(10**30),
        lambda: repo.compare_searches(oracle="dataset:all", budget=2, seeds=2, seed=2**63 - 1),
    ):
        with pytest.raises(NasrepoError, match="the most is"):
            call()
    with pytest.raises(NasrepoError, match="more than the dataset's 40"):
        repo.split_dataset("all", train=10**400)


@pytest.mark.parametrize("strategy", ["random", "giaug", "pinat"])
def test_a_huge_budget_is_drawn_a_stage_at_a_time(lite, strategy):
    select = {"space": "proxyless", "lab": "a", "task": "imagenet", "strategy": strategy}
    with pytest.raises(NasrepoError, match="evaluations in a row failed"):
        lite.search("s", oracle="command:false", budget=10**18, **select)
    assert len(lite.search_status("s").steps) == 5000


def test_an_ordinary_budget_is_still_one_draw(lite):
    select = {"space": "darts", "lab": "a", "task": "cifar10", "strategy": "random", "seed": 3}
    with pytest.raises(NasrepoError, match="evaluations in a row failed"):
        lite.search("s", oracle="command:false", budget=60, **select)
    drawn = next(lite.space("darts").shuffled(np.random.default_rng([3, 0]), 64))
    assert lite.search_status("s").steps["spelling"].to_list() == drawn[:60]
