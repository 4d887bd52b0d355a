"""A new version of an imported file: which imports it replaces, and which rows it has lost."""

import json
import shlex
from collections.abc import Collection, Sequence
from pathlib import PurePath
from typing import Any

import polars as pl

from nasrepo.repo_core.db.database import Session, id_list
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.writing import retractions
from nasrepo.repo_core.writing.conflicts import ConflictError
from nasrepo.repo_core.writing.records import Provenance, Records
from nasrepo.repo_core.writing.staging import Parameters

Sources = Sequence[tuple[Provenance, Records]]

_SHOWN = 10
_RUN = ["digest", "protocol", "replicate"]
_SIZES = {"params", "flops"}
_RUNS_OF_IMPORTS = """
    SELECT m.import_id, s.digest, p.name AS protocol, t.name AS task, r.replicate
    FROM (SELECT DISTINCT run_id, import_id FROM nr_measurement WHERE import_id IN ({})) m
         CROSS JOIN nr_run r CROSS JOIN nr_spelling s CROSS JOIN nr_protocol p CROSS JOIN nr_task t
    WHERE r.id = m.run_id AND s.id = r.spelling_id AND p.id = r.protocol_id AND t.id = p.task_id"""

_METRICS = """
    SELECT c.import_id, e.name FROM nr_coverage c JOIN nr_metric e ON e.id = c.metric_id
    WHERE c.import_id IN ({})"""

_NAMESAKES = """
    SELECT id, digest, sha256, n_rows, mapping FROM nr_import
    WHERE source = :source AND lab_id = :lab AND id > :after
      AND id NOT IN (SELECT import_id FROM nr_retracted_import) ORDER BY id DESC"""

# The earlier imports' values of the runs that the new import has too, and whether it has each.
_OF_SHARED_RUNS = """
    SELECT m.import_id, count(DISTINCT m.source_row) AS n_rows, count(n.run_id) AS kept,
           count(*) - count(n.run_id) AS dropped
    FROM ({runs}) k CROSS JOIN nr_measurement m
         LEFT JOIN nr_measurement n
           ON n.run_id = m.run_id AND n.metric_id = m.metric_id AND n.import_id = :import_id
    WHERE m.run_id = k.id AND m.import_id IN ({imports}) GROUP BY 1"""
_STAGED_RUNS = "SELECT DISTINCT id FROM known_run WHERE number BETWEEN :first AND :last"
_STORED_RUNS = "SELECT DISTINCT run_id AS id FROM nr_measurement WHERE import_id = :import_id"

# A failure may give way to a result. A column that is not read now says nothing of its rows.
_DROPPED = """
    SELECT DISTINCT m.import_id, m.source_row, s.text AS spelling
    FROM nr_standing_measurement m CROSS JOIN nr_run r CROSS JOIN nr_spelling s
    WHERE m.import_id IN ({}) AND r.id = m.run_id AND s.id = r.spelling_id AND r.failure IS NULL
      AND m.metric_id IN (SELECT metric_id FROM nr_coverage WHERE import_id = :import_id)
      AND NOT EXISTS (
        SELECT 1 FROM nr_measurement n
        WHERE n.run_id = m.run_id AND n.metric_id = m.metric_id AND n.import_id = :import_id)
    ORDER BY 1 DESC, 2 LIMIT 1000"""


def replaced_by(session: Session, name: str, sources: Sources) -> list[Any]:
    """The standing imports that `name` means: the one with this id, or the earlier versions of
    the file of this name. Other files may have had the name too."""
    lab, digests = sources[0][0].lab, {origin.digest for origin, _ in sources}
    if not retractions.imports_named(session, name):
        name = PurePath(name).name  # imports keep no folders
    fitting = [row for row in retractions.imports_named(session, name) if row.lab == lab]
    named = [row for row in fitting if row.digest not in digests]
    is_repeat = any(row.digest in digests and not row.retracted for row in fitting)
    if not named:
        raise NasrepoError(
            f"The lab {quote(lab)} has no other import {quote(name)} to replace. "
            "List them with `nasrepo log`."
        )
    standing = [row for row in named if not row.retracted]
    namesakes = [(origin, records) for origin, records in sources if origin.source == name]
    if not standing or (len(standing) == 1 and not namesakes):
        return standing
    versions = _versions(session, standing, namesakes or sources, is_repeat)
    if not versions and not is_repeat:
        choices = "".join(
            f"\n  {row.digest}  {row.created_at[:16].replace('T', ' ')}, {row.n_rows:,} rows"
            for row in standing[-_SHOWN:]
        )
        raise NasrepoError(
            f"It is unclear which import of {quote(name)}, if any, these rows correct:{choices}\n"
            "Give --replaces its id, or leave --replaces out if the rows are new."
        )
    return [row for row in standing if row.id in versions]


