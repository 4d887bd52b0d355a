"""Runs, or validation and test figures, that are copies of each other.

They are stored as given, but the user should know: copied seeds understate the noise, and a
search on a copied validation accuracy has seen the test set.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any

import polars as pl

from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.metrics import FRACTION, Metric
from nasrepo.repo_core.protocols import Protocol

_VALID_AND_TEST = [
    (f"{best}valid_{kind}", f"{best}test_{kind}")
    for best, kind in (("", "accuracy"), ("best_", "accuracy"), ("", "loss"))
]
_SHOWN = 10
_ROWS_AT_ONCE = 500_000


class Copies:
    def __init__(self) -> None:
        self._values: dict[str, Spool] = {}
        self._repeated: set[str] = set()

    def add(self, metric: Metric, values: pl.DataFrame) -> None:
        """`values` has digest, protocol, replicate, is_mean and value."""
        if metric.unit == FRACTION:  # many runs fit their training set perfectly
            values = values.filter(pl.col("value") < 1)
        if not metric.is_cost and len(values):
            cell = pl.col("digest").hash()
            rows = values.select("protocol", "replicate", "is_mean", "value", cell=cell)
            self._values.setdefault(metric.name, Spool()).append(rows)
            if not rows["is_mean"].all():
                self._repeated.add(metric.name)

    def remarks(self, protocols: Sequence[Protocol]) -> list[str]:
        found = [
            f"{what} for {row['equal']:,} of {row['shared']:,} {counted} "
            f"under {protocols[row['protocol']].name}."
            for what, counted, row in (*self._leaks(), *self._copied_runs())
        ]
        return found[:_SHOWN] + ["More runs are copies."] * (len(found) > _SHOWN)

    def _leaks(self) -> Iterator[tuple[str, str, dict[str, int]]]:
        for valid, test in _VALID_AND_TEST:
            if valid in self._values and test in self._values:
                parts = _by_cell(self._values[valid], self._values[test])
                for row in _copied(starmap(_equal_figures, parts), "protocol"):
                    yield f"{valid} is a copy of {test}", "runs", row

    def _copied_runs(self) -> Iterator[tuple[str, str, dict[str, int]]]:
        for metric in sorted(self._repeated):
            tallies = (_equal_runs(runs) for (runs,) in _by_cell(self._values[metric]))
            for row in _copied(tallies, "protocol", "replicate", "original"):
                what = (
                    f"The {metric} of run {row['replicate']} is a copy of run {row['original']}'s"
                )
                yield what, "spellings", row


def _by_cell(*spools: Spool) -> Iterator[tuple[pl.DataFrame, ...]]:
    """The spools' rows in parts that fit in memory, each with all rows of its cells."""
    count = -(-sum(spool.n_rows for spool in spools) // _ROWS_AT_ONCE)
    parts = [[Spool() for _ in spools] for _ in range(count)]
    for at, spool in enumerate(spools):
        for batch in spool:
            for number, part in enumerate(parts):
                part[at].append(batch.filter(pl.col("cell") % count == number))
    return (tuple(pl.concat(spool) for spool in part) for part in parts)


def _equal_figures(valid: pl.DataFrame, test: pl.DataFrame) -> pl.DataFrame:
    run = ["protocol", "cell", "replicate"]
    pairs = valid.unique(run).join(test.unique(run), on=run)
    return pairs.group_by("protocol").agg(*_tally(pl.col("value") == pl.col("value_right")))


def _equal_runs(values: pl.DataFrame) -> pl.DataFrame:
    """Each later run of a cell, counted under the first run that has its value."""
    cell = ["protocol", "cell"]
    runs = values.filter(~pl.col("is_mean") & pl.struct(cell).hash().is_duplicated())
    runs = runs.unique([*cell, "replicate"]).sort(*cell, "replicate")
    runs = runs.with_columns(original=pl.first("replicate").over(*cell, "value"))
    later = runs.filter(~pl.struct(cell).is_first_distinct())
    is_copy = pl.col("original") != pl.col("replicate")
    return later.group_by("protocol", "replicate", "original").agg(*_tally(is_copy))


def _tally(is_equal: pl.Expr) -> list[pl.Expr]:
    equal = pl.col("value").filter(is_equal)
    counts = {"shared": pl.len(), "equal": is_equal.sum(), "low": equal.min(), "high": equal.max()}
    return [count.alias(name) for name, count in counts.items()]


def _copied(tallies: Iterable[pl.DataFrame], *by: str) -> list[dict[str, Any]]:
    """Coarse figures agree by chance, and runs that diverged all score alike."""
    equal, shared = pl.col("equal"), pl.col("shared")
    totals = (
        pl.concat(tallies)
        .group_by(by)
        .agg(equal.sum(), shared.sum(), pl.min("low"), pl.max("high"))
    )
    totals = totals.with_columns(shared.sum().over(by[:2]))
    copied = totals.filter(
        equal > shared / 2, pl.col("low") < pl.col("high"), (equal == shared) | (equal >= 10)
    )
    return copied.sort(by).head(_SHOWN + 1).to_dicts()
