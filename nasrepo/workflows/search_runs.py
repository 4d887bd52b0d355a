"""Searches that nasrepo drives itself: from an oracle's name to a result."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from nasrepo.importers.error_rates import mirrored_accuracy
from nasrepo.predictors.base import Predictor
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError, quote, require_at_least
from nasrepo.repo_core.metrics import require_unit
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.queries.selection import listed
from nasrepo.repo_core.search_plans import Plan, Search
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.store import Store
from nasrepo.search import comparison
from nasrepo.search.dataset_search import look_up
from nasrepo.search.driver import Driver
from nasrepo.search.oracles import open_oracle
from nasrepo.search.planning import Request, dataset_plan
from nasrepo.search.problem import Problem
from nasrepo.search.results import SearchResult, standing
from nasrepo.search.sizes import computed_sizes
from nasrepo.search.workers import open_workers


@dataclass(frozen=True)
class Running:
    budget: int
    workers: int | None = None
    ray: str | None = None
    timeout: str | float | None = None
    data_dir: str | os.PathLike[str] | None = None
    units: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        require_at_least(1, budget=self.budget, number_of_workers=self.workers)


def run(
    repository: Store,
    name: str,
    oracle: str,
    running: Running,
    plot: Path | None,
    request: Mapping[str, Any],
) -> SearchResult:
    name, store = checked_name("search", name), repository.search_store
    dataset, protocol = _dataset(repository, oracle), None
    if dataset:
        plan = replace(dataset_plan(repository, Request(**request), dataset), oracle=oracle)
    else:
        plan, protocol, evaluate = open_oracle(
            repository, oracle, Request(**request), running.timeout, running.data_dir
        )
    units = _answer_units(repository, plan, running.units or {})
    problem = prepare(repository, replace(plan, budget=running.budget, units=units), dataset)
    search = store.open(name, problem.plan, problem.space, problem.metrics[0], protocol)
    if len(steps := store.steps(search)):
        note(f"The search {quote(name)} has {len(steps):,} steps already; they are kept.")
    if dataset:
        look_up(problem, running.budget, running.workers or 1, steps, partial(store.extend, search))
    else:
        with open_workers(running.workers, running.ray) as workers:
            Driver(problem, search, evaluate).run(running.budget, workers)
    return status(repository, search, plot, problem)


def status(
    repository: Store, search: Search, plot: Path | None = None, problem: Problem | None = None
) -> SearchResult:
    problem = problem or prepare(repository, replace(search.plan, also=[], model_file=None))
    result = standing(problem, search, repository.search_store.steps(search))
    if plot:
        from nasrepo.reports.search_plot import plot_search

        optimum = problem.signs[0] * problem.dataset.goodness.max() if problem.dataset else None
        plot_search(result.name, result.steps, result.front, problem.metrics, optimum, plot)
    return result


def compare(
    repository: Store,
    oracle: str,
    running: Running,
    strategy: str | Sequence[str],
    seeds: int,
    per_query: bool,
    plot: Path | None,
    request: Mapping[str, Any],
) -> pl.DataFrame:
    require_at_least(1, number_of_seeds=seeds, number_of_strategies=len(listed(strategy)))
    dataset = _dataset(repository, oracle)
    if dataset is None:
        raise NasrepoError("Strategies are compared on stored labels. Write --oracle dataset:NAME.")
    plans = {
        name: dataset_plan(repository, Request(**request, strategy=name), dataset)
        for name in listed(strategy)
    }
    problem = prepare(repository, next(iter(plans.values())), dataset)
    numbers = range(problem.plan.seed, problem.plan.seed + seeds)
    rows = comparison.compare(problem, list(plans), numbers, running.budget, running.workers or 1)
    if plot:
        from nasrepo.reports.search_plot import plot_regrets

        plot_regrets(dataset.name, comparison.averaged(rows), problem.metrics, plot)
    return rows if per_query else comparison.at_marks(comparison.averaged(rows))


def prepare(repository: Store, plan: Plan, dataset: Dataset | None = None) -> Problem:
    space = repository.space(plan.space)
    if dataset is None and plan.dataset is not None:
        dataset = repository.dataset(plan.dataset)
    borrowed: tuple[Predictor, ...] = ()
    if plan.also:
        from nasrepo.workflows.fitting import borrow

        lenders = [repository.dataset(name) for name in plan.also]
        borrowed = borrow(space.name, lenders, plan.seed, repository.progress)
    sizes = computed_sizes(space, plan)
    return Problem(repository, plan, space, dataset, sizes, _fitted(plan, space), borrowed)


def _fitted(plan: Plan, space: Space) -> Predictor | None:
    if plan.model_file is None:
        return None
    from nasrepo.predictors.fitted_model import FittedModel

    model = FittedModel.load(plan.model_file)
    if (model.space, model.search_space.vocabulary) != (space.name, space.vocabulary):
        raise NasrepoError(f"{plan.model_file} is a model of {model.space}, not of {space.name}.")
    return model.predictor


def _dataset(repository: Store, oracle: str) -> Dataset | None:
    kind, _, name = oracle.partition(":")
    return repository.dataset(name) if kind == "dataset" and name else None


def _answer_units(repository: Store, plan: Plan, units: Mapping[str, str]) -> dict[str, str]:
    if units and plan.oracle != "command":
        raise NasrepoError("--unit is for a command's answers. Leave it out with this oracle.")
    metrics, found = repository.known_metrics(), {}
    for name, unit in units.items():
        metric = metrics.get(mirrored_accuracy(name, metrics) or name)
        require_unit(metric, unit.strip())
        found[metric.name] = unit.strip()
    return found
