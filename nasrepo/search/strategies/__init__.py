"""Strategies decide what to query next."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from nasrepo.search.strategies.base import Proposal, Situation, Strategy
from nasrepo.search.strategies.baselines import Evolution, Random
from nasrepo.search.strategies.bayesian import Bayesian
from nasrepo.search.strategies.two_stage import GiaugSearch, PinatSearch

STRATEGIES: dict[str, Strategy] = {
    "bayes": Bayesian(),
    "giaug": GiaugSearch(),
    "pinat": PinatSearch(),
    "evolution": Evolution(),
    "random": Random(),
}


def proposals(
    strategy: Strategy, situation: Situation, rng: np.random.Generator
) -> Iterator[Proposal]:
    """The strategy's proposals, then random ones until the pool is empty. None comes twice."""
    seen: set[str] = set()
    at_random = (Proposal(*row) for row in situation.pool.shuffled(situation.taken, rng))
    for proposal in chain(strategy.propose(situation, rng), at_random):
        if proposal.key not in seen:
            seen.add(proposal.key)
            yield proposal
