"""The small named things: spaces, protocols and metrics."""

from dataclasses import asdict

import polars as pl

from repo_core import tables
from repo_core.database import Session
from repo_core.errors import NasrepoError, quote
from repo_core.metrics import PER_DEVICE, Metric, Metrics
from repo_core.protocols import Protocol, chance
from repo_core.spaces import Space, Spaces, restore_space
from repo_core.spaces.definitions import same_rules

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


def space_id(session: Session, space: Space) -> int:
    found = session.id_of(tables.space, space.name, definition=space.definition)
    stored = session.execute("SELECT definition FROM nr_space WHERE id = :id", id=found).scalar()
    if not same_rules(stored, space.definition):
        raise NasrepoError(f"The space {space.name} was redefined meanwhile. Run this again.")
    for code, name in enumerate(space.vocabulary):
        session.execute(
            "INSERT INTO nr_operation VALUES (:space, :code, :name) ON CONFLICT DO NOTHING",
            space=found,
            code=code,
            name=name,
        )
    return found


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
    session.execute(update, definition=space.definition, id=number)
    space_id(session, space)


def protocol_id(session: Session, protocol: Protocol) -> int:
    number = session.id_of(
        tables.protocol,
        protocol.name,
        task_id=session.id_of(tables.task, protocol.task, chance=chance(protocol.task)),
        epochs=protocol.epochs,
        recipe=protocol.recipe,
        definition=protocol.definition,
        lab_id=protocol.owner and session.id_of(tables.lab, protocol.owner),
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
    rows = session.execute("SELECT name, definition FROM nr_space")
    return Spaces(restore_space(name, definition) for name, definition in rows)


def stored_metrics(session: Session) -> Metrics:
    rows = session.execute("SELECT name, unit, higher_is_better, is_cost FROM nr_metric")
    return Metrics(
        Metric(name, unit, bool(higher), bool(cost)) for name, unit, higher, cost in rows
    )


def add_metric(session: Session, metric: Metric) -> None:
    known = stored_metrics(session).find(metric.name) or PER_DEVICE.get(metric.name)
    if known not in (None, metric):
        raise NasrepoError(
            f"The metric {metric.name} is already defined otherwise; pick another name."
        )
    session.id_of(tables.metric, **asdict(metric))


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
