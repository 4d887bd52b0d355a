"""GIAug's genetic algorithm and NSGA-II, over any space. They differ in their selection."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from nasrepo.repo_core.errors import SpellingError
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.spaces import Space
from nasrepo.search.pareto import merit

Fitness = Callable[[Sequence[str]], Array]
"""[spelling, objective]; higher is better."""
Survival = Callable[[Array, np.random.Generator], Array]
"""The rows of the next generation, fittest first."""

POPULATION = 100
_CROSSOVER, _MUTATION, _ELITE, _RETRIES = 0.9, 0.2, 20, 20


def _evolve(
    survive: Survival,
    generations: int,
    space: Space,
    founders: Sequence[str],
    fitness: Fitness,
    rng: np.random.Generator,
    progress: Progress,
) -> list[str]:
    """Evolve a population, and return its last generation, fittest first."""
    everyone = dict(zip(founders, fitness(founders), strict=True))
    for generation in range(generations + 1):
        progress("Evolving", generation, generations)
        spellings = list(everyone)
        members = [spellings[at] for at in survive(np.array(list(everyone.values())), rng)]
        if generation < generations:
            children, mates = (
                [members[at] for at in _tournament_winners(len(members), rng)] for _ in "12"
            )
            children = _vary(space, space.crossover, _CROSSOVER, rng, children, mates)
            children = _vary(space, space.mutate, _MUTATION, rng, children)
            everyone = {member: everyone[member] for member in members}
            everyone.update(zip(children, fitness(children), strict=True))
    return members


def _tournament_winners(size: int, rng: np.random.Generator) -> Array:
    """The winners of binary tournaments, as positions in a list that has the fittest first."""
    return rng.integers(size, size=(2, POPULATION)).min(axis=0)


def _elite_and_tournament_winners(points: Array, rng: np.random.Generator) -> Array:
    fit = np.isfinite(points[:, 0])
    merits = np.full(len(points), -np.inf)
    merits[fit] = merit(points[fit])
    order = np.argsort(-merits, kind="stable")
    elite = np.arange(min(_ELITE, len(order)))
    return order[np.sort(np.append(elite, _tournament_winners(len(order), rng)[len(elite) :]))]


def _sort_by_front_and_crowding(points: Array, rng: np.random.Generator) -> Array:
    """NSGA-II's selection: by non-dominated front, then by crowding distance."""
    points = np.nan_to_num(points, neginf=-1e30)
    at_least = np.asarray((points[:, None] >= points[None]).all(axis=2))
    beats, left = at_least & ~at_least.T, np.arange(len(points))
    order: list[int] = []
    while len(order) < POPULATION and len(left):
        beaten = beats[np.ix_(left, left)].any(axis=0)
        rows, left = left[~beaten], left[beaten]
        crowding = np.zeros(len(rows))
        for values in points[rows].T:
            along = np.argsort(values, kind="stable")
            crowding[along[[0, -1]]] = np.inf
            crowding[along[1:-1]] += (values[along[2:]] - values[along[:-2]]) / (
                np.ptp(values) or 1
            )
        order += rows[np.argsort(-crowding, kind="stable")].tolist()
    return np.array(order[:POPULATION])


def _vary(
    space: Space,
    operator: Callable[..., str],
    rate: float,
    rng: np.random.Generator,
    parents: list[str],
    *mates: list[str],
) -> list[str]:
    """Apply an operator to a share of the parents. If it gives no valid child, the parent stays."""
    children = list(parents)
    pending = np.flatnonzero(rng.random(len(parents)) < rate).tolist()
    for _ in range(_RETRIES):
        if not pending:
            break
        tries = [operator(parents[at], *(each[at] for each in mates), rng) for at in pending]
        invalid: dict[int, str] = {}
        try:
            space.parse(tries)
        except SpellingError as error:
            invalid = error.problems
        for number, (at, child) in enumerate(zip(pending, tries, strict=True)):
            if number not in invalid:
                children[at] = child
        pending = [pending[number] for number in invalid]
    return children


genetic_algorithm = partial(_evolve, _elite_and_tournament_winners, 20)
nsga2 = partial(_evolve, _sort_by_front_and_crowding, 90)
