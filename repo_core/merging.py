"""Move one staged source into the repository, inside the caller's transaction."""

import json
from dataclasses import asdict, dataclass

import polars as pl

from repo_core import catalog, tables
from repo_core.database import Session
from repo_core.errors import NasrepoError
from repo_core.metrics import FRACTION
from repo_core.progress import Progress
from repo_core.records import Provenance
from repo_core.staging import Staged

# A new architecture, spelling or run takes its staged number plus an offset as its id, so whatever
# refers to it needs no look-up. Only rows that were stored before are listed in `known_...`.
# CROSS JOIN fixes SQLite's loop order.
_CELLS = """
    SELECT c.*, coalesce(k.id, c.line + :architecture) AS architecture_id
    FROM staged_cell c LEFT JOIN known_architecture k ON k.number = c.line
    WHERE c.line BETWEEN :first AND :last"""
_RUNS = """
    SELECT t.*, coalesce(k.id, t.line + :spelling) AS spelling_id, p.id AS protocol_id
    FROM staged_run t CROSS JOIN known_protocol p LEFT JOIN known_spelling k ON k.number = t.line
    WHERE t.run BETWEEN :first AND :last AND p.number = t.protocol"""
_VALUES = """
    SELECT coalesce(k.id, v.run + :run) AS run_id, e.id AS metric_id, v.value, v.tolerance,
           v.n_runs, v.line - :first AS source_row
    FROM staged_value v CROSS JOIN known_metric e LEFT JOIN known_run k ON k.number = v.run
    WHERE v.run BETWEEN :first AND :last AND e.number = v.metric"""
_ADD = {
    "architecture": """
        (id, key, space_id, n_vertices, n_edges, operations, edges, depth, width, shortest_path,
         n_paths)
        SELECT line + :architecture, key, :space, length(operations), length(edges) / 3,
               operations, edges, depth, width, shortest_path, n_paths
        FROM staged_cell WHERE line BETWEEN :first AND :last""",
    "spelling": f"""
        (id, architecture_id, digest, text, import_id)
        SELECT line + :spelling, architecture_id, digest, spelling, :import_id
        FROM ({_CELLS}) c WHERE true""",
    "alias": """
        (spelling_id, scheme, name, import_id)
        SELECT coalesce(k.id, n.line + :spelling), n.scheme, n.name, :import_id
        FROM staged_alias n LEFT JOIN known_spelling k ON k.number = n.line
        WHERE n.line BETWEEN :first AND :last""",
    "run": f"""
        (id, spelling_id, protocol_id, lab_id, replicate, seed, is_mean, ordinal, failure,
         environment)
        SELECT run + :run, spelling_id, protocol_id, :lab, replicate, seed, is_mean, ordinal,
               failure, environment
        FROM ({_RUNS}) t WHERE NOT EXISTS (SELECT 1 FROM known_run k WHERE k.number = t.run)""",
    "measurement": f"""
        (run_id, metric_id, import_id, value, tolerance, n_runs, source_row)
        SELECT run_id, metric_id, :import_id, value, tolerance, n_runs, source_row
        FROM ({_VALUES}) v WHERE true""",
    "curve": """
        (run_id, import_id, shape, points)
        SELECT coalesce(k.id, c.run + :run), :import_id, c.shape, c.points
        FROM staged_curve c LEFT JOIN known_run k ON k.number = c.run
        WHERE c.run BETWEEN :first AND :last""",
    "curve_shape": """
        (import_id, shape, position, metric_id, epoch)
        SELECT :import_id, h.shape, h.position, e.id, h.epoch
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
        SELECT t.run, r.id FROM ({_RUNS}) t CROSS JOIN nr_run r
        WHERE r.spelling_id = t.spelling_id AND r.protocol_id = t.protocol_id
          AND r.lab_id = :lab AND r.replicate = t.replicate""",
}
_COUNT_NEW_VALUES = """
    SELECT count(*) FROM nr_measurement m
    WHERE m.import_id = :import_id AND NOT EXISTS (
        SELECT 1 FROM nr_standing_measurement o
        WHERE o.run_id = m.run_id AND o.metric_id = m.metric_id AND o.import_id <> m.import_id)"""
