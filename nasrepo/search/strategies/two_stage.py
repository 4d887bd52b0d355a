"""The papers' searches: random labels, one fit, and evolution under the fitted model."""

from collections.abc import Iterator, Sequence

import numpy as np

from nasrepo.predictors.base import Predictor
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.search.pareto import merit
from nasrepo.search.strategies.base import Proposal, Situation, Strategy, bounded_stage, can_fit
from nasrepo.search.strategies.genetic import POPULATION, Fitness, genetic_algorithm, nsga2

_FINALISTS = 10
_LABELS_WITHOUT_A_BUDGET = 100


class _TwoStage(Strategy):
    default_model: str

    def stage(self, situation: Situation) -> int | None:
        return bounded_stage(situation, self._random_labels(situation) or situation.remaining)

    def propose(self, situation: Situation, rng: np.random.Generator) -> Iterator[Proposal]:
        if self._random_labels(situation) or not (
            situation.fitted or can_fit(situation.labels[:, 0])
        ):
            return
        pool, models = situation.pool, _models(situation, self.default_model, rng)
        met: dict[str, tuple[str, Array]] = {}

        def fitness(spellings: Sequence[str]) -> Array:
            """[spelling, objective]. What may not be proposed is least fit."""
            keys = identify(pool.space, spellings).keys
            new = pool.admit(spellings, met)
            if len(new):
                scores = np.column_stack([model.predict(new.candidates) for model in models])
                met.update(zip(new.keys, zip(new.spellings, scores, strict=True), strict=True))
            unfit = ("", np.full(len(models), -np.inf))
            return np.array([met.get(key, unfit)[1] for key in keys])

        self._evolve(situation, fitness, rng)
        untried = [key for key in met if key not in situation.taken]
        if untried:
            scores = np.array([met[key][1] for key in untried])
            for at in np.lexsort([-scores[:, 0], -merit(scores)]).tolist():
                yield Proposal(untried[at], met[untried[at]][0], float(scores[at, 0]))

    def _evolve(self, situation: Situation, fitness: Fitness, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _random_labels(self, situation: Situation) -> int:
        """How many more random architectures it wants evaluated before it fits its model."""
        drawn = len(situation.known) + len(situation.pending)
        if situation.fitted:
            return 0
        if situation.remaining is None:
            return max(_LABELS_WITHOUT_A_BUDGET - drawn, 0)
        finalists = min(_FINALISTS, max((drawn + situation.remaining) // 5, 1))
        return max(situation.remaining - finalists, 0)


class GiaugSearch(_TwoStage):
    default_model = "giaug-forest"

    def _evolve(self, situation: Situation, fitness: Fitness, rng: np.random.Generator) -> None:
        founders = situation.pool.draw(POPULATION, (), rng).spellings
        genetic_algorithm(situation.pool.space, founders, fitness, rng, situation.progress)


class PinatSearch(_TwoStage):
    default_model = "pinat"

    def _evolve(self, situation: Situation, fitness: Fitness, rng: np.random.Generator) -> None:
        pool = situation.pool

        def with_size(spellings: Sequence[str]) -> Array:
            """The paper names no second objective. Where the search has none, size is it."""
            scores = fitness(spellings)
            sizes = np.where(np.isfinite(scores[:, 0]), -pool.space.parameters(spellings), -np.inf)
            return scores if scores.shape[1] > 1 else np.column_stack([scores, sizes])

        founders = pool.draw(10 * POPULATION, (), rng).spellings  # ten random generations
        nsga2(pool.space, founders, with_size, rng, situation.progress)


def _models(situation: Situation, default: str, rng: np.random.Generator) -> list[Predictor]:
    """Fit a model for each objective that has enough labels."""
    models = [situation.fitted] if situation.fitted else []
    for at in range(len(models), len(situation.objectives)):
        if can_fit(labels := situation.labels[:, at]):
            is_cost = situation.objectives[at].metric.is_cost
            models.append(situation.fit(situation.model or default, labels, rng, is_cost))
    return models
