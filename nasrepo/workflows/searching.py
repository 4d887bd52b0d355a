"""Searches that nasrepo drives itself: from an oracle to a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from nasrepo.importers.error_rates import mirrored_accuracy
from nasrepo.predictors.base import Predictor
from nasrepo.predictors.fitted_model import FittedModel
from nasrepo.repo_core.arguments import PathLike
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError, quote, require_at_least
from nasrepo.repo_core.metrics import require_unit
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.search_plans import Plan, Search
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.store import Store
from nasrepo.reports.plot_files import checked_plot_path
from nasrepo.search import comparison
from nasrepo.search.dataset_search import look_up
from nasrepo.search.driver import Driver
from nasrepo.search.function_oracle import OracleFunction
from nasrepo.search.oracles import open_oracle
from nasrepo.search.planning import dataset_plan
from nasrepo.search.problem import Problem
from nasrepo.search.request import Request
from nasrepo.search.results import SearchResult, search_result
from nasrepo.search.sizes import computed_sizes
from nasrepo.search.strategy_registry import OwnStrategy, strategy_name
from nasrepo.search.workers import open_workers
from nasrepo.trainer.machine import Machine
from nasrepo.workflows.fitting import borrow


@dataclass(frozen=True)
class Evaluating:
    """Where a search's true values come from, and how many it may ask for."""

    oracle: str | Dataset | OracleFunction
    budget: int
    timeout: str | float | None = None
    units: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        require_at_least(1, budget=self.budget)


def run(
    store: Store,
    name: str,
    request: Request,
    evaluating: Evaluating,
    machine: Machine,
    plot: Path | None,
) -> SearchResult:
    name, budget = checked_name("search", name), evaluating.budget
    oracle, protocol = _dataset_or_other(store, evaluating.oracle), None
    dataset = oracle if isinstance(oracle, Dataset) else None
    if isinstance(oracle, Dataset):
        plan = replace(dataset_plan(store, request, oracle), oracle=f"dataset:{oracle.name}")
    else:
        plan, protocol, evaluate = open_oracle(store, oracle, request, evaluating.timeout, machine)
    units = _answer_units(store, plan, evaluating.units or {})
    problem = prepare(store, replace(plan, budget=budget, units=units), dataset)
    search = store.searches.open(name, problem.plan, problem.space, problem.metrics[0], protocol)
    if len(steps := store.searches.steps(search)):
        note(f"The search {quote(name)} has {len(steps):,} steps already; they are kept.")
    if dataset:
        look_up(
            problem, budget, machine.workers or 1, steps, partial(store.searches.extend, search)
        )
    else:
        with open_workers(machine.workers, machine.ray) as workers:
            Driver(problem, search, evaluate).run(budget, workers)
    return status(store, search, plot, problem)


def status(
    store: Store, search: Search, plot: Path | None = None, problem: Problem | None = None
) -> SearchResult:
    problem = problem or prepare(store, replace(search.plan, also=[], model_file=None))
    result = search_result(problem, search, store.searches.steps(search))
    if plot:
        from nasrepo.reports.search_plot import plot_search

        optimum = (
            problem.signs[0] * problem.dataset.signed_labels.max() if problem.dataset else None
        )
        plot_search(result.name, result.steps, result.front, problem.metrics, optimum, plot)
    return result


def compare(
    store: Store,
    request: Request,
    evaluating: Evaluating,
    strategies: Sequence[str | OwnStrategy],
    seeds: int,
    batch: int,
    per_query: bool,
    plot: Path | None,
) -> pl.DataFrame:
    require_at_least(1, number_of_seeds=seeds, number_of_strategies=len(strategies))
    require_at_least(1, number_of_workers=batch)
    dataset = _dataset_or_other(store, evaluating.oracle)
    if not isinstance(dataset, Dataset):
        raise NasrepoError("Strategies are compared on stored labels. Write --oracle dataset:NAME.")
    names = _distinct_names(strategies)
    plans = [dataset_plan(store, replace(request, strategy=name), dataset) for name in names]
    problem = prepare(store, plans[0], dataset)
    numbers = range(problem.plan.seed, problem.plan.seed + seeds)
    rows = comparison.compare(problem, names, numbers, evaluating.budget, batch)
    if plot:
        from nasrepo.reports.search_plot import plot_regrets

        plot_regrets(dataset.name, comparison.averaged(rows), problem.metrics, plot)
    return rows if per_query else comparison.at_quarters(comparison.averaged(rows))


def prepare(store: Store, plan: Plan, dataset: Dataset | None = None) -> Problem:
    space = store.space(plan.space)
    if dataset is None and plan.dataset is not None:
        dataset = store.dataset(plan.dataset)
    lenders = [store.dataset(name) for name in plan.also]
    borrowed = borrow(space.name, lenders, plan.seed, store.progress)
    sizes = computed_sizes(space, plan)
    return Problem(store, plan, space, dataset, sizes, _fitted(plan, space), borrowed)


def plot_path(plot: PathLike | None, overwrite: bool) -> Path | None:
    return None if plot is None else checked_plot_path(plot, overwrite)


def _distinct_names(strategies: Sequence[str | OwnStrategy]) -> list[str]:
    named: dict[str, str | OwnStrategy] = {}
    for strategy in strategies:
        name = strategy_name(strategy)
        if named.setdefault(name, strategy) != strategy:
            raise NasrepoError(
                f"Two strategies are called {name}. Name each with nasrepo.register_strategy."
            )
    return list(named)


def _fitted(plan: Plan, space: Space) -> Predictor | None:
    if plan.model_file is None:
        return None
    model = FittedModel.load(plan.model_file)
    if (model.space, model.search_space.vocabulary) != (space.name, space.vocabulary):
        raise NasrepoError(f"{plan.model_file} is a model of {model.space}, not of {space.name}.")
    return model.predictor


def _dataset_or_other(
    store: Store, oracle: str | Dataset | OracleFunction
) -> str | Dataset | OracleFunction:
    if isinstance(oracle, Dataset):
        return store.dataset(store.dataset_name(oracle))
    kind, _, name = oracle.partition(":") if isinstance(oracle, str) else ("", "", "")
    return store.dataset(name) if kind == "dataset" and name else oracle


def _answer_units(store: Store, plan: Plan, units: Mapping[str, str]) -> dict[str, str]:
    if units and plan.oracle not in ("command", "function"):
        raise NasrepoError("--unit is for a command's answers. Leave it out with this oracle.")
    metrics, found = store.known_metrics(), {}
    for name, unit in units.items():
        metric = metrics.get(mirrored_accuracy(name, metrics) or name)
        require_unit(metric, unit.strip())
        found[metric.name] = unit.strip()
    return found
