"""A results table, checked row by row and turned into records."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from importers.aliases import Aliases
from importers.copies import Copies
from importers.curves import Curves, points
from importers.layout import Layout, ValueColumn, lay_out
from importers.long_rows import LongRows
from importers.numbers import Numbers
from importers.problems import Problems
from importers.row_owners import RowOwners
from importers.row_settings import RowSettings, overlaid, with_repeats
from importers.settings import ColumnSettings, Settings
from importers.table import Source
from importers.tuples import hinted
from repo_core.errors import SpellingError
from repo_core.identity import Architectures, identify
from repo_core.metrics import Metrics
from repo_core.progress import Progress, note
from repo_core.protocols import Protocol, chance, checked_name, escaped
from repo_core.records import Provenance, Records, cell_rows
from repo_core.spaces import Spaces
from repo_core.spool import Spool

_OF_A_RUN = ("run", "line", "digest", "protocol", "chance", "replicate", "is_mean", "n_runs")
_NO_TASK = "the task is not stated; give it as in --task cifar10, or in a `task` column"


@dataclass(frozen=True)
class Reading:
    records: Records
    units: dict[str, str]
    """For each value column, its metric and the unit in which it was read."""
    unread: list[str]
    remarks: list[str] = field(default_factory=list)
    """What the summary should point out, a sentence each."""


class ResultsTable:
    """Opening one reads its header and hashes it; `read` does the rest."""

    def __init__(
        self, source: Source, lab: str, settings: Settings, spaces: Spaces, metrics: Metrics
    ) -> None:
        self.layout = lay_out(source, settings, spaces, metrics)
        self.settings, self._spaces, self._metrics = settings, spaces, metrics
        self._problems = Problems(self.layout.table.name)
        self._lacks_task = False
        mapping = {name: getattr(settings, name) for name in ("task", "epochs", "recipe", "batch")}
        for name in ("sheet", "only", "tuples", "operations", "edges"):
            if getattr(settings, name):
                mapping[name] = getattr(settings, name)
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
        layout, problems, records = self.layout, self._problems, Records()
        own, aliases = RowSettings(layout, self.settings, problems), Aliases(layout, problems)
        owners = RowOwners(layout, self._spaces, problems)
        long = LongRows(layout, self.settings, self._metrics, problems)
        rows = Spool()
        for batch in layout.batches(progress, problems):
            owners.check(batch)
            # Bad cells do not end the reading, so that one report has the bad values too.
            if found := _architectures(layout, batch, problems):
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

        columns = [
            Numbers(each, partial(_finished, rows, each), problems)
            for each in (*layout.values, *long.columns)
        ]
        for column in columns:
            column.survey({mark for each in columns for mark in each.marks})
        copies = self._add_values(records, rows, own.contexts, columns, progress)
        problems.raise_if_any()

        dropped = set(layout.space.alias_schemes) - set(aliases.schemes)
        dropped |= set() if own.has_status else {"status"}
        unread = [layout.table.header[at] for role, at in layout.roles.items() if role in dropped]
        units = {
            each.column.header: "curve of " * each.column.settings.curve
            + f"{each.column.metric.name} ({each.unit})"
            for each in columns
        }
        remarks = layout.rows.remarks() + owners.remarks(self.origin.lab)
        remarks += copies.remarks(records.protocols)
        return Reading(records, units, layout.unread + unread, remarks)

    def _add_values(
        self,
        records: Records,
        rows: Spool,
        contexts: list[ColumnSettings],
        columns: list[Numbers],
        progress: Progress,
    ) -> Copies:
        runs: dict[object, list[Numbers]] = {}
        for each in columns:
            runs.setdefault(each.column.run, []).append(each)
        records.metrics.extend(dict.fromkeys(each.column.metric for each in columns))
        protocols: dict[Protocol, int] = {}
        curves, copies = Curves(records, self._problems), Copies()

        done = unfinished = 0
        for batch in with_repeats(rows, self.layout.is_long):
            done, unfinished = done + len(batch), unfinished + int(batch["unfinished"].sum())
            for number, members in enumerate(runs.values()):
                own = members[0].column.settings
                run = self._runs(batch.filter(~pl.col("unfinished")), own, contexts, protocols)
                run = run.with_columns(run=pl.col("line") * len(runs) + number)
                measured = []
                if singles := [each for each in members if not each.column.settings.curve]:
                    values = pl.concat(_values(records, run, each, copies) for each in singles)
                    records.values.append(values.sort("run", "metric"))
                    measured.append(values["run"])
                if lists := [each for each in members if each.column.settings.curve]:
                    measured.append(curves.add(run, lists))
                run = run.filter(pl.col("run").is_in(pl.concat(measured).implode()))
                records.runs.append(run["run", "line", "protocol", "replicate", "seed", "is_mean"])
            progress("Checking values", done, rows.n_rows)
        records.protocols.extend(protocols)
        if unfinished:
            note(f"{self._problems.source}: {unfinished:,} failed or unfinished runs are left out.")
        return copies

    def _runs(
        self,
        batch: pl.DataFrame,
        own: ColumnSettings,
        contexts: list[ColumnSettings],
        protocols: dict[Protocol, int],
    ) -> pl.DataFrame:
        """Add the protocol, its chance and the replicate of the run that `own` describes."""
        numbers, chances, epochs = {}, {}, {}
        for context, line in (
            batch.unique("context", keep="first").sort("line")["context", "line"].rows()
        ):
            stated = overlaid(contexts[context], own.task, own.epochs, own.recipe)
            if stated.task is None:
                if not self._lacks_task:
                    self._problems.add(line, _NO_TASK)
                self._lacks_task = True
            task = stated.task or "unstated"
            protocol = Protocol.of(self.origin.lab, task, stated.epochs, stated.recipe)
            numbers[context] = protocols.setdefault(protocol, len(protocols))
            chances[context], epochs[context] = chance(protocol.task), protocol.epochs

        seed, repeat = pl.col("seed"), pl.col("repeat")
        seeded = pl.format("seed={}", seed)
        later = pl.when(repeat > 1).then(pl.format(".{}", repeat))
        again = pl.coalesce("," + seeded, later, pl.lit(""))
        if own.seed is not None:
            seed, replicate = pl.lit(own.seed, pl.Int64), pl.lit(f"seed={own.seed}")
        elif own.mean or (own.run or 1) > 1:
            replicate = ("mean" if own.mean else f"#{own.run}") + again
        elif any((each.settings.run or 1) > 1 for each in self.layout.values):
            replicate = pl.coalesce(seeded, "#1" + again)  # `#2` is another column's here
        else:
            replicate = pl.coalesce(seeded, pl.format("#{}", repeat))
        is_mean, n_runs = pl.lit(own.mean), pl.lit(own.n_runs if own.mean else 1, pl.Int32)
        if self.layout.is_long and not (own.mean or own.run or own.seed is not None):
            is_mean, n_runs = pl.col("is_mean"), pl.when("is_mean").then("n_runs").otherwise(n_runs)
            replicate = pl.coalesce("replicate", pl.when(is_mean).then("mean" + again), replicate)
        if self.settings.batch is not None:
            replicate = f"{escaped(checked_name('batch', self.settings.batch))}@" + replicate
        return batch.with_columns(
            protocol=pl.col("context").replace_strict(numbers, return_dtype=pl.Int32),
            chance=pl.col("context").replace_strict(chances, return_dtype=pl.Float64),
            epochs=pl.col("context").replace_strict(epochs, return_dtype=pl.Int64),
            replicate=replicate,
            seed=seed,
            is_mean=is_mean,
            n_runs=n_runs,
        )


def _values(records: Records, runs: pl.DataFrame, numbers: Numbers, copies: Copies) -> pl.DataFrame:
    column, metric = numbers.column, records.metrics.index(numbers.column.metric)
    runs = runs if column.kind is None else runs.filter(kind=column.kind)
    values = numbers.convert(runs.select(*_OF_A_RUN, column.name))
    copies.add(column.metric, values)
    records.coverage.update((protocol, metric) for protocol in values["protocol"].unique())
    return values.select("run", "line", "value", "tolerance", "n_runs", metric=metric)


def identified(
    layout: Layout, problems: Problems, progress: Progress
) -> Iterator[tuple[pl.DataFrame, Architectures]]:
    """Each batch of a table's text, with the architectures that it names."""
    for batch in layout.batches(progress, problems):
        found = _architectures(layout, batch, problems)
        problems.raise_if_any()
        if found:
            yield batch, found
    problems.raise_if_any()


def _architectures(layout: Layout, batch: pl.DataFrame, problems: Problems) -> Architectures | None:
    """None if any cell is bad, or there is none."""
    texts = batch.select(layout.spellings).to_series().to_list()
    causes: dict[int, str] = {}
    for index, text in enumerate(texts if layout.order else ()):
        try:
            texts[index] = layout.order and layout.order.spell(layout.space, text)
        except ValueError as error:
            causes[index] = str(error)
    try:
        found = identify(layout.space, texts) if texts else None
    except SpellingError as error:
        causes = {at: hinted(cause, texts[at]) for at, cause in error.problems.items()} | causes
    for index, cause in causes.items():
        problems.add(batch["line"][index], cause)
    return None if causes else found


def _finished(rows: Spool, column: ValueColumn) -> Iterator[pl.DataFrame]:
    shared = column.kind is not None
    for batch in rows.read("line", "unfinished", column.name, *["kind"] * shared):
        batch = batch.filter(~pl.col("unfinished"))
        if column.settings.curve:
            yield from points([batch], column.name)
        else:
            yield batch.filter(kind=column.kind) if shared else batch
