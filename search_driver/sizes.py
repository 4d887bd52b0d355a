"""The sizes of a network, which need no evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from network_trainer import design_of, has_torch
from repo_core.graphs import Array
from repo_core.identity import canonical_graphs
from repo_core.plans import Plan
from repo_core.spaces import Space
from search_driver.pool import Measure

SIZES = ("params", "flops")
_BUILT_AT_ONCE, _SAMPLES_A_TERM = 16, 3


def computed_sizes(space: Space, plan: Plan) -> dict[str, Measure]:
    """For the plan's network, or else for the space's standard one, if it has one."""
    if plan.network is None and space.definition is not None:
        return {}
    built = BuiltSizes(space, plan)
    sizes: dict[str, Measure] = {name: Built(built, name) for name in SIZES if has_torch()}
    return sizes if plan.network else sizes | {"params": space.parameters}


class BuiltSizes:
    """Counted on the torch module, which takes tens of milliseconds.

    A strategy weighs thousands of spellings, so those are estimated from a sample. Sizes are
    all but linear in what a space tells of its standard network, and in the operations' counts.
    """

    def __init__(self, space: Space, plan: Plan) -> None:
        self._space, self._plan = space, plan
        self.exact = lru_cache(None)(self._count)

    def estimates(self, spellings: Sequence[str]) -> Array:
        """[spelling, size]"""
        return (self._terms(spellings) @ self._weights).round()

    def _count(self, spelling: str) -> list[float]:
        costs = design_of(self._space, self._plan.network).costs_of(spelling)
        return [costs[name] for name in SIZES]

    @cached_property
    def _weights(self) -> Array:
        rng, count = np.random.default_rng(0), _SAMPLES_A_TERM * (len(self._space.vocabulary) + 4)
        sample = next(self._space.shuffled(rng, count))
        terms = self._terms(sample)
        scale = terms.max(axis=0).clip(1)
        sizes = [self.exact(spelling) for spelling in sample]
        return np.linalg.lstsq(terms / scale, sizes)[0] / scale[:, None]

    def _terms(self, spellings: Sequence[str]) -> Array:
        space = self._space
        graphs = canonical_graphs(space, spellings)
        counts = [(graphs.operations == code).sum(axis=1) for code in range(len(space.vocabulary))]
        terms = [np.ones(len(graphs)), space.parameters(spellings), space.costs(graphs), *counts]
        return np.column_stack(terms)


@dataclass(frozen=True)
class Built:
    """One of those sizes as a Measure: exact for a few spellings, and estimated for a crowd."""

    sizes: BuiltSizes
    name: str

    def __call__(self, spellings: Sequence[str]) -> Array:
        if len(spellings) <= _BUILT_AT_ONCE:
            return self.exact(spellings)
        return self.sizes.estimates(spellings)[:, SIZES.index(self.name)]

    def exact(self, spellings: Sequence[str]) -> Array:
        at = SIZES.index(self.name)
        return np.array([self.sizes.exact(spelling)[at] for spelling in spellings], float)
