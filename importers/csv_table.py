"""CSV files, gzipped or not, as batches of text."""

import csv
import gzip
import hashlib
import io
import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

import polars as pl

from importers.problems import Problems
from repo_core.errors import NasrepoError, quote
from repo_core.identity import BATCH_SIZE
from repo_core.progress import Progress

Source = str | os.PathLike[str] | pl.DataFrame | Any
"""A path, or a polars or pandas data frame."""

_DELIMITERS = ",;\t"
_TITLE_LINES = 50
# So few that their lists are gone before the garbage collector looks at them.
_ROWS_AT_ONCE = 256
_GZIP = b"\x1f\x8b"
_OTHER_FORMATS = {b"PK\x03\x04": "a workbook or zip archive", b"PAR1": "Parquet", b"SQLi": "SQLite"}


class CsvTable:
    """A table whose header is the first line that `is_header` accepts; a title may precede it."""

    def __init__(
        self, source: Source, is_header: Callable[[list[str]], bool], encoding: str | None = None
    ) -> None:
        self._encoding = encoding or "utf-8"
        self._content: Path | bytes
        if isinstance(source, str | os.PathLike):
            self.name, self._content = os.fspath(source), Path(source).expanduser()
        else:
            self.name, self._content, self._encoding = "data frame", _as_csv(source), "utf-8"

        with self._text() as (text, _):
            lines = [line.lstrip("\ufeff") for line in islice(text, _TITLE_LINES)]
        for at, line in enumerate(lines):
            for delimiter in _DELIMITERS:
                self._skipped, self._delimiter = at + 1, delimiter
                with self._explained():
                    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                self.header = [field.strip() for field in fields]
                if is_header(self.header):
                    return
        first = next((line.strip() for line in lines if line.strip()), None)
        if first is None:
            raise NasrepoError(f"{self.name} is empty.")
        raise NasrepoError(
            f"{self.name} has no header with an `arch` column, or with `matrix` and `ops`; it "
            f"starts {quote(first)}. Add one, or name the column with --column NAME=arch."
        )

    def sha256(self) -> str:
        with self._bytes() as raw:
            return hashlib.file_digest(raw, "sha256").hexdigest()  # type: ignore[call-overload]

    def batches(
        self, columns: Mapping[str, int], progress: Progress, size: int = BATCH_SIZE
    ) -> Iterator[pl.DataFrame]:
        """`line`, and under each name the stripped text at that position; no blank rows."""
        with self._text() as (text, raw):
            total = raw.seek(0, io.SEEK_END)
            raw.seek(0)
            reader = csv.reader(
                islice(text, self._skipped, None),
                delimiter=self._delimiter,
                skipinitialspace=True,
                strict=True,
            )
            line = self._skipped + 1
            while True:
                first, problems = line, Problems(self.name)
                texts: dict[str, list[str]] = {name: [] for name in columns}
                while line - first < size and (rows := self._next_rows(reader, line, problems)):
                    for name, at in columns.items():
                        texts[name] += map(itemgetter(at), rows)
                    line += len(rows)
                problems.raise_if_any()
                if line == first:
                    return
                yield self._frame(texts, first, columns)
                progress(f"Reading {Path(self.name).name}", raw.tell(), total)

    def _next_rows(
        self, reader: Iterator[list[str]], first: int, problems: Problems
    ) -> list[list[str]]:
        """A few rows, each as wide as the header."""
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, _ROWS_AT_ONCE))
        except csv.Error as error:
            raise NasrepoError(
                f"{self.name}, row {first + len(rows)}: a quote is misplaced or never closed, "
                f"or the file is truncated ({error})."
            ) from None
        width = len(self.header)
        if set(map(len, rows)) == {width}:
            return rows
        named = max(at for at, name in enumerate(self.header) if name) + 1
        for at, row in enumerate(rows):
            if len(row) != width and (not "".join(row).strip() or row[0].startswith(("#", "```"))):
                row.clear()
            elif len(row) < named or "".join(row[width:]).strip():
                problems.add(first + at, self._ragged(len(row), named))
            row += [""] * (width - len(row))
        return rows

    def _frame(
        self, texts: dict[str, list[str]], first: int, columns: Mapping[str, int]
    ) -> pl.DataFrame:
        blank = pl.all_horizontal(pl.col(name) == "" for name in columns)
        # Files joined with `cat` repeat their header.
        header = pl.all_horizontal(pl.col(name) == self.header[at] for name, at in columns.items())
        return (
            pl.DataFrame(texts, dict.fromkeys(texts, pl.String))
            .with_columns(pl.all().str.strip_chars(), line=pl.int_range(first, first + pl.len()))
            .filter(~blank, ~header)
        )

    def _ragged(self, found: int, expected: int) -> str:
        cause = (
            "the file may be truncated, or a separator is missing"
            if found < expected
            else f"put quotes around a value that holds {self._delimiter!r}"
        )
        return f"it has {found} fields, but the header has {expected}; {cause}"

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        if isinstance(self._content, bytes):
            yield io.BytesIO(self._content)
            return
        if self._content.exists() and not self._content.is_file():
            raise NasrepoError(f"{self.name} is a folder or a pipe, not a file.")
        with self._explained(), self._content.open("rb") as raw:
            yield raw

    @contextmanager
    def _text(self) -> Iterator[tuple[IO[str], IO[bytes]]]:
        with self._bytes() as raw, self._explained():
            magic = raw.read(4)
            raw.seek(0)
            if magic in _OTHER_FORMATS:
                raise NasrepoError(f"{self.name} is {_OTHER_FORMATS[magic]}. Save it as CSV.")
            plain = gzip.GzipFile(fileobj=raw) if magic.startswith(_GZIP) else raw
            with io.TextIOWrapper(plain, self._encoding, newline="") as text:
                yield text, raw

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise NasrepoError(
                f"{self.name} is truncated or damaged ({error}). Copy or download it again."
            ) from None
        except UnicodeError:
            raise NasrepoError(
                f"{self.name} is not {self._encoding} text. Save it as CSV UTF-8, or name its "
                "encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from None
        except OSError as error:
            raise NasrepoError(f"{self.name} cannot be read: {error.strerror}.") from None
        except (csv.Error, LookupError) as error:
            raise NasrepoError(f"{self.name} cannot be read: {error}.") from None


def _as_csv(frame: Any) -> bytes:
    if isinstance(frame, pl.DataFrame):
        return frame.write_csv().encode()
    if hasattr(frame, "to_csv"):
        return frame.to_csv(index=any(frame.index.names)).encode()
    raise NasrepoError(f"A table is a path or a data frame, not a {type(frame).__name__}.")
