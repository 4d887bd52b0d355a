"""Searches whose oracle is a dataset. Answers take no time, so nothing is ever pending."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from nasrepo.repo_core.progress import note
from nasrepo.repo_core.writing.searches import new_steps
from nasrepo.search.problem import Problem
from nasrepo.search.results import show_progress
from nasrepo.search.strategies import proposals
from nasrepo.search.strategy_registry import find_strategy


def look_up(
    problem: Problem,
    budget: int,
    batch: int = 1,
    steps: pl.DataFrame | None = None,
    save: Callable[[pl.DataFrame], pl.DataFrame] | None = None,
) -> pl.DataFrame:
    """Continue the search from `steps`, and return all its steps.

    Each batch depends only on the seed and on the steps before it.
    """
    strategy, table = find_strategy(problem.plan.strategy), problem.pool.table
    assert table is not None
    steps = new_steps([], 0) if steps is None else steps
    if budget > len(table):
        note(f"The dataset offers only {len(table):,} architectures, so the search ends there.")
        budget = len(table)
    while len(steps) < budget:
        show_progress(problem, steps, len(steps), budget)
        situation = problem.situation(steps, steps, set(), budget - len(steps))
        situation = replace(situation, largest_stage=budget)  # the dataset's size bounds it
        count = min(strategy.stage(situation) or batch, budget - len(steps))
        rng = np.random.default_rng([problem.plan.seed, len(steps)])
        new = new_steps(list(islice(proposals(strategy, situation, rng), count)), len(steps))
        new = problem.labelled(new).with_columns(status=pl.lit("told"))
        steps = save(new) if save else pl.concat([steps, new])
    return steps
