"""Fitting 424 NAS-Bench-101 cells and scoring them all: `auto` against scikit-learn's forest."""

from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from benchmarks.giaug import papers_rows
from benchmarks.measuring import DATA, Figure, command, imported, side_by_side, timed
from nasrepo.predictors import build
from nasrepo.predictors.base import Training
from nasrepo.predictors.fitted_model import score
from nasrepo.predictors.one_hot import one_hot
from nasrepo.predictors.threads import usable_cores
from nasrepo.repo_core.graphs.augmentation import padded
from nasrepo.repo_core.graphs.identity import candidates_of
from nasrepo.repo_core.progress import silent


def run() -> Iterator[Figure]:
    repo = imported("nasbench101")
    dataset = repo.create_dataset("all", metric="test_accuracy")
    repo.create_dataset("few", metric="test_accuracy", sample=424)
    space, rows = (
        dataset.search_space,
        np.random.default_rng(0).permutation(len(dataset.rows))[:424],
    )
    graphs = candidates_of(space, dataset.rows["spelling"].to_list())
    training = Training(space, graphs[rows], dataset.signed_labels[rows], 0)
    build("auto", {}).fit(training, silent)  # imports and compilation are timed on neither side

    def forest() -> None:
        peer = RandomForestRegressor(230, n_jobs=usable_cores()).fit(*papers_rows(training))
        peer.predict(one_hot(space, padded(graphs)))

    ours, theirs = side_by_side(
        lambda: score(build("auto", {}).fit(training, silent), graphs), forest, repeats=1
    )
    yield "fit 424, score 423,624", f"{ours:.1f} s, {theirs / ours:.1f}x faster than the forest"

    peaks = []
    for what, line in (
        ("`fit` on 424 labels", ("--db", repo.location, "fit", "few", "--out", "m")),
        ("`predict` on all", ("predict", "m", DATA / "nasbench101.csv.gz", "--output", "csv")),
        ("`fit` on all 423,624 labels", ("--db", repo.location, "fit", "all", "--out", "m")),
    ):
        seconds = timed(lambda line=line: peaks.append(command(*line)))
        yield what, f"{seconds:.0f} s and {peaks[-1]:,.0f} MB"
