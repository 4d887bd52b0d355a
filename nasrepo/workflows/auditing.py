"""Running the audit's checks on a repository."""

from collections.abc import Iterator, Sequence

import polars as pl

from nasrepo.repo_core import overview
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError, unknown
from nasrepo.repo_core.queries.selection import Selection
from nasrepo.repo_core.store import Store
from nasrepo.reports import audit as checks
from nasrepo.reports.audit import overlap
from nasrepo.reports.audit.findings import Finding


def audit(
    store: Store,
    selection: Selection,
    names: Sequence[str],
    compared: Sequence[str],
    rows: bool,
) -> pl.DataFrame:
    for name in set(names) - set(checks.CHECKS):
        raise unknown("check", name, checks.CHECKS)
    found = _overlap(store, compared) if compared else _findings(store, selection)
    found = checks.gravest_first([each for each in found if each.check in (names or checks.CHECKS)])
    if not rows:
        return checks.summary(found)
    values = checks.evidence(found)
    runs = overview.run_names(store, values["run_id"].drop_nulls().unique())
    values = values.join(runs, on="run_id", how="left", maintain_order="left")
    return values.select(pl.exclude("run_id", "value", "expected"), "value", "expected")


def overlaps(by_space: dict[str, list[Dataset]]) -> Iterator[Finding]:
    for own in by_space.values():
        yield from overlap.check(own, report_none=False)


def _findings(store: Store, selection: Selection) -> list[Finding]:
    read = overview.for_audit(store, selection)
    found = checks.examine(read.series, store.progress)
    if (wanted := read.selected) is not None:
        found = [f for f in found if any((s.lab, s.metric.name) in wanted for s in f.involved)]
    return [*found, *overlaps(read.datasets)]


def _overlap(store: Store, names: Sequence[str]) -> list[Finding]:
    if len(set(names)) < 2:
        raise NasrepoError("To find their overlap, name two or more datasets.")
    return list(overlap.check(list(map(store.dataset, dict.fromkeys(names))), report_none=True))
