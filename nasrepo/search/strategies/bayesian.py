"""Bayesian optimisation with the model `auto`, by expected improvement in value or hypervolume."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.special import ndtr, ndtri

from nasrepo.predictors.auto.ensemble import LABELS_FOR_NETWORKS, Auto
from nasrepo.predictors.base import Predictor
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.identity import Architectures, identify
from nasrepo.search.pareto import Rays, merit
from nasrepo.search.strategies.base import Proposal, Situation, Strategy, can_fit, ranked

_FIRST_LABELS = 6
_MAX_LABELS = LABELS_FOR_NETWORKS - 1
"""With more, `auto` would also train its graph networks, which is too slow for every proposal."""
_RANDOM, _PARENTS, _CHILDREN, _CLIMBS = 600, 12, 40, 2
_SHORTLIST = 256
_SAMPLES, _OPTIMISTIC_DEVIATIONS = 16, 1.5
_EXPLORATION_FACTOR = 2
"""With one objective, deviations are multiplied by this, which finds the best sooner."""


class Bayesian(Strategy):
    def propose(self, situation: Situation, rng: np.random.Generator) -> Iterator[Proposal]:
        guides = (*filter(None, [situation.fitted]), *situation.borrowed)
        if len(situation.known) < _FIRST_LABELS or not can_fit(situation.labels[:, 0]):
            if guides:
                yield from _guided(situation, guides[0], rng)
            return
        situation = _subsampled(replace(situation, borrowed=guides), rng)
        acquisition = _Acquisition(situation, rng)
        taken, pending = set(situation.taken), situation.pending[-_SHORTLIST:]
        while len(cells := _shortlist(situation, acquisition, taken, rng)):
            for proposal in acquisition.choose_batch(pending, cells):
                taken.add(proposal.key)
                pending = [*pending[-_SHORTLIST:], proposal.spelling]
                yield proposal


class _Surrogate:
    """The surrogate model of one objective, which gives scores and their deviations."""

    def __init__(
        self, situation: Situation, at: int, known: Architectures, rng: np.random.Generator
    ) -> None:
        labels, self._objective = situation.labels[:, at], situation.objectives[at]
        is_cost, present = self._objective.metric.is_cost, np.isfinite(labels)
        self.process = cast(Auto, situation.fit("auto", labels, rng, is_cost))
        self.known = self.process.predict(known.candidates)
        self._scale = np.sort(self.known[present]), np.sort(labels[present])
        self._model: Predictor | None = None
        if situation.model not in (None, "auto") and not is_cost:
            # Most models know no uncertainty, so theirs is the process's, and so is their scale.
            self._model = situation.fit(situation.model, labels, rng, is_cost)
            self._model_scale = np.sort(self._model.predict(known.candidates)[present])

    def forecast(self, cells: Architectures) -> tuple[Array, Array, Array]:
        """Scores, deviations, and the true values where they need no evaluation (else NaN)."""
        scores, deviations = self.process.forecast(cells.candidates)
        if self._model is not None:
            scores = _rescaled(
                self._model.predict(cells.candidates), self._model_scale, self._scale[0]
            )
        measure, sign = self._objective.measure, self._objective.sign
        free = sign * measure(cells.spellings) if measure else np.full(len(cells), np.nan)
        return scores, deviations, free

    def labels(self, scores: Array) -> Array:
        return _rescaled(scores, *self._scale)


class _Acquisition:
    """The acquisition function: how much each architecture is expected to improve the results."""

    def __init__(self, situation: Situation, rng: np.random.Generator) -> None:
        self._space = situation.pool.space
        known = identify(self._space, situation.known)
        useful = [at for at, labels in enumerate(situation.labels.T) if can_fit(labels)]
        self._surrogates = [_Surrogate(situation, at, known, rng) for at in useful]
        self._rays = Rays(situation.labels[:, useful])
        self._reached = self._rays.reach(situation.labels[:, useful]).max(axis=0)
        self._best = self._surrogates[0].known.max()
        quantiles = ndtri((np.arange(_SAMPLES) + 0.5) / _SAMPLES)
        self._normal = np.column_stack([rng.permutation(quantiles) for _ in useful])

    def gains(self, cells: Architectures) -> Array:
        """A quick estimate for shortlisting; with several objectives, from a single sample."""
        return self._gains(self._forecast(cells), np.full((1, 1), _OPTIMISTIC_DEVIATIONS))

    def choose_batch(self, pending: list[str], cells: Architectures) -> Iterator[Proposal]:
        """Choose one by one, assuming that each turns out as predicted (kriging believer)."""
        count = len(cells)
        cells = identify(self._space, pending) + cells
        scores, deviations, free = forecast = self._forecast(cells)
        covariances = np.stack(
            [each.process.covariance(cells.candidates) for each in self._surrogates]
        )
        left = np.ones(len(cells), bool)
        for turn in range(len(pending) + max(count // 8, 1)):
            at = turn
            if turn >= len(pending):
                deviations[:] = np.sqrt(covariances.diagonal(axis1=1, axis2=2).clip(1e-12)).T
                at = int(np.where(left, self._gains(forecast, self._normal), -np.inf).argmax())
                yield Proposal(cells.keys[at], cells.spellings[at], float(scores[at, 0]))
            left[at] = False
            column = covariances[:, at] / np.sqrt(covariances[:, at, at, None].clip(1e-12))
            covariances -= column[:, :, None] * column[:, None]
            self._best = max(self._best, scores[at, 0])
            reach = self._rays.reach(self._labels(scores[at], free[at]))
            self._reached = np.maximum(self._reached, reach)

    def _forecast(self, cells: Architectures) -> Array:
        """The three arrays of each surrogate's `forecast`, with a last axis for the objective."""
        return np.stack([surrogate.forecast(cells) for surrogate in self._surrogates], axis=-1)

    def _labels(self, scores: Array, free: Array) -> Array:
        labels = [
            surrogate.labels(scores[..., at]) for at, surrogate in enumerate(self._surrogates)
        ]
        return np.where(np.isnan(free), np.stack(labels, axis=-1), free)

    def _gains(self, forecast: Array, normal: Array) -> Array:
        scores, deviations, free = forecast
        if len(self._surrogates) == 1:
            width = _EXPLORATION_FACTOR * deviations[:, 0]
            z = (scores[:, 0] - self._best) / width
            return width * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
        samples = self._labels(scores[:, None] + deviations[:, None] * normal, free[:, None])
        beyond = (
            self._rays.reach(samples) / self._reached.mean() - self._reached / self._reached.mean()
        )
        # Where no sample gains anything, the nearest miss comes first.
        return beyond.clip(0).mean(axis=(1, 2)) + 1e-6 * beyond.max(axis=(1, 2))


