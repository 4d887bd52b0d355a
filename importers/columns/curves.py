"""Columns that hold a list in each row: a metric's value after each epoch."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from nasrepo.importers.columns.numbers import Numbers, is_missing
from nasrepo.importers.problems import Problems
from nasrepo.repo_core.writing.records import Records

_CHARACTERS_AT_ONCE = 1_000_000
Shape = tuple[tuple[int, int, int], ...]
"""For each curve of a run: its metric's index, its first epoch and its length."""


def points(batches: Iterable[pl.DataFrame], column: str) -> Iterator[pl.DataFrame]:
    """The rows again for each item of their lists, with that item as the column's text."""
    text = pl.col(column).str.replace(r"^(array|tensor)\(", "").str.strip_chars("[]() \t\r\n")
    # Beside semicolons, a comma is a decimal mark.
    items = (
        pl.when(text.str.contains(";", literal=True))
        .then(text.str.split(";"))
        .when(text.str.contains(",", literal=True))
        .then(text.str.split(","))
        .otherwise(text.str.extract_all(r"\S+"))
    )
    for batch in batches:
        batch = batch.filter(~is_missing(text))
        longest = int(batch[column].str.len_bytes().to_numpy().max(initial=1))
        for part in list(batch.iter_slices(max(_CHARACTERS_AT_ONCE // longest, 1))) or [batch]:
            part = part.with_columns(items.alias(column)).explode(column)
            yield part.with_columns(pl.col(column).str.strip_chars(" \t\r\n\"'"))


class Curves:
    """Packs each run's curves in one row."""

    def __init__(self, records: Records, problems: Problems) -> None:
        self._records, self._problems = records, problems
        self._shapes: dict[Shape, int] = {}

    def add(self, runs: pl.DataFrame, columns: Sequence[Numbers]) -> pl.Series:
        """Store the curves of these runs, and return the runs that have any."""
        curves = pl.concat(self._curves(runs, each) for each in columns)
        packed = curves.group_by("run", maintain_order=True).agg(
            pl.struct("metric", "first", "length").alias("shape"),
            points="[" + pl.col("points").str.join(",") + "]",
        )
        shapes = [
            self._number(tuple((c["metric"], c["first"], c["length"]) for c in shape))
            for shape in packed["shape"].to_list()
        ]
        self._records.curves.append(packed.with_columns(shape=pl.Series(shapes, dtype=pl.Int32)))
        return packed["run"]

    def _curves(self, runs: pl.DataFrame, numbers: Numbers) -> pl.DataFrame:
        column, parts = numbers.column, []
        first = 1 if column.settings.first_epoch is None else column.settings.first_epoch
        for part in points([runs["run", "line", "task", "epochs", column.name]], column.name):
            part = part.with_row_index("point")
            values = numbers.convert(part)["point", "value"]
            parts.append(
                part.join(values, on="point", how="left", maintain_order="left")
                .group_by("run", "line", "epochs", maintain_order=True)
                .agg(
                    points=pl.col("value").cast(pl.String).fill_null("null").str.join(","),
                    length=pl.len().cast(pl.Int64),
                    stated=pl.col("value").count(),
                )
            )
        curves = pl.concat(parts).filter(pl.col("stated") > 0)
        self._problems.add_rows(
            curves.filter(pl.col("length") + first - 1 > pl.col("epochs")),
            lambda row: (
                f"{column.header} has {row['length']} points from epoch {first}, but the run has "
                f"{row['epochs']} epochs; if it starts untrained, give it first_epoch = 0"
            ),
        )
        metric = self._records.metrics.index(column.metric)
        return curves.select("run", "points", "length", metric=metric, first=first)

    def _number(self, shape: Shape) -> int:
        if shape not in self._shapes:
            number = self._shapes[shape] = len(self._shapes)
            places = pl.concat(
                pl.select(epoch=pl.int_range(first, first + length), metric=metric)
                for metric, first, length in shape
            )
            places = places.with_row_index("position")
            self._records.shapes.append(places.with_columns(line=0, shape=number))
        return self._shapes[shape]
