"""Models compared on the same splits of a dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from nasrepo.predictors import OwnModel, label, unfitted
from nasrepo.predictors.base import MIN_LABELS, Training
from nasrepo.predictors.fitted_model import score
from nasrepo.predictors.giaug.encoded import EncodedModel
from nasrepo.predictors.ranking_metrics import ranking_metrics
from nasrepo.predictors.splits import NumberedRows, Split, Splitter
from nasrepo.repo_core.arguments import PathLike
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.datasets.splitting import count_of
from nasrepo.repo_core.errors import NasrepoError, quote, require_at_least, require_between
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs import augmentation
from nasrepo.repo_core.graphs.identity import candidates_of
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.reports.plot_files import checked_plot_path
from nasrepo.workflows.fitting import borrow, require_space
from nasrepo.workflows.split_files import read_splits

_SPREAD = ("kendall_tau", "spearman", "n_at_5", "n_at_10")
_MAX_SPLITS = 100_000
_POINTS_PLOTTED = 3000


def evaluate(
    dataset: Dataset,
    scored: Dataset,
    lenders: Sequence[Dataset],
    models: Sequence[str | OwnModel],
    progress: Progress,
    *,
    train_sizes: Sequence[float],
    n_splits: int,
    split_file: PathLike | None,
    holdout: str,
    test_size: float | None,
    seed: int,
    per_split: bool,
    plot: PathLike | None,
    overwrite: bool,
) -> pl.DataFrame:
    path = None if plot is None else checked_plot_path(plot, overwrite)
    evaluation = Evaluation(dataset, scored, lenders, models, progress)
    sizes = [count_of(size, len(dataset.rows), "train size") for size in train_sizes]
    n_test = None if test_size is None else count_of(test_size, len(scored.rows), "test size")
    rows = evaluation.run(sizes, n_splits, split_file, holdout, n_test, seed)
    if path is not None:
        from nasrepo.reports.evaluation_plot import plot_evaluation

        plot_evaluation(summarise(rows), evaluation.examples, f"{dataset.name} ({holdout})", path)
    return rows if per_split else summarise(rows)


def _by_label(models: Sequence[str | OwnModel]) -> dict[str, str | OwnModel]:
    """Each model once. Objects that differ in more than their settings get a number."""
    found: dict[str, str | OwnModel] = {}
    for number, model in enumerate(models, 1):
        name = label(model)
        is_taken = name in found and not isinstance(model, str) and found[name] is not model
        found[f"{name} #{number}" if is_taken else name] = model
    return found


def _numbered(dataset: Dataset, scored: Dataset) -> tuple[NumberedRows, NumberedRows]:
    """Number the spellings and architectures of both datasets alike."""
    both = pl.concat([dataset.rows, scored.rows])
    spellings, keys = (both[name].rank("dense").to_numpy() for name in ("spelling", "key"))
    # A row per architecture pools its twins' results, so a twin in the other set has been seen.
    if "architecture" in (dataset.per, scored.per):
        spellings = keys
    cut = len(dataset.rows)
    return NumberedRows(spellings[:cut], keys[:cut]), NumberedRows(spellings[cut:], keys[cut:])


@dataclass
class Evaluation:
    dataset: Dataset
    scored: Dataset
    lenders: Sequence[Dataset]
    models: Sequence[str | OwnModel]
    progress: Progress
    examples: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    """Some true values and scores of each model, from the first split at the last size."""

    def run(
        self,
        train_sizes: Sequence[int],
        count: int,
        split_file: PathLike | None = None,
        holdout: str = "twin-free",
        test_size: int | None = None,
        seed: int = 0,
    ) -> pl.DataFrame:
        """A row for each train size, split and model. Only training rows are augmented."""
        self._check()
        models = _by_label(self.models)
        splitter = Splitter(*_numbered(self.dataset, self.scored), holdout, test_size, seed)
        splits, total = self._splits(splitter, train_sizes, count, split_file)
        dataset, space = self.dataset, self.dataset.search_space
        borrowed = borrow(dataset.space, self.lenders, seed, self.progress)
        candidates = candidates_of(space, self.scored.rows["spelling"].to_list())
        labels, truth = dataset.signed_labels, self.scored.signed_labels
        rows: list[dict[str, Any]] = []
        for split in splits:
            known = candidates_of(space, dataset.rows["spelling"][split.train].to_list())
            training = Training(
                space, known, labels[split.train], split.seed, dataset.metric.is_cost, borrowed
            )
            for name, model in models.items():
                self.progress("Evaluating", len(rows), total * len(models))
                predictor = unfitted(model)[1]
                start = perf_counter()
                predictor.fit(training, silent)
                fitted = perf_counter()
                scores = score(predictor, candidates[split.test])
                times = {"fit_seconds": fitted - start, "predict_seconds": perf_counter() - fitted}
                sizes = {
                    "train_size": len(split.train),
                    "test_size": len(split.test),
                    "split": split.number,
                }
                rows.append(
                    {"model": name, **sizes, **ranking_metrics(scores, truth[split.test]), **times}
                )
                if split.number == 1:
                    self.examples[name] = (
                        truth[split.test[:_POINTS_PLOTTED]],
                        scores[:_POINTS_PLOTTED],
                    )
        return pl.DataFrame(rows)

    def _check(self) -> None:
        require_at_least(1, number_of_models=len(self.models))
        require_space(self.dataset.space, self.scored)
        predictors = [unfitted(model)[1] for model in self.models]
        if self.lenders and not any(predictor.borrows for predictor in predictors):
            raise NasrepoError(
                "None of these models can borrow labels. Use --model auto with --also."
            )
        for lender in self.lenders:
            pairs = ["spelling", "label"]
            if (
                len(lender.rows.join(self.scored.rows, on=pairs))
                > min(len(lender.rows), len(self.scored.rows)) / 2
            ):
                raise NasrepoError(
                    f"{quote(lender.name)} holds the very labels of {quote(self.scored.name)}, "
                    "so borrowing it would give the answers away."
                )

    def _splits(
        self, splitter: Splitter, sizes: Sequence[int], count: int, file: PathLike | None
    ) -> tuple[Iterator[Split], int]:
        """The splits and their number. What cannot be done is refused here, before any work."""
        if (file is None) == (not sizes):
            raise NasrepoError("Give either --train-size or --split.")
        if file is not None:
            fixed = list(splitter.fixed(read_splits(file, self.dataset, self.scored)))
            sizes, splits, total = [len(each.train) for each in fixed], iter(fixed), len(fixed)
        else:
            require_between(1, _MAX_SPLITS, number_of_splits=count)
            require_at_least(MIN_LABELS, train_size=min(sizes))
            sizes = sorted(set(sizes))
            next(splitter.random(sizes[-1], 1))
            splits = chain.from_iterable(splitter.random(size, count) for size in sizes)
            total = count * len(sizes)
        predictors = (unfitted(model)[1] for model in self.models)
        if any(isinstance(each, EncodedModel) and each.augment for each in predictors):
            augmentation.note_sampling(self.dataset.search_space, max(sizes))
        return splits, total


def summarise(rows: pl.DataFrame) -> pl.DataFrame:
    """Means and sample deviations over the splits; with several models, paired differences too."""
    lead = pl.col("kendall_tau") - pl.first("kendall_tau").over("train_size", "split")
    figures = ((pl.mean(name), pl.col(name).std().alias(f"{name}_std")) for name in _SPREAD)
    summary = (
        rows.with_columns(lead=lead)
        .group_by("model", "train_size", maintain_order=True)
        .agg(
            pl.mean("test_size").round().cast(pl.Int64),
            pl.len().cast(pl.Int64).alias("splits"),
            *chain.from_iterable(figures),
            kendall_tau_se=pl.std("kendall_tau") / pl.len().sqrt(),
            tau_difference=pl.mean("lead"),
            margin=pl.std("lead") / pl.len().sqrt(),
            fit_seconds=pl.mean("fit_seconds"),
            predict_seconds=pl.mean("predict_seconds"),
        )
    )
    if rows["model"].n_unique() == 1:
        return summary.drop("tau_difference", "margin")
    margin = pl.col("margin") * stats.t.ppf(0.975, np.maximum(summary["splits"].to_numpy() - 1, 1))
    return summary.with_columns(
        tau_difference_low=pl.col("tau_difference") - margin,
        tau_difference_high=pl.col("tau_difference") + margin,
    ).drop("margin")
