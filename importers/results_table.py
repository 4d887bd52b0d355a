"""A results table, checked row by row and turned into records."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from importers.aliases import Aliases
from importers.csv_table import Source
from importers.layout import Layout, ValueColumn, lay_out
from importers.numbers import Numbers
from importers.problems import Problems
from importers.row_settings import RowSettings, overlaid, with_repeats
from importers.settings import ColumnSettings, Settings
from repo_core.errors import NasrepoError, SpellingError
from repo_core.identity import Architectures, identify
from repo_core.metrics import Metrics
from repo_core.progress import Progress, note
from repo_core.protocols import Protocol, chance, checked_name, escaped
from repo_core.records import Provenance, Records, cell_rows
from repo_core.spaces import Spaces
from repo_core.spool import Spool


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
        self.settings = settings
        self._problems = Problems(self.layout.table.name)
        mapping = {name: getattr(settings, name) for name in ("task", "epochs", "recipe", "batch")}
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
        rows = Spool()
        for batch, found in identified(layout, problems, progress):
            cells = cell_rows(layout.space, found)
            records.cells.append(cells.with_columns(batch["line"]))
            aliases.read(batch, cells["spelling"])
            batch = own.read(batch.with_columns(cells["digest"]))
            rows.append(batch.drop(*layout.spelling, *aliases.schemes))
            problems.raise_if_any()
        if not rows.n_rows:
            raise NasrepoError(f"{layout.table.name} has a header but no rows.")
        own.check(layout.table.name)
        aliases.write(records.aliases)

        columns = [
            Numbers(each, partial(_finished, rows, each), problems) for each in layout.values
        ]
        for column in columns:
            column.survey({mark for each in columns for mark in each.marks})
        self._add_values(records, rows, own.contexts, columns, progress)
        problems.raise_if_any()

        dropped = set(layout.space.alias_schemes) - set(aliases.schemes)
        dropped |= set() if own.has_status else {"status"}
        unread = [layout.table.header[at] for role, at in layout.roles.items() if role in dropped]
        units = {each.column.header: f"{each.column.metric.name} ({each.unit})" for each in columns}
        return Reading(records, units, layout.unread + unread)

    def _add_values(
        self,
        records: Records,
        rows: Spool,
        contexts: list[ColumnSettings],
        columns: list[Numbers],
        progress: Progress,
    ) -> None:
        runs: dict[object, list[Numbers]] = {}
        for each in columns:
            runs.setdefault(each.column.run, []).append(each)
        records.metrics.extend(dict.fromkeys(each.column.metric for each in columns))
        protocols: dict[Protocol, int] = {}

        done = unfinished = 0
        for batch in with_repeats(rows):
            done, unfinished = done + len(batch), unfinished + int(batch["unfinished"].sum())
            for number, members in enumerate(runs.values()):
                own = members[0].column.settings
                run = self._runs(batch.filter(~pl.col("unfinished")), own, contexts, protocols)
                run = run.with_columns(run=pl.col("line") * len(runs) + number)
                values = pl.concat(self._values(records, run, each) for each in members)
                records.values.append(values.sort("run", "metric"))
                run = run.join(values, on="run", how="semi", maintain_order="left")
                records.runs.append(run["run", "line", "protocol", "replicate", "seed", "is_mean"])
            progress("Checking values", done, rows.n_rows)
        records.protocols.extend(protocols)
        if unfinished:
            note(f"{self._problems.source}: {unfinished:,} failed or unfinished runs are left out.")

    def _runs(
        self,
        batch: pl.DataFrame,
        own: ColumnSettings,
        contexts: list[ColumnSettings],
        protocols: dict[Protocol, int],
    ) -> pl.DataFrame:
        """Add the protocol, its chance and the replicate of the run that `own` describes."""
        numbers, chances = {}, {}
        for context, line in (
            batch.unique("context", keep="first").sort("line")["context", "line"].rows()
        ):
            stated = overlaid(contexts[context], own.task, own.epochs, own.recipe)
            if stated.task is None:
                raise NasrepoError(
                    f"{self._problems.source}, row {line}: the task is not stated. "
                    "Give it as in --task cifar10, or in a `task` column."
                )
            protocol = Protocol.of(self.origin.lab, stated.task, stated.epochs, stated.recipe)
            numbers[context] = protocols.setdefault(protocol, len(protocols))
            chances[context] = chance(protocol.task)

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
        if self.settings.batch is not None:
            replicate = f"{escaped(checked_name('batch', self.settings.batch))}@" + replicate
        return batch.with_columns(
            protocol=pl.col("context").replace_strict(numbers, return_dtype=pl.Int32),
            chance=pl.col("context").replace_strict(chances, return_dtype=pl.Float64),
            replicate=replicate,
            seed=seed,
            is_mean=own.mean,
        )

    def _values(self, records: Records, runs: pl.DataFrame, numbers: Numbers) -> pl.DataFrame:
        own, metric = numbers.column.settings, records.metrics.index(numbers.column.metric)
        values = numbers.convert(runs["run", "line", "protocol", "chance", numbers.column.name])
        records.coverage.update((protocol, metric) for protocol in values["protocol"].unique())
        n_runs = pl.lit(own.n_runs if own.mean else 1, pl.Int32)
        return values.select("run", "line", "value", "tolerance", metric=metric, n_runs=n_runs)


def identified(
    layout: Layout, problems: Problems, progress: Progress
) -> Iterator[tuple[pl.DataFrame, Architectures]]:
    """Each batch of a table's text, with the architectures that it names."""
    for batch in layout.table.batches(layout.columns, progress):
        try:
            found = identify(layout.space, batch.select(layout.spellings).to_series().to_list())
        except SpellingError as error:
            for index, cause in error.problems.items():
                problems.add(batch["line"][index], cause)
            problems.raise_if_any()
        yield batch, found


def _finished(rows: Spool, column: ValueColumn) -> Iterator[pl.DataFrame]:
    for batch in rows.read("line", "unfinished", column.name):
        yield batch.filter(~pl.col("unfinished"))
