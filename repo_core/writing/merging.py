"""Move staged rows into the repository, inside the caller's transaction."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.writing import known_runs
from nasrepo.repo_core.writing.conflicts import DIFFER
from nasrepo.repo_core.writing.records import Records
from nasrepo.repo_core.writing.staging import RUNS, UNKNOWN_RUNS, Parameters

# A new architecture, spelling or run takes its staged number plus an offset as its id, so whatever
# refers to it needs no look-up. Only rows that were stored before are listed in `known_...`.
# CROSS JOIN fixes SQLite's loop order.
_CELLS = """
    SELECT c.*, coalesce(k.id, c.line + :architecture) AS architecture_id
    FROM staged_cell c LEFT JOIN known_architecture k ON k.number = c.line
    WHERE c.line BETWEEN :first AND :last"""
_VALUES = """
    SELECT coalesce(k.id, v.run + :run) AS run_id, e.id AS metric_id, v.value, v.tolerance,
           v.n_runs, v.line - :first AS source_row, coalesce(v.import_id, :import_id) AS import_id
    FROM staged_value v CROSS JOIN known_metric e LEFT JOIN known_run k ON k.number = v.run
    WHERE v.run BETWEEN :first AND :last AND e.number = v.metric"""
_ADD = {
    "architecture": """
        (id, key, space_id, n_vertices, n_edges, operations, edges, depth, width, shortest_path,
         n_paths)
        SELECT line + :architecture, key, coalesce(space_id, :space), length(operations),
               length(edges) / 3, operations, edges, depth, width, shortest_path, n_paths
        FROM staged_cell WHERE line BETWEEN :first AND :last""",
    "spelling": f"""
        (id, architecture_id, digest, text, import_id)
        SELECT line + :spelling, architecture_id, digest, spelling, coalesce(import_id, :import_id)
        FROM ({_CELLS}) c
        WHERE NOT EXISTS (SELECT 1 FROM known_spelling k WHERE k.number = c.line)""",
    "alias": """
        (spelling_id, scheme, name, import_id)
        SELECT coalesce(k.id, n.line + :spelling), n.scheme, n.name,
               coalesce(n.import_id, :import_id)
        FROM staged_alias n LEFT JOIN known_spelling k ON k.number = n.line
        WHERE n.line BETWEEN :first AND :last""",
    "run": f"""
        (id, spelling_id, protocol_id, lab_id, replicate, seed, is_mean, ordinal, failure,
         environment)
        SELECT run + :run, spelling_id, protocol_id, lab, replicate, seed, is_mean, ordinal,
               failure, environment
        FROM ({UNKNOWN_RUNS}) t WHERE true""",
    "measurement": f"""
        (run_id, metric_id, import_id, value, tolerance, n_runs, source_row)
        SELECT run_id, metric_id, import_id, value, tolerance, n_runs, source_row
        FROM ({_VALUES}) v WHERE true""",
    "curve": """
        (run_id, import_id, shape, points)
        SELECT coalesce(k.id, c.run + :run), coalesce(c.import_id, :import_id), c.shape, c.points
        FROM staged_curve c LEFT JOIN known_run k ON k.number = c.run
        WHERE c.run BETWEEN :first AND :last""",
    "curve_shape": """
        (import_id, shape, position, metric_id, epoch)
        SELECT coalesce(h.import_id, :import_id), h.shape, h.position, e.id, h.epoch
        FROM staged_shape h CROSS JOIN known_metric e
        WHERE h.line BETWEEN :first AND :last AND e.number = h.metric""",
}
_FIND = {
    "architecture": """
        SELECT c.line, a.id FROM staged_cell c CROSS JOIN nr_architecture a
        WHERE c.line BETWEEN :first AND :last AND a.key = c.key""",
    "spelling": f"""
        SELECT c.line, s.id FROM ({_CELLS}) c CROSS JOIN nr_spelling s
        WHERE s.architecture_id = c.architecture_id AND s.digest = c.digest""",
    "run": f"""
        SELECT t.run, r.id FROM ({RUNS}) t CROSS JOIN nr_run r
        WHERE r.spelling_id = t.spelling_id AND r.protocol_id = t.protocol_id
          AND r.lab_id = t.lab AND r.replicate = t.replicate""",
}
_COUNT_SHARED_VALUES = """
    SELECT count(*)
    FROM (SELECT DISTINCT id FROM known_run WHERE number BETWEEN :first AND :last) k
         CROSS JOIN nr_measurement m
    WHERE m.run_id = k.id AND m.import_id = :import_id AND EXISTS (
        SELECT 1 FROM nr_standing_measurement o
        WHERE o.run_id = m.run_id AND o.metric_id = m.metric_id AND o.import_id <> m.import_id)"""

_COUNT_RETRACTED_RUNS = """
    SELECT count(DISTINCT id) FROM known_run
    WHERE number BETWEEN :first AND :last
      AND id IN (SELECT run_id FROM nr_standing_retraction WHERE run_id IS NOT NULL)"""
_CONFLICTS = f"""
    SELECT v.line - :first AS line, v.value, m.value AS stored, m.source_row AS stored_line,
           e.name AS metric, r.replicate, i.digest, i.source
    FROM staged_value v CROSS JOIN known_run k CROSS JOIN known_metric n
         CROSS JOIN nr_standing_measurement m CROSS JOIN nr_import i CROSS JOIN nr_metric e
         CROSS JOIN nr_run r
    WHERE v.run BETWEEN :first AND :last AND k.number = v.run AND n.number = v.metric
      AND m.run_id = k.id AND m.metric_id = n.id AND {DIFFER}
      AND i.id = m.import_id AND e.id = n.id AND r.id = k.id
    ORDER BY 1, 5, 7 LIMIT 1000"""
_ROWS_WORTH_ANALYZING = 1000


@dataclass(frozen=True)
class Added:
    """What a merge added to the repository."""

    architectures: int = 0
    spellings: int = 0
    runs: int = 0
    values: int = 0


def merge_rows(
    session: Session,
    ids: Parameters,
    n_cells: int,
    n_runs: int,
    progress: Progress,
    *,
    look_first: bool = False,
    table: Records | None = None,
) -> Added:
    """Add the staged rows from `first` to `last` that are new, and note the offsets in `ids`.

    `ids` also has the `space`, `lab` and `import_id` of the rows that state none. `look_first`
    keeps stored spellings and runs out of the INSERT, where a server would refuse another lab's.
    `table` has the staged records if they are a table's, whose runs are also known by value.
    """
    staged = {"architecture": n_cells, "spelling": n_cells, "run": n_runs}
    for kind in staged:
        last = session.execute(f"SELECT max(id) FROM nr_{kind}").scalar()
        ids[kind] = (last or 0) + 1 - ids["first"]
    added: dict[str, int] = {}
    for done, (kind, rows) in enumerate(_ADD.items()):
        progress("Merging", done, len(_ADD))
        found = 0
        meets_runs = kind == "run" and added["spelling"] < n_cells
        if meets_runs or (look_first and kind in staged):
            _find(session, kind, ids)
        if meets_runs:
            if table is not None:
                known_runs.match_by_value(session, ids, table)
            known_runs.pair_by_ordinal(session, ids)
            query = "SELECT count(*) FROM known_run WHERE number BETWEEN :first AND :last"
            found = session.execute(query, **ids).scalar_one()
        statement = f"INSERT INTO nr_{kind} {rows} ON CONFLICT DO NOTHING"
        added[kind] = session.execute(statement, **ids).rowcount
        if added[kind] >= _ROWS_WORTH_ANALYZING:
            session.analyze(f"nr_{kind}")
        if kind in staged and added[kind] + found < staged[kind]:
            _find(session, kind, ids)
    if added["run"] < n_runs:
        known_runs.name_by_seed(session, ids)
    return Added(*(added[kind] for kind in ("architecture", "spelling", "run", "measurement")))


def make_known(session: Session, kind: str, ids: Mapping[int, int]) -> None:
    """Record which stored protocol or metric each staged number stands for."""
    session.execute(f"DELETE FROM known_{kind}")
    session.append(f"known_{kind}", pl.DataFrame({"number": list(ids), "id": list(ids.values())}))
    session.analyze(f"known_{kind}")


def stored_ids(session: Session, kind: str, ids: Parameters, count: int) -> Array:
    """The id that each staged spelling or run has after `merge_rows`, if they count from 0."""
    known = session.frame(f"SELECT * FROM known_{kind}", {"number": pl.Int64, "id": pl.Int64})
    stored = np.arange(count) + ids[kind]
    stored[known["number"].to_numpy()] = known["id"].to_numpy()
    return stored


def conflicts_with_stored(session: Session, ids: Parameters) -> pl.DataFrame:
    """The staged values that differ from a standing one."""
    return session.rows(_CONFLICTS, **ids)


def count_shared_values(session: Session, ids: Parameters) -> int:
    """How many of the import's values another supplies too."""
    return session.execute(_COUNT_SHARED_VALUES, **ids).scalar_one()


def count_retracted_runs(session: Session, ids: Parameters) -> int:
    return session.execute(_COUNT_RETRACTED_RUNS, **ids).scalar_one()


def _find(session: Session, kind: str, ids: Parameters) -> None:
    session.execute(f"INSERT INTO known_{kind} {_FIND[kind]} ON CONFLICT DO NOTHING", **ids)
    session.analyze(f"known_{kind}")
