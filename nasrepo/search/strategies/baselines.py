"""Random search and regularised evolution. Given a model, each proposes its best-scored draw."""

from collections.abc import Iterator

import numpy as np

from nasrepo.predictors.base import Predictor
from nasrepo.repo_core.graphs.identity import Architectures
from nasrepo.search.pareto import merit
from nasrepo.search.strategies.base import (
    Proposal,
    Situation,
    Strategy,
    bounded_stage,
    can_fit,
    ranked,
)

_LABELS_FOR_A_MODEL, _DRAWS = 10, 100
_POPULATION, _TOURNAMENT, _TRIES = 30, 10, 20


class Random(Strategy):
    def propose(self, situation: Situation, rng: np.random.Generator) -> Iterator[Proposal]:
        model, taken = _ranking_model(situation, rng), set(situation.taken)
        while model and len(cells := situation.pool.draw(_DRAWS, taken, rng)):
            yield _choose(cells, model, taken)

    def stage(self, situation: Situation) -> int | None:
        return None if situation.model else bounded_stage(situation, situation.remaining)


class Evolution(Strategy):
    """The winner of a tournament among the latest results is mutated (Real et al., 2019)."""

    def propose(self, situation: Situation, rng: np.random.Generator) -> Iterator[Proposal]:
        count = len(situation.known)
        if count == 0 or count + len(situation.pending) < _POPULATION:
            return
        model, taken = _ranking_model(situation, rng), set(situation.taken)
        merits, population = merit(situation.labels), np.arange(count)[-_POPULATION:]
        failed_tries = 0
        while failed_tries < _TRIES:
            contestants = rng.choice(population, min(_TOURNAMENT, len(population)), replace=False)
            parent = situation.known[contestants[merits[contestants].argmax()]]
            children = situation.pool.around([parent], _TRIES, taken, rng)
            failed_tries = 0 if len(children) else failed_tries + 1
            if len(children):
                yield _choose(children, model, taken)


def _ranking_model(situation: Situation, rng: np.random.Generator) -> Predictor | None:
    if situation.fitted or not situation.model or len(situation.known) < _LABELS_FOR_A_MODEL:
        return situation.fitted
    merits, is_cost = merit(situation.labels), situation.objectives[0].metric.is_cost
    return situation.fit(situation.model, merits, rng, is_cost) if can_fit(merits) else None


def _choose(cells: Architectures, model: Predictor | None, taken: set[str]) -> Proposal:
    chosen = Proposal(cells.keys[0], cells.spellings[0])
    if model:
        chosen = next(ranked(cells, model.predict(cells.candidates)))
    taken.add(chosen.key)
    return chosen
