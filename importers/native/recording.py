"""From any native reader's runs to records: the checks and the numbering that all formats share."""

from dataclasses import replace

import numpy as np
import polars as pl

from nasrepo.importers.failures import NOT_FINITE, add_absent_values
from nasrepo.importers.native.base import Reader, Runs, Shape, StatedProtocol
from nasrepo.importers.native.batching import batched
from nasrepo.importers.units import impossible_costs
from nasrepo.repo_core.errors import NasrepoError, SpellingError, quote
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.metrics import COUNT, FRACTION, Metric, Metrics
from nasrepo.repo_core.protocols import MAX_NAME_LENGTH, Protocol, checked_name, escaped
from nasrepo.repo_core.spaces.base import AliasScheme
from nasrepo.repo_core.writing.records import FAILED, Provenance, Records, cell_rows

# The official hash costs more than all else that is done with a run.
_HASHES_CHECKED_FIRST, _HASHES_CHECKED_LATER = 200, 5
# Accuracies that were summed in single precision can end just over 100%.
_HIGHEST_ACCURACY = 1 + 1e-6


class Recording:
    def __init__(self, reader: Reader, origin: Provenance, metrics: Metrics) -> None:
        self._reader, self._file, self._origin = reader, reader.file, origin
        self._known_metrics = metrics
        self._records, self._runs = Records(), Spool()
        self._lines: dict[str, int] = {}
        self._protocols: dict[StatedProtocol | None, int] = {None: -1}
        self._metrics: dict[str, int] = {}
        self._shapes: dict[Shape, int] = {}
        self._n_entries = self.n_failed = 0

    def read(self) -> Records:
        with self._file.explained():
            for runs in batched(self._file, self._reader.rows(self._file)):
                self._add(runs)
        if not self._n_entries:
            causes = " ".join(self._file.remarks)
            raise NasrepoError(
                f"{self._file.name} holds no cells as a {self._reader.format}. {causes}".strip()
            )
        if self._runs.n_rows:
            self._name_runs()
        return replace(self._records, n_entries=self._n_entries)

    def _add(self, runs: Runs) -> None:
        place, n_cells = self._file.place, len(self._lines)
        lines = self._add_cells(runs)
        self._add_aliases(runs, lines, n_cells)
        for setup in dict.fromkeys(runs.setups):
            if setup is not None and setup not in self._protocols:
                self._protocols[setup] = len(self._records.protocols)
                self._records.protocols.append(Protocol.of(self._origin.lab, *setup))
        protocols = np.fromiter(map(self._protocols.__getitem__, runs.setups), np.int32)
        ids, numbers = self._n_entries + np.arange(len(lines)), np.asarray(runs.numbers)
        self._n_entries += len(lines)
        if runs.values:
            kept = self._add_values(runs, ids, numbers, protocols)
            kept |= self._add_curves(runs, ids)
            failed = np.array(runs.have_failed or [False] * len(ids))
            if failed.any():
                self._add_failures(runs, ids[failed], numbers[failed], protocols[failed])
            columns = {"run": ids, "number": numbers, "line": lines, "protocol": protocols}
            self._runs.append(
                pl.DataFrame(columns).with_columns(
                    kept=kept | failed,
                    failed=failed,
                    seed=pl.Series(runs.seeds or [None] * len(ids), dtype=pl.Int64),
                    own=pl.Series(runs.replicates or [None] * len(ids), dtype=pl.String),
                )
            )
        self._file.place = place

    def _add_cells(self, runs: Runs) -> Array:
        """Each run's line: the number of its cell among the file's distinct ones."""
        new = [cell for cell in dict.fromkeys(runs.cells) if cell not in self._lines]
        if new:
            try:
                found = identify(self._origin.space, new)
            except SpellingError as error:
                index, cause = next(iter(error.problems.items()))
                raise self._error(runs, runs.cells.index(new[index]), cause) from None
            lines = range(len(self._lines), len(self._lines) + len(new))
            self._lines.update(zip(new, lines, strict=True))
            cells = cell_rows(self._origin.space, found)
            self._records.cells.append(cells.with_columns(line=pl.Series(lines)))
        return np.fromiter(map(self._lines.__getitem__, runs.cells), np.int64)

    def _add_aliases(self, runs: Runs, lines: Array, n_earlier_cells: int) -> None:
        for name, names in runs.aliases.items():
            scheme, rows = self._origin.space.alias_schemes.get(name), list(range(len(lines)))
            if scheme and scheme.compute:  # a cell has one such name, so its first run will do
                distinct, firsts = np.unique(lines, return_index=True)
                rows = firsts[distinct >= n_earlier_cells].tolist()
                rows = rows and self._official(runs, name, scheme, rows)
            for row in (row for row in rows if len(names[row]) > MAX_NAME_LENGTH):
                raise self._error(runs, row, f"a name has over {MAX_NAME_LENGTH} characters")
            if rows:
                aliases = pl.DataFrame({"line": lines[rows], "name": [names[row] for row in rows]})
                self._records.aliases.append(aliases.with_columns(scheme=pl.lit(name)))

    def _official(self, runs: Runs, name: str, scheme: AliasScheme, rows: list[int]) -> list[int]:
        """The rows whose official name is right.

        A wrong hash means damage, and is refused. A wrong index may be a lab's own, and is left
        unread.
        """
        size = _HASHES_CHECKED_LATER if self._n_entries else _HASHES_CHECKED_FIRST
        sample = rows[:: max(len(rows) // size, 1)] if scheme.is_hash else rows
        spellings = self._origin.space.parse([runs.cells[row] for row in sample]).spellings
        wrong = set()
        for row, spelling in zip(sample, spellings, strict=True):
            stated, official = runs.aliases[name][row], scheme.compute and scheme.compute(spelling)
            if stated != official:
                if scheme.is_hash:
                    cause = f"the hash is {quote(stated)}, but its cell's is {official}"
                    raise self._error(runs, row, cause)
                wrong.add(row)
                self._file.remark(f"Where {name} is not the official one, it is left unread.")
        return [row for row in rows if row not in wrong]

    def _add_values(self, runs: Runs, ids: Array, numbers: Array, protocols: Array) -> Array:
        """Add the runs' values, and return whether each run has any."""
        table = np.column_stack(list(runs.values.values()))
        present = np.isfinite(table)
        metrics, rounding = np.zeros(table.shape[1], np.int32), np.zeros(table.shape[1])
        for column, name in enumerate(runs.values):
            if present[:, column].any():
                metrics[column] = index = self._checked(runs, name, table[:, column, None])
                rounding[column] = self._reader.rounding.get(self._records.metrics[index].unit, 0)
                covered = np.unique(protocols[present[:, column]]).tolist()
                self._records.coverage.update((protocol, index) for protocol in covered)
        order = np.argsort(metrics)  # the order of the stored rows
        rows, columns = np.nonzero(present[:, order])
        columns = order[columns]
        values = table[rows, columns]
        frame = {
            "run": ids[rows],
            "line": numbers[rows],
            "metric": metrics[columns],
            "value": values,
            "tolerance": rounding[columns] + self._reader.epsilon * np.abs(values),
        }
        n_runs = pl.lit(self._reader.n_runs, pl.Int32)
        self._records.values.append(pl.DataFrame(frame).with_columns(n_runs=n_runs))
        return np.count_nonzero(present, axis=1) > 0

    def _add_failures(self, runs: Runs, ids: Array, numbers: Array, protocols: Array) -> None:
        """Add failed runs, each with a placeholder for the format's first and main metric."""
        metric = self._checked(runs, next(iter(runs.values)), np.zeros((0, 1)))
        rows = pl.DataFrame({"run": ids, "line": numbers, "protocol": protocols})
        add_absent_values(self._records, rows.with_columns(metric=metric))
        self.n_failed += len(ids)

    def _add_curves(self, runs: Runs, ids: Array) -> Array:
        """Add the runs' curves, and return whether each run has any."""
        present = np.isfinite(runs.points)
        kept = np.count_nonzero(present, axis=1) > 0
        if not kept.any():
            return kept
        metrics: list[int] = []
        for name, epochs in runs.shape:
            points = runs.points[:, len(metrics) : len(metrics) + len(epochs)]
            metrics += [self._checked(runs, name, points)] * len(epochs)
        if runs.shape not in self._shapes:
            shape = self._shapes[runs.shape] = len(self._shapes)
            all_epochs = [epoch for _, epochs in runs.shape for epoch in epochs]
            columns = {"position": range(len(metrics)), "metric": metrics, "epoch": all_epochs}
            self._records.shapes.append(pl.DataFrame(columns).with_columns(line=0, shape=shape))
        # polars writes JSON only for a struct, whose wrapping comes off again. Gaps become null.
        as_json = pl.struct(p="points").struct.json_encode()
        curves = pl.DataFrame({"run": ids, "points": runs.points}).filter(kept)
        self._records.curves.append(
            curves.with_columns(
                points=as_json.str.strip_prefix('{"p":').str.strip_suffix("}"),
                shape=self._shapes[runs.shape],
            )
        )
        return kept

    def _checked(self, runs: Runs, name: str, figures: Array) -> int:
        """Check that a metric's values (a row for each run) are possible, and return its index."""
        if name not in self._metrics:
            self._metrics[name] = len(self._metrics)
            # Only proxies are named by the file, and they are scores.
            self._records.metrics.append(
                self._known_metrics.find(name) or Metric(name, "number", higher_is_better=True)
            )
        metric = self._records.metrics[self._metrics[name]]
        if metric.unit == FRACTION or metric.is_cost:
            most = _HIGHEST_ACCURACY if metric.unit == FRACTION else np.inf
            wrong = np.isfinite(figures) & ((figures < 0) | (figures > most))
            for row, column in np.argwhere(wrong):
                cause = f"{name} comes to {figures[row, column]} ({metric.unit}), which cannot be"
                raise self._error(runs, row, cause)
        wrong, _ = impossible_costs(
            metric, figures, self._origin.space, is_stated=metric.unit != COUNT, largest=np.inf
        )
        for row, column in np.argwhere(wrong):
            cause = f"{name} comes to {figures[row, column]:g}, which no network can have"
            raise self._error(runs, row, cause)
        return self._metrics[name]

    def _name_runs(self) -> None:
        """Give each run its replicate, which can depend on runs anywhere in the file."""
        seed, repeat = pl.col("seed"), pl.col("repeat")
        again = pl.when(repeat > 1).then(pl.format(",#{}", repeat)).otherwise(pl.lit(""))
        summary, batch_name = self._reader.summary, self._file.settings.batch
        named = pl.coalesce(pl.format("seed={}", seed), "own", pl.lit(summary, pl.String)) + again
        prefix = "" if batch_name is None else f"{escaped(checked_name('batch', batch_name))}@"

        suffix = pl.when("failed").then(pl.lit(FAILED)).otherwise(pl.lit(""))
        order = pl.concat(self._runs.read("line", "protocol", "seed", "own", "number"))
        order = order.with_columns(pl.col("own").rank("dense")).with_row_index()
        order = order.sort("line", "protocol", "seed", "own", "number").select(
            "index",
            repeat=_count_within("line", "protocol", "seed", "own"),
            rank=_count_within("line", "protocol"),
        )
        order, start = order.sort("index"), 0
        for batch in self._runs:
            batch = batch.hstack(order.slice(start, len(batch)))
            start += len(batch)
            self._records.runs.append(
                batch.filter("kept").select(
                    *("run", "line", "protocol", "seed"),
                    replicate=prefix + pl.coalesce(named, pl.format("#{}", repeat)) + suffix,
                    failure=pl.when("failed").then(pl.lit(NOT_FINITE)),
                    ordinal=pl.when(seed.is_not_null()).then(prefix + pl.format("#{}", "rank")),
                    is_mean=summary is not None,
                )
            )

    def _error(self, runs: Runs, index: int, cause: str) -> NasrepoError:
        self._file.place = runs.place(index)
        return self._file.error(cause)


def _count_within(*columns: str) -> pl.Expr:
    """1, 2, 3, ..., starting anew wherever one of the sorted columns changes."""
    row = pl.int_range(pl.len(), dtype=pl.Int32)
    changes = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns)
    return row - pl.when(changes).then(row).forward_fill() + 1
