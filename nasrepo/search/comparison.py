"""Strategies side by side on a dataset, over many seeds. Nothing is stored."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np
import polars as pl

from nasrepo.repo_core.errors import require_at_least, require_between
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import silent
from nasrepo.search.dataset_search import look_up
from nasrepo.search.pareto import hypervolume
from nasrepo.search.problem import Problem

_CHECKPOINTS = 4
_MAX_SEEDS = 100_000


def compare(
    problem: Problem, strategies: Sequence[str], seeds: Sequence[int], budget: int, batch: int
) -> pl.DataFrame:
    """strategy, seed, queries, best and regret, after every query of every search.

    With several objectives, `best` is the hypervolume as a share of the whole pool's.
    """
    require_between(1, _MAX_SEEDS, number_of_seeds=len(seeds))
    require_at_least(0, last_seed=seeds[-1])
    assert problem.pool.table is not None
    everything = problem.points(problem.labelled(problem.pool.table))
    progress, quiet, frames = problem.progress, copy(problem), list[pl.DataFrame]()
    quiet.progress = silent
    for strategy in strategies:
        for seed in seeds:
            progress(f"Comparing: {strategy}", len(frames), len(strategies) * len(seeds))
            quiet.plan = replace(problem.plan, strategy=strategy, seed=seed)
            steps = look_up(quiet, min(budget, len(everything)), batch)
            best, optimum = best_so_far(problem.points(steps), everything)
            sign = problem.signs[0] if len(problem.signs) == 1 else 1
            rows = {"queries": steps["step"], "best": sign * best, "regret": optimum - best}
            frames.append(pl.DataFrame({"strategy": strategy, "seed": seed, **rows}))
    return pl.concat(frames)


def best_so_far(points: Array, everything: Array) -> tuple[Array, float]:
    """The best value or hypervolume after each of the points, and the best that is possible."""
    if points.shape[1] == 1:
        return np.maximum.accumulate(points[:, 0]), everything.max()
    worst = np.nanmin(everything, axis=0)
    volumes = [hypervolume(points[: at + 1], worst) for at in range(len(points))]
    return np.array(volumes) / (hypervolume(everything, worst) or 1), 1.0


def averaged(rows: pl.DataFrame) -> pl.DataFrame:
    """Means over the seeds, their standard error, and the share of seeds at the optimum."""
    return rows.group_by("strategy", "queries", maintain_order=True).agg(
        pl.mean("best"),
        best_se=pl.std("best") / pl.len().sqrt(),
        regret=pl.mean("regret"),
        found_optimum=(pl.col("regret") <= 1e-12).mean(),
    )


def at_quarters(means: pl.DataFrame) -> pl.DataFrame:
    """The rows after each quarter of the budget."""
    last = means["queries"][-1]
    return means.filter(
        pl.col("queries").is_in([last * at // _CHECKPOINTS for at in range(1, _CHECKPOINTS + 1)])
    )
