"""Move one staged source into the repository, inside the caller's transaction."""

import json
from dataclasses import asdict, dataclass

import polars as pl

from repo_core import catalog, tables
from repo_core.database import Session, signature
from repo_core.errors import NasrepoError
from repo_core.progress import Progress
from repo_core.records import Provenance
from repo_core.staging import Staged

# CROSS JOIN fixes SQLite's loop order: staged rows outside, index look-ups inside. They come in
# the source's order, so all but two indexes are only appended to.
_ADD_ARCHITECTURES = """
    INSERT INTO nr_architecture (key, space_id, n_vertices, n_edges, operations, edges)
    SELECT key, :space, length(operations), length(edges) / 3, operations, edges
    FROM staged_cell WHERE line BETWEEN :first AND :last
    ON CONFLICT DO NOTHING"""
_ADD_SPELLINGS = """
    INSERT INTO nr_spelling (architecture_id, digest, text, import_id)
    SELECT a.id, c.digest, c.spelling, :import_id
    FROM staged_cell c CROSS JOIN nr_architecture a
    WHERE c.line BETWEEN :first AND :last AND a.key = c.key
    ON CONFLICT DO NOTHING"""
_FIND_SPELLINGS = """
    INSERT INTO staged_spelling (line, id)
    SELECT c.line, s.id
    FROM staged_cell c CROSS JOIN nr_architecture a CROSS JOIN nr_spelling s
    WHERE c.line BETWEEN :first AND :last AND a.key = c.key
      AND s.architecture_id = a.id AND s.digest = c.digest"""
_ADD_ALIASES = """
    INSERT INTO nr_alias (spelling_id, scheme, name, import_id)
    SELECT s.id, n.scheme, n.name, :import_id
    FROM staged_alias n CROSS JOIN staged_spelling s
    WHERE n.line BETWEEN :first AND :last AND s.line = n.line
    ON CONFLICT DO NOTHING"""
_ADD_RUNS = """
    INSERT INTO nr_run (spelling_id, protocol_id, lab_id, replicate, seed, is_mean)
    SELECT s.id, p.id, :lab, t.replicate, t.seed, t.is_mean
    FROM staged_run t CROSS JOIN staged_spelling s CROSS JOIN staged_protocol p
    WHERE t.run BETWEEN :first AND :last AND s.line = t.line AND p.protocol = t.protocol
    ON CONFLICT DO NOTHING"""
_VALUES = """
    SELECT r.id AS run_id, e.id AS metric_id, v.value, v.tolerance, v.n_runs,
           t.line - :first AS source_row
    FROM staged_value v CROSS JOIN staged_run t CROSS JOIN staged_spelling s
         CROSS JOIN staged_protocol p CROSS JOIN staged_metric e CROSS JOIN nr_run r
    WHERE v.run BETWEEN :first AND :last AND t.run = v.run AND s.line = t.line
      AND p.protocol = t.protocol AND e.metric = v.metric AND r.spelling_id = s.id
      AND r.protocol_id = p.id AND r.lab_id = :lab AND r.replicate = t.replicate"""
_ADD_VALUES = f"""
    INSERT INTO nr_measurement (run_id, metric_id, import_id, value, tolerance, n_runs, source_row)
    SELECT run_id, metric_id, :import_id, value, tolerance, n_runs, source_row
    FROM ({_VALUES}) v WHERE true
    ON CONFLICT DO NOTHING"""
_COUNT_NEW_VALUES = """
    SELECT count(*) FROM nr_measurement m
    WHERE m.import_id = :import_id AND NOT EXISTS (
        SELECT 1 FROM nr_standing_measurement o
        WHERE o.run_id = m.run_id AND o.metric_id = m.metric_id AND o.import_id <> m.import_id)"""
# Two values agree if they do at the coarser one's precision.
_CONFLICTS = f"""
    SELECT v.source_row AS line, v.value, m.value AS stored, m.source_row AS stored_line,
           e.name AS metric, r.replicate, i.digest, i.source
    FROM ({_VALUES}) v CROSS JOIN nr_standing_measurement m
         CROSS JOIN nr_import i CROSS JOIN nr_metric e CROSS JOIN nr_run r
    WHERE m.run_id = v.run_id AND m.metric_id = v.metric_id
      AND abs(v.value - m.value) > v.tolerance + 1e-12 * abs(v.value)
      AND abs(v.value - m.value) > m.tolerance + 1e-12 * abs(v.value)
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
    ids = _register(session, origin, source)
    steps = (
        (_ADD_ARCHITECTURES, "nr_architecture"),
        (_ADD_SPELLINGS, "nr_spelling"),
        (_FIND_SPELLINGS, "staged_spelling"),
        (_ADD_ALIASES, "nr_alias"),
        (_ADD_RUNS, "nr_run"),
        (_ADD_VALUES, "nr_measurement"),
    )
    added = {}
    for done, (statement, table) in enumerate(steps):
        progress("Merging", done, len(steps))
        added[table] = session.execute(statement, **ids).rowcount
        if added[table] >= _ROWS_WORTH_ANALYZING:
            session.analyze(table)

    values = added["nr_measurement"]
    if added["nr_run"] < source.records.runs.n_rows:  # only a run met before can conflict
        _refuse_conflicts(session.rows(_CONFLICTS, **ids), origin)
        values = session.execute(_COUNT_NEW_VALUES, **ids).scalar_one()
    progress("Merging", len(steps), len(steps))
    return Added(added["nr_architecture"], added["nr_spelling"], added["nr_run"], values)


def _register(session: Session, origin: Provenance, source: Staged) -> dict[str, int]:
    """Store the import with its lab, space, protocols and metrics; return the merge's parameters."""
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
        n_rows=records.cells.n_rows,
        **signature(),
    )
    protocols = [catalog.protocol_id(session, protocol) for protocol in records.protocols]
    metrics = [session.id_of(tables.metric, **asdict(metric)) for metric in records.metrics]
    for kind, ids in (("protocol", protocols), ("metric", metrics)):
        session.execute(f"DELETE FROM staged_{kind}")
        session.append(f"staged_{kind}", pl.DataFrame({kind: range(len(ids)), "id": ids}))
    session.analyze("staged_protocol", "staged_metric")
    for protocol, metric in records.coverage:
        session.execute(
            "INSERT INTO nr_coverage VALUES (:import_id, :protocol, :metric) ON CONFLICT DO NOTHING",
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
