"""Reading and storing the definitions of spaces, protocols and metrics."""

from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import polars as pl
from sqlalchemy import Table, select

from nasrepo.repo_core.db import tables
from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.errors import NasrepoError, NotAllowedError, quote
from nasrepo.repo_core.metrics import PER_DEVICE, Metric, Metrics, family_defined_by
from nasrepo.repo_core.protocols import Protocol, chance
from nasrepo.repo_core.spaces import Space, Spaces, built_in, restore_space
from nasrepo.repo_core.spaces.definitions import same_rules

# What the imports that stand hold, without reading a run.
COVERAGE = """
    SELECT sp.name AS space, t.name AS task, p.epochs, p.recipe, p.name AS protocol,
           l.name AS lab, e.name AS metric, i.space_id, c.protocol_id, i.lab_id, c.metric_id,
           c.import_id, count(*) OVER (PARTITION BY c.import_id, c.metric_id) AS n_protocols
    FROM nr_coverage c
    JOIN nr_import i ON i.id = c.import_id
    JOIN nr_space sp ON sp.id = i.space_id
    JOIN nr_lab l ON l.id = i.lab_id
    JOIN nr_protocol p ON p.id = c.protocol_id
    JOIN nr_task t ON t.id = p.task_id
    JOIN nr_metric e ON e.id = c.metric_id
    WHERE c.import_id NOT IN (SELECT import_id FROM nr_retracted_import)"""
_RUN_COUNTS = """
    SELECT a.space_id, r.protocol_id, r.lab_id,
           count(DISTINCT s.architecture_id) AS architectures, count(*) AS runs
    FROM nr_run r CROSS JOIN nr_spelling s CROSS JOIN nr_architecture a
    WHERE s.id = r.spelling_id AND a.id = s.architecture_id
      AND EXISTS (SELECT 1 FROM nr_standing_measurement m WHERE m.run_id = r.id)
    GROUP BY 1, 2, 3"""
_SPACE_IN_USE = """
    SELECT 1 WHERE EXISTS (SELECT 1 FROM nr_architecture WHERE space_id = :id)
                OR EXISTS (SELECT 1 FROM nr_search WHERE space_id = :id)"""
_UNCHECKED = ("definition", "created_by", "created_at")


def space_id(session: Session, space: Space, **signature: str) -> int:
    found = session.id_of(tables.space, space.name, definition=space.definition, **signature)
    stored = session.execute("SELECT definition FROM nr_space WHERE id = :id", id=found).scalar()
    if not same_rules(stored, space.definition):
        raise NasrepoError(f"The space {space.name} was redefined meanwhile. Run this again.")
    codes = dict(enumerate(space.vocabulary))
    if not (named := stored_vocabulary(session, found)):
        rows = pl.DataFrame({"code": list(codes), "name": space.vocabulary, "space_id": found})
        session.append("nr_operation", rows)
    elif named != codes:
        raise _false_row(session, tables.space, found, "other operations than its own")
    return found


def stored_vocabulary(session: Session, space: int) -> dict[int, str]:
    query = f"SELECT code, name FROM nr_operation WHERE space_id = {space}"
    return dict(session.execute(query).all())


def agreed_id(session: Session, table: Table, name: str, **values: Any) -> int:
    """Like `Session.id_of`, but another writer's row is relied on only if it has these values."""
    number = session.id_of(table, name, **values)
    require_values(session, table, number, **values)
    return number


def require_values(session: Session, table: Table, number: int, **values: Any) -> None:
    stored = session.connection.execute(select(table).where(table.c.id == number)).one()._asdict()
    for column, value in values.items():
        if stored[column] != value and column not in _UNCHECKED:
            found = f"{column} {quote(stored[column])}, not {quote(value)}"
            raise _false_row(session, table, number, found)


def _false_row(session: Session, table: Table, number: int, found: str) -> NasrepoError:
    row = session.execute(f"SELECT * FROM {table.name} WHERE id = {number}").one()._asdict()
    return NasrepoError(
        f"The {table.name.removeprefix(tables.PREFIX)} {row.get('name') or row['digest']} is "
        f"stored with {found}, as {row['login'] or row['created_by']} wrote it. "
        "The repository's administrator can delete the row; `nasrepo verify` lists all such rows."
    )


