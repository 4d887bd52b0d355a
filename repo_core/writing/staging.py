"""An import's rows in temporary tables, which take no lock on the repository."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.writing.records import Records

# Each source has its own range of numbers, so any number of them share the tables.
SPAN = 1 << 44
# Only a pull, whose rows come from many imports, fills the columns `..._id`.
_TABLES = {
    "staged_cell": (
        "line {id}, key TEXT, operations TEXT, edges TEXT, digest TEXT, spelling TEXT, "
        "depth INT, width INT, shortest_path INT, n_paths BIGINT, space_id BIGINT, "
        "import_id BIGINT"
    ),
    "staged_alias": "line BIGINT, scheme TEXT, name TEXT, import_id BIGINT",
    "staged_run": (
        "run {id}, line BIGINT, protocol INT, replicate TEXT, seed BIGINT, is_mean BOOL, "
        "ordinal TEXT, failure TEXT, environment TEXT, lab_id BIGINT"
    ),
    "staged_value": (
        "run BIGINT, line BIGINT, metric INT, value FLOAT8, tolerance FLOAT8, n_runs INT, "
        "import_id BIGINT"
    ),
    "staged_curve": "run BIGINT, shape INT, points TEXT, import_id BIGINT",
    "staged_shape": "line BIGINT, shape INT, position INT, metric INT, epoch INT, import_id BIGINT",
    # Filled during the merge: from staged numbers to the repository's ids.
    "paired_run": "number BIGINT, id BIGINT, PRIMARY KEY (number, id)",
    "unclear_cell": (
        "spelling_id BIGINT, protocol_id BIGINT, PRIMARY KEY (spelling_id, protocol_id)"
    ),
    "matched_run": "number {id}, replicate TEXT, ordinal TEXT, id BIGINT",
    **{
        f"known_{kind}": "number {id}, id BIGINT"
        for kind in ("architecture", "spelling", "run", "protocol", "metric")
    },
}
_ID = {"sqlite": "INTEGER PRIMARY KEY", "postgresql": "BIGINT PRIMARY KEY"}
Parameters = dict[str, Any]
"""What a merge's statements are bound to: a source's range, its owners, and the ids' offsets."""

# A source's staged runs with the ids of what they refer to; and those that are not known as stored.
RUNS = """
    SELECT t.*, coalesce(k.id, t.line + :spelling) AS spelling_id, p.id AS protocol_id,
           coalesce(t.lab_id, :lab) AS lab
    FROM staged_run t CROSS JOIN known_protocol p LEFT JOIN known_spelling k ON k.number = t.line
    WHERE t.run BETWEEN :first AND :last AND p.number = t.protocol"""
UNKNOWN_RUNS = f"""{RUNS} AND NOT EXISTS (SELECT 1 FROM known_run n WHERE n.number = t.run)"""


@dataclass(frozen=True)
class Staged:
    """A source whose `line` and `run` numbers lie from `first` to `last`."""

    records: Records
    first: int
    last: int


def stage(session: Session, sources: Sequence[Records], progress: Progress) -> list[Staged]:
    staged = [Staged(each, n * SPAN, (n + 1) * SPAN - 1) for n, each in enumerate(sources)]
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
    batches = (
        (table, batch.with_columns(pl.col("^(line|run)$") + first))
        for table, spool, first in spools
        for batch in spool
    )
    fill(session, batches, sum(spool.n_rows for _, spool, _ in spools), progress)
    if len(staged) > 1:  # or each source's merge would read the rows of all
        session.execute("CREATE INDEX staged_alias_line ON staged_alias (line)")
        session.execute("CREATE INDEX staged_value_run ON staged_value (run)")
        session.execute("CREATE INDEX staged_curve_run ON staged_curve (run)")
    return staged


def fill(
    session: Session, batches: Iterable[tuple[str, pl.DataFrame]], total: int, progress: Progress
) -> None:
    """Create the tables, and put each batch in the one that it names."""
    for table, columns in _TABLES.items():
        columns = columns.format(id=_ID[session.connection.dialect.name])
        session.execute(f"CREATE TEMPORARY TABLE {table} ({columns})")
    done = 0
    for table, batch in batches:
        session.append(table, batch)
        done += len(batch)
        progress("Staging", done, max(total, 1))
    session.analyze(*_TABLES)
