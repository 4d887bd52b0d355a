"""Parquet files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import polars as pl
import pyarrow as pa  # type: ignore[import-untyped, unused-ignore]
import pyarrow.parquet as pq  # type: ignore[import-untyped, unused-ignore]

from nasrepo.importers.formats.frame_table import FIRST_ROW, as_text
from nasrepo.importers.formats.table import BATCH_CHARACTERS, TOO_DEEP, IsHeader, Table, Texts
from nasrepo.importers.formats.table_file import MAX_NESTING, TableFile
from nasrepo.importers.problems import Problems
from nasrepo.repo_core.errors import NasrepoError

_BYTES_AT_ONCE = 4_000_000


class ParquetTable(Table):
    def __init__(self, file: TableFile, is_header: IsHeader) -> None:
        self._file, self.name = file, file.name
        self._place = "in its footer"
        with self._open() as parquet:
            metadata = parquet.metadata
            self._n_rows = metadata.num_rows
            self._leaves = [metadata.schema.column(at).path for at in range(metadata.num_columns)]
            if any(path.count(".") > 2 * MAX_NESTING for path in self._leaves):
                raise NasrepoError(f"{self.name}: {TOO_DEEP}.")
            groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
            # A run of equal values takes next to no bytes, even uncompressed.
            chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
            unpacked = sum(max(each.num_values, each.total_uncompressed_size) for each in chunks)
            file.require_modest(max(unpacked, self._n_rows))
            self._rows_at_once = max(_BYTES_AT_ONCE * self._n_rows // max(unpacked, 1), 1)
            self._paths = _flat(parquet.schema_arrow.empty_table()).column_names
        self.header = [path.strip() for path in self._paths]
        self._require_header(is_header)

    def sha256(self) -> str:
        return self._file.sha256()

    def _texts(self, columns: Mapping[str, int], size: int, problems: Problems) -> Texts:
        paths = {name: self._paths[at] for name, at in columns.items()}
        line, unpacked, size = FIRST_ROW, 0, min(size, self._rows_at_once)
        self._place = f"from row {line}"
        # As dictionaries, a long text that every row repeats is in memory once.
        with self._open(
            read_dictionary=[p for p in self._leaves if p in paths.values()]
        ) as parquet:
            for part in parquet.iter_batches(size, columns=sorted(set(paths.values()))):
                part.validate(full=True)
                flat = _flat(pa.table(part))
                batch = pl.DataFrame({name: _text(flat[path]) for name, path in paths.items()})
                lengths = pl.all().str.len_bytes().cast(pl.Int64) + 1
                sizes = batch.select(pl.sum_horizontal(lengths)).to_series()
                unpacked += int(sizes.sum())
                self._file.require_modest(unpacked)
                batch = batch.with_columns(line=pl.int_range(line, line + len(batch)))
                line += len(batch)
                self._place = f"from row {line}"
                longest = int(sizes.to_numpy().max(initial=1))
                for each in batch.iter_slices(max(BATCH_CHARACTERS // longest, 1)):
                    yield each, (line - FIRST_ROW) / max(self._n_rows, 1)
        if line - FIRST_ROW != self._n_rows:
            raise self._file.damaged(self._place, f"it should have {self._n_rows:,} rows")

    @contextmanager
    def _open(self, **options: Any) -> Iterator[Any]:
        with self._file.binary() as raw:
            try:
                yield pq.ParquetFile(raw, page_checksum_verification=True, **options)
            except (
                pa.ArrowException,
                pl.exceptions.PolarsError,
                OSError,
                ValueError,
                LookupError,
            ) as error:
                raise self._file.damaged(self._place, error) from None


def _flat(table: Any) -> Any:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _text(column: Any) -> pl.Series:
    array = column.combine_chunks()
    if pa.types.is_dictionary(array.type):
        texts = as_text(pl.Series(array.dictionary))
        return texts.gather(pl.Series(array.indices)).fill_null("")
    return as_text(pl.Series(array))
