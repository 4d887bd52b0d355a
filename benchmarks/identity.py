"""Keys against networkx's isomorphism test."""

from collections.abc import Iterator

import numpy as np

from benchmarks.measuring import Figure
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.spaces import SPACES
from tests.support.isomorphism import near_misses, same_network


def run() -> Iterator[Figure]:
    rng = np.random.default_rng(0)
    for name in ("nasbench101", "nasbench201"):
        space = SPACES[name]
        pairs = list(near_misses(space, next(space.shuffled(rng, 10_000)), rng))
        first, second = (np.array(identify(space, side).keys) for side in zip(*pairs, strict=True))
        same = np.array([same_network(name, *pair) for pair in pairs])
        yield (
            f"{name}: {len(pairs):,} near pairs, {same.sum():,} of them twins",
            f"{((first == second) != same).sum()} disagreements",
        )