# Two values agree if they do at the coarser one's precision.
_DIFFER = """abs(v.value - m.value) > v.tolerance + 1e-12 * abs(v.value)
         AND abs(v.value - m.value) > m.tolerance + 1e-12 * abs(v.value)"""
# A benchmark's file gives seeds that tables made from it have lost. Its second seed and a
# table's second run are one run if their accuracies agree, whichever is imported first.
_PAIR_BY_ORDINAL = f"""
    INSERT INTO paired_run SELECT t.run, r.id FROM ({_RUNS}) t CROSS JOIN nr_run r
    WHERE r.spelling_id = t.spelling_id AND r.protocol_id = t.protocol_id AND r.lab_id = :lab
      AND (r.replicate = t.ordinal OR r.ordinal = t.replicate)
      AND NOT EXISTS (
        SELECT 1 FROM nr_run o
        WHERE o.spelling_id = r.spelling_id AND o.protocol_id = r.protocol_id
          AND o.lab_id = :lab AND o.replicate = t.replicate)"""
_KEEP_AGREEING = f"""
    INSERT INTO known_run SELECT p.number, p.id
    FROM staged_value v CROSS JOIN paired_run p CROSS JOIN known_metric k
         CROSS JOIN nr_metric e CROSS JOIN nr_standing_measurement m
    WHERE v.run BETWEEN :first AND :last AND p.number = v.run AND k.number = v.metric
      AND e.id = k.id AND e.unit = '{FRACTION}' AND m.run_id = p.id AND m.metric_id = e.id
    GROUP BY 1, 2 HAVING count(*) FILTER (WHERE {_DIFFER}) = 0
    ON CONFLICT DO NOTHING"""
_NAME_BY_SEED = """
    UPDATE nr_run SET replicate = t.replicate, seed = t.seed, ordinal = t.ordinal
    FROM staged_run t CROSS JOIN known_run k
    WHERE t.run BETWEEN :first AND :last AND t.ordinal IS NOT NULL AND k.number = t.run
      AND nr_run.id = k.id AND nr_run.ordinal IS NULL"""
_CONFLICTS = f"""
    SELECT v.source_row AS line, v.value, m.value AS stored, m.source_row AS stored_line,
           e.name AS metric, r.replicate, i.digest, i.source
    FROM ({_VALUES}) v CROSS JOIN nr_standing_measurement m
         CROSS JOIN nr_import i CROSS JOIN nr_metric e CROSS JOIN nr_run r
    WHERE m.run_id = v.run_id AND m.metric_id = v.metric_id AND {_DIFFER}
      AND i.id = m.import_id AND e.id = v.metric_id AND r.id = v.run_id
    ORDER BY 1, 5, 7 LIMIT 1000"""
_CONFLICTS_SHOWN = 5
_ROWS_WORTH_ANALYZING = 1000


@dataclass(frozen=True)
class Added:
    """What an import added to the repository."""

    architectures: int = 0
    spellings: int = 0
    runs: int = 0
    values: int = 0


