"""GIAug's genetic algorithm, over any space and any fitness."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from repo_core.errors import SpellingError
from repo_core.graphs import Array
from repo_core.progress import Progress
from repo_core.spaces import Space

_RETRIES = 20


@dataclass(frozen=True)
class GeneticAlgorithm:
    population: int = 100
    generations: int = 20
    crossover: float = 0.9
    mutation: float = 0.2
    elite: int = 20

    def evolve(
        self,
        space: Space,
        founders: Sequence[str],
        fitness: Callable[[Sequence[str]], Array],
        rng: np.random.Generator,
        progress: Progress,
    ) -> list[str]:
        """The last generation, fittest first."""
        members, values = list(founders), fitness(founders)
        for generation in range(self.generations):
            progress("Evolving", generation, self.generations)
            pairs = _tournaments(values, 2 * self.population, rng).reshape(-1, 2)
            children = [members[first] for first, _ in pairs]
            mates = [members[second] for _, second in pairs]
            children = _vary(space, space.crossover, self.crossover, rng, children, mates)
            children = _vary(space, space.mutate, self.mutation, rng, children)

            everyone = dict(zip(members + children, [*values, *fitness(children)], strict=True))
            members, values = list(everyone), np.array(list(everyone.values()))
            elite = np.argsort(-values, kind="stable")[: self.elite]
            survivors = np.append(elite, _tournaments(values, self.population - len(elite), rng))
            members, values = [members[at] for at in survivors], values[survivors]
        return [members[at] for at in np.argsort(-values, kind="stable")]


def _tournaments(values: Array, count: int, rng: np.random.Generator) -> Array:
    first, second = rng.integers(len(values), size=(2, count))
    return np.where(values[first] >= values[second], first, second)


def _vary(
    space: Space,
    operator: Callable[..., str],
    rate: float,
    rng: np.random.Generator,
    parents: list[str],
    *mates: list[str],
) -> list[str]:
    """Apply an operator to some parents. Where it keeps breaking the limits, the parent stays."""
    children = list(parents)
    pending = np.flatnonzero(rng.random(len(parents)) < rate).tolist()
    for _ in range(_RETRIES):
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
