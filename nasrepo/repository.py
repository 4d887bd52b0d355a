"""The repository as users get it: storage, with the workflows that join the other parts.

Each workflow is imported where it is used, so that a query loads no predictor.
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from nasrepo.analysis import AnalysedRepository
from nasrepo.repo_core.queries.selection import listed
from nasrepo.searching import SearchingRepository
from nasrepo.sharing import SharedRepository
from nasrepo.training import TrainingRepository

if TYPE_CHECKING:
    from nasrepo.workflows.models import Model

DEFAULT_MODEL = "auto"


class Repository(SharedRepository, AnalysedRepository, TrainingRepository, SearchingRepository):
    """What `nasrepo.open` returns."""

    def fit(
        self,
        dataset: str,
        *,
        model: str = DEFAULT_MODEL,
        also: str | Sequence[str] = (),
        seed: int = 0,
        out: str | os.PathLike[str] | None = None,
    ) -> "Model":
        """Fit a model to a dataset, leaning on the datasets `also`, and save it to `out`."""
        from nasrepo.workflows.fitting import fit

        return fit(self, dataset, model, seed, listed(also), out)

    def evaluate(
        self,
        dataset: str,
        *,
        train_size: int | Sequence[int] = (),
        model: str | Sequence[str] = DEFAULT_MODEL,
        splits: int = 10,
        split: str | os.PathLike[str] | None = None,
        seed: int = 0,
        also: str | Sequence[str] = (),
        score_on: str | None = None,
        holdout: str = "twin-free",
        test_size: int | None = None,
        per_split: bool = False,
        plot: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> pl.DataFrame:
        """Kendall's tau, Spearman, N@5 and N@10 of each model and size, on the same splits."""
        from nasrepo.workflows.evaluation import Evaluation, summarise

        if plot is not None:
            from nasrepo.reports.evaluation_plot import plot_evaluation
            from nasrepo.reports.plot_files import checked_plot_path

            path = checked_plot_path(plot, overwrite)
        fitted = self.dataset(dataset)
        evaluation = Evaluation(
            fitted,
            fitted if score_on is None else self.dataset(score_on),
            [self.dataset(name) for name in listed(also)],
            list(dict.fromkeys(listed(model))),
            self.progress,
        )
        rows = evaluation.run(
            listed(train_size), splits, split, holdout=holdout, test_size=test_size, seed=seed
        )
        if plot is not None:
            plot_evaluation(summarise(rows), evaluation.examples, f"{dataset} ({holdout})", path)
        return rows if per_split else summarise(rows)
