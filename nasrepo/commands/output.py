"""Rows on standard output: a table for people, CSV or JSON for programs."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from nasrepo.commands.terminal import printable, progress
from nasrepo.commands.text_encoding import use_utf8

if TYPE_CHECKING:
    import polars as pl

FORMATS = ("table", "csv", "json")
_WIDEST_PADDING = 200


def print_rows(rows: "pl.DataFrame | Iterable[pl.DataFrame]", output: str) -> None:
    """Print a frame, or several with the same columns as they come."""
    import polars as pl

    from nasrepo.writers.row_text import csv_text, json_text

    if output != "table":
        use_utf8(sys.stdout)  # programs read these, and no character may be lost
    frames = [rows] if isinstance(rows, pl.DataFrame) else rows
    for text in {"table": _table, "csv": csv_text, "json": json_text}[output](frames):
        progress.clear()
        sys.stdout.write(text)
        sys.stdout.flush()


def _table(frames: "Iterable[pl.DataFrame]") -> Iterator[str]:
    """The first frame sets the widths."""
    template = ""
    for frame in frames:
        columns = [list(map(_cell, column.to_list())) for column in frame.get_columns()]
        rows: list[Iterable[str]] = list(zip(*columns, strict=True))
        if not template:
            names = list(map(printable, frame.columns))
            widths = [
                min(max(map(len, [name, *column])), _WIDEST_PADDING)
                for name, column in zip(names, columns, strict=True)
            ]
            template = "  ".join(
                f"{{:{'>' if kind.is_numeric() else '<'}{width}}}"
                for kind, width in zip(frame.dtypes, widths, strict=True)
            )
            rows[:0] = names, ["-" * width for width in widths]
        yield "".join(template.format(*row).rstrip() + "\n" for row in rows)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    return "" if value is None else printable(str(value))
