"""An import's rows in temporary tables, which take no lock on the repository."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from repo_core.database import Session
from repo_core.progress import Progress
from repo_core.records import Records

# Each source has its own range of numbers, so any number of them share the tables.
_SPAN = 1 << 44
_TABLES = {
    "staged_cell": (
        "line {id}, key TEXT, operations TEXT, edges TEXT, digest TEXT, spelling TEXT, "
        "depth INT, width INT, shortest_path INT, n_paths BIGINT"
    ),
    "staged_alias": "line BIGINT, scheme TEXT, name TEXT",
    "staged_run": (
        "run {id}, line BIGINT, protocol INT, replicate TEXT, seed BIGINT, is_mean BOOL, "
        "ordinal TEXT, failure TEXT, environment TEXT"
    ),
    "staged_value": (
        "run BIGINT, line BIGINT, metric INT, value FLOAT8, tolerance FLOAT8, n_runs INT"
    ),
    "staged_curve": "run {id}, shape INT, points TEXT",
    "staged_shape": "line BIGINT, shape INT, position INT, metric INT, epoch INT",
    # Filled during the merge: from staged numbers to the repository's ids.
    "paired_run": "number BIGINT, id BIGINT, PRIMARY KEY (number, id)",
    **{
        f"known_{kind}": "number {id}, id BIGINT"
        for kind in ("architecture", "spelling", "run", "protocol", "metric")
    },
}
_ID = {"sqlite": "INTEGER PRIMARY KEY", "postgresql": "BIGINT PRIMARY KEY"}


@dataclass(frozen=True)
class Staged:
    """A source whose `line` and `run` numbers lie from `first` to `last`."""

    records: Records
    first: int
    last: int


def stage(session: Session, sources: Sequence[Records], progress: Progress) -> list[Staged]:
    for table, columns in _TABLES.items():
        columns = columns.format(id=_ID[session.connection.dialect.name])
        session.execute(f"CREATE TEMPORARY TABLE {table} ({columns})")

    staged = [Staged(each, n * _SPAN, (n + 1) * _SPAN - 1) for n, each in enumerate(sources)]
    spools = [
        (table, spool, source.first)
        for source in staged
        for table, spool in (
            ("staged_cell", source.records.cells),
            ("staged_alias", source.records.aliases),
            ("staged_run", source.records.runs),
            ("staged_value", source.records.values),
            ("staged_curve", source.records.curves),
            ("staged_shape", source.records.shapes),
        )
    ]
    done, total = 0, sum(spool.n_rows for _, spool, _ in spools)
    for table, spool, first in spools:
        for batch in spool:
            session.append(table, batch.with_columns(pl.col("^(line|run)$") + first))
            done += len(batch)
            progress("Staging", done, total)
    if len(staged) > 1:  # or each source's merge would read the rows of all
        session.execute("CREATE INDEX staged_alias_line ON staged_alias (line)")
        session.execute("CREATE INDEX staged_value_run ON staged_value (run)")
    session.analyze(*_TABLES)
    return staged
