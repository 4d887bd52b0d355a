"""What the default strategy and regularised evolution find on the benchmarks, over 20 seeds."""

from collections.abc import Iterator

import polars as pl

import nasrepo
from benchmarks.measuring import DATA, MAPS, Figure, imported
from nasrepo.repo_core.arguments import Names
from nasrepo.repo_core.queries.selection import Selection
from nasrepo.search.planning import dataset_plan
from nasrepo.search.problem import Problem
from nasrepo.search.request import Request
from nasrepo.workflows.searching import prepare
from tests.support.samples import MACRO

SEEDS = 20
TASKS = ("cifar10", "cifar100", "imagenet16")
LATENCY = "latency@pixel3"


def benchmarks() -> nasrepo.Repository:
    """With the datasets `nasbench101`, `macro` and one for each of NAS-Bench-201's tasks."""
    imported("nasbench101")
    repo = imported("nasbench201")
    repo.add_space(MACRO)
    for name in ("nasbench_macro", "nasbench201_hw_cifar10"):
        repo.import_table(DATA / f"{name}.csv.gz", lab=name, map=MAPS / f"{name}.toml")
    for space in ("nasbench101", "macro"):
        repo.create_dataset(space, space=space, metric="test_accuracy")
    for task in TASKS:
        repo.create_dataset(task, space="nasbench201", task=task, metric="valid_accuracy")
    return repo


def problem(repo: nasrepo.Repository, name: str, objective: Names = ()) -> Problem:
    store, dataset = repo._store, repo.dataset(name)
    request = Request(Selection(), objective, None, "bayes", None, None, also=(), seed=0)
    return prepare(store, dataset_plan(store, request, dataset), dataset)


def summary(best: pl.Series, regret: pl.Series) -> str:
    error = (best.std() or 0) / len(best) ** 0.5
    found = (regret <= 1e-12).sum()
    return f"{100 * best.mean():.3f} ± {100 * error:.3f}; the optimum in {found} of {len(best)}"


def run() -> Iterator[Figure]:
    repo = benchmarks()
    searches = [("nasbench101", "bayes", (50, 75, 100, 150), ())]
    searches += [(name, "bayes", (50, 100), ()) for name in (*TASKS, "macro")]
    searches += [(name, "evolution", (200,), ()) for name in ("nasbench101", *TASKS, "macro")]
    searches += [("cifar10", "bayes", (75, 150), (LATENCY,))]
    for name, strategy, marks, objective in searches:
        rows = repo.compare_searches(
            oracle=f"dataset:{name}",
            budget=marks[-1],
            strategy=strategy,
            objective=objective,
            seeds=SEEDS,
            per_query=True,
        )
        for mark in marks:
            what = f"{' against '.join((name, *objective))}, `{strategy}`, {mark} queries"
            yield what, summary(*rows.filter(queries=mark)["best", "regret"])
