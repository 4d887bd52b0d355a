"""Staged runs that are stored already under another name. They join the table `known_run`."""

import polars as pl

from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.metrics import FRACTION
from nasrepo.repo_core.writing import run_matching
from nasrepo.repo_core.writing.conflicts import DIFFER
from nasrepo.repo_core.writing.records import Records
from nasrepo.repo_core.writing.staging import RUNS, UNKNOWN_RUNS, Parameters

_DIFFERS = f"CASE WHEN {DIFFER} THEN 1 ELSE 0 END"
# A benchmark's file gives seeds that tables made from it have lost. Its second seed and a
# table's second run are one run if their accuracies (or else their other results) agree,
# whichever is imported first and whatever has been retracted.
_PAIR_BY_ORDINAL = [
    f"""
    INSERT INTO paired_run SELECT t.run, r.id FROM ({UNKNOWN_RUNS}) t CROSS JOIN nr_run r
    WHERE r.spelling_id = t.spelling_id AND r.protocol_id = t.protocol_id AND r.lab_id = t.lab
      AND {pairing} ON CONFLICT DO NOTHING"""
    for pairing in ("r.replicate = t.ordinal", "r.ordinal = t.replicate")
]
_KEEP_AGREEING = f"""
    INSERT INTO known_run SELECT p.number, p.id
    FROM staged_value v CROSS JOIN paired_run p CROSS JOIN known_metric k
         CROSS JOIN nr_metric e CROSS JOIN nr_measurement m
    WHERE v.run BETWEEN :first AND :last AND p.number = v.run AND k.number = v.metric
      AND e.id = k.id AND NOT e.is_cost AND m.run_id = p.id AND m.metric_id = e.id
    GROUP BY 1, 2, v.import_id, m.import_id
    HAVING coalesce(max(CASE WHEN e.unit = '{FRACTION}' THEN {_DIFFERS} END), max({_DIFFERS})) = 0
    ON CONFLICT DO NOTHING"""
# A pull brings some runs only because a retraction or a dataset names them.
_KEEP_EMPTY = """
    INSERT INTO known_run SELECT number, id FROM (
        SELECT number FROM paired_run WHERE number BETWEEN :first AND :last
        EXCEPT SELECT run FROM staged_value WHERE run BETWEEN :first AND :last
        EXCEPT SELECT run FROM staged_curve WHERE run BETWEEN :first AND :last
    ) e JOIN paired_run USING (number) WHERE true
    ON CONFLICT DO NOTHING"""
# With `UPDATE ... FROM` a join, SQLite reads the join once for each stored run.
_NAME_BY_SEED = """
    WITH named AS MATERIALIZED (
        SELECT k.id, t.replicate, t.seed, t.ordinal FROM staged_run t CROSS JOIN known_run k
        WHERE t.run BETWEEN :first AND :last AND t.ordinal IS NOT NULL AND k.number = t.run)
    UPDATE nr_run SET replicate = n.replicate, seed = n.seed, ordinal = n.ordinal
    FROM named n WHERE nr_run.id = n.id AND nr_run.ordinal IS NULL"""

# The spellings of which a table's rows may be other runs than their names say: a row seems new
# while a stored run is left over, or a row without a seed differs from its namesake.
_OF_STANDING_IMPORT = """(m.import_id = :import_id
    OR m.import_id NOT IN (SELECT import_id FROM nr_retracted_import))"""
