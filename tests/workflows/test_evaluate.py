import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel

from nasrepo import NasrepoError
from nasrepo.predictors.ranking_metrics import ranking_metrics
from nasrepo.predictors.splits import NumberedRows, Splitter
from tests.support.samples import synthetic_results


@pytest.fixture
def repo(lite):
    rows = synthetic_results("nasbench101", 200).with_columns(
        test_accuracy=1 - pl.col("valid_accuracy")
    )
    noise = np.random.default_rng(0).random(200)
    lite.import_table(rows.with_columns(train_accuracy=noise), lab="a", task="t")
    for name in ("valid", "test", "train"):
        lite.create_dataset(name, metric=f"{name}_accuracy")
    return lite


def test_metrics_by_hand():
    truth = np.arange(12.0)
    scores = np.array([11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0.0])
    expected = {"kendall_tau": -1, "spearman": -1, "n_at_5": 8, "n_at_10": 3}
    assert ranking_metrics(scores, truth) == pytest.approx(expected)
    assert ranking_metrics(np.zeros(12), truth)["kendall_tau"] == 0


@pytest.mark.parametrize("holdout", ["twin-free", "rest", "all"])
def test_holdouts(holdout):
    pool = NumberedRows(np.arange(100), np.arange(100) // 4)
    splits = list(Splitter(pool, pool, holdout, None, 0).random(10, 3))
    assert len({tuple(split.train) for split in splits}) == 3
    for split in splits:
        twins = {row for row in range(100) if row // 4 in split.train // 4}
        barred = {"twin-free": twins, "rest": set(split.train), "all": set()}[holdout]
        assert sorted(split.test) == sorted(set(range(100)) - barred)


def test_mean_and_deviation_over_splits(repo):
    asked = {"train_size": [20, 60], "splits": 3}
    summary, each = repo.evaluate("valid", **asked), repo.evaluate("valid", **asked, per_split=True)
    assert summary["train_size", "test_size"].rows() == [(20, 180), (60, 140)]
    taus = each.filter(train_size=60)["kendall_tau"]
    assert summary["kendall_tau", "kendall_tau_std"].row(1) == pytest.approx(
        (taus.mean(), taus.std())
    )
    assert taus.min() > 0.5
    assert repo.sql("SELECT * FROM augmented_encodings").is_empty()


def test_nothing_leaks_into_the_test_rows(repo):
    asked = {"train_size": 100, "splits": 2, "model": "giaug-bagging"}
    assert abs(repo.evaluate("train", **asked)["kendall_tau"][0]) < 0.15
    assert repo.evaluate("train", **asked, holdout="all")["kendall_tau"][0] > 0.3


def test_score_on(repo):
    assert repo.evaluate("valid", train_size=60, splits=1, score_on="test")["kendall_tau"][0] < -0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"train_size": 201}, "has 200 rows"),
        ({"train_size": 200}, "leaves 0 rows"),
        ({"train_size": 1}, "least is 2"),
        ({"train_size": 50, "test_size": 151}, "leaves 150 rows"),
        ({"train_size": 50, "model": "forest"}, "no model 'forest'"),
        ({"train_size": 50, "model": "giaug-tree:depth=3"}, "no giaug-tree setting 'depth'"),
        ({"train_size": 50, "model": "giaug-tree:trees=0"}, "a whole number from 1"),
        ({"train_size": 50, "model": "giaug-tree:augment=no"}, "true or false"),
        ({"train_size": 50, "also": "valid"}, "give the answers away"),
        ({"train_size": 50, "also": "test", "model": "giaug-tree"}, "can borrow"),
        ({"train_size": 50, "plot": "curves.doc"}, "must end in"),
        ({}, "either `train_size=` or `split=`"),
    ],
)
def test_bad_requests(repo, options, cause):
    with pytest.raises(NasrepoError, match=cause):
        repo.evaluate("valid", **options)


def test_the_four_case_ablation_is_paired_and_plotted(repo):
    cases = [f"giaug-bagging:augment={a},one_hot={h}" for a in (False, True) for h in (False, True)]
    asked = {"train_size": [30, 60], "splits": 4, "model": cases}
    summary = repo.evaluate("valid", **asked, plot="curves.svg").filter(train_size=60)
    each = repo.evaluate("valid", **asked, per_split=True).filter(train_size=60)
    first, last = (each.filter(model=cases[at])["kendall_tau"] for at in (0, -1))
    interval = summary["tau_difference_low", "tau_difference_high"].row(-1)
    assert interval == pytest.approx(tuple(ttest_rel(last, first).confidence_interval()))
    assert summary["kendall_tau"].n_unique() == 4
    assert summary["tau_difference"][-1] > 0
    assert Path("curves.svg").read_text().count(cases[0]) == 2  # in the legend, and over its ranks


def test_the_command_prints_a_table(repo, bare_shell):
    line = (
        f"--db {repo.location} evaluate valid --train-size 30 --splits 2 --model auto --model e2epp"
    )
    header, _, auto, other = bare_shell(line).stdout.splitlines()
    assert "tau_difference" in header
    assert (auto.count("±"), "[" in auto, "[" in other) == (4, False, True)


def test_fixed_splits(repo):
    keys, spellings = (repo.dataset("valid").rows[name].to_list() for name in ("key", "spelling"))
    splits = [{"train": keys[:40], "test": spellings[30:100]}, {"train": spellings[100:140]}]
    Path("s.json").write_text(json.dumps(splits))
    rows = repo.evaluate("valid", split="s.json", per_split=True)
    assert rows["train_size", "test_size"].rows() == [(40, 60), (40, 160)]
    for content, cause in (
        ('{"train": ["0100:input,output"]}', "split 1, train: .* is not in the dataset"),
        ('{"train": [1, 2]}', "does not hold splits"),
        ("{", "is not JSON"),
    ):
        Path("s.json").write_text(content)
        with pytest.raises(NasrepoError, match=cause):
            repo.evaluate("valid", split="s.json")
