"""Optuna's results on the same oracles.

Its GP sampler needs minutes for one search, so it runs on NASREPO_GP_SEEDS seeds, by default 2.
"""

import os
import warnings
from collections.abc import Iterator

import polars as pl
from optuna.samplers import GPSampler, NSGAIISampler, TPESampler

from benchmarks.measuring import Figure
from benchmarks.search import LATENCY, SEEDS, TASKS, benchmarks, problem, summary
from benchmarks.search_peers import Oracle
from nasrepo.search.comparison import best_so_far

GP_SEEDS = int(os.environ.get("NASREPO_GP_SEEDS", 2))


def run() -> Iterator[Figure]:
    warnings.simplefilter("ignore")
    repo = benchmarks()

    def results(oracle: Oracle, sampler: type, seeds: int, queries: int, trials: int) -> str:
        paid = (oracle.search(sampler(seed=seed), queries, trials) for seed in range(seeds))
        curves = [best_so_far(points, oracle.everything) for points in paid]
        best = pl.Series([curve[-1] for curve, _ in curves])
        return summary(best, curves[0][1] - best)

    oracle = Oracle(problem(repo, "cifar10", objective=LATENCY))
    yield (
        f"cifar10 against {LATENCY}, NSGA-II, 300 queries",
        results(oracle, NSGAIISampler, SEEDS, 300, 3000),
    )
    oracles = {name: Oracle(problem(repo, name)) for name in ("nasbench101", *TASKS, "macro")}
    for sampler, seeds, trials in ((TPESampler, SEEDS, 600), (GPSampler, GP_SEEDS, 300)):
        for name, oracle in oracles.items():
            yield (
                f"{name}, {sampler.__name__}, 200 queries",
                results(oracle, sampler, seeds, 200, trials),
            )