def _versions(
    session: Session, imports: Sequence[Any], sources: Sources, is_repeat: bool
) -> set[int]:
    """The imports that clearly hold the same results as the sources; none, if that is unclear.

    With `is_repeat`, the command has run before, and has replaced those that only resemble them.
    """
    schema = {"import_id": pl.Int64} | dict.fromkeys((*_RUN[:2], "task", _RUN[2]), pl.String)
    old = session.frame(_RUNS_OF_IMPORTS.format(id_list(row.id for row in imports)), schema)
    new = pl.concat([old.drop("import_id").clear(), *(_runs(records) for _, records in sources)])

    def shares(others: pl.DataFrame, on: list[str]) -> dict[int, float]:
        sizes = dict(old.group_by("import_id").len().iter_rows())
        shared = old.join(others, on=on, how="semi").group_by("import_id").len()
        return {number: count / sizes[number] for number, count in shared.iter_rows()}

    def within(numbers: Collection[int]) -> set[int]:
        theirs = old.filter(pl.col("import_id").is_in(numbers))
        return {number for number, share in shares(theirs, _RUN).items() if share == 1}

    alike = _with_same_metrics(session, imports, sources)
    by_run = {number: share for number, share in shares(new, _RUN).items() if number in alike}
    found = set(by_run)
    if len(found) > 1 and min(by_run.values()) < 0.5:
        largest = max((row for row in imports if row.id in found), key=lambda row: row.n_rows)
        if not found <= within([largest.id]):  # they are not stages of one growing file
            return set()
    if not found:  # the correction changes the runs' seeds, protocol or metric
        contents = {origin.sha256 for origin, _ in sources}
        found = {row.id for row in imports if row.sha256 in contents}
        found = found or set(shares(new, ["digest", "task"]))
        if len(found) != 1 or is_repeat:
            return set()
    # A yet earlier version may have only rows that are deleted now.
    return found if alike <= found else found | (within(found) & alike)


def _with_same_metrics(session: Session, imports: Sequence[Any], sources: Sources) -> set[int]:
    """The imports that share a metric with the sources.

    Sizes such as `params` come with all kinds of results, so they count only for an import that has
    no other metric.
    """
    metrics: dict[int, set[str]] = {row.id: set() for row in imports}
    for number, name in session.execute(_METRICS.format(id_list(metrics))):
        metrics[number].add(name)
    new = {metric.name for _, records in sources for metric in records.metrics}
    return {number for number, names in metrics.items() if (names - _SIZES or names) & new}


def _runs(records: Records) -> pl.DataFrame:
    protocols = pl.DataFrame(
        [(number, each.name, each.task) for number, each in enumerate(records.protocols)],
        {"number": pl.Int64, "name": pl.String, "task": pl.String},
        orient="row",
    )
    if not records.runs.n_rows:
        return pl.DataFrame(
            schema=dict.fromkeys(("digest", "protocol", "task", _RUN[2]), pl.String)
        )
    return (
        pl.concat(records.runs.read("line", "protocol", "replicate"))
        .join(pl.concat(records.cells.read("line", "digest")), on="line")
        .join(protocols, left_on=pl.col("protocol").cast(pl.Int64), right_on="number")
        .select("digest", pl.col("name").alias("protocol"), "task", "replicate")
    )


def refuse_dropped_rows(
    session: Session,
    origin: Provenance,
    ids: Parameters,
    companions: Collection[str],
    *,
    is_staged: bool,
) -> None:
    """Refuse a file that repeats some of an earlier version's results and lacks others.

    Those may have been deleted as wrong, or only left out. `companions` are the ids of the imports
    that come in together with it. A file that is not staged is stored already, and is checked
    because it may have gone back from a later version.
    """
    after = 0 if is_staged else ids["import_id"]
    namesakes = {
        row.id: row
        for row in session.execute(_NAMESAKES, source=origin.source, lab=ids["lab"], after=after)
        if row.digest not in companions and _reads_same_rows(row, origin)
    }
    if not namesakes:
        return
    runs = _STAGED_RUNS if is_staged else _STORED_RUNS
    # Only where the shared runs do not account for all is the rest of the import looked at.
    versions = [number for number, row in namesakes.items() if row.sha256 == origin.sha256] + [
        row.import_id
        for row in session.execute(
            _OF_SHARED_RUNS.format(runs=runs, imports=id_list(namesakes)), **ids
        )
        if row.kept and (row.dropped or row.n_rows < namesakes[row.import_id].n_rows)
    ]
    dropped = session.execute(_DROPPED.format(id_list(versions)), **ids).all() if versions else []
    if not dropped:
        return
    latest = [row for row in dropped if row.import_id == dropped[0].import_id]
    rows = "".join(f"\n  row {row.source_row}: {row.spelling}" for row in latest[:_SHOWN])
    if len(latest) > _SHOWN:
        rows += "\n  and more"
    raise ConflictError(
        f"{origin.source} is a version of import "
        f"{namesakes[latest[0].import_id].digest}, but the results of "
        f"these rows are missing now:{rows}\n"
        f"If they were deleted as wrong, add --replaces {shlex.quote(origin.source)}. "
        "If this file holds further runs, name them with --batch NAME. To keep the missing rows "
        "and add only what is new, give the file another name."
    )


def _reads_same_rows(stored: Any, origin: Provenance) -> bool:
    """Whether both imports read the same part of a file: its sheet, rows and columns."""
    old, new = json.loads(stored.mapping), json.loads(json.dumps(origin.mapping))
    if stored.sha256 != origin.sha256:
        return all(old.get(name) == new.get(name) for name in ("sheet", "only"))
    # The same content and options, of which more columns are read now.
    old_columns, new_columns = old.pop("columns", {}), new.pop("columns")
    return old == new and all(new_columns.get(name) == old_columns[name] for name in old_columns)
