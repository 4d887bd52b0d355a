"""Which protocol a search's results belong to."""

from dataclasses import replace
from typing import Any

from nasrepo.importers.settings import MAX_EPOCHS
from nasrepo.repo_core.arguments import listed
from nasrepo.repo_core.errors import NasrepoError, require_between, unknown
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.protocols import Protocol, task_name
from nasrepo.repo_core.search_plans import Plan
from nasrepo.repo_core.store import Store
from nasrepo.search.planning import make_plan
from nasrepo.search.request import DEFAULT_METRIC, Request

Rows = list[dict[str, Any]]


def stated_plan(store: Store, request: Request) -> tuple[Plan, Protocol]:
    """The plan for a user's own code. Its recipe is unknown, so the protocol is taken as stated."""
    if request.selection.protocol:
        return selected_plan(store, request)
    protocol, fits = _stated(request), _fitting(store, request)
    others = sorted({row["protocol"] for row in fits})
    if others and protocol.name not in others:
        note(
            f"Results go to the new protocol {protocol.name}. If the oracle trains as in "
            f"{' or '.join(others)}, say so with --protocol, and those results are used."
        )
    return _plan(store, request, fits, [protocol.name], request.labs[0]), protocol


def selected_plan(store: Store, request: Request) -> tuple[Plan, Protocol]:
    """The plan for a selection. What that leaves out is taken from the stored results that fit."""
    labs, named, fits = request.labs, listed(request.selection.protocol), _fitting(store, request)
    if labs and not named and None in (request.selection.epochs, request.selection.recipe):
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
        return _plan(store, request, fits, [protocol.name], labs[0]), protocol

    protocols = named or [_only("protocol", having)]
    first = [row for row in fits if row["protocol"] == protocols[0]]
    protocol = Protocol.of(*(first[0][name] for name in ("lab", "task", "epochs", "recipe")))
    measurers = labs[:1] or list({row["lab"] for row in first})
    lab = measurers[0] if len(measurers) == 1 else None
    require_open_to(protocol, lab)
    return _plan(store, request, having or fits, protocols, lab), protocol


def require_open_to(protocol: Protocol, lab: str | None) -> None:
    """Refuse to store a lab's results under a protocol that belongs to another lab."""
    if protocol.owner not in (None, lab):
        raise NasrepoError(f"The protocol {protocol.name} is {protocol.owner}'s own, not {lab}'s.")


def _plan(
    store: Store, request: Request, fits: Rows, protocols: list[str], lab: str | None
) -> Plan:
    space = store.space(request.selection.space or _only("space", fits))
    return replace(make_plan(store, request, space, protocols, request.objectives), lab=lab)


def _stated(request: Request) -> Protocol:
    if not request.labs or request.selection.task is None:
        raise NasrepoError("Say who measures, and on what, with --lab and --task.")
    require_between(1, MAX_EPOCHS, number_of_epochs=request.selection.epochs)
    return Protocol.of(
        request.labs[0], request.selection.task, request.selection.epochs, request.selection.recipe
    )


def _fitting(store: Store, request: Request) -> Rows:
    fits = store.coverage().to_dicts()
    wanted = {
        "space": [store.space(name).name for name in listed(request.selection.space)],
        "task": [task_name(name) for name in listed(request.selection.task)],
        "epochs": listed(request.selection.epochs),
        "recipe": listed(request.selection.recipe),
    }
    for name, values in wanted.items():
        fits = [row for row in fits if not values or row[name] in values]
    stored, named = sorted({row["protocol"] for row in fits}), listed(request.selection.protocol)
    for name in set(named) - set(stored):
        raise unknown("protocol", name, stored)
    return [row for row in fits if not named or row["protocol"] in named]


def _only(name: str, fits: Rows) -> str:
    found = sorted({row[name] for row in fits})
    if len(found) != 1:
        several = f"Several {name}s fit ({', '.join(found)})" if found else "No stored result fits"
        raise NasrepoError(f"{several}. Choose the {name} with --{name}.")
    return found[0]
