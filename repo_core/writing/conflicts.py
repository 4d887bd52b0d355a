"""One run with two values, or one name with two definitions."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl

from nasrepo.repo_core.db.database import Session, id_list
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.wording import counted

LIMIT = 1000
# Two values, `v` and `m`, agree if they do at the coarser one's precision.
DIFFER = """abs(v.value - m.value) > v.tolerance + 1e-12 * abs(v.value)
        AND abs(v.value - m.value) > m.tolerance + 1e-12 * abs(v.value)"""
_SHOWN = 10


def differ(value: str, tolerance: str, other: str, other_tolerance: str) -> pl.Expr:
    """`DIFFER`, for the columns of a frame."""
    allowed = pl.max_horizontal(tolerance, other_tolerance) + 1e-12 * pl.col(value).abs()
    return (pl.col(value) - pl.col(other)).abs() > allowed


class Conflict(NamedTuple):
    kind: str
    name: str
    ours: str
    theirs: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}\n  ours:   {self.ours}\n  theirs: {self.theirs}"


class ConflictError(NasrepoError):
    """An import or a pull would give one run two values, or one name two definitions.

    Attributes:
        conflicts: A row for each: kind, name, ours (what is stored) and theirs (what came).
    """

    def __init__(self, message: str, found: Sequence[Conflict] = ()) -> None:
        super().__init__(message)
        self.conflicts = as_frame(found)


def refusal(found: Sequence[Conflict], remedy: str) -> ConflictError:
    return ConflictError(f"{described(found)}\n{remedy}", found)


def as_frame(found: Sequence[Conflict]) -> pl.DataFrame:
    return pl.DataFrame(found, dict.fromkeys(Conflict._fields, pl.String), orient="row")


def described(found: Sequence[Conflict]) -> str:
    count = counted(len(found), "or more conflict" if len(found) >= LIMIT else "conflict")
    heading = f"{count}, among them:" if len(found) > _SHOWN else f"{count}:"
    return "\n".join([heading, *map(str, found[:_SHOWN])])


def of_values(
    session: Session,
    imports: Collection[int] | None = None,
    runs: Collection[int] = (),
    within: str | None = None,
) -> list[Conflict]:
    """Standing values that differ: all, or those of these imports (`theirs`) and runs.

    `within` is a query for the ids of the only runs that need be looked at.
    """
    scope = "true" if within is None else f"m.run_id IN ({within})"
    theirs = "true" if imports is None else f"{{}}.import_id IN ({id_list(imports)})"
    rows = session.execute(
        f"""SELECT (SELECT run FROM nr_named_run WHERE id = v.run_id),
                   (SELECT name FROM nr_metric WHERE id = v.metric_id),
                   m.value, m.import_id, m.source_row, v.value, v.import_id, v.source_row
            FROM nr_standing_measurement m CROSS JOIN nr_standing_measurement v
            WHERE v.run_id = m.run_id AND v.metric_id = m.metric_id AND v.import_id > m.import_id
              AND {DIFFER} AND {scope}
              AND ({theirs.format("v")} OR {theirs.format("m")} OR m.run_id IN ({id_list(runs)}))
            ORDER BY v.run_id, v.metric_id LIMIT {LIMIT}"""
    ).all()
    if not rows:
        return []
    names = {row.id: row for row in session.execute("SELECT id, digest, source FROM nr_import")}

    def side(value: float, number: int, line: int) -> str:
        return f"{value} in {names[number].source}, row {line} (import {names[number].digest})"

    found = []
    for run, metric, *sides in rows:
        pair = sorted((sides[:3], sides[3:]), key=lambda each: each[1] in (imports or ()))
        found.append(Conflict("value", f"{metric} of {run}", side(*pair[0]), side(*pair[1])))
    return found
