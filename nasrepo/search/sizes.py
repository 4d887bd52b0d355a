"""The sizes of a network, which need no evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.identity import canonical_graphs
from nasrepo.repo_core.search_plans import Plan
from nasrepo.repo_core.spaces import Space
from nasrepo.search.pool import Measure
from nasrepo.trainer.opening import design_of, has_torch

SIZES = ("params", "flops")
_BUILT_AT_ONCE, _SAMPLES_PER_TERM = 16, 4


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
        rng = np.random.default_rng(0)
        varying = self._terms(next(self._space.shuffled(rng, 256))).any(axis=0).sum()
        sample = next(self._space.shuffled(rng, _SAMPLES_PER_TERM * int(varying)))
        terms = self._terms(sample)
        sizes = np.array([self.exact(spelling) for spelling in sample], float).clip(1)
        return np.column_stack(
            [_fit_least_absolute_deviations(terms / size[:, None]) for size in sizes.T]
        )

    def _terms(self, spellings: Sequence[str]) -> Array:
        space = self._space
        graphs = canonical_graphs(space, spellings)
        parts = [part.operations for part in space.split(graphs)]
        counts = [(p == code).sum(axis=1) for p in parts for code in range(len(space.vocabulary))]
        terms = [np.ones(len(graphs)), space.parameters(spellings), space.costs(graphs), *counts]
        return np.column_stack(terms)


def _fit_least_absolute_deviations(shares: Array) -> Array:
    """Weights that bring most rows' sums to 1, whatever a few with dead edges would need."""
    scale, row_weights = shares.max(axis=0).clip(1e-12), np.ones(len(shares))
    for _ in range(30):
        weights = np.linalg.lstsq(shares / scale * row_weights[:, None], row_weights)[0] / scale
        row_weights = np.abs(shares @ weights - 1).clip(1e-9) ** -0.5
    return weights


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
