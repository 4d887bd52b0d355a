"""Retractions: events that hide a run or an import, and events that undo them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import polars as pl

from nasrepo.repo_core.datasets import frozen_labels
from nasrepo.repo_core.db import tables
from nasrepo.repo_core.db.database import Database, Session, id_list
from nasrepo.repo_core.errors import NasrepoError, NotFoundError, quote
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.writing import conflicts, searches

MAX_REASON_LENGTH = 2000
_SHORTEST_PREFIX = 6
_RUNS_AT_ONCE = 500
_IMPORTS = """
    SELECT i.id, i.digest, i.source, i.sha256, i.n_rows, i.created_at, i.lab_id, l.name AS lab,
           i.id IN (SELECT import_id FROM nr_retracted_import) AS retracted
    FROM nr_import i JOIN nr_lab l ON l.id = i.lab_id ORDER BY i.id"""
_STILL_SUPPLIED = """
    SELECT DISTINCT i.digest, i.source
    FROM nr_measurement m CROSS JOIN nr_standing_measurement o CROSS JOIN nr_import i
    WHERE m.import_id IN ({}) AND o.run_id = m.run_id AND o.metric_id = m.metric_id
      AND i.id = o.import_id AND NOT EXISTS (
        SELECT 1 FROM nr_measurement n
        WHERE n.run_id = m.run_id AND n.metric_id = m.metric_id AND n.import_id IN ({}))
    ORDER BY 1"""


@dataclass(frozen=True)
class Target:
    kind: str
    """`import` or `run`."""
    id: int
    name: str
    lab_id: int
    lab: str

    @classmethod
    def of_import(cls, row: Any) -> "Target":
        return cls("import", row.id, row.digest, row.lab_id, row.lab)


def retract(database: Database, names: Sequence[str], reason: str, undo: bool) -> pl.DataFrame:
    """Retract or restore all of them, or none. Returns what became of each."""
    reason = reason.strip()
    if not 0 < len(reason) <= MAX_REASON_LENGTH or not "".join(reason.split()).isprintable():
        raise NasrepoError(f"Give the reason as text of 1 to {MAX_REASON_LENGTH:,} characters.")
    with database.read() as session:
        targets = _targets(session, [name.strip() for name in names])
    with database.write() as session:
        session.require_own({target.lab for target in targets})
        changed = set((restore if undo else hide)(session, targets, reason))
        imports, runs = (
            [each.id for each in changed if each.kind == kind] for kind in ("import", "run")
        )
        if undo and (found := conflicts.of_values(session, imports, runs)):
            raise conflicts.refusal(
                found, "Both would stand, so nothing was restored. Retract the other import first."
            )
        searches.settle(session)
    with database.read() as session:
        if imports and not undo:
            for other in still_supplying(session, imports):
                note(f"Some of these values still show: {other} has them too.")
        note_datasets(session)
    done, idle = ("restored", "not retracted") if undo else ("retracted", "already retracted")
    rows = [(each.kind, each.name, each.lab, done if each in changed else idle) for each in targets]
    return pl.DataFrame(rows, ["kind", "name", "lab", "outcome"], orient="row")


def hide(session: Session, targets: Sequence[Target], reason: str) -> list[Target]:
    """Retract the targets, and return those that were not retracted already."""
    retracted = {target for target, _ in _standing(session, targets)}
    hidden = [target for target in targets if target not in retracted]
    for target in hidden:
        _record(session, target, reason, **{f"{target.kind}_id": target.id})
    return hidden


def restore(session: Session, targets: Sequence[Target], reason: str) -> list[Target]:
    """Undo every retraction of the targets, and return those that had one.

    A target has several if several repositories each retracted it.
    """
    standing = _standing(session, targets)
    for target, number in standing:
        _record(session, target, reason, undoes_id=number)
    return [target for target, _ in standing]


def still_supplying(
    session: Session, retracted: Sequence[int], successors: Sequence[int] = ()
) -> list[str]:
    """Name the other imports that still supply values which the retracted ones had.

    Values that one of the `successors` supplies too do not count.
    """
    query = _STILL_SUPPLIED.format(id_list(retracted), id_list(successors or [0]))
    return [f"import {digest} ({source})" for digest, source in session.execute(query)]


def imports_named(session: Session, name: str) -> list[Any]:
    return [row for row in session.execute(_IMPORTS) if names_import(name, row.digest, row.source)]


def names_import(name: str, digest: str, source: str) -> bool:
    """Whether it is the name of the import's file, or the start of its id."""
    return name == source or (len(name) >= _SHORTEST_PREFIX and digest.startswith(name))


def note_datasets(session: Session) -> None:
    for name in session.execute("SELECT dataset FROM datasets ORDER BY 1").scalars().all():
        frozen_labels.note_if_retracted(session, name)


def _standing(session: Session, targets: Sequence[Target]) -> list[tuple[Target, int]]:
    """Each retraction of a target that has not been undone, with its id."""
    found = []
    for kind in {target.kind for target in targets}:
        by_id = {target.id: target for target in targets if target.kind == kind}
        query = f"""SELECT {kind}_id, id FROM nr_standing_retraction
                    WHERE {kind}_id IN ({id_list(by_id)})"""
        found += [(by_id[target], number) for target, number in session.execute(query)]
    return found


def _record(session: Session, target: Target, reason: str, **link: int) -> None:
    session.insert(
        tables.retraction, uuid=str(uuid4()), lab_id=target.lab_id, reason=reason, **link
    )


def _targets(session: Session, names: Sequence[str]) -> list[Target]:
    if not names:
        raise NasrepoError("Name a run or an import to retract.")
    runs = _runs(session, sorted({name.partition("/")[0] for name in names if "/" in name}))
    return list(dict.fromkeys(runs.get(name) or _import(session, name) for name in names))


def _runs(session: Session, digests: Sequence[str]) -> dict[str, Target]:
    """The runs of these spellings. One that a seed has since named keeps its old name too."""
    found: dict[str, Target] = {}
    for at in range(0, len(digests), _RUNS_AT_ONCE):
        bound = {f"d{n}": digest for n, digest in enumerate(digests[at : at + _RUNS_AT_ONCE])}
        for row in session.execute(
            f"""SELECT r.*, l.name AS lab FROM nr_named_run r JOIN nr_lab l ON l.id = r.lab_id
                WHERE r.digest IN ({", ".join(f":{name}" for name in bound)})""",
            **bound,
        ):
            found[row.run] = Target("run", row.id, row.run, row.lab_id, row.lab)
            found.setdefault(row.also_named, found[row.run])
    return found


def _import(session: Session, name: str) -> Target:
    fitting = imports_named(session, name)
    if not fitting:
        raise NotFoundError(
            f"There is no run or import {quote(name)}. `nasrepo log` lists the imports, and the "
            "column `run` of the view `results` names the runs."
        )
    if len(fitting) > 1:
        choices = ", ".join(f"{row.digest} (lab {row.lab})" for row in fitting[:10])
        raise NasrepoError(f"{quote(name)} fits {len(fitting)} imports. Give ids: {choices}.")
    return Target.of_import(fitting[0])
