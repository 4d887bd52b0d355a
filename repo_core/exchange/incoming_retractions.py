"""The retractions that a pull brings. Those of results imported here wait for `accept`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from nasrepo.repo_core.db import tables
from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.exchange.entries import Row, signature
from nasrepo.repo_core.exchange.verifying import FOREIGN_RETRACTIONS
from nasrepo.repo_core.writing.retractions import names_import

ALL = "all"
_SHOWN, _ID_LENGTH = 10, 8

# A target's name, and whether any of it was imported here rather than pulled.
_TARGETS = {
    "import_id": """
        SELECT 'import ' || digest || ' (' || source || ')', NOT is_pulled
        FROM nr_import WHERE id = :id""",
    "run_id": """
        SELECT 'run ' || run, EXISTS (
            SELECT 1 FROM nr_measurement m CROSS JOIN nr_import i
            WHERE m.run_id = :id AND i.id = m.import_id AND NOT i.is_pulled)
        FROM nr_named_run WHERE id = :id""",
}


class Event(NamedTuple):
    retraction: str
    action: str
    """`retract` or `undo`."""
    target: str
    reason: str
    created_by: str


class IncomingRetractions:
    """`events` are the cargo's rows. `accept` has the starts of ids, or `all`."""

    def __init__(self, events: pl.DataFrame, accept: Sequence[str]) -> None:
        self._events = events.sort(pl.col("undoes").is_not_null(), "created_at")
        self._accept = [name.strip() for name in accept]
        for name in set(self._accept) - {ALL}:
            if not any(names_import(name, uuid, "") for uuid in events["uuid"]):
                raise NasrepoError(f"The source has no new retraction {quote(name)} to accept.")
        self.held: list[Event] = []
        self.taken: list[Event] = []
        self.restored: dict[str, list[int]] = {"import_id": [], "run_id": []}
        """The imports and the runs whose retraction is undone."""

    def store(
        self,
        session: Session,
        imports: Mapping[int, int],
        runs: Mapping[int, int],
        labs: Mapping[str, int],
    ) -> None:
        """Store the new events. The mappings convert the source's ids and names to ours."""
        known = dict(session.execute("SELECT uuid, id FROM nr_retraction").all())
        # A retraction that comes together with its undoing changes nothing.
        idle = set(self._events["undoes"]).intersection(self._events["uuid"]) - known.keys()
        for row in self._events.iter_rows(named=True):
            if row["uuid"] in known:
                continue
            if row["run"] is None:
                column, target = "import_id", imports[row["import"]]
            else:
                column, target = "run_id", int(runs[row["run"]])
            if (row["undoes"] or row["uuid"]) not in idle:
                name, is_ours = session.execute(_TARGETS[column], id=target).one()
                action = "retract" if row["undoes"] is None else "undo"
                event = Event(row["uuid"], action, name, row["reason"], row["created_by"])
                if is_ours and not self._accepts(row):
                    self.held.append(event)
                    continue
                self.taken.append(event)
                if row["undoes"] is not None:
                    self.restored[column].append(target)
            if row["undoes"] is not None:
                column, target = "undoes_id", known[row["undoes"]]
            link = {"uuid": row["uuid"], "lab_id": labs[row["lab"]], column: target}
            known[row["uuid"]] = session.insert(
                tables.retraction, reason=row["reason"], **link, **signature(row)
            )
        uuids = set(self._events["uuid"])
        if any(row.uuid in uuids for row in session.execute(FOREIGN_RETRACTIONS)):
            raise NasrepoError("a lab retracts what is another's")

    def held_rows(self) -> pl.DataFrame:
        return pl.DataFrame(self.held, dict.fromkeys(Event._fields, pl.String), orient="row")

    def advice(self) -> str:
        noun = "retraction was" if len(self.held) == 1 else "retractions were"
        return (
            f"{len(self.held):,} {noun} held back, as the results were imported here:"
            f"{self.listed(self.held)}\nTo accept, pull again with --accept ID or --accept all."
        )

    @staticmethod
    def listed(events: Sequence[Event]) -> str:
        lines = [
            f"{each.retraction[:_ID_LENGTH]}  {each.created_by} "
            f"{'retracted' if each.action == 'retract' else 'restored'} {each.target}: "
            f"{quote(each.reason)}"
            for each in events[:_SHOWN]
        ]
        if len(events) > _SHOWN:
            lines.append(f"and {len(events) - _SHOWN:,} more")
        return "".join(f"\n  {line}" for line in lines)

    def _accepts(self, row: Row) -> bool:
        return any(name == ALL or names_import(name, row["uuid"], "") for name in self._accept)
