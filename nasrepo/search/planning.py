"""Checking a user's request and making it a Plan, so that no mistake costs a query."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nasrepo.predictors import parse
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError, quote, require_at_least
from nasrepo.repo_core.metrics import normal_name, read_limit
from nasrepo.repo_core.protocols import task_name
from nasrepo.repo_core.search_plans import Plan
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.store import Store
from nasrepo.search.request import Request
from nasrepo.search.strategy_registry import find_strategy, strategy_name


def make_plan(
    store: Store,
    request: Request,
    space: Space,
    protocols: Sequence[str],
    objectives: Sequence[str],
) -> Plan:
    require_at_least(0, seed=request.seed)
    strategy = strategy_name(request.strategy)
    default_model = find_strategy(strategy).default_model
    if request.model and request.model_file:
        raise NasrepoError("Give either a model to fit or a model file, not both.")
    model = request.model or default_model
    borrows = model and not request.model_file and parse(model)[1].borrows
    if request.also and not borrows and (request.model or strategy != "bayes"):
        raise NasrepoError("Only the model auto can borrow labels. Use --model auto with --also.")
    metrics = store.known_metrics()
    limits = {metrics.get(name): limit for name, limit in (request.limits or {}).items()}
    return Plan(
        space.name,
        list(dict.fromkeys(metrics.get(name).name for name in objectives)),
        list(protocols),
        strategy,
        request.seed,
        limits={metric.name: read_limit(metric, limit) for metric, limit in limits.items()},
        lab=next(iter(request.labs), None),
        labs=request.labs if len(request.labs) > 1 else [],
        where=request.selection.where,
        model=request.model,
        model_file=str(Path(file).expanduser().resolve()) if (file := request.model_file) else None,
        also=list(request.also),
    )


def dataset_plan(store: Store, request: Request, dataset: Dataset) -> Plan:
    name, asked = quote(dataset.name), request.selection
    if asked.space is not None and store.space(asked.space).name != dataset.space:
        raise NasrepoError(f"The dataset {name} holds {dataset.space}, not {asked.space}.")
    if asked.metric and normal_name(asked.metric) != dataset.metric.name:
        raise NasrepoError(f"The dataset {name} holds {dataset.metric.name}, not {asked.metric}.")
    if dataset.name in request.also:
        raise NasrepoError(f"A search of {name} cannot borrow from it: it pays for those labels.")
    protocols = dataset.selection["protocols"]
    tasks = {each.partition("/")[0] for each in protocols}
    if asked.task and task_name(asked.task) not in tasks:
        raise NasrepoError(f"The dataset {name} holds {', '.join(tasks)}, not {asked.task}.")
    if asked.where or asked.protocol or asked.recipe or asked.epochs:
        raise NasrepoError(
            f"The dataset {name} is frozen, so --where, --protocol, --recipe and --epochs cannot "
            "narrow it. Make another dataset with them."
        )
    objectives = [dataset.metric.name, *request.named_metrics]
    plan = make_plan(store, request, dataset.search_space, protocols, objectives)
    return replace(plan, dataset=dataset.name, lab=None, labs=[])
