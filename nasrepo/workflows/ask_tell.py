"""Searches for people who train under their own scheduler."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from nasrepo.importers.formats.table import Source
from nasrepo.repo_core.errors import NasrepoError, quote, require_at_least
from nasrepo.repo_core.metrics import read_duration
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.queries.selection import listed
from nasrepo.repo_core.search_plans import Search
from nasrepo.repo_core.store import Store
from nasrepo.search import asking
from nasrepo.search.planning import Request
from nasrepo.search.protocol_choice import require_open_to, selected_plan
from nasrepo.search.results import SearchResult
from nasrepo.workflows.importing import import_tables
from nasrepo.workflows.search_runs import prepare, status

MAX_COUNT = 10_000
_ASKED = ("step", "spelling", "key", "score")


def create(
    repository: Store,
    name: str,
    budget: int | None,
    expire: str | float | None,
    request: Mapping[str, Any],
) -> SearchResult:
    name = checked_name("search", name)
    require_at_least(1, budget=budget)
    plan, protocol = selected_plan(repository, Request(**request))
    problem = prepare(repository, replace(plan, budget=budget, expiry=read_duration(expire)))
    known, _ = problem.results()
    store = repository.search_store
    search = store.open(name, problem.plan, problem.space, problem.metrics[0], protocol)
    note(
        f"The search {quote(name)} optimises {' and '.join(plan.objectives)} of {plan.space} under "
        f"{protocol.name}, and starts from {len(known):,} known architectures."
    )
    return status(repository, search, None, problem)


def ask(repository: Store, name: str, count: int, expire: str | float | None) -> pl.DataFrame:
    require_at_least(1, count=count)
    if count > MAX_COUNT:
        raise NasrepoError(f"{count:,} proposals were asked for, but the limit is {MAX_COUNT:,}.")
    search = _of_our_own(repository, name)
    plan = search.plan
    expiry, problem = read_duration(expire) or plan.expiry, prepare(repository, plan)
    given = asking.ask(problem, search, count, plan.budget, (None, expiry and time.time() + expiry))
    if len(given) < count:
        spent = len(repository.search_store.steps(search)) >= (plan.budget or float("inf"))
        cause = f"has spent its budget of {plan.budget:,}" if spent else "has nothing untried left"
        cause = (not spent and problem.exhaustion()) or f"The search {quote(name)} {cause}"
        if given.is_empty():
            raise NasrepoError(f"{cause}.")
        note(f"{cause}, so there are only {len(given):,} proposals.")
    return given.select(_ASKED)


def tell(
    repository: Store,
    name: str,
    results: Source | Mapping[str, float],
    lab: str | None,
    options: Mapping[str, Any],
) -> SearchResult:
    search = _of_our_own(repository, name)
    plan, protocol, objective = search.plan, search.protocol, search.plan.objectives[0]
    assert protocol is not None
    if (lab := lab or plan.lab) is None:
        raise NasrepoError(f"Several labs work under {protocol.name}. Name yours with --lab.")
    require_open_to(protocol, lab)
    if isinstance(results, Mapping):
        values = [_number(value) for value in results.values()]
        results = pl.DataFrame({"arch": list(results), objective: values})
    (summary,) = import_tables(
        repository,
        [results],
        lab,
        objective=objective,
        space=plan.space,
        task=protocol.task,
        epochs=protocol.epochs,
        recipe=protocol.recipe,
        **options,
    )
    read = " ".join(summary.columns_read.values())
    if not summary.already_imported and protocol.name not in summary.protocols:
        note(f"{summary.source} was stored, but it holds no result under {protocol.name}.")
    elif not (summary.already_imported or summary.failed_runs) and objective not in read:
        note(f"{summary.source} was stored, but it has no {objective}, so it answers nothing.")
    return replace(status(repository, search), imported=summary)


def cancel(repository: Store, name: str, steps: int | Sequence[int], again: bool) -> pl.DataFrame:
    search, store = _of_our_own(repository, name), repository.search_store
    pending = store.steps(search).filter(status="pending")
    for step in set(listed(steps)) - set(pending["step"]):
        raise NasrepoError(f"The search {quote(name)} has no pending step {step}.")
    chosen = listed(steps) or pending["step"].to_list()
    if again:
        store.offer_again(search, chosen)
    else:
        store.fail(search, chosen, "cancelled")
    return pending.filter(pl.col("step").is_in(chosen)).select(_ASKED)


def _of_our_own(repository: Store, name: str) -> Search:
    search = repository.search_store.get(name)
    if search.plan.dataset is not None:
        raise NasrepoError(
            f"The search {quote(name)} gets its answers from a dataset. "
            "Start one to answer yourself with `nasrepo search create`."
        )
    return search


def _number(value: float) -> float:
    try:
        return float(value)
    except (OverflowError, TypeError, ValueError):
        raise NasrepoError(f"{quote(value)} is not a number that can be stored.") from None
