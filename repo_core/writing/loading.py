"""Storing whole imports: in one transaction, never twice, and in place of those they replace."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from nasrepo.repo_core.db import catalog, tables
from nasrepo.repo_core.db.database import Database, Session
from nasrepo.repo_core.errors import NoRepositoryError
from nasrepo.repo_core.progress import Progress, note
from nasrepo.repo_core.writing import corrections, merging, retractions, searches
from nasrepo.repo_core.writing.conflicts import Conflict, ConflictError
from nasrepo.repo_core.writing.merging import Added
from nasrepo.repo_core.writing.records import Provenance, Records
from nasrepo.repo_core.writing.retractions import Target
from nasrepo.repo_core.writing.staging import Parameters, Staged, stage

_CONFLICTS_SHOWN = 5
_MADE_HERE = "UPDATE nr_import SET is_pulled = false WHERE id = :id AND is_pulled"


@dataclass(frozen=True)
class Loaded:
    added: list[Added | None]
    """For each source; None for one that was there already."""
    replaced: list[str]
    """The ids of the imports that were retracted for them."""
    remarks: list[str]


def rows_if_imported(
    database: Database, origin: Provenance, companions: Collection[str] | None
) -> int | None:
    """The row count of this very import, if it was made here and stands.

    For a table's file, `companions` are the ids of all that is imported with it.
    """
    try:
        with database.read() as session:
            stored = _standing(session, origin)
            if stored is None or stored.is_pulled:
                return None
            if companions is not None:
                ids = {"import_id": stored.id, "lab": stored.lab_id}
                corrections.refuse_dropped_rows(session, origin, ids, companions, is_staged=False)
            return stored.n_rows
    except NoRepositoryError:
        return None


def load(
    database: Database,
    sources: Sequence[tuple[Provenance, Records]],
    replaces: Sequence[str] = (),
    *,
    keep: bool = True,
) -> Loaded:
    """Store the sources, and retract the imports that they replace, in one transaction."""
    added: list[Added | None] = []
    digests = [origin.digest for origin, _ in sources]
    with database.connect() as session:
        staged = stage(session, [records for _, records in sources], database.progress)
        with database.transaction(session, keep=keep):
            session.require_own({origin.lab for origin, _ in sources})
            replaced = {
                row.id: row
                for name in replaces
                for row in corrections.replaced_by(session, name, sources)
            }
            targets = list(map(Target.of_import, replaced.values()))
            retractions.hide(session, targets, f"replaced by {', '.join(digests)}")
            for (origin, _), source in zip(sources, staged, strict=True):
                if (stored := _standing(session, origin)) is None:
                    added.append(_merge(session, origin, source, digests, database.progress))
                else:
                    session.execute(_MADE_HERE, id=stored.id)
                    added.append(None)
            searches.settle(session, only_staged=not replaced)
            remarks = _remarks(session, list(replaced.values()), digests)
    return Loaded(added, [row.digest for row in replaced.values()], remarks)


def _remarks(session: Session, replaced: Sequence[Any], successors: Sequence[str]) -> list[str]:
    if not replaced:
        return []
    query = "SELECT id FROM nr_import WHERE digest = :digest"
    new = [session.execute(query, digest=digest).scalar_one() for digest in successors]
    others = retractions.still_supplying(session, [row.id for row in replaced], new)
    return [
        f"It replaces import {row.digest} ({row.source}, {row.n_rows:,} rows), which is retracted."
        for row in replaced
    ] + [f"Values that it drops still show: {other} has them too." for other in others]


def import_id(
    session: Session,
    origin: Provenance,
    n_rows: int,
    *,
    is_partial: bool,
    is_pulled: bool,
    **signature: str,
) -> int:
    """The id of an import, stored with its lab if need be. Its space must be there."""
    identity = {
        "lab_id": session.id_of(tables.lab, origin.lab),
        "space_id": session.id_of(tables.space, origin.space.name),
        "sha256": origin.sha256,
        "mapping": json.dumps(origin.mapping, sort_keys=True),
    }
    query = "SELECT id, is_partial FROM nr_import WHERE digest = :digest"
    if stored := session.execute(query, digest=origin.digest).first():
        catalog.require_values(session, tables.import_, stored.id, **identity)
        if stored.is_partial and not is_partial:
            session.execute(f"UPDATE nr_import SET is_partial = false WHERE id = {stored.id}")
        if not is_pulled:
            session.execute(_MADE_HERE, id=stored.id)
        return stored.id
    return session.insert(
        tables.import_,
        digest=origin.digest,
        source=origin.source,
        licence=origin.licence,
        citation=origin.citation,
        n_rows=n_rows,
        is_partial=is_partial,
        is_pulled=is_pulled,
        **identity,
        **signature,
    )


def cover(session: Session, units: Mapping[tuple[int, int, int], str | None]) -> None:
    """Note that an import holds values of a protocol and a metric, and how it wrote them."""
    insert = "INSERT INTO nr_coverage VALUES (:i, :p, :m, :unit) ON CONFLICT DO NOTHING"
    for (number, protocol, metric), unit in units.items():
        session.execute(insert, i=number, p=protocol, m=metric, unit=unit)


def _standing(session: Session, origin: Provenance) -> Any:
    """The row of this same import, if it is stored whole and not retracted."""
    query = """SELECT i.id, i.lab_id, i.n_rows, i.is_pulled
               FROM nr_import i JOIN nr_lab l ON l.id = i.lab_id
               WHERE i.digest = :digest AND l.name = :lab AND NOT i.is_partial
                 AND i.id NOT IN (SELECT import_id FROM nr_retracted_import)"""
    return session.execute(query, digest=origin.digest, lab=origin.lab).first()


def _merge(
    session: Session,
    origin: Provenance,
    source: Staged,
    companions: Collection[str],
    progress: Progress,
) -> Added:
    ids, records = _register(session, origin, source), source.records
    itself = Target("import", ids["import_id"], origin.digest, ids["lab"], origin.lab)
    retractions.restore(session, [itself], "imported again")
    sizes = records.cells.n_rows, records.runs.n_rows
    table = records if records.is_table else None
    added = merging.merge_rows(session, ids, *sizes, progress, table=table)
    meets_runs = added.runs < records.runs.n_rows
    if meets_runs:
        _refuse_conflicts(merging.conflicts_with_stored(session, ids), origin)
    if records.is_file:
        corrections.refuse_dropped_rows(session, origin, ids, companions, is_staged=True)
    if not meets_runs:
        return added
    if hidden := merging.count_retracted_runs(session, ids):
        note(
            f"{origin.source}: {hidden:,} of its runs were retracted, and stay so until "
            "`nasrepo retract --undo`."
        )
    supplied = added.values or records.values.n_rows  # a restored import's are stored already
    return replace(added, values=supplied - merging.count_shared_values(session, ids))


def _register(session: Session, origin: Provenance, source: Staged) -> Parameters:
    """Store the import with its lab, space, protocols and metrics; return the parameters."""
    records, space = source.records, catalog.space_id(session, origin.space)
    number = import_id(session, origin, records.n_rows, is_partial=False, is_pulled=False)
    protocols = [catalog.protocol_id(session, protocol) for protocol in records.protocols]
    metrics = [catalog.metric_id(session, metric) for metric in records.metrics]
    merging.make_known(session, "protocol", dict(enumerate(protocols)))
    merging.make_known(session, "metric", dict(enumerate(metrics)))
    units = records.written_in
    cover(session, {(number, protocols[p], metrics[m]): units.get(m) for p, m in records.coverage})
    lab = session.id_of(tables.lab, origin.lab)
    bounds = {"first": source.first, "last": source.last}
    return {"lab": lab, "space": space, "import_id": number, **bounds}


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
    found = [
        Conflict(
            "value",
            f"{row['metric']} of the run {row['replicate']}",
            f"{row['stored']} in {row['source']}, row {row['stored_line']}",
            f"{row['value']} in {origin.source}, row {row['line']}",
        )
        for row in conflicts.iter_rows(named=True)
    ]
    raise ConflictError("\n".join(lines), found)
