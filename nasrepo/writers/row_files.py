"""Frames of rows as Parquet and xlsx. All frames have the same columns and types."""

import math
from collections.abc import Iterable
from itertools import chain
from typing import IO, Any

import polars as pl

from nasrepo.repo_core.errors import NasrepoError, quote

_CELL_CHARACTERS = 32_767
_EXACT_DIGITS = 15


def write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    import pyarrow.parquet as pq  # type: ignore[import-untyped, unused-ignore]

    tables = (frame.to_arrow(compat_level=pl.CompatLevel.oldest()) for frame in frames)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema, compression="zstd", write_page_checksum=True) as out:
        for table in chain([first], tables):
            out.write_table(table)


def write_workbook(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook(write_only=True)
    sheet = book.create_sheet("rows")

    def cell(value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return value
        text = str(value)
        if len(text) > _CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
            raise NasrepoError(
                f"A workbook cannot hold {quote(text)}: it is too long, or has control "
                "characters. Export to another format."
            )
        # Left to itself, openpyxl makes formulas of text and drops a number's 17th digit.
        typed = WriteOnlyCell(sheet, text)
        typed.data_type = "n" if _is_sheet_number(value) else "s"
        return typed

    try:
        for number, frame in enumerate(frames):
            for row in chain([] if number else [frame.columns], frame.iter_rows()):
                sheet.append(list(map(cell, row)))
    finally:
        book.save(file)  # the only way to have it remove its temporary file


def _is_sheet_number(value: Any) -> bool:
    """Whether a spreadsheet can hold the number: it rounds long seeds, and has no infinity."""
    if isinstance(value, int):
        return abs(value) < 10**_EXACT_DIGITS
    return isinstance(value, float) and math.isfinite(value)
