"""Strategies decide what to query next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from predictors import parse
from predictors.base import MIN_LABELS, Training
from repo_core.graphs import Array
from repo_core.identity import canonical_graphs, identify
from repo_core.progress import Progress
from repo_core.spaces import Space
from search_driver.genetic import GeneticAlgorithm

_FINALISTS = 10


@dataclass(frozen=True)
class Situation:
    """All that a strategy may know."""

    space: Space
    untried: pl.DataFrame
    """The key and spelling of what may still be proposed."""
    known: list[str]
    labels: Array
    """Those that were paid for; higher is better."""
    remaining: int
    model: str
    is_cost: bool


class Strategy(Protocol):
    def __call__(
        self, situation: Situation, rng: np.random.Generator, progress: Progress
    ) -> pl.DataFrame:
        """key, spelling and `score` of 1 to `remaining` untried architectures."""


def at_random(situation: Situation, rng: np.random.Generator, progress: Progress) -> pl.DataFrame:
    return _draw(situation, situation.remaining, rng)


def giaug(situation: Situation, rng: np.random.Generator, progress: Progress) -> pl.DataFrame:
    """Random labels, a predictor fitted to them, and the best that evolution finds under it."""
    space, labels = situation.space, situation.labels
    finalists = min(_FINALISTS, max((len(labels) + situation.remaining) // 5, 1))
    if situation.remaining > finalists:
        return _draw(situation, situation.remaining - finalists, rng)
    if len(labels) < MIN_LABELS or np.ptp(labels) == 0:
        return _draw(situation, 1, rng)

    graphs = canonical_graphs(space, situation.known)
    training = Training(space, graphs, labels, int(rng.integers(2**31)), situation.is_cost)
    predictor = parse(situation.model)[1].fit(training, progress)
    allowed = set(situation.untried["key"])
    scores: dict[str, float] = {}

    def fitness(spellings: Sequence[str]) -> Array:
        cells = identify(space, spellings)
        predicted = zip(cells.keys, predictor.predict(cells.graphs), strict=True)
        scores.update((key, score) for key, score in predicted if key in allowed)
        return np.array([scores.get(key, -np.inf) for key in cells.keys])

    algorithm = GeneticAlgorithm()
    founders = _draw(situation, algorithm.population, rng)["spelling"].to_list()
    algorithm.evolve(space, founders, fitness, rng, progress)
    met = situation.untried.join(
        pl.DataFrame({"key": list(scores), "score": list(scores.values())}), on="key"
    )
    return met.sort("score", "key", descending=[True, False]).head(situation.remaining)


def _draw(situation: Situation, count: int, rng: np.random.Generator) -> pl.DataFrame:
    untried = situation.untried
    drawn = untried[rng.choice(len(untried), min(count, len(untried)), replace=False)]
    return drawn.with_columns(score=pl.lit(None, pl.Float64))


STRATEGIES: dict[str, Strategy] = {"giaug": giaug, "random": at_random}
