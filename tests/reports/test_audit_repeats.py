"""A seed's row that was pasted twice."""

import numpy as np
import polars as pl
import pytest

import nasrepo


def seeds(n_cells, test_images, rng, metrics=("valid_accuracy", "test_accuracy")):
    """Three honest runs a cell, whose accuracies count correct images."""
    cells = nasrepo.sample("nasbench201", n_cells)["spelling"].to_numpy()
    levels = rng.uniform(0.85, 0.95, n_cells).repeat(3)
    figures = {name: rng.binomial(test_images, levels) / test_images for name in metrics}
    return pl.DataFrame({"arch": list(cells.repeat(3)), "seed": [1, 2, 3] * n_cells, **figures})


def repeated(repo, rows, lab="a"):
    repo.import_table(rows, lab=lab, task="cifar10")
    return repo.audit(check="repeated", lab=lab, rows=True)


@pytest.mark.parametrize("n_cells", [1, 4, 20])
def test_one_copied_seed_is_found(lite, n_cells):
    rows = seeds(n_cells, 10_000, np.random.default_rng(0))
    found = repeated(lite, pl.concat([rows, rows[1].with_columns(seed=pl.lit(9, pl.Int64))]))
    assert set(found["spelling"]) == {rows["arch"][1]}
    assert sorted(run.rpartition("=")[2] for run in found["run"]) == ["2", "9"]


@pytest.mark.parametrize("same_time", [False, True])
def test_times_add_evidence_but_clear_nothing(lite, same_time):
    rng = np.random.default_rng(1)
    rows = seeds(1000 if same_time else 3, 10_000, rng)
    rows = rows.with_columns(train_time=rng.uniform(900, 1100, len(rows)).round(3))
    copy = rows[0].with_columns(pl.col("seed") + 8, pl.col("train_time") + (not same_time))
    assert set(repeated(lite, pl.concat([rows, copy]))["spelling"]) == {rows["arch"][0]}


@pytest.mark.parametrize(
    ("n_cells", "test_images", "metrics"),
    [
        (30, 20, ["valid_accuracy", "test_accuracy"]),
        (200, 180, ["valid_accuracy", "test_accuracy"]),
        (200, 10_000, ["test_accuracy"]),
    ],
)
def test_runs_that_agree_by_chance_are_not_reported(lite, n_cells, test_images, metrics):
    rows = seeds(n_cells, test_images, np.random.default_rng(2), metrics)
    assert rows.drop("seed").is_duplicated().any()
    assert repeated(lite, rows.with_columns(best_test_accuracy="test_accuracy")).is_empty()
