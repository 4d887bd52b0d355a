"""Imports as a whole: all or nothing, never twice, and replaceable."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from repo_core import catalog, merging, retractions, searches, tables
from repo_core.database import Database, NoRepositoryError, Session, id_list
from repo_core.errors import NasrepoError, quote
from repo_core.merging import Added
from repo_core.progress import Progress, note
from repo_core.records import Provenance, Records
from repo_core.retractions import Target
from repo_core.staging import Staged, stage

_CONFLICTS_SHOWN = 5


def rows_if_imported(database: Database, origin: Provenance) -> int | None:
    """The row count of this very import, if it is stored and stands."""
    try:
        with database.read() as session:
            return _rows_if_imported(session, origin)
    except NoRepositoryError:
        return None


def load(
    database: Database,
    sources: Sequence[tuple[Provenance, Records]],
    replaces: Sequence[str] = (),
    *,
    keep: bool = True,
) -> list[Added | None]:
    """Store the sources in one transaction. None stands for a source that was there already."""
    added: list[Added | None] = []
    with database.connect() as session:
        staged = stage(session, [records for _, records in sources], database.progress)
        with database.transaction(session, keep=keep):
            session.require_own({origin.lab for origin, _ in sources})
            for name in replaces:
                _retract(session, name, [origin for origin, _ in sources])
            for (origin, _), source in zip(sources, staged, strict=True):
                if _rows_if_imported(session, origin) is None:
                    added.append(_merge(session, origin, source, database.progress))
                else:
                    added.append(None)
            searches.settle_open(session)
    return added


def import_id(
    session: Session, origin: Provenance, n_rows: int, *, is_partial: bool, **signature: str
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
        return stored.id
    return session.insert(
        tables.import_,
        digest=origin.digest,
        source=origin.source,
        licence=origin.licence,
        citation=origin.citation,
        n_rows=n_rows,
        is_partial=is_partial,
        **identity,
        **signature,
    )


def cover(session: Session, ids: Iterable[tuple[int, int, int]]) -> None:
    """Note that an import holds values of a protocol and a metric."""
    for row in ids:
        session.execute(f"INSERT INTO nr_coverage VALUES ({id_list(row)}) ON CONFLICT DO NOTHING")


def _rows_if_imported(session: Session, origin: Provenance) -> int | None:
    query = """SELECT n_rows FROM imports
               WHERE import = :digest AND lab = :lab AND NOT retracted AND NOT is_partial"""
    return session.execute(query, digest=origin.digest, lab=origin.lab).scalar()


def _retract(session: Session, name: str, successors: Sequence[Provenance]) -> None:
    """Retract the lab's import with this id, or its earlier imports of the file of this name."""
    lab, digests = successors[0].lab, [origin.digest for origin in successors]
    named = [
        row
        for row in retractions.imports_named(session, name)
        if row.lab == lab and row.digest not in digests
    ]
    if not named:
        raise NasrepoError(
            f"The lab {quote(lab)} has no other import {quote(name)} to replace. "
            "List them with `nasrepo log`."
        )
    for row in named:
        retractions.hide(session, Target.of_import(row), f"replaced by {', '.join(digests)}")


def _merge(session: Session, origin: Provenance, source: Staged, progress: Progress) -> Added:
    ids, records = _register(session, origin, source), source.records
    itself = Target("import", ids["import_id"], origin.digest, ids["lab"], origin.lab)
    retractions.restore(session, itself, "imported again")
    added = merging.merge_rows(session, ids, records.cells.n_rows, records.runs.n_rows, progress)
    if added.runs == records.runs.n_rows:  # only a run met before can conflict
        return added
    _refuse_conflicts(merging.conflicts_with_stored(session, ids), origin)
    if hidden := merging.count_retracted_runs(session, ids):
        note(
            f"{origin.source}: {hidden:,} of its runs were retracted, and stay so until "
            "`nasrepo retract --undo`."
        )
    return replace(added, values=merging.count_new_values(session, ids))


def _register(session: Session, origin: Provenance, source: Staged) -> merging.Parameters:
    """Store the import with its lab, space, protocols and metrics; return the parameters."""
    records, space = source.records, catalog.space_id(session, origin.space)
    number = import_id(session, origin, records.n_rows, is_partial=False)
    protocols = [catalog.protocol_id(session, protocol) for protocol in records.protocols]
    metrics = [catalog.metric_id(session, metric) for metric in records.metrics]
    merging.make_known(session, "protocol", dict(enumerate(protocols)))
    merging.make_known(session, "metric", dict(enumerate(metrics)))
    cover(session, ((number, protocols[p], metrics[m]) for p, m in records.coverage))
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
    raise NasrepoError("\n".join(lines))
