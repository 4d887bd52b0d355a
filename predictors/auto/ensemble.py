"""The default model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from nasrepo.predictors.auto import graph_network
from nasrepo.predictors.auto.extra_trees import ExtraTrees
from nasrepo.predictors.auto.gaussian_process import GaussianProcess
from nasrepo.predictors.auto.graph_features import LOW, describe, places
from nasrepo.predictors.base import (
    Predictor,
    State,
    Training,
    distinct,
    in_chunks,
    nested,
    standardised,
    unnested,
)
from nasrepo.predictors.threads import in_threads, single_threaded_blas
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.candidates import Candidates
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.spaces import Notation

_MAX_POINTS = 5_000
_LABELS_FOR_TREES, _SHARE_OF_TREES = 500, 0.2
LABELS_FOR_NETWORKS, _NETWORKS, _HELD_OUT = 1_000, 4, 0.04
_MAX_PLACES = 400
_CHUNK = 256
# How far apart two typical cells start out, in squared length scales.
_TOTAL_RELEVANCE = 0.3
_BORROWED_RELEVANCE = 4


@dataclass
class Auto(Predictor):
    """A Gaussian process on invariant features, joined by trees and graph networks."""

    borrows: ClassVar[bool] = True

    def fit(self, training: Training, progress: Progress) -> Self:
        self._space, self._borrowed = training.space, list(training.borrowed)
        rng = np.random.default_rng(training.seed)
        candidates, targets, floor = _prepared(training, rng)
        codes, counts = np.unique(
            places(training.space, candidates[:_MAX_POINTS]), return_counts=True
        )
        common = codes[np.argsort(-counts, kind="stable")[:_MAX_PLACES]]
        self._state = {"floor": np.array(floor), "places": np.sort(common[common > 0])}

        progress("Fitting", 0, 1)
        with single_threaded_blas():  # the result must not depend on the number of cores
            rows, relevance = self._choose_features(candidates[:_MAX_POINTS], targets[:_MAX_POINTS])
            self._process, errors = GaussianProcess.fit(rows, targets[:_MAX_POINTS], relevance)
            self._networks: list[graph_network.Weights] = []
            self._state["blend"] = np.zeros(())
            if len(targets) >= LABELS_FOR_NETWORKS:
                self._add_networks(candidates, targets, errors, rng, progress)
        self._trees: list[ExtraTrees] = []
        if len(training.labels) >= _LABELS_FOR_TREES and rows.size:
            self._trees.append(ExtraTrees.fit(rows, targets[:_MAX_POINTS], rng))
        return self

    def predict(self, candidates: Candidates) -> Array:
        return self._scores(candidates, self._rows(candidates))

    def uncertainty(self, candidates: Candidates) -> Array:
        return self._deviations(candidates, self._rows(candidates))

    def forecast(self, candidates: Candidates) -> tuple[Array, Array]:
        """The results of `predict` and `uncertainty`, computing the features only once."""
        rows = self._rows(candidates)
        return self._scores(candidates, rows), self._deviations(candidates, rows)

    def covariance(self, candidates: Candidates) -> Array:
        """The covariance matrix of the candidates' scores."""
        with single_threaded_blas():
            return self._process.covariance(self._rows(candidates))

    def state(self) -> dict[str, Array]:
        return {
            **self._state,
            **nested("process", [vars(self._process)]),
            **nested("trees", [vars(each) for each in self._trees]),
            **nested("network", [*self._networks]),
            **nested("borrowed", [each.state() for each in self._borrowed]),
        }

    def restore(self, space: Notation, state: State) -> Self:
        self._space, self._networks = space, unnested("network", state)
        self._state = {name: array for name, array in state.items() if "." not in name}
        self._process = GaussianProcess(**unnested("process", state)[0])
        self._trees = [ExtraTrees(**each) for each in unnested("trees", state)]
        self._borrowed = [Auto().restore(space, each) for each in unnested("borrowed", state)]
        return self

    def _scores(self, candidates: Candidates, rows: Array) -> Array:
        blend = self._state["blend"]

        def score(at: Array) -> Array:
            scores = self._process.mean(rows[at])
            for trees in self._trees:
                scores += _SHARE_OF_TREES * (trees.predict(rows[at]) - scores)
            scores *= 1 - blend
            for weights in self._networks:
                own = graph_network.forward(weights, candidates[at], rows[at])[0]
                scores += blend / len(self._networks) * own
            return scores

        scores = _spread(score, len(candidates))
        return np.where(self._is_dead(candidates), self._state["floor"], scores)

    def _deviations(self, candidates: Candidates, rows: Array) -> Array:
        deviations = _spread(lambda at: self._process.deviation(rows[at]), len(candidates))
        least = np.sqrt(self._process.variance * self._process.noise)
        return np.where(self._is_dead(candidates), least, deviations)

    def _is_dead(self, candidates: Candidates) -> Array:
        return (candidates.n_edges == 0) & np.isfinite(self._state["floor"])

    def _features(self, candidates: Candidates) -> tuple[Array, Array]:
        """The graph features, operation counts by depth and borrowed scores, with their priors."""
        structure, known = describe(self._space, candidates), self._state["places"]
        found = places(self._space, candidates)
        graph, vertex = np.nonzero(np.isin(found, known))
        slots = graph * len(known) + np.searchsorted(known, found[graph, vertex])
        placed = np.bincount(slots, minlength=len(candidates) * len(known)).reshape(
            len(candidates), len(known)
        )
        borrowed = [each.predict(candidates)[:, None] for each in self._borrowed]
        values = np.hstack([structure.values, placed, *borrowed], dtype=np.float32)
        return values, np.append(structure.prior, [LOW / 2] * (len(known) + len(borrowed)))

    def _rows(self, candidates: Candidates) -> Array:
        state, values = self._state, self._features(candidates)[0]
        return (values[:, state["columns"]] - state["centre"]) / state["spread"]

    def _choose_features(self, candidates: Candidates, targets: Array) -> tuple[Array, Array]:
        """Standardise the features that vary, and return them with their initial relevances."""
        values, prior = self._features(candidates)
        spread = values.std(axis=0, dtype=np.float64)
        columns = np.flatnonzero(spread > 1e-6)
        centre = values[:, columns].mean(axis=0, dtype=np.float64)
        self._state |= {"columns": columns, "centre": centre, "spread": spread[columns]}
        rows = (values[:, columns] - centre) / spread[columns]

        agreement = np.abs(rows.T @ (targets - targets.mean())) / len(rows) / (targets.std() or 1)
        relevance = prior[columns] * (agreement + 0.1) ** 1.6
        # Features that a space makes equal (in a chain, most do) share one's relevance.
        _, twin, counts = np.unique(
            rows.round(4) + 0.0, axis=1, return_inverse=True, return_counts=True
        )
        relevance /= counts[twin.ravel()]
        relevance /= relevance.sum()
        # A borrowed score that agrees well may outweigh the whole structure; a poor one fades.
        borrowed = columns >= values.shape[1] - len(self._borrowed)
        trust = agreement[borrowed] ** 4 / (1.02 - agreement[borrowed] ** 2)
        relevance[borrowed] += _BORROWED_RELEVANCE * trust
        return rows, _TOTAL_RELEVANCE * relevance / relevance.sum()

    def _add_networks(
        self,
        candidates: Candidates,
        targets: Array,
        errors: Array,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        """Train the graph networks, and weigh them against the process on rows they held out."""
        batches = (
            candidates[at : at + _MAX_POINTS] for at in range(0, len(candidates), _MAX_POINTS)
        )
        rows = np.concatenate([self._rows(batch).astype(np.float32) for batch in batches])
        size, done = int(_HELD_OUT * len(errors)), np.zeros(_NETWORKS)

        def train(number: int) -> tuple[graph_network.Weights, Array]:
            held = np.arange(number * size, (number + 1) * size)
            used = np.delete(np.arange(len(targets)), held)

            def report(share: float) -> None:
                done[number] = share
                progress("Fitting", done.sum(), _NETWORKS)

            n_codes = len(self._space.vocabulary)
            # Half go without the features, so that they err otherwise than the process does.
            features = rows[used, : rows.shape[1] * (number % 2)]
            weights = graph_network.train(
                n_codes, candidates.graphs[used], features, targets[used], rngs[number], report
            )
            return weights, targets[held] - graph_network.forward(
                weights, candidates[held], rows[held]
            )[0]

        rngs = rng.spawn(_NETWORKS)
        trained = list(in_threads(train, range(_NETWORKS)))
        self._networks = [weights for weights, _ in trained]
        theirs = np.concatenate([own for _, own in trained])
        ours, shares = errors[: len(theirs)], np.linspace(0, 0.8, 17)
        losses = np.abs(np.outer(1 - shares, ours) + np.outer(shares, theirs)).mean(axis=1)
        # That measured one network at a time. Averaging them divides what error is their own.
        alone = shares[losses.argmin()]
        self._state["blend"] = np.array(_NETWORKS * alone / (_NETWORKS * alone + 1 - alone))
        gain = (losses.min() / max(losses[0], 1e-12)) ** 2
        self._process = replace(self._process, variance=self._process.variance * gain)


def _spread(function: Callable[[Array], Array], count: int) -> Array:
    with single_threaded_blas():
        # The last digits depend on a row's place in its chunk, so they are dropped.
        return in_chunks(function, count, _CHUNK, in_threads).round(6)


def _prepared(training: Training, rng: np.random.Generator) -> tuple[Candidates, Array, float]:
    """Distinct graphs in random order, their targets, and the score of a cell with no path.

    Such a cell computes nothing. Unless the labels say otherwise it ranks last, and is kept from
    stretching the scale of the others. The score is NaN where it is treated as any other.
    """
    candidates, labels = training.candidates, training.labels
    dead = candidates.n_edges == 0
    apart = not training.is_cost and len(np.unique(labels[~dead])) > 1
    if apart and dead.any():
        apart = bool(labels[dead].mean() <= np.median(labels[~dead]))
    if apart:
        candidates, labels = candidates[~dead], labels[~dead]

    first, twin = distinct(candidates)
    targets = np.bincount(twin, _warped(labels)) / np.bincount(twin)
    order = rng.permutation(len(targets))
    return candidates[first[order]], targets[order], targets.min() - 3 if apart else np.nan


def _warped(labels: Array) -> Array:
    """Smoothed ranks with somewhat normal tails.

    Ranks tame diverged runs, but with few labels they also distort the gaps between close ones.
    """
    from scipy.special import ndtr, ndtri

    marks = np.quantile(labels, np.linspace(0, 1, min(len(labels), 1000)))
    width = 0.6 * (np.subtract(*np.quantile(labels, [0.75, 0.25])) or labels.std())
    ranks = np.interp(labels, marks, ndtr((marks[:, None] - marks) / width).mean(axis=1))
    return standardised(0.4 * np.sqrt(12) * ranks + 0.6 * ndtri(ranks))
