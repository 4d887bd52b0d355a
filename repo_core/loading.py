"""Imports as a whole: all or nothing, never twice, and replaceable."""

from collections.abc import Sequence
from uuid import uuid4

from repo_core import searches, tables
from repo_core.database import Database, NoRepositoryError, Session, signature
from repo_core.errors import NasrepoError, quote
from repo_core.merging import Added, merge
from repo_core.records import Provenance, Records
from repo_core.staging import stage

_SHORTEST_PREFIX = 6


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
            for name in replaces:
                _retract(session, name, [origin for origin, _ in sources])
            for (origin, _), source in zip(sources, staged, strict=True):
                if _rows_if_imported(session, origin) is None:
                    _restore(session, origin)
                    added.append(merge(session, origin, source, database.progress))
                else:
                    added.append(None)
            searches.settle_open(session)
    return added


def _rows_if_imported(session: Session, origin: Provenance) -> int | None:
    query = "SELECT n_rows FROM imports WHERE import = :digest AND NOT retracted"
    return session.execute(query, digest=origin.digest).scalar()


def _retract(session: Session, name: str, successors: Sequence[Provenance]) -> None:
    """Retract the lab's import with this id, or its earlier imports of the file of this name."""
    lab, digests = successors[0].lab, [origin.digest for origin in successors]
    imports = session.execute(
        """SELECT n.id, n.lab_id, n.digest, n.source, i.retracted
           FROM nr_import n JOIN imports i ON i.import = n.digest WHERE i.lab = :lab""",
        lab=lab,
    ).all()
    named = [
        row
        for row in imports
        if row.digest not in digests
        and (row.source == name or (len(name) >= _SHORTEST_PREFIX and row.digest.startswith(name)))
    ]
    if not named:
        raise NasrepoError(
            f"The lab {quote(lab)} has no other import {quote(name)} to replace. "
            'List them with: nasrepo sql "SELECT import, lab, source FROM imports".'
        )
    for row in named:
        if not row.retracted:
            _record(session, row.lab_id, f"replaced by {', '.join(digests)}", import_id=row.id)


def _restore(session: Session, origin: Provenance) -> None:
    """Importing a replaced file anew undoes its retraction."""
    retractions = session.execute(
        """SELECT x.id, i.lab_id FROM nr_standing_retraction x
           JOIN nr_import i ON i.id = x.import_id WHERE i.digest = :digest""",
        digest=origin.digest,
    )
    for retraction, lab in retractions.all():
        _record(session, lab, "imported again", undoes_id=retraction)


def _record(session: Session, lab: int, reason: str, **target: int) -> None:
    session.insert(
        tables.retraction, uuid=str(uuid4()), lab_id=lab, reason=reason, **target, **signature()
    )
