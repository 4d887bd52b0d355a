"""One metric's stored values under given protocols, of which there may be none yet."""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import select

from nasrepo.repo_core.db import catalog, tables
from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.metrics import Metric
from nasrepo.repo_core.queries import labels
from nasrepo.repo_core.queries.selection import Scope
from nasrepo.repo_core.spaces import Space

COLUMNS = {"key": pl.String, "spelling": pl.String, "value": pl.Float64}
_KEYS_PER_QUERY = 10_000


def read(
    session: Session,
    space: Space,
    metric: Metric,
    protocols: Sequence[str],
    *,
    labs: Sequence[str] = (),
    where: str | None = None,
    keys: Sequence[str] | None = None,
    pooled: bool = True,
) -> pl.DataFrame:
    """A row for each architecture; or, not `pooled`, for each spelling at its highest protocol."""
    coverage = _coverage(session, space, metric)
    coverage = coverage.filter(pl.col("protocol").is_in(protocols))
    if labs:
        coverage = coverage.filter(pl.col("lab").is_in(labs))
    scope = Scope(space, metric, coverage, where)
    architectures = None if keys is None else architecture_ids(session, keys)
    values = labels.read_values(session, scope, architectures) if len(coverage) else coverage
    if values.is_empty():
        return pl.DataFrame(schema=COLUMNS)
    if pooled:
        return labels.per_architecture(scope, labels.per_spelling(values)).select(*COLUMNS)
    each = pl.concat(map(labels.per_spelling, values.partition_by("protocol_id")))
    return each.group_by("key", "spelling").agg(pl.col("value").max()).sort("key", "spelling")


def protocols_of_same_task(
    session: Session, space: Space, metric: Metric, protocols: Sequence[str]
) -> list[str]:
    """The protocols of the same tasks that have the metric: the given ones, then by epochs."""
    tasks = {name.partition("/")[0] for name in protocols}
    found = _coverage(session, space, metric).sort(
        "epochs", "protocol", descending=True, nulls_last=True
    )
    names = [name for name in dict.fromkeys(found["protocol"]) if name.partition("/")[0] in tasks]
    return sorted(names, key=lambda name: name not in protocols)


def architecture_ids(session: Session, keys: Sequence[str]) -> list[int]:
    table = tables.architecture
    parts = (keys[at : at + _KEYS_PER_QUERY] for at in range(0, len(keys), _KEYS_PER_QUERY))
    queries = (select(table.c.id).where(table.c.key.in_(part)) for part in parts)
    return [number for query in queries for number in session.connection.scalars(query)]


def _coverage(session: Session, space: Space, metric: Metric) -> pl.DataFrame:
    rows = session.rows(catalog.COVERAGE)
    rows = rows.cast(dict.fromkeys(("space", "metric", "protocol", "lab"), pl.String))
    return rows.filter(space=space.name, metric=metric.name)
