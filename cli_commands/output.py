"""Rows on standard output: a table for people, CSV or JSON for programs."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cli_commands.terminal import printable, progress

if TYPE_CHECKING:
    import polars as pl

FORMATS = ("table", "csv", "json")
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_WIDEST_PADDING = 200


def print_rows(rows: "pl.DataFrame", output: str) -> None:
    progress.clear()
    sys.stdout.writelines({"table": _table, "csv": _csv, "json": _json}[output](rows))
    sys.stdout.flush()


def _table(rows: "pl.DataFrame") -> Iterator[str]:
    columns = [
        [printable(column.name), *map(_cell, column.to_list())] for column in rows.get_columns()
    ]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in columns]
    template = "  ".join(
        f"{{:{'>' if kind.is_numeric() else '<'}{width}}}"
        for kind, width in zip(rows.dtypes, widths, strict=True)
    )
    for number, row in enumerate(zip(*columns, strict=True)):
        yield template.format(*row).rstrip() + "\n"
        if number == 0:
            yield template.format(*("-" * width for width in widths)) + "\n"


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.6g}"
    return "" if value is None else printable(str(value))


def _csv(rows: "pl.DataFrame") -> Iterator[str]:
    import polars as pl

    # A leading apostrophe keeps a spreadsheet from running text as a formula.
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & text.cast(pl.Float64, strict=False).is_null()
    defused = pl.when(is_formula).then(text.str.replace("^", "'")).otherwise(text)
    header = pl.DataFrame({str(at): [name] for at, name in enumerate(rows.columns)})
    for part in (header, *rows.iter_slices()):
        yield part.with_columns(defused).write_csv(include_header=False)


def _json(rows: "pl.DataFrame") -> Iterator[str]:
    yield "["
    for number, part in enumerate(rows.iter_slices()):
        yield ("," if number else "") + part.write_json()[1:-1]
    yield "]\n"
