"""Runs, or validation and test figures, that are copies of each other.

They are stored as given, but the user should know: copied seeds understate the noise, and a
search on a copied validation accuracy has seen the test set.
"""

from collections.abc import Iterator, Sequence

import polars as pl

from repo_core.metrics import FRACTION, Metric
from repo_core.protocols import Protocol
from repo_core.spool import Spool

_VALID_AND_TEST = [
    (f"{best}valid_{kind}", f"{best}test_{kind}")
    for best, kind in (("", "accuracy"), ("best_", "accuracy"), ("", "loss"))
]
_SHOWN = 10
# Coarse figures agree by chance, and runs that diverged all score alike.
_IS_COPIED = (pl.col("equal") > pl.col("shared") / 2) & (pl.col("distinct") > 1)
_IS_COPIED &= (pl.col("equal") == pl.col("shared")) | (pl.col("equal") >= 10)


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
            if valid not in self._values or test not in self._values:
                continue
            fewer, more = sorted((self._values[valid], self._values[test]), key=lambda s: s.n_rows)
            run = pl.struct("cell", "protocol", "replicate").hash()
            known = pl.concat(part.select(run=run, other="value") for part in fewer).unique("run")
            pairs = pl.concat(
                part.select("protocol", "value", run=run).join(known, on="run") for part in more
            )
            same = pl.col("value") == pl.col("other")
            counts = pairs.group_by("protocol").agg(
                shared=pl.len(), equal=same.sum(), distinct=pl.col("value").filter(same).n_unique()
            )
            for row in counts.filter(_IS_COPIED).sort("protocol").iter_rows(named=True):
                yield f"{valid} is a copy of {test}", "runs", row

    def _copied_runs(self) -> Iterator[tuple[str, str, dict[str, int]]]:
        cell, run = ["protocol", "cell"], ["protocol", "replicate"]
        for metric in sorted(self._repeated):
            runs = pl.concat(part.filter(~pl.col("is_mean")) for part in self._values[metric])
            runs = runs.filter(pl.struct(cell).hash().is_duplicated()).unique([*cell, "replicate"])
            runs = runs.sort(*cell, "replicate")
            later = runs.filter(~pl.struct(cell).is_first_distinct())
            copies = (
                runs.with_columns(original=pl.first("replicate").over(*cell, "value"))
                .filter(pl.col("original") != pl.col("replicate"))
                .group_by(*run, "original")
                .agg(equal=pl.len(), distinct=pl.n_unique("value"))
                .join(later.group_by(run).agg(shared=pl.len()), on=run)
            )
            for row in copies.filter(_IS_COPIED).sort(run).head(_SHOWN + 1).iter_rows(named=True):
                what = (
                    f"The {metric} of run {row['replicate']} is a copy of run {row['original']}'s"
                )
                yield what, "spellings", row
