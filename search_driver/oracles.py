"""Where a search gets its true values."""

from dataclasses import dataclass

import polars as pl

from repo_core.datasets import Dataset
from repo_core.errors import NasrepoError, quote
from repo_core.repository import Repository
from repo_core.sampling import leanest_twins


@dataclass(frozen=True)
class DatasetOracle:
    """Looks labels up in a dataset, which is therefore all that may be proposed."""

    dataset: Dataset

    @property
    def sign(self) -> int:
        return 1 if self.dataset.metric.higher_is_better else -1

    def candidates(self) -> pl.DataFrame:
        """The key and one spelling of each architecture, without the labels."""
        return leanest_twins(self.dataset.search_space, self.dataset.rows["key", "spelling"])

    def answer(self, proposals: pl.DataFrame) -> pl.DataFrame:
        """Add each spelling's `value`."""
        labels = self.dataset.rows.select("spelling", value="label")
        return proposals.join(labels, on="spelling", maintain_order="left")

    def rank(self, value: float) -> int:
        """From 1, among the dataset's rows."""
        return 1 + int((self.dataset.goodness > self.sign * value).sum())


def open_oracle(repository: Repository, description: str) -> DatasetOracle:
    kind, _, name = description.partition(":")
    if kind != "dataset" or not name:
        raise NasrepoError(f"{quote(description)} is not an oracle. Write dataset:NAME.")
    return DatasetOracle(repository.dataset(name))
