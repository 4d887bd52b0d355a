"""From a table's checked rows to runs, with their names, values and curves."""

from collections.abc import Sequence

import polars as pl

from nasrepo.importers.columns.copies import Copies
from nasrepo.importers.columns.curves import Curves
from nasrepo.importers.columns.layout import Layout, ValueColumn
from nasrepo.importers.columns.numbers import Numbers
from nasrepo.importers.columns.row_settings import overlaid, with_repeats
from nasrepo.importers.failures import NOT_FINITE, Failures, run_identity
from nasrepo.importers.problems import Problems
from nasrepo.importers.settings import ColumnSettings, ImportSettings
from nasrepo.importers.units import accuracy_unit_named
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.metrics import FRACTION, Metric
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.protocols import Protocol, checked_name, escaped
from nasrepo.repo_core.writing.records import Records

_OF_A_RUN = ("run", "line", "digest", "protocol", "task", "replicate", "is_mean", "n_runs")
_NO_TASK = "the task is not stated; give it as in --task cifar10, or in a `task` column"


class TableRuns:
    """Adds a table's runs to `records`.

    `contexts` are the rows' distinct combinations of task, epochs and recipe.
    """

    def __init__(
        self,
        layout: Layout,
        settings: ImportSettings,
        lab: str,
        contexts: Sequence[ColumnSettings],
        records: Records,
        problems: Problems,
    ) -> None:
        self._layout, self._settings, self._lab, self._contexts = layout, settings, lab, contexts
        self._records, self._problems, self._lacks_task = records, problems, False
        self._protocols: dict[Protocol, int] = {}
        self._curves, self._copies, self._failures = Curves(records, problems), Copies(), Failures()
        self.n_failed = self.n_unfinished = self._n_empty = 0

    def protocols(self, own: ColumnSettings) -> list[Protocol]:
        """The protocol of a column with these settings, for each context."""
        return [self._protocol(context, own) for context in self._contexts]

    def add(
        self, rows: Spool, columns: list[Numbers], objective: Metric | None, progress: Progress
    ) -> None:
        """Add the rows' runs. Given a search's `objective`, those that ended early fail."""
        records, by_run = self._records, dict[object, list[Numbers]]()
        records.metrics.extend(dict.fromkeys(each.column.metric for each in columns))
        for each in columns:
            by_run.setdefault(each.column.run, []).append(each)
            if (metric := each.column.metric).unit == FRACTION:
                records.written_in[records.metrics.index(metric)] = accuracy_unit_named(
                    metric, each.unit
                )
        done, first_run = 0, pl.col("line") * max(len(by_run), 1)
        for batch in with_repeats(rows, self._layout.is_long):
            finished, lines = batch.filter(~pl.col("unfinished")), []
            for number, members in enumerate(by_run.values()):
                runs = self._runs(finished, members[0].column.settings)
                runs = runs.with_columns(run_identity(), run=first_run + number)
                lines += self._add_values(runs, members, is_only_run=len(by_run) == 1)
            if lines and not self._layout.is_long:
                self._n_empty += len(finished) - pl.concat(lines).n_unique()
            self.n_unfinished += len(batch) - len(finished)
            if objective and len(ended := batch.drop_nulls("ended_early")):
                runs = self._runs(ended, ColumnSettings(objective.name))
                self._add_ended(runs.with_columns(run_identity(), run=first_run), objective)
            done += len(batch)
            progress("Checking values", done, rows.n_rows)
        records.protocols.extend(self._protocols)
        self.n_failed = self._failures.write(records)

    def remarks(self) -> list[str]:
        counted = (
            (self.n_unfinished, "Failed or unfinished runs that are left out"),
            (self.n_failed, "Runs without a result, which are stored as failed"),
            (self._n_empty, "Rows without a value, which add only their architectures"),
        )
        remarks = [f"{what}: {count:,}." for count, what in counted if count]
        return remarks + self._copies.remarks(self._records.protocols)

    def _add_values(
        self, runs: pl.DataFrame, members: list[Numbers], *, is_only_run: bool
    ) -> list[pl.Series]:
        """Add what these columns say of one run of each row. Returns the lines that say any."""
        values, results, lines = [], [], []
        for each in (each for each in members if not each.column.settings.curve):
            column = each.column
            metric, own = self._records.metrics.index(column.metric), _own(runs, column)
            found = each.convert(own.select(*_OF_A_RUN, column.name))
            self._copies.add(column.metric, found)
            self._records.coverage.update((number, metric) for number in found["protocol"].unique())
            values.append(
                found.select("run", "line", "value", "tolerance", "n_runs", metric=metric)
            )
            if not column.metric.is_cost:
                # In a row of several runs, pandas' NaN is more likely one that was never made.
                gaps_too = is_only_run and column.position in self._layout.table.gaps_are_nan
                suspects = each.not_finite(own, gaps_too=gaps_too)
                self._failures.add_suspects(suspects, metric, NOT_FINITE)
                results.append(found["run"])
                lines.append(suspects["line"])
        measured = [found["run"] for found in values]
        if values:
            self._records.values.append(pl.concat(values).sort("run", "metric"))
        if results:
            self._failures.add_results(_among(runs, results))
        if lists := [each for each in members if each.column.settings.curve]:
            measured.append(self._curves.add(runs, lists))
        self._failures.add_runs(runs := _among(runs, measured))
        return [*lines, runs["line"]]

    def _add_ended(self, runs: pl.DataFrame, objective: Metric) -> None:
        if objective not in self._records.metrics:
            self._records.metrics.append(objective)
        cause = pl.format("its status was {}", pl.col("ended_early").str.head(100))
        self._failures.add_suspects(runs, self._records.metrics.index(objective), cause)
        self.n_unfinished -= len(runs)

    def _protocol(self, context: ColumnSettings, own: ColumnSettings) -> Protocol:
        stated = overlaid(context, own.task, own.epochs, own.recipe)
        return Protocol.of(self._lab, stated.task or "unstated", stated.epochs, stated.recipe)

    def _runs(self, batch: pl.DataFrame, own: ColumnSettings) -> pl.DataFrame:
        """Add the protocol, its task and the replicate of the run that `own` describes."""
        numbers, tasks, epochs = {}, {}, {}
        for context, line in (
            batch.unique("context", keep="first").sort("line")["context", "line"].rows()
        ):
            if (own.task or self._contexts[context].task) is None:
                if not self._lacks_task:
                    self._problems.add(line, _NO_TASK)
                self._lacks_task = True
            protocol = self._protocol(self._contexts[context], own)
            numbers[context] = self._protocols.setdefault(protocol, len(self._protocols))
            tasks[context], epochs[context] = protocol.task, protocol.epochs

        seed, repeat = pl.col("seed"), pl.col("repeat")
        seeded = pl.format("seed={}", seed)
        later = pl.when(repeat > 1).then(pl.format(".{}", repeat))
        again = pl.coalesce("," + seeded, later, pl.lit(""))
        if own.seed is not None:
            seed, replicate = pl.lit(own.seed, pl.Int64), pl.lit(f"seed={own.seed}")
        elif own.mean or (own.run or 1) > 1:
            replicate = ("mean" if own.mean else f"#{own.run}") + again
        elif any((each.settings.run or 1) > 1 for each in self._layout.values):
            replicate = pl.coalesce(seeded, "#1" + again)  # `#2` is another column's here
        else:
            replicate = pl.coalesce(seeded, pl.format("#{}", repeat))
        is_mean, n_runs = pl.lit(own.mean), pl.lit(own.n_runs if own.mean else 1, pl.Int32)
        if self._layout.is_long and not (own.mean or own.run or own.seed is not None):
            is_mean, n_runs = pl.col("is_mean"), pl.when("is_mean").then("n_runs").otherwise(n_runs)
            replicate = pl.coalesce("replicate", pl.when(is_mean).then("mean" + again), replicate)
        if self._settings.batch is not None:
            replicate = f"{escaped(checked_name('batch', self._settings.batch))}@" + replicate
        return batch.with_columns(
            protocol=pl.col("context").replace_strict(numbers, return_dtype=pl.Int32),
            task=pl.col("context").replace_strict(tasks, return_dtype=pl.String),
            epochs=pl.col("context").replace_strict(epochs, return_dtype=pl.Int64),
            replicate=replicate,
            seed=seed,
            is_mean=is_mean,
            n_runs=n_runs,
        )


def _own(runs: pl.DataFrame, column: ValueColumn) -> pl.DataFrame:
    return runs if column.kind is None else runs.filter(kind=column.kind)


def _among(runs: pl.DataFrame, numbers: list[pl.Series]) -> pl.DataFrame:
    return runs.filter(pl.col("run").is_in(pl.concat(numbers).implode()))
