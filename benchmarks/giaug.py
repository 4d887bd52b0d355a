"""GIAug's two models: their ranking, and their speed against scikit-learn's forest."""

from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from benchmarks.measuring import Figure, imported, side_by_side
from nasrepo.predictors import build
from nasrepo.predictors.base import Training
from nasrepo.predictors.one_hot import one_hot
from nasrepo.predictors.threads import usable_cores
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.identity import candidates_of
from nasrepo.repo_core.progress import silent


def papers_rows(training: Training) -> tuple[Array, Array]:
    """The one-hot encodings of all permutations, duplicates included, and their labels."""
    (encodings,) = training.encodings()
    copies = np.repeat(np.arange(len(encodings.rows)), encodings.copies)
    return one_hot(training.space, encodings.graphs)[copies], training.labels[encodings.rows][
        copies
    ]


def run() -> Iterator[Figure]:
    repo = imported("nasbench101")
    sample = repo.create_dataset("sample", metric="test_accuracy", sample=424)
    space = sample.search_space
    graphs = candidates_of(space, sample.rows["spelling"].to_list())
    training = Training(space, graphs, sample.signed_labels, 0)
    rows, labels = papers_rows(training)
    fits = {
        name: lambda name=name: build(name, {}).fit(training, silent)
        for name in ("giaug-forest", "giaug-boost")
    }
    for fit in fits.values():  # imports and compilation are not timed, on either side
        fit()
    peer = RandomForestRegressor(230, n_jobs=usable_cores())
    theirs, *ours = side_by_side(lambda: peer.fit(rows, labels), *fits.values(), repeats=1)
    for name, seconds in zip(fits, ours, strict=True):
        yield (
            f"fitting `{name}` to 424 NAS-Bench-101 cells",
            f"{seconds:.2f} s, {theirs / seconds:.1f}x faster than scikit-learn's forest",
        )

    imported("nasbench201")
    for space_name, size in (("nasbench101", 424), ("nasbench201", 781)):
        repo.create_dataset(
            space_name, space=space_name, task="cifar10", metric="test_accuracy", per="spelling"
        )
        scores = repo.evaluate(space_name, train_size=size, model=list(fits), holdout="rest")
        for row in scores.iter_rows(named=True):
            yield (
                f"tau of `{row['model']}`, {size} {space_name} cells",
                f"{row['kendall_tau']:.3f}, deviation {row['kendall_tau_std']:.3f}",
            )
