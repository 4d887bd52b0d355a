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
    """Measures of `params` and `flops`, for the plan's network or the space's standard one."""
    if plan.network is None and space.definition is not None:
        return {}
    built = BuiltSizes(space, plan)
    sizes: dict[str, Measure] = {name: Built(built, name) for name in SIZES if has_torch()}
    return sizes if plan.network else sizes | {"params": space.parameters}


class BuiltSizes:
    """Sizes that are counted on the torch module, which takes tens of milliseconds for each.

    A strategy weighs thousands of spellings, so those are estimated by a fit to a sample. Sizes are
    almost linear in the space's own costs and in the counts of the operations.
    """

    def __init__(self, space: Space, plan: Plan) -> None:
        self._space, self._plan = space, plan
        self.exact = lru_cache(None)(self._count)

    def estimates(self, spellings: Sequence[str]) -> Array:
        """The estimated sizes, with a row for each spelling and a column for each of SIZES."""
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
    """Fit weights that bring each row's sum close to 1, ignoring the few with dead edges."""
    scale, row_weights = shares.max(axis=0).clip(1e-12), np.ones(len(shares))
    for _ in range(30):
        weights = np.linalg.lstsq(shares / scale * row_weights[:, None], row_weights)[0] / scale
        row_weights = np.abs(shares @ weights - 1).clip(1e-9) ** -0.5
    return weights


@dataclass(frozen=True)
class Built:
    """One of those sizes as a Measure: exact for a few spellings, and estimated for many."""

    sizes: BuiltSizes
    name: str

    def __call__(self, spellings: Sequence[str]) -> Array:
        if len(spellings) <= _BUILT_AT_ONCE:
            return self.exact(spellings)
        return self.sizes.estimates(spellings)[:, SIZES.index(self.name)]

    def exact(self, spellings: Sequence[str]) -> Array:
        at = SIZES.index(self.name)
        return np.array([self.sizes.exact(spelling)[at] for spelling in spellings], float)