def add_space(session: Session, space: Space) -> None:
    """Store a lab's own space. Its rules can change only while nothing depends on them."""
    known = stored_spaces(session).find(space.name)
    if known and known.name != space.name:
        raise NasrepoError(f"{quote(space.name)} is too like the space {known.name}; rename it.")
    number = session.id_of(tables.space, space.name, definition=space.definition)
    if known and not same_rules(known.definition, space.definition):
        if session.execute(_SPACE_IN_USE, id=number).first():
            raise NasrepoError(
                f"The space {space.name} is already defined otherwise, and stored keys depend on "
                "that definition. Give the new one another name."
            )
        session.execute("DELETE FROM nr_operation WHERE space_id = :id", id=number)
    update = "UPDATE nr_space SET definition = :definition WHERE id = :id"
    updated = session.execute(update, definition=space.definition, id=number).rowcount
    if known and not updated and not same_rules(known.definition, space.definition):
        raise NotAllowedError(f"The space {space.name} is another lab's. Choose another name.")
    space_id(session, space)
    if updated and (known is None or known.definition != space.definition):
        session.log("space add", space.name, "redefined" if known else "")


def metric_id(session: Session, metric: Metric, **signature: str) -> int:
    return agreed_id(session, tables.metric, **asdict(metric), **signature)


def protocol_id(session: Session, protocol: Protocol, **signature: str) -> int:
    number = agreed_id(
        session,
        tables.protocol,
        protocol.name,
        task_id=agreed_id(session, tables.task, protocol.task, chance=chance(protocol.task)),
        epochs=protocol.epochs,
        recipe=protocol.recipe,
        definition=protocol.definition,
        lab_id=protocol.owner and session.id_of(tables.lab, protocol.owner),
        **signature,
    )
    stored = session.execute(
        "SELECT definition FROM nr_protocol WHERE id = :id", id=number
    ).scalar()
    if None not in (stored, protocol.definition) and stored != protocol.definition:
        raise NasrepoError(
            f"The protocol {protocol.name} is stored with another recipe. Rename your recipe."
        )
    if stored is None and protocol.definition is not None:
        update = "UPDATE nr_protocol SET definition = :definition WHERE id = :id"
        session.execute(update, definition=protocol.definition, id=number)
    return number


def stored_spaces(session: Session) -> Spaces:
    """The repository's spaces. An invalid row is skipped, so that it cannot stop other labs."""
    spaces = []
    for name, definition in session.execute("SELECT name, definition FROM nr_space"):
        with suppress(NasrepoError):  # `verify` reports it
            spaces.append(checked_space(name, definition))
    return Spaces(spaces)


def checked_space(name: str, definition: str | None) -> Space:
    space = restore_space(name, definition)
    if space.name != name or (definition is None) != bool(built_in(name)):
        raise NasrepoError(f"The space {quote(name)} takes the name of {space.name}.")
    return space


def stored_metrics(session: Session) -> Metrics:
    rows = session.execute("SELECT name, unit, higher_is_better, is_cost FROM nr_metric")
    return Metrics(
        Metric(name, unit, bool(higher), bool(cost)) for name, unit, higher, cost in rows
    )


def add_metric(session: Session, metric: Metric) -> None:
    stored = stored_metrics(session)
    known = stored.find(metric.name) or PER_DEVICE.get(metric.name)
    if known not in (None, metric):
        raise NasrepoError(
            f"The metric {metric.name} is already defined otherwise; pick another name."
        )
    if known is None and (family := family_defined_by(metric.name)):
        for name, member in stored.by_name.items():
            if name.startswith(f"{family}@") and member != replace(metric, name=name):
                raise NasrepoError(
                    f"The metric {name} is already defined otherwise than {family}@DEVICE would "
                    "define it; pick another name."
                )
    metric_id(session, metric)
    if known is None:
        session.log("metric add", metric.name, metric.unit)


def stored_architectures(session: Session) -> dict[str, int]:
    return dict(session.execute("SELECT space, count(*) FROM architectures GROUP BY 1").all())


def protocol_list(session: Session) -> pl.DataFrame:
    """A row for each protocol, space and lab that has results."""
    names = ["protocol", "space", "task", "epochs", "recipe", "lab"]
    ids = ["space_id", "protocol_id", "lab_id"]
    coverage = session.rows(COVERAGE).cast({"metric": pl.String})
    metrics = pl.col("metric").unique().sort().str.join(", ").alias("metrics")
    return (
        coverage.group_by(*names, *ids)
        .agg(metrics)
        .join(session.rows(_RUN_COUNTS), on=ids)
        .select(*names, "architectures", "runs", "metrics")
        .sort("space", "task", "protocol", "lab")
    )
