"""Text with commas, semicolons, tabs or bars between its fields."""

import csv
from collections.abc import Iterator, Mapping
from itertools import islice
from operator import itemgetter

import polars as pl

from nasrepo.importers.formats.formulas import restored
from nasrepo.importers.formats.table import (
    BATCH_CHARACTERS,
    TITLE_LINES,
    IsHeader,
    Table,
    Texts,
    text_frame,
)
from nasrepo.importers.formats.table import Source as Source
from nasrepo.importers.formats.table_file import MAX_COLUMNS, TableFile
from nasrepo.importers.problems import Problems
from nasrepo.repo_core.errors import NasrepoError

_DELIMITERS = ",;\t|"
# So few that their lists are gone before the garbage collector looks at them.
_ROWS_AT_ONCE = 256


class CsvTable(Table):
    """A table whose header is the first line that `is_header` accepts; a title may precede it."""

    def __init__(self, file: TableFile, is_header: IsHeader) -> None:
        self._file, self.name = file, file.name
        with file.text() as text:
            lines = [line.lstrip("\ufeff") for line in islice(file.lines(text), TITLE_LINES)]
        for at, line in enumerate(lines):
            for delimiter in _DELIMITERS:
                self._skipped, self._delimiter = at + 1, delimiter
                try:
                    fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                except csv.Error:  # a field is too long for a header
                    continue
                self.header = [field.strip() for field in fields]
                if len(fields) <= MAX_COLUMNS and is_header(self.header):
                    return
        raise self._no_header(next((line.strip() for line in lines if line.strip()), ""))

    def sha256(self) -> str:
        return self._file.sha256()

    def _texts(self, columns: Mapping[str, int], size: int, problems: Problems) -> Texts:
        with self._file.text() as text:
            reader = csv.reader(
                islice(self._file.lines(text), self._skipped, None),
                delimiter=self._delimiter,
                skipinitialspace=True,
                strict=True,
            )
            line = self._skipped + 1
            while True:
                first, end = line, text.buffer.tell() + BATCH_CHARACTERS
                texts: dict[str, list[str]] = {name: [] for name in columns}
                while line - first < size and text.buffer.tell() < end:
                    if not (rows := self._next_rows(reader, line, problems)):
                        break
                    for name, at in columns.items():
                        texts[name] += map(itemgetter(at), rows)
                    line += len(rows)
                if line == first:
                    return
                batch = text_frame(texts, range(first, line))
                defused = [name for name in columns if batch[name].str.starts_with("'").any()]
                batch = batch.with_columns(restored(pl.col(name)) for name in defused)
                yield batch, text.buffer.tell() / self._file.size

    def _next_rows(
        self, reader: Iterator[list[str]], first: int, problems: Problems
    ) -> list[list[str]]:
        """A few rows, each as wide as the header. A broken one is blank."""
        rows: list[list[str]] = []
        try:
            for row in islice(reader, _ROWS_AT_ONCE):
                rows.append(row)
                if len(row) > MAX_COLUMNS:
                    break
        except csv.Error as error:
            raise NasrepoError(
                f"{self.name}, row {first + len(rows)}: a quote is misplaced or never closed, "
                f"a field is too long, or the file is truncated ({error})."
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
                row.clear()
            row += [""] * (width - len(row))
        return rows

    def _ragged(self, found: int, expected: int) -> str:
        cause = (
            "the file may be truncated, or a separator is missing"
            if found < expected
            else f"put quotes around a value that holds {self._delimiter!r}"
        )
        return f"it has {found} fields, but the header has {expected}; {cause}"
