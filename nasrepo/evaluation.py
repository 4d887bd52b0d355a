"""Models compared on the same random splits of a dataset."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

import polars as pl

from predictors import predictor_class
from predictors.base import MIN_LABELS, Training
from predictors.model import score
from predictors.ranking_metrics import ranking_metrics
from predictors.splits import HOLDOUTS, Pool, draw_splits
from repo_core import augmentation
from repo_core.datasets import Dataset
from repo_core.errors import NasrepoError, quote, require_at_least, unknown
from repo_core.identity import canonical_graphs
from repo_core.progress import Progress, silent

_SPREAD = ("kendall_tau", "spearman", "n_at_5", "n_at_10")


def evaluate(
    dataset: Dataset,
    scored: Dataset,
    progress: Progress,
    *,
    models: Sequence[str],
    train_sizes: Sequence[int],
    test_size: int | None,
    holdout: str,
    splits: int,
    seed: int,
) -> pl.DataFrame:
    """A row for each train size, split and model. Only a split's training rows are augmented."""
    require_at_least(1, splits=splits, number_of_models=len(models))
    require_at_least(MIN_LABELS, train_size=min(train_sizes, default=0), test_size=test_size)
    require_at_least(0, seed=seed)
    if holdout not in HOLDOUTS:
        raise unknown("hold-out", holdout, HOLDOUTS)
    if scored.space != dataset.space:
        raise NasrepoError(f"{quote(scored.name)} holds {scored.space}, not {dataset.space}.")
    classes = {name: predictor_class(name) for name in models}
    space, pools = dataset.search_space, _pools(dataset, scored)
    plan: dict[str, Any] = {
        "test_size": test_size,
        "holdout": holdout,
        "count": splits,
        "seed": seed,
    }
    next(draw_splits(*pools, train_size=max(train_sizes), **plan))  # fail before any work

    graphs = canonical_graphs(space, scored.rows["spelling"].to_list())
    labels, truth = dataset.goodness, scored.goodness
    rows: list[dict[str, Any]] = []
    for size in dict.fromkeys(train_sizes):
        per_row = augmentation.permutations_per_row(size, space.max_vertices)
        augmentation.note_if_sampled(per_row, space.max_vertices)
        for number, split in enumerate(draw_splits(*pools, train_size=size, **plan), 1):
            known = canonical_graphs(space, dataset.rows["spelling"][split.train].to_list())
            training = Training(space, known, labels[split.train], split.seed)
            for name, predictor_type in classes.items():
                progress("Evaluating", len(rows), len(set(train_sizes)) * splits * len(classes))
                start = perf_counter()
                predictor = predictor_type().fit(training, silent)
                fitted = perf_counter()
                scores = score(predictor, graphs[split.test], silent)
                times = {"fit_seconds": fitted - start, "predict_seconds": perf_counter() - fitted}
                sizes = {"train_size": size, "test_size": len(split.test), "split": number}
                rows.append(
                    {"model": name, **sizes, **ranking_metrics(scores, truth[split.test]), **times}
                )
    return pl.DataFrame(rows)


def summarise(rows: pl.DataFrame) -> pl.DataFrame:
    """Each figure's mean over the splits, and its sample standard deviation."""
    figures = (
        figure
        for name in _SPREAD
        for figure in (pl.mean(name), pl.col(name).std().alias(f"{name}_std"))
    )
    return rows.group_by("model", "train_size", maintain_order=True).agg(
        pl.mean("test_size").round().cast(pl.Int64),
        pl.len().cast(pl.Int64).alias("splits"),
        *figures,
        pl.mean("fit_seconds", "predict_seconds"),
    )


def _pools(dataset: Dataset, scored: Dataset) -> tuple[Pool, Pool]:
    """Number the spellings and architectures of both datasets alike."""
    both = pl.concat([dataset.rows, scored.rows]).select(pl.col("spelling", "key").rank("dense"))
    spellings, keys = both["spelling"].to_numpy(), both["key"].to_numpy()
    cut = len(dataset.rows)
    # A row per architecture pools its twins' results, so a twin in the other set has been seen.
    if "architecture" in (dataset.per, scored.per):
        spellings = keys
    return Pool(spellings[:cut], keys[:cut]), Pool(spellings[cut:], keys[cut:])
