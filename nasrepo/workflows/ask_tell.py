"""Searches for people who train under their own scheduler."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import polars as pl

from nasrepo.importers.formats.table import Source
from nasrepo.importers.settings import ImportSettings
from nasrepo.importers.statuses import STATUS_FIELDS
from nasrepo.repo_core.arguments import Arch, arch_text, is_genotype, listed
from nasrepo.repo_core.errors import NasrepoError, NotFoundError, quote, require_at_least
from nasrepo.repo_core.metrics import read_duration
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.search_plans import Search
from nasrepo.repo_core.store import Store
from nasrepo.search import asking
from nasrepo.search.protocol_choice import require_open_to, selected_plan
from nasrepo.search.request import Request
from nasrepo.search.results import SearchResult
from nasrepo.workflows.importing import import_tables
from nasrepo.workflows.searching import prepare, status

MAX_COUNT = 10_000
Value = float | Mapping[str, Any]
Told = Mapping[str, Value | Sequence[Value]] | Sequence[tuple[Arch, Value | Sequence[Value]]]
"""Values by architecture. Several values are several runs."""

_ASKED = ("step", "spelling", "key", "score")


def create(
    store: Store,
    name: str,
    budget: int | None,
    expire: str | float | None,
    request: Request,
) -> SearchResult:
    name = checked_name("search", name)
    require_at_least(1, budget=budget)
    plan, protocol = selected_plan(store, request)
    problem = prepare(store, replace(plan, budget=budget, expiry=read_duration(expire)))
    known, _ = problem.results()
    searches = store.searches
    search = searches.open(name, problem.plan, problem.space, problem.metrics[0], protocol)
    note(
        f"The search {quote(name)} optimises {' and '.join(plan.objectives)} of {plan.space} under "
        f"{protocol.name}, and starts from {len(known):,} known architectures."
    )
    return status(store, search, None, problem)


def ask(store: Store, name: str, count: int, expire: str | float | None) -> pl.DataFrame:
    require_at_least(1, count=count)
    if count > MAX_COUNT:
        raise NasrepoError(f"{count:,} proposals were asked for, but the limit is {MAX_COUNT:,}.")
    search = _answered_by_user(store, name)
    plan = search.plan
    expiry, problem = read_duration(expire) or plan.expiry, prepare(store, plan)
    given = asking.ask(problem, search, count, plan.budget, (None, expiry and time.time() + expiry))
    if len(given) < count:
        spent = len(store.searches.steps(search)) >= (plan.budget or float("inf"))
        cause = f"has spent its budget of {plan.budget:,}" if spent else "has nothing untried left"
        cause = (not spent and problem.why_none_is_left()) or f"The search {quote(name)} {cause}"
        if given.is_empty():
            raise NasrepoError(f"{cause}.")
        note(f"{cause}, so there are only {len(given):,} proposals.")
    return given.select(_ASKED)


def tell(
    store: Store,
    name: str,
    results: Source | Told,
    lab: str | None,
    settings: ImportSettings,
    replaces: Sequence[str],
    dry_run: bool,
) -> SearchResult:
    search = _answered_by_user(store, name)
    plan, protocol, objective = search.plan, search.protocol, search.plan.objectives[0]
    assert protocol is not None
    if (lab := lab or plan.lab) is None:
        raise NasrepoError(f"Several labs work under {protocol.name}. Name yours with --lab.")
    require_open_to(protocol, lab)
    if isinstance(results, Mapping | Sequence) and not isinstance(results, str):
        results = _as_table(cast(Told, results), objective)
    settings = replace(
        settings,
        objective=objective,
        space=plan.space,
        task=protocol.task,
        epochs=protocol.epochs,
        recipe=protocol.recipe,
    )
    (summary,) = import_tables(store, [results], lab, settings, replaces, dry_run)
    if dry_run:
        return replace(status(store, search), imported=summary)
    read = " ".join(summary.columns_read.values())
    if not summary.already_imported and protocol.name not in summary.protocols:
        note(f"{summary.source} was stored, but it holds no result under {protocol.name}.")
    elif not (summary.already_imported or summary.failed_runs) and objective not in read:
        note(f"{summary.source} was stored, but it has no {objective}, so it answers nothing.")
    return replace(status(store, search), imported=summary)


def cancel(store: Store, name: str, steps: int | Sequence[int], again: bool) -> pl.DataFrame:
    search, searches = _answered_by_user(store, name), store.searches
    pending = searches.steps(search).filter(status="pending")
    for step in set(listed(steps)) - set(pending["step"]):
        raise NotFoundError(f"The search {quote(name)} has no pending step {step}.")
    chosen = listed(steps) or pending["step"].to_list()
    if again:
        searches.offer_again(search, chosen)
    else:
        searches.fail(search, chosen, "cancelled")
    return pending.filter(pl.col("step").is_in(chosen)).select(_ASKED)


def _answered_by_user(store: Store, name: str) -> Search:
    search = store.searches.get(name)
    if search.plan.dataset is not None:
        raise NasrepoError(
            f"The search {quote(name)} gets its answers from a dataset. "
            "Start one to answer yourself with `nasrepo search create`."
        )
    return search


def _as_table(told: Told, objective: str) -> pl.DataFrame:
    """A row for each run, with a column for each metric."""
    rows = []
    for pair in told.items() if isinstance(told, Mapping) else told:
        if not isinstance(pair, tuple | list) or is_genotype(pair) or len(pair) != 2:
            raise NasrepoError(f"{quote(pair)} is not a pair of an architecture and its values.")
        arch, values = pair
        for run in listed(values.tolist() if hasattr(values, "tolist") else values) or [values]:
            fields = run if isinstance(run, Mapping) else {objective: run}
            rows.append(
                {"arch": arch_text(arch)}
                | {name: _cell(name, each) for name, each in fields.items()}
            )
    empty = pl.DataFrame({"arch": [], objective: []})
    return pl.DataFrame(rows, infer_schema_length=None, strict=False) if rows else empty


def _cell(name: Any, value: Any) -> float | int | str:
    if not isinstance(name, str):
        raise NasrepoError(f"{quote(name)} is not a metric's name. Give several runs as a list.")
    if name in ("seed", *STATUS_FIELDS):
        return value
    try:
        return float(value)
    except (OverflowError, TypeError, ValueError):
        raise NasrepoError(f"{quote(value)} is not a number that can be stored.") from None