def _shortlist(
    situation: Situation, acquisition: _Acquisition, taken: set[str], rng: np.random.Generator
) -> Architectures:
    """The most promising architectures: of all in a small pool, or else found by hill climbing."""
    pool = situation.pool
    if pool.whole is not None:
        cells = pool.whole[[at for at, key in enumerate(pool.whole.keys) if key not in taken]]
        return cells[np.argsort(-acquisition.gains(cells))[:_SHORTLIST]] if len(cells) else cells
    parents = [situation.known[at] for at in np.argsort(-merit(situation.labels))[:_PARENTS]]
    cells, gains = pool.draw(_RANDOM, taken, rng), np.empty(0)
    for _ in range(1 + _CLIMBS):
        cells += pool.around(parents, _CHILDREN, taken.union(cells.keys), rng)
        if len(cells) > len(gains):
            gains = np.append(gains, acquisition.gains(cells[np.arange(len(gains), len(cells))]))
        parents = [cells.spellings[at] for at in np.argsort(-gains)[: _PARENTS // 2]]
    return cells[np.argsort(-gains)[:_SHORTLIST]]


def _guided(situation: Situation, guide: Predictor, rng: np.random.Generator) -> Iterator[Proposal]:
    """The first proposals. Each is the guide's best of a separate draw, so that they differ."""
    while len(cells := situation.pool.draw(_RANDOM, situation.taken, rng)) == _RANDOM:
        yield next(ranked(cells, guide.predict(cells.candidates)))
    if len(cells):
        yield from ranked(cells, guide.predict(cells.candidates))


def _subsampled(situation: Situation, rng: np.random.Generator) -> Situation:
    """Keep only the best labels and as many random others, if there are too many to fit quickly."""
    half = _MAX_LABELS // 2
    if len(situation.known) <= 2 * half:
        return situation
    best, others = np.split(np.argsort(-merit(situation.labels)), [half])
    rows = np.append(best, rng.choice(others, half, replace=False))
    known = [situation.known[at] for at in rows]
    return replace(situation, known=known, labels=situation.labels[rows])


def _rescaled(values: Array, scale: Array, onto: Array) -> Array:
    """Map values from the sorted `scale` to the sorted `onto`, linearly beyond their top."""
    start = len(scale) * 2 // 3 - 1
    slope = (onto[-1] - onto[start]) / ((scale[-1] - scale[start]) or 1)
    return np.interp(values, scale, onto) + slope * (values - scale[-1]).clip(0)
