"""What a proposal costs at 200 labels, here and in Optuna's GP sampler."""

from collections.abc import Iterator
from functools import partial

from optuna.samplers import GPSampler, RandomSampler

from benchmarks.measuring import Figure, side_by_side
from benchmarks.search import benchmarks, problem
from benchmarks.search_peers import Oracle
from nasrepo.search.dataset_search import look_up


def run() -> Iterator[Figure]:
    repo = benchmarks()
    for name in ("nasbench101", "cifar10", "macro"):
        ours = problem(repo, name)
        oracle, steps = Oracle(ours), look_up(ours, 200, batch=20)
        study = oracle.study(RandomSampler(seed=0))
        for _ in range(200):
            oracle.trial(study)
        study.sampler = GPSampler(seed=0)
        works = partial(look_up, ours, 201, steps=steps), partial(oracle.trial, study)
        own, theirs = side_by_side(*works, repeats=7)
        yield (
            f"a proposal at 200 labels, {name}",
            f"{own:.2f} s, {theirs / own:.1f}x faster than GP",
        )
