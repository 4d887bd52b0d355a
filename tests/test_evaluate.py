import numpy as np
import polars as pl
import pytest

from nasrepo import NasrepoError
from predictors.ranking_metrics import ranking_metrics
from predictors.splits import Pool, draw_splits
from tests.samples import synthetic_results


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
    pool = Pool(np.arange(100), np.arange(100) // 4)
    plan = {"train_size": 10, "test_size": None, "holdout": holdout, "count": 3, "seed": 0}
    splits = list(draw_splits(pool, pool, **plan))
    assert len({tuple(split.train) for split in splits}) == 3
    for split in splits:
        twins = {row for row in range(100) if row // 4 in split.train // 4}
        barred = {"twin-free": twins, "rest": set(split.train), "all": set()}[holdout]
        assert sorted(split.test) == sorted(set(range(100)) - barred)


def test_mean_and_deviation_over_splits(repo):
    asked = {"train_size": [20, 60], "splits": 3, "model": "giaug-boost"}
    summary, each = repo.evaluate("valid", **asked), repo.evaluate("valid", **asked, per_split=True)
    assert summary["train_size", "test_size"].rows() == [(20, 180), (60, 140)]
    taus = each.filter(train_size=60)["kendall_tau"]
    assert summary["kendall_tau", "kendall_tau_std"].row(1) == pytest.approx(
        (taus.mean(), taus.std())
    )
    assert taus.min() > 0.5
    assert repo.sql("SELECT * FROM augmented_encodings").is_empty()


def test_nothing_leaks_into_the_test_rows(repo):
    asked = {"train_size": 100, "splits": 2, "model": "giaug-forest"}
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
    ],
)
def test_bad_requests(repo, options, cause):
    with pytest.raises(NasrepoError, match=cause):
        repo.evaluate("valid", **options)
