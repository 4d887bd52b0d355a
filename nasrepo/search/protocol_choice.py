"""Which protocol a search's results belong to."""

from dataclasses import replace
from typing import Any

from nasrepo.importers.settings import MAX_EPOCHS
from nasrepo.repo_core.errors import NasrepoError, require_between, unknown
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.protocols import Protocol, task_name
from nasrepo.repo_core.queries.selection import listed
from nasrepo.repo_core.search_plans import Plan
from nasrepo.repo_core.store import Store
from nasrepo.search.planning import DEFAULT_METRIC, Request, make_plan

Rows = list[dict[str, Any]]


def stated_plan(repository: Store, request: Request) -> tuple[Plan, Protocol]:
    """For a script, whose recipe nobody can see: like an import, it gets the protocol as stated."""
    if request.protocol:
        return selected_plan(repository, request)
    protocol, fits = _stated(request), _fitting(repository, request)
    others = sorted({row["protocol"] for row in fits})
    if others and protocol.name not in others:
        note(
            f"Results go to the new protocol {protocol.name}. If the command trains as in "
            f"{' or '.join(others)}, say so with --protocol, and those results are used."
        )
    return _plan(repository, request, fits, [protocol.name], request.labs[0]), protocol


def selected_plan(repository: Store, request: Request) -> tuple[Plan, Protocol]:
    """What is left out is taken from the stored results that fit, if there are any."""
    labs, named, fits = request.labs, listed(request.protocol), _fitting(repository, request)
    if labs and not named and None in (request.epochs, request.recipe):
        fits = [row for row in fits if row["lab"] in labs]  # never guessed from another lab's work
    metrics = {row["metric"] for row in fits}
    tested = [name for name in sorted(metrics) if "test" in name]
    if tested and DEFAULT_METRIC not in metrics and not request.named_metrics:
        raise NasrepoError(
            f"The results that fit have no {DEFAULT_METRIC}, which a search optimises by default. "
            f"Name another with --metric ({', '.join(tested)})."
        )
    having = [row for row in fits if row["metric"] == request.objectives[0]]
    if not having and not named:
        protocol = _stated(request)
        return _plan(repository, request, fits, [protocol.name], labs[0]), protocol

    protocols = named or [_only("protocol", having)]
    first = [row for row in fits if row["protocol"] == protocols[0]]
    protocol = Protocol.of(*(first[0][name] for name in ("lab", "task", "epochs", "recipe")))
    measurers = labs[:1] or list({row["lab"] for row in first})
    lab = measurers[0] if len(measurers) == 1 else None
    require_open_to(protocol, lab)
    return _plan(repository, request, having or fits, protocols, lab), protocol


def require_open_to(protocol: Protocol, lab: str | None) -> None:
    if protocol.owner not in (None, lab):
        raise NasrepoError(f"The protocol {protocol.name} is {protocol.owner}'s own, not {lab}'s.")


def _plan(
    repository: Store, request: Request, fits: Rows, protocols: list[str], lab: str | None
) -> Plan:
    space = repository.space(request.space or _only("space", fits))
    return replace(make_plan(repository, request, space, protocols, request.objectives), lab=lab)


def _stated(request: Request) -> Protocol:
    if not request.labs or request.task is None:
        raise NasrepoError("Say who measures, and on what, with --lab and --task.")
    require_between(1, MAX_EPOCHS, number_of_epochs=request.epochs)
    return Protocol.of(request.labs[0], request.task, request.epochs, request.recipe)


def _fitting(repository: Store, request: Request) -> Rows:
    fits = repository.coverage().to_dicts()
    wanted = {
        "space": [repository.space(name).name for name in listed(request.space)],
        "task": [task_name(name) for name in listed(request.task)],
        "epochs": listed(request.epochs),
        "recipe": listed(request.recipe),
    }
    for name, values in wanted.items():
        fits = [row for row in fits if not values or row[name] in values]
    stored, named = sorted({row["protocol"] for row in fits}), listed(request.protocol)
    for name in set(named) - set(stored):
        raise unknown("protocol", name, stored)
    return [row for row in fits if not named or row["protocol"] in named]


def _only(name: str, fits: Rows) -> str:
    found = sorted({row[name] for row in fits})
    if len(found) != 1:
        several = f"Several {name}s fit ({', '.join(found)})" if found else "No stored result fits"
        raise NasrepoError(f"{several}. Choose the {name} with --{name}.")
    return found[0]
