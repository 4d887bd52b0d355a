"""From the repository to the audit's findings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from nasrepo.repo_core.datasets import frozen_labels
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.db.database import Database, Session
from nasrepo.repo_core.errors import NasrepoError, unknown
from nasrepo.repo_core.queries import survey
from nasrepo.repo_core.queries.selection import Selection, narrowed
from nasrepo.reports import audit as checks
from nasrepo.reports.audit import overlap
from nasrepo.reports.audit.findings import Finding


def audit(
    database: Database,
    selection: Selection,
    names: Sequence[str],
    compared: Sequence[str],
    rows: bool,
) -> pl.DataFrame:
    for name in set(names) - set(checks.CHECKS):
        raise unknown("check", name, checks.CHECKS)
    found = _overlap(database, compared) if compared else _findings(database, selection)
    found = checks.gravest_first([each for each in found if each.check in (names or checks.CHECKS)])
    if not rows:
        return checks.summary(found)
    values = checks.evidence(found)
    with database.read() as session:
        runs = survey.run_names(session, values["run_id"].drop_nulls().unique())
    values = values.join(runs, on="run_id", how="left", maintain_order="left")
    return values.select(pl.exclude("run_id", "value", "expected"), "value", "expected")


def stored_datasets(
    session: Session, space: str | None, least: int = 1
) -> dict[str, list[Dataset]]:
    """By space, of those spaces that have at least so many."""
    listed = session.rows("SELECT space, dataset FROM datasets").sort("space", "dataset")
    return {
        name: [frozen_labels.read(session, each) for each in own["dataset"]]
        for (name,), own in listed.group_by("space", maintain_order=True)
        if len(own) >= least and space in (None, name)
    }


def overlaps(by_space: dict[str, list[Dataset]]) -> Iterator[Finding]:
    for own in by_space.values():
        yield from overlap.check(own, report_none=False)


def _findings(database: Database, selection: Selection) -> list[Finding]:
    """A lab's values are checked against all others', so those are read too."""
    with database.read() as session:
        fits = None if selection == Selection() else narrowed(session, selection)
        everything = survey.read(
            session, replace(selection, lab=(), metric=None), database.progress
        )
        space = fits["space"][0] if fits is not None and selection.space else None
        has_datasets = replace(selection, space=None) == Selection()
        stored = stored_datasets(session, space, least=2) if has_datasets else {}
    found = checks.examine(everything, database.progress)
    if fits is not None:
        wanted = set(fits["lab", "metric"].rows())
        found = [f for f in found if any((s.lab, s.metric.name) in wanted for s in f.involved)]
    return [*found, *overlaps(stored)]


def _overlap(database: Database, names: Sequence[str]) -> list[Finding]:
    if len(set(names)) < 2:
        raise NasrepoError("To find their overlap, name two or more datasets.")
    with database.read() as session:
        named = [frozen_labels.read(session, name) for name in dict.fromkeys(names)]
    return list(overlap.check(named, report_none=True))
