"""NAS-Bench-Macro as a lab's own space: `auto` against a random forest on one-hot layers."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.stats import kendalltau
from sklearn.ensemble import RandomForestRegressor

import nasrepo
from benchmarks.auto import tau
from benchmarks.measuring import DATA, MAPS, Figure
from tests.support.samples import MACRO


def run() -> Iterator[Figure]:
    repo = nasrepo.open("macro.db")
    space = repo.add_space(MACRO)
    repo.import_table(DATA / "nasbench_macro.csv.gz", lab="su", map=MAPS / "nasbench_macro.toml")
    repo.create_dataset("all", metric="test_accuracy")
    splits = repo.split_dataset("all", train=100, splits=10, out="splits.json")
    yield "`auto`, 100 labels", tau(repo.evaluate("all", split="splits.json").row(0, named=True))

    def one_hot(rows: pl.DataFrame) -> np.ndarray:
        layers = np.array([list(map(int, spelling)) for spelling in rows["spelling"]])
        return np.eye(len(space.operations))[layers].reshape(len(rows), -1)

    taus = []
    for rows in splits.partition_by("split"):
        train, test = (rows.filter(part=part) for part in ("train", "test"))
        forest = RandomForestRegressor(230, random_state=0).fit(one_hot(train), train["label"])
        taus.append(kendalltau(forest.predict(one_hot(test)), test["label"]).statistic)
    error = np.std(taus, ddof=1) / len(taus) ** 0.5
    yield "the one-hot forest, same splits", f"{np.mean(taus):.4f} ± {error:.4f}"
