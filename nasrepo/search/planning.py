"""From what a user asks for to a Plan. Every mistake is found here, before a query is spent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from nasrepo.predictors import parse
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError, quote, require_at_least, unknown
from nasrepo.repo_core.metrics import normal_name, read_limit
from nasrepo.repo_core.protocols import checked_name, task_name
from nasrepo.repo_core.queries.selection import listed
from nasrepo.repo_core.search_plans import Plan
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.store import Store
from nasrepo.search.strategies import STRATEGIES

DEFAULT_METRIC = "valid_accuracy"
Names = str | Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Request:
    """The keywords that all kinds of search share."""

    space: str | None = None
    task: str | None = None
    metric: str | None = None
    epochs: int | None = None
    recipe: str | None = None
    protocol: Names = ()
    lab: Names = ()
    where: str | None = None
    objective: Names = ()
    max: Mapping[str, str | float] = field(default_factory=dict)
    strategy: str = "bayes"
    model: str | None = None
    model_file: str | Path | None = None
    also: Names = ()
    seed: int = 0

    @property
    def labs(self) -> list[str]:
        return [checked_name("lab", name) for name in listed(self.lab)]

    @property
    def named_metrics(self) -> list[str]:
        return [normal_name(name) for name in (*listed(self.metric), *listed(self.objective))]

    @property
    def objectives(self) -> list[str]:
        return self.named_metrics or [DEFAULT_METRIC]


def make_plan(
    repository: Store,
    request: Request,
    space: Space,
    protocols: Sequence[str],
    objectives: Sequence[str],
) -> Plan:
    require_at_least(0, seed=request.seed)
    if request.strategy not in STRATEGIES:
        raise unknown("strategy", request.strategy, STRATEGIES)
    if request.model and request.model_file:
        raise NasrepoError("Give either a model to fit or a model file, not both.")
    model = request.model or STRATEGIES[request.strategy].default_model
    borrows = model and not request.model_file and parse(model)[1].borrows
    if listed(request.also) and not borrows and (request.model or request.strategy != "bayes"):
        raise NasrepoError("Only the model auto can borrow labels. Use --model auto with --also.")
    metrics = repository.known_metrics()
    limits = {metrics.get(name): limit for name, limit in (request.max or {}).items()}
    return Plan(
        space.name,
        list(dict.fromkeys(metrics.get(name).name for name in objectives)),
        list(protocols),
        request.strategy,
        request.seed,
        limits={metric.name: read_limit(metric, limit) for metric, limit in limits.items()},
        lab=next(iter(request.labs), None),
        labs=request.labs if len(request.labs) > 1 else [],
        where=request.where,
        model=request.model,
        model_file=str(Path(file).expanduser().resolve()) if (file := request.model_file) else None,
        also=listed(request.also),
    )


def dataset_plan(repository: Store, request: Request, dataset: Dataset) -> Plan:
    name, space = quote(dataset.name), request.space
    if space is not None and repository.space(space).name != dataset.space:
        raise NasrepoError(f"The dataset {name} holds {dataset.space}, not {space}.")
    if request.metric and normal_name(request.metric) != dataset.metric.name:
        raise NasrepoError(f"The dataset {name} holds {dataset.metric.name}, not {request.metric}.")
    if dataset.name in listed(request.also):
        raise NasrepoError(f"A search of {name} cannot borrow from it: it pays for those labels.")
    protocols = dataset.selection["protocols"]
    tasks = {each.partition("/")[0] for each in protocols}
    if request.task and task_name(request.task) not in tasks:
        raise NasrepoError(f"The dataset {name} holds {', '.join(tasks)}, not {request.task}.")
    if request.where or request.protocol or request.recipe or request.epochs:
        raise NasrepoError(
            f"The dataset {name} is frozen, so --where, --protocol, --recipe and --epochs cannot "
            "narrow it. Make another dataset with them."
        )
    objectives = [dataset.metric.name, *request.named_metrics]
    plan = make_plan(repository, request, dataset.search_space, protocols, objectives)
    return replace(plan, dataset=dataset.name, lab=None, labs=[])
