"""Runs, or validation and test figures, that are copies of each other.

They are stored as given, but the user should know: copied seeds understate the noise, and a
search on a copied validation accuracy has seen the test set.
"""

from collections.abc import Iterator, Sequence
from itertools import starmap

import polars as pl

from nasrepo.repo_core.copied_values import count_matches, mostly_equal, without_perfect_scores
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.metrics import Metric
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
        values = without_perfect_scores(values, metric)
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
            for what, counted, row in (*self._validation_copies(), *self._copied_runs())
        ]
        return [*found[:_SHOWN], "More runs are copies."] if len(found) > _SHOWN else found

    def _validation_copies(self) -> Iterator[tuple[str, str, dict[str, int]]]:
        for valid, test in _VALID_AND_TEST:
            if valid in self._values and test in self._values:
                parts = _split_by_spelling(self._values[valid], self._values[test])
                counts = starmap(_count_equal_values, parts)
                copied = mostly_equal(counts, by=["protocol"], out_of=["protocol"])
                for row in copied.head(_SHOWN + 1).to_dicts():
                    yield f"{valid} is a copy of {test}", "runs", row

    def _copied_runs(self) -> Iterator[tuple[str, str, dict[str, int]]]:
        for metric in sorted(self._repeated):
            counts = (
                _count_equal_runs(runs) for (runs,) in _split_by_spelling(self._values[metric])
            )
            run = ["protocol", "replicate"]
            copied = mostly_equal(counts, by=[*run, "original"], out_of=run)
            for row in copied.head(_SHOWN + 1).to_dicts():
                what = (
                    f"The {metric} of run {row['replicate']} is a copy of run {row['original']}'s"
                )
                yield what, "spellings", row


def _split_by_spelling(*spools: Spool) -> Iterator[tuple[pl.DataFrame, ...]]:
    """The spools' rows in parts that fit in memory, each with all rows of its cells."""
    count = -(-sum(spool.n_rows for spool in spools) // _ROWS_AT_ONCE)
    parts = [[Spool() for _ in spools] for _ in range(count)]
    for at, spool in enumerate(spools):
        for batch in spool:
            for number, part in enumerate(parts):
                part[at].append(batch.filter(pl.col("cell") % count == number))
    return (tuple(pl.concat(spool) for spool in part) for part in parts)


def _count_equal_values(valid: pl.DataFrame, test: pl.DataFrame) -> pl.DataFrame:
    run = ["protocol", "cell", "replicate"]
    pairs = valid.unique(run).join(test.unique(run), on=run)
    return pairs.group_by("protocol").agg(*count_matches(pl.col("value") == pl.col("value_right")))


def _count_equal_runs(values: pl.DataFrame) -> pl.DataFrame:
    """Each later run of a cell, counted under the first run that has its value."""
    cell = ["protocol", "cell"]
    runs = values.filter(~pl.col("is_mean") & pl.struct(cell).hash().is_duplicated())
    runs = runs.unique([*cell, "replicate"]).sort(*cell, "replicate")
    runs = runs.with_columns(original=pl.first("replicate").over(*cell, "value"))
    later = runs.filter(~pl.struct(cell).is_first_distinct())
    is_copy = pl.col("original") != pl.col("replicate")
    return later.group_by("protocol", "replicate", "original").agg(*count_matches(is_copy))
