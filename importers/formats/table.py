"""A table of any format, as batches of text. Only from text can a value's precision be told."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from nasrepo.importers.formats.table_file import MAX_COLUMNS, MAX_NESTING
from nasrepo.importers.problems import Problems
from nasrepo.repo_core.arguments import arch_text, is_genotype
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.graphs.identity import BATCH_SIZE
from nasrepo.repo_core.progress import Progress

Source = str | os.PathLike[str] | pl.DataFrame | Any
"""A path, or a polars or pandas data frame."""
IsHeader = Callable[[list[str]], bool]
Texts = Iterator[tuple[pl.DataFrame, float]]
"""Batches, each with the share of the table that is read so far."""

MISSING = ("", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "<na>", "null", "none")
TITLE_LINES = 50
BATCH_CHARACTERS = 32_000_000


class Table(ABC):
    name: str
    header: list[str]
    gaps_are_nan: Collection[int] = ()
    """The columns whose source has no other gap than NaN."""

    @abstractmethod
    def sha256(self) -> str: ...

    @abstractmethod
    def _texts(self, columns: Mapping[str, int], size: int, problems: Problems) -> Texts:
        """`line`, and under each name the text at that position; a gap is empty."""

    def batches(
        self,
        columns: Mapping[str, int],
        progress: Progress,
        size: int = BATCH_SIZE,
        problems: Problems | None = None,
    ) -> Iterator[pl.DataFrame]:
        """Stripped text without blank rows. Broken rows go to `problems`, or else are raised."""
        broken = Problems(self.name) if problems is None else problems
        blank = pl.all_horizontal(pl.col(name) == "" for name in columns)
        # Files joined with `cat` repeat their header.
        header = pl.all_horizontal(pl.col(name) == self.header[at] for name, at in columns.items())
        for batch, done in self._texts(columns, size, broken):
            if problems is None:
                broken.raise_if_any()
            yield batch.with_columns(pl.col(pl.String).str.strip_chars()).filter(~blank, ~header)
            progress(f"Reading {Path(self.name).name}", done, 1)
        if problems is None:
            broken.raise_if_any()

    def _require_header(self, is_header: IsHeader) -> None:
        if len(self.header) > MAX_COLUMNS:
            raise NasrepoError(f"{self.name} has more than the limit of {MAX_COLUMNS:,} columns.")
        if not is_header(self.header):
            raise self._no_header(", ".join(self.header))

    def _no_header(self, start: str) -> NasrepoError:
        if not start:
            return NasrepoError(f"{self.name} is empty.")
        return NasrepoError(
            f"{self.name} has no header with an `arch` column, with `matrix` and `ops`, or with "
            f"`normal` and `normal_concat`; it starts {quote(start)}. Add one, or name the "
            "column with --column NAME=arch."
        )


def text_frame(texts: Mapping[str, Sequence[str]], lines: Sequence[int]) -> pl.DataFrame:
    schema = dict.fromkeys(texts, pl.String) | {"line": pl.Int64}
    return pl.DataFrame({**texts, "line": lines}, schema)


def gathered(
    rows: Iterable[tuple[int, list[str]]], names: Iterable[str], size: int
) -> Iterator[pl.DataFrame]:
    """Numbered rows in batches, which are smaller where the rows are long."""
    flat: list[str] = []
    lines: list[int] = []

    def frame() -> pl.DataFrame:
        width = len(flat) // len(lines)
        return text_frame({name: flat[at::width] for at, name in enumerate(names)}, lines)

    characters = 0
    for line, row in rows:
        lines.append(line)
        flat += row
        characters += sum(map(len, row))
        if len(lines) == size or characters > BATCH_CHARACTERS:
            yield frame()
            flat, lines, characters = [], [], 0
    if lines:
        yield frame()


class Verbatim(str):
    """A number as its file wrote it."""

    __slots__ = ()


def cell_text(value: Any, depth: int = 0) -> str:
    """A value as it would stand in a CSV file; a list as in JSON."""
    require_shallow(depth)
    if isinstance(value, str):
        if depth and not isinstance(value, Verbatim):
            return json.dumps(value)
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if value is None:
        return "null" if depth else ""
    if isinstance(value, bytes):
        return cell_text(value.decode(errors="backslashreplace"), depth)
    if is_genotype(value):
        return cell_text(arch_text(value), depth)
    if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0:
        return f"[{', '.join([cell_text(each, depth + 1) for each in value])}]"
    if isinstance(value, dict):
        return cell_text(list(value.items()), depth)
    return str(value)


def require_shallow(depth: int) -> None:
    if depth > MAX_NESTING:
        raise RecursionError


TOO_DEEP = f"values are nested deeper than the limit of {MAX_NESTING} levels"
