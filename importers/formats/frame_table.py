"""Data frames of polars and pandas."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from nasrepo.importers.formats.table import TOO_DEEP, IsHeader, Table, Texts, cell_text
from nasrepo.importers.problems import Problems
from nasrepo.repo_core.errors import NasrepoError

# As in a CSV file or a spreadsheet, where the header is row 1.
FIRST_ROW = 2


class FrameTable(Table):
    name = "data frame"

    def __init__(self, frame: Any, is_header: IsHeader) -> None:
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        try:
            if isinstance(frame, pl.DataFrame):
                columns = [(each.name, as_text(each)) for each in unnested(frame)]
            elif hasattr(frame, "reset_index") and hasattr(frame, "columns"):
                frame = with_named_index(frame)
                columns = [(name, _pandas_text(column)) for name, column in frame.items()]
                self.gaps_are_nan = {
                    at for at, kind in enumerate(frame.dtypes) if str(kind).startswith("float")
                }
            else:
                kind = type(frame).__name__
                raise NasrepoError(f"A table is a path or a data frame, not a {kind}.")
        except RecursionError:
            raise NasrepoError(f"{self.name}: {TOO_DEEP}.") from None
        self.header = [cell_text(name).strip() for name, _ in columns]
        self._rows = pl.DataFrame({str(at): texts for at, (_, texts) in enumerate(columns)})
        self._require_header(is_header)

    def sha256(self) -> str:
        digest = hashlib.sha256(cell_text(self.header).encode())
        for part in self._rows.iter_slices():
            digest.update(part.write_csv(include_header=False).encode())
        return digest.hexdigest()

    def _texts(self, columns: Mapping[str, int], size: int, problems: Problems) -> Texts:
        rows = self._rows.select(
            **{name: pl.nth(at) for name, at in columns.items()},
            line=pl.int_range(pl.len(), dtype=pl.Int64) + FIRST_ROW,
        )
        for batch in rows.iter_slices(size):
            yield batch, (batch["line"][-1] - 1) / len(rows)


def with_named_index(frame: Any) -> Any:
    """A pandas frame, with its index among the columns if that has a name."""
    return frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame


def unnested(frame: pl.DataFrame, prefix: str = "") -> Iterator[pl.Series]:
    """The columns, with a struct's fields named `outer.inner`."""
    for column in frame:
        if column.dtype == pl.Struct:
            yield from unnested(column.struct.unnest(), f"{prefix}{column.name}.")
        else:
            yield column.alias(prefix + column.name)


def as_text(column: pl.Series) -> pl.Series:
    # Through Python, curves would be slow, and single precision would gain digits it never had.
    if column.dtype in (pl.List(pl.Float32), pl.List(pl.Float64)):
        items = column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("null"))
        column = "[" + items.list.join(", ") + "]"
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(list(map(cell_text, column.to_list())), dtype=pl.String)
    return column.cast(pl.String).fill_null("")


def _pandas_text(column: Any) -> pl.Series:
    values = column.astype(str) if column.dtype.kind == "f" else column
    gaps = column.isna().tolist()
    texts = ["" if gap else cell_text(each) for each, gap in zip(values, gaps, strict=True)]
    return pl.Series(texts, dtype=pl.String)
