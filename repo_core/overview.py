"""All that the audit and the report look at, each read from one snapshot of the repository."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from nasrepo.repo_core.datasets import frozen_labels
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.db import catalog
from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.metrics import Metric, Metrics
from nasrepo.repo_core.queries import survey
from nasrepo.repo_core.queries.selection import Selection, narrowed
from nasrepo.repo_core.spaces.plug_ins import is_left_out
from nasrepo.repo_core.store import Store

DatasetsBySpace = dict[str, list[Dataset]]


@dataclass(frozen=True)
class ForAudit:
    series: list[survey.Series]
    """Of every lab and metric, since the selected values are checked against the others."""
    selected: set[tuple[str, str]] | None
    """The labs and metrics whose findings are wanted; None for all."""
    datasets: DatasetsBySpace


@dataclass(frozen=True)
class ForReport:
    series: list[survey.Series]
    metrics: Metrics
    cost: Metric
    datasets: DatasetsBySpace
    n_retracted: Mapping[str, int]
    """By dataset."""
    search_steps: pl.DataFrame
    sources: pl.DataFrame


def for_audit(store: Store, selection: Selection) -> ForAudit:
    with store.database.read() as session:
        fits = None if selection.is_empty else narrowed(session, selection)
        series = survey.read(session, replace(selection, lab=(), metric=None), store.progress)
        space = fits["space"][0] if fits is not None and selection.space else None
        has_datasets = replace(selection, space=None).is_empty
        datasets = _datasets(session, space, least=2) if has_datasets else {}
    return ForAudit(series, None if fits is None else set(fits["lab", "metric"].rows()), datasets)


def for_report(store: Store, selection: Selection, cost: str) -> ForReport:
    with store.database.read() as session:
        metrics = catalog.stored_metrics(session)
        plotted = metrics.get(cost)
        if not selection.is_empty:
            narrowed(session, selection)
        series = survey.read(session, replace(selection, metric=None), store.progress)
        return ForReport(
            series,
            metrics,
            plotted,
            _datasets(session, None),
            dict(frozen_labels.listing(session)["dataset", "n_retracted"].rows()),
            survey.searches(session),
            survey.terms(session, series),
        )


def run_names(store: Store, ids: pl.Series) -> pl.DataFrame:
    """run_id, and `run` as the view `results` has it."""
    with store.database.read() as session:
        return survey.run_names(session, ids)


def _datasets(session: Session, space: str | None, least: int = 1) -> DatasetsBySpace:
    """The datasets of one space or of all, leaving out spaces that have fewer than `least`."""
    rows = frozen_labels.listing(session).sort("space", "dataset")
    spaces = catalog.stored_spaces(session)
    return {
        name: [frozen_labels.read(session, each) for each in own["dataset"]]
        for (name,), own in rows.group_by("space", maintain_order=True)
        if len(own) >= least
        and space in (None, name)
        and not is_left_out(spaces.get(name), "datasets")
    }