_FIND_UNCLEAR = [
    f"""
    INSERT INTO unclear_cell SELECT DISTINCT spelling_id, protocol_id FROM (
        SELECT spelling_id, protocol_id, is_mean, count(DISTINCT n.id) AS named,
               count(*) - count(seed) AS unseeded
        FROM ({RUNS} AND k.id IS NOT NULL) t LEFT JOIN known_run n ON n.number = t.run
        GROUP BY 1, 2, 3 HAVING count(n.id) < count(*)
    ) c WHERE (
        SELECT count(*) > c.named AND (count(r.seed) < count(*) OR c.unseeded > 0) FROM nr_run r
        WHERE r.spelling_id = c.spelling_id AND r.protocol_id = c.protocol_id AND r.lab_id = :lab
          AND r.is_mean = c.is_mean)""",
    f"""
    INSERT INTO unclear_cell SELECT DISTINCT r.spelling_id, r.protocol_id
    FROM staged_value v CROSS JOIN known_run k CROSS JOIN known_metric e
         CROSS JOIN nr_measurement m CROSS JOIN nr_run r
    WHERE v.run BETWEEN :first AND :last AND k.number = v.run AND e.number = v.metric
      AND m.run_id = k.id AND m.metric_id = e.id AND {DIFFER} AND {_OF_STANDING_IMPORT}
      AND r.id = m.run_id AND r.seed IS NULL
    ON CONFLICT DO NOTHING""",
]
_UNCLEAR_RUNS = """
    SELECT t.run - {first} AS run, u.spelling_id, u.protocol_id, t.replicate,
           CAST(t.is_mean AS INT) AS is_mean
    FROM staged_run t CROSS JOIN known_spelling s CROSS JOIN known_protocol p
         CROSS JOIN unclear_cell u
    WHERE t.run BETWEEN {first} AND {last} AND s.number = t.line AND p.number = t.protocol
      AND u.spelling_id = s.id AND u.protocol_id = p.id"""
_STORED_RUNS = """
    SELECT r.id AS run, r.spelling_id, r.protocol_id, r.replicate, CAST(r.is_mean AS INT) AS is_mean
    FROM unclear_cell u CROSS JOIN nr_run r
    WHERE r.spelling_id = u.spelling_id AND r.protocol_id = u.protocol_id AND r.lab_id = {lab}"""
_STORED_VALUES = f"""
    SELECT r.run, m.import_id, m.metric_id, m.value, m.tolerance
    FROM ({_STORED_RUNS}) r CROSS JOIN nr_measurement m
    WHERE m.run_id = r.run AND {_OF_STANDING_IMPORT.replace(":import_id", "{import_id}")}"""
_APPLY_MATCHES = [
    "DELETE FROM known_run WHERE number IN (SELECT number FROM matched_run)",
    "INSERT INTO known_run SELECT number, id FROM matched_run WHERE id IS NOT NULL",
    """UPDATE staged_run
       SET (replicate, ordinal) = (SELECT replicate, ordinal FROM matched_run WHERE number = run)
       WHERE run IN (SELECT number FROM matched_run)""",
    "DELETE FROM matched_run",
    "DELETE FROM unclear_cell",
]


def pair_by_ordinal(session: Session, ids: Parameters) -> None:
    if sum(session.execute(statement, **ids).rowcount for statement in _PAIR_BY_ORDINAL):
        session.analyze("paired_run")
        session.execute(_KEEP_AGREEING, **ids)
        session.execute(_KEEP_EMPTY, **ids)
        session.analyze("known_run")


def match_by_value(session: Session, ids: Parameters, table: Records) -> None:
    """Recognise the runs of a table that was sorted, or has gained or lost its seeds."""
    if not table.values.n_rows:
        return
    if not sum(session.execute(statement, **ids).rowcount for statement in _FIND_UNCLEAR):
        return
    session.analyze("unclear_cell")
    new, stored = (
        session.frame(query.format(**ids), run_matching.RUN)
        for query in (_UNCLEAR_RUNS, _STORED_RUNS)
    )
    metrics = session.rows("SELECT number AS metric, id AS metric_id FROM known_metric ORDER BY 1")
    metrics = metrics.with_columns(is_cost=pl.Series(each.is_cost for each in table.metrics))
    values = table.values.read("run", "metric", "value", "tolerance")
    parts = [
        batch.cast({"run": pl.Int64, "metric": pl.Int64}).join(new, on="run") for batch in values
    ]
    stored = stored.join(session.frame(_STORED_VALUES.format(**ids), run_matching.VALUE), on="run")
    matched = run_matching.match(pl.concat(parts).join(metrics, on="metric"), stored)
    session.append(
        "matched_run", matched.with_columns(pl.col("number") + ids["first"]).sort("number")
    )
    session.analyze("matched_run")
    for statement in _APPLY_MATCHES:
        session.execute(statement)
    session.analyze("known_run")


def name_by_seed(session: Session, ids: Parameters) -> None:
    """A stored run without a seed takes that of the staged run that it turned out to be."""
    session.execute(_NAME_BY_SEED, **ids)
