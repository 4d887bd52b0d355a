"""A results table, checked row by row and turned into records."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from nasrepo.importers import error_rates
from nasrepo.importers.columns.aliases import Aliases
from nasrepo.importers.columns.curves import points
from nasrepo.importers.columns.experiments import refuse_pooling
from nasrepo.importers.columns.layout import ValueColumn, lay_out
from nasrepo.importers.columns.long_rows import LongRows
from nasrepo.importers.columns.numbers import Numbers
from nasrepo.importers.columns.row_architectures import architectures, indexes_of
from nasrepo.importers.columns.row_owners import RowOwners
from nasrepo.importers.columns.row_runs import TableRuns
from nasrepo.importers.columns.row_settings import RowSettings
from nasrepo.importers.formats.table import Source
from nasrepo.importers.problems import Problems
from nasrepo.importers.settings import ImportSettings
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.metrics import BUILT_IN, FRACTION, Metrics
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.queries.earlier_units import EarlierUnits
from nasrepo.repo_core.spaces import Spaces
from nasrepo.repo_core.writing.records import Provenance, Records, cell_rows


@dataclass(frozen=True)
class Reading:
    records: Records
    units: dict[str, str]
    """For each value column, its metric and the unit in which it was read."""
    unread: list[str]
    remarks: list[str] = field(default_factory=list)
    """What the summary should point out, a sentence each."""
    failed_runs: int = 0
    rows_left_out: int = 0


class ResultsTable:
    """A table of results. The constructor reads its header and hashes it; `read` reads its rows."""

    def __init__(
        self,
        source: Source,
        lab: str,
        settings: ImportSettings,
        spaces: Spaces,
        metrics: Metrics,
        earlier: EarlierUnits,
    ) -> None:
        self._earlier = earlier
        self.layout = lay_out(source, settings, spaces, metrics)
        self.settings, self._spaces, self._metrics = settings, spaces, metrics
        self._problems = Problems(self.layout.table.name)
        self.is_file = isinstance(source, str | os.PathLike)
        mapping = {name: getattr(settings, name) for name in ("task", "epochs", "recipe", "batch")}
        for name in ("sheet", "only", "tuples", "operations", "edges"):
            if getattr(settings, name):
                mapping[name] = getattr(settings, name)
        if settings.objective and self.layout.has_status:
            mapping["failures"] = settings.objective
        self.origin = Provenance(
            Path(self.layout.table.name).name,
            self.layout.table.sha256(),
            checked_name("lab", lab),
            self.layout.space,
            {"columns": self.layout.describe(), **mapping},
            settings.licence,
            settings.citation,
        )

    def read(self, progress: Progress) -> Reading:
        layout, problems = self.layout, self._problems
        records, indexes = Records(is_table=True, is_file=self.is_file), indexes_of(layout)
        own, aliases = RowSettings(layout, self.settings, problems), Aliases(layout, problems)
        owners = RowOwners(layout, self._spaces, problems)
        long = LongRows(layout, self.settings, self._metrics, problems)
        rows = Spool()
        for batch in layout.batches(progress, problems):
            owners.check(batch)
            # Bad cells do not end the reading, so that one report has the bad values too.
            if found := architectures(layout, batch, indexes, problems):
                cells = cell_rows(layout.space, found)
                records.cells.append(cells.with_columns(batch["line"]))
                aliases.read(batch, cells["spelling"])
            batch = batch.with_columns(digest=cells["digest"] if found else pl.lit(""))
            batch = own.read(long.read(batch) if layout.is_long else batch)
            rows.append(
                batch.drop(*layout.spelling, *aliases.schemes, "lab", "space", strict=False)
            )
            if problems.is_full:
                break
        if not rows.n_rows:
            problems.raise_if_any()
            raise layout.rows.no_rows()
        own.check(layout.table.name)
        aliases.write(records.aliases)

        if layout.has_values and not len(problems):
            refuse_pooling(layout, set(self.settings.columns), rows, own.contexts)
        columns = [
            Numbers(each, layout.space, partial(_finished, rows, each), problems)
            for each in (*layout.values, *long.columns)
        ]
        runs = TableRuns(layout, self.settings, self.origin.lab, own.contexts, records, problems)
        marks = {mark for each in columns for mark in each.marks}
        for column in columns:
            column.survey(marks, runs.protocols(column.column.settings))
        for column in columns:
            column.settle_unit(self._earlier, [each.accuracies for each in columns])
        objective = self.settings.objective
        runs.add(rows, columns, self._metrics.get(objective) if objective else None, progress)
        problems.raise_if_any()
        dropped = (set(layout.space.alias_schemes) - set(aliases.schemes)) | own.unread
        unread = [layout.table.header[at] for role, at in layout.roles.items() if role in dropped]
        remarks = layout.rows.remarks() + owners.remarks(self.origin.lab) + _top_k_remarks(columns)
        return Reading(
            records,
            {each.column.header: _meaning(each) for each in columns},
            layout.unread + unread,
            remarks + runs.remarks(),
            runs.n_failed,
            runs.n_unfinished + len(layout.rows.summary_lines),
        )


def _top_k_remarks(columns: list[Numbers]) -> list[str]:
    return [
        f"{each.header} is stored as {each.metric.name}, which is meant for top-1 figures."
        for each in (numbers.column for numbers in columns)
        if error_rates.is_top_k(each.header)
        and each.metric in BUILT_IN
        and each.metric.unit == FRACTION
    ]


def _meaning(numbers: Numbers) -> str:
    own, name = numbers.column.settings, numbers.column.metric.name
    meaning = f"one minus {name}" if own.error else name
    return f"{'curve of ' if own.curve else ''}{meaning} ({numbers.unit})"


def _finished(rows: Spool, column: ValueColumn) -> Iterator[pl.DataFrame]:
    shared = column.kind is not None
    names = ["line", "context", "unfinished", column.name, *(["kind"] if shared else [])]
    for batch in rows.read(*names):
        batch = batch.filter(~pl.col("unfinished"))
        if column.settings.curve:
            yield from points([batch], column.name)
        else:
            yield batch.filter(kind=column.kind) if shared else batch
