"""Which results a request means."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from nasrepo.repo_core.arguments import Names, listed
from nasrepo.repo_core.db import catalog
from nasrepo.repo_core.db.database import Session, id_list
from nasrepo.repo_core.errors import NasrepoError, NotFoundError, quote
from nasrepo.repo_core.metrics import Metric, normal_name
from nasrepo.repo_core.protocols import task_name
from nasrepo.repo_core.spaces import Space


@dataclass(frozen=True)
class Selection:
    """The keywords that choose results. Each may be left out where only one thing fits."""

    space: str | None = None
    task: str | None = None
    metric: str | None = None
    epochs: int | None = None
    recipe: str | None = None
    protocol: Names = ()
    lab: Names = ()
    where: str | None = None

    @property
    def is_empty(self) -> bool:
        return not any(map(listed, vars(self).values()))


@dataclass(frozen=True)
class Scope:
    """One metric of one space, under protocols that may be pooled."""

    space: Space
    metric: Metric
    coverage: pl.DataFrame
    """The rows of `catalog.COVERAGE` that are meant."""
    where: str | None = None

    def names(self, column: str) -> list[str]:
        return sorted(set(self.coverage[column]))

    def ids(self, kind: str) -> str:
        return id_list(sorted(set(self.coverage[f"{kind}_id"])))

    def condition(self, *kinds: str) -> str:
        return " AND ".join(f"{kind}_id IN ({self.ids(kind)})" for kind in kinds)


def narrowed(session: Session, selection: Selection) -> pl.DataFrame:
    """The rows of `catalog.COVERAGE` that fit a selection. They may span spaces and metrics."""
    fits = session.rows(catalog.COVERAGE)
    if fits.is_empty():
        raise NotFoundError("The repository holds no results yet. Add some with `nasrepo import`.")
    protocols, spaces = listed(selection.protocol), catalog.stored_spaces(session)
    wanted: dict[str, list[Any]] = {
        "space": [spaces.get(name).name for name in listed(selection.space)],
        "task": [task_name(name) for name in listed(selection.task)],
        "metric": [normal_name(name) for name in listed(selection.metric)],
        "epochs": [] if selection.epochs is None else [selection.epochs],
        "recipe": listed(selection.recipe),
        "protocol": protocols,
        "lab": [name.strip() for name in listed(selection.lab)],
    }
    asked: list[str] = []
    for field, names in wanted.items():
        stored = sorted(set(fits[field].drop_nulls()))
        for name in names:
            if name not in stored:
                raise NotFoundError(
                    f"There are no results with {field} {quote(name)}"
                    f"{' for ' if asked else ''}{', '.join(asked)}. "
                    f"Stored: {', '.join(map(str, stored)) or 'none stated'}."
                )
        if names:
            fits = fits.filter(pl.col(field).is_in(names))
            asked.append(f"{field} {' or '.join(map(str, names))}")
    for name in set(protocols) - set(fits["protocol"]):
        raise NasrepoError(f"The protocol {name} has no results from the named labs.")
    return fits


def resolve(session: Session, selection: Selection) -> Scope:
    """Narrow a selection down to one space and metric, or list the choices in an error."""
    fits, protocols = narrowed(session, selection), listed(selection.protocol)
    for field in ("space", "metric") if protocols else ("space", "task", "metric"):
        if fits[field].n_unique() > 1:
            choices = ", ".join(sorted(set(fits[field])))
            raise NasrepoError(f"Several {field}s fit ({choices}). Choose one with --{field}.")
    if not protocols and fits["protocol"].n_unique() > 1:
        raise _several_protocols(fits)
    metric = catalog.stored_metrics(session).get(fits["metric"][0])
    return Scope(
        catalog.stored_spaces(session).get(fits["space"][0]), metric, fits, selection.where
    )


def cost_scope(session: Session, scope: Scope, name: str) -> Scope:
    """Where a constraint's values come from.

    What belongs to a training must come from the selected protocols. Size and hardware figures
    may come from any protocol of the task: they are measured apart, often by another lab.
    """
    metric = catalog.stored_metrics(session).get(name)
    field = "task" if metric.is_cost and metric.name != "train_time" else "protocol"
    stored = session.rows(catalog.COVERAGE).filter(
        pl.col(field).is_in(scope.names(field)), space=scope.space.name, metric=metric.name
    )
    if stored.is_empty():
        raise NasrepoError(
            f"No {scope.space.name} result for {', '.join(scope.names(field))} has "
            f"{metric.name}, so nothing can meet a limit on it. Import that metric first."
        )
    return Scope(scope.space, metric, stored)


def _several_protocols(fits: pl.DataFrame) -> NasrepoError:
    labs = (
        fits.group_by("protocol").agg(pl.col("lab").unique().sort().str.join(", ")).sort("protocol")
    )
    lines = "".join(f"\n  {protocol}  (lab {names})" for protocol, names in labs.iter_rows())
    return NasrepoError(
        f"Several protocols fit, and their results may not be comparable:{lines}\n"
        "Choose one with --epochs, --recipe, --lab or --protocol, "
        "or pool them by giving --protocol for each."
    )