def merge(session: Session, origin: Provenance, source: Staged, progress: Progress) -> Added:
    ids, records = _register(session, origin, source), source.records
    staged = {"architecture": records.cells, "spelling": records.cells, "run": records.runs}
    for kind in staged:
        last = session.execute(f"SELECT max(id) FROM nr_{kind}").scalar()
        ids[kind] = (last or 0) + 1 - source.first
    added: dict[str, int] = {}
    for done, (kind, rows) in enumerate(_ADD.items()):
        progress("Merging", done, len(_ADD))
        if kind == "run" and added["spelling"] < records.cells.n_rows:
            _pair_by_ordinal(session, ids)
        statement = f"INSERT INTO nr_{kind} {rows} ON CONFLICT DO NOTHING"
        added[kind] = session.execute(statement, **ids).rowcount
        if added[kind] >= _ROWS_WORTH_ANALYZING:
            session.analyze(f"nr_{kind}")
        if kind in staged and added[kind] < staged[kind].n_rows:
            session.execute(f"INSERT INTO known_{kind} {_FIND[kind]} ON CONFLICT DO NOTHING", **ids)
            session.analyze(f"known_{kind}")

    if added["run"] < records.runs.n_rows:  # only a run met before can conflict
        session.execute(_NAME_BY_SEED, **ids)
        _refuse_conflicts(session.rows(_CONFLICTS, **ids), origin)
        added["measurement"] = session.execute(_COUNT_NEW_VALUES, **ids).scalar_one()
    return Added(added["architecture"], added["spelling"], added["run"], added["measurement"])


def _pair_by_ordinal(session: Session, ids: dict[str, int]) -> None:
    if session.execute(_PAIR_BY_ORDINAL, **ids).rowcount:
        session.analyze("paired_run")
        session.execute(_KEEP_AGREEING, **ids)
        session.analyze("known_run")


def _register(session: Session, origin: Provenance, source: Staged) -> dict[str, int]:
    """Store the import with its lab, space, protocols and metrics; return the parameters."""
    records = source.records
    lab, space = session.id_of(tables.lab, origin.lab), catalog.space_id(session, origin.space)
    known = session.execute("SELECT id FROM nr_import WHERE digest = :digest", digest=origin.digest)
    import_id = known.scalar() or session.insert(
        tables.import_,
        digest=origin.digest,
        lab_id=lab,
        space_id=space,
        source=origin.source,
        sha256=origin.sha256,
        mapping=json.dumps(origin.mapping, sort_keys=True),
        licence=origin.licence,
        citation=origin.citation,
        n_rows=records.n_rows,
        is_partial=False,
    )
    protocols = [catalog.protocol_id(session, protocol) for protocol in records.protocols]
    metrics = [session.id_of(tables.metric, **asdict(metric)) for metric in records.metrics]
    for kind, ids in (("protocol", protocols), ("metric", metrics)):
        session.execute(f"DELETE FROM known_{kind}")
        session.append(f"known_{kind}", pl.DataFrame({"number": range(len(ids)), "id": ids}))
    session.analyze("known_protocol", "known_metric")
    for protocol, metric in records.coverage:
        session.execute(
            "INSERT INTO nr_coverage VALUES (:import_id, :protocol, :metric) "
            "ON CONFLICT DO NOTHING",
            import_id=import_id,
            protocol=protocols[protocol],
            metric=metrics[metric],
        )
    bounds = {"first": source.first, "last": source.last}
    return {"lab": lab, "space": space, "import_id": import_id, **bounds}


def _refuse_conflicts(conflicts: pl.DataFrame, origin: Provenance) -> None:
    if conflicts.is_empty():
        return
    lines = []
    for row in conflicts.head(_CONFLICTS_SHOWN).iter_rows(named=True):
        other = f"row {row['stored_line']}"
        if row["digest"] != origin.digest:
            other = f"{row['source']}, {other} (import {row['digest']})"
        lines.append(
            f"{origin.source}, row {row['line']}: {row['metric']} is {row['value']}, which "
            f"conflicts with {row['stored']} for the same run ({row['replicate']}) in {other}."
        )
    if len(conflicts) > _CONFLICTS_SHOWN:
        lines.append("More values conflict.")
    earlier = sorted(set(conflicts["digest"]) - {origin.digest})
    if earlier:
        replaces = " ".join(f"--replaces {digest}" for digest in earlier)
        lines.append(
            "To store further runs, give them new seeds or name their batch with --batch NAME. "
            f"To correct the earlier import, add {replaces}."
        )
    else:
        lines.append("Give a further run its own seed, or delete the wrong row.")
    raise NasrepoError("\n".join(lines))
