"""Exporting rows, architectures and bundles to files."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from nasrepo.repo_core.arguments import PathLike
from nasrepo.repo_core.errors import NasrepoError, quote, unknown
from nasrepo.repo_core.exchange import exports
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.queries.selection import Selection
from nasrepo.repo_core.store import Store
from nasrepo.writers import graph_text, row_files, row_text
from nasrepo.writers.new_files import new_file

_ROW_TEXTS: dict[str, Callable[[Iterable[pl.DataFrame]], Iterator[str]]] = {
    "csv": row_text.csv_text,
    "tsv": partial(row_text.csv_text, separator="\t"),
    "json": row_text.json_text,
    "jsonl": row_text.json_lines_text,
}
_ROW_FILES = {"parquet": row_files.write_parquet, "xlsx": row_files.write_workbook}
_CELL_TEXTS = {
    "txt": graph_text.spellings_text,
    "official": graph_text.official_text,
    "genotypes": graph_text.genotypes_text,
}
FORMATS = (*_ROW_TEXTS, *_ROW_FILES, *_CELL_TEXTS, "graphml", "bundle")
_SUFFIXES = {"py": "genotypes", "ndjson": "jsonl"}
_SHEET_ROWS = 1_048_575


def export(
    store: Store,
    out: PathLike,
    kind: str | None,
    query: str | None,
    dataset: str | None,
    selection: Selection,
    overwrite: bool,
) -> int:
    """Write the file whole or not at all, and return how many rows or architectures it has."""
    path = Path(out).expanduser()
    kind, wanted = _format(path, kind), exports.Wanted(query, dataset, selection)
    if kind == "bundle" and (wanted.query is not None or path.suffix.lower() == ".gz"):
        raise NasrepoError(
            "A bundle is packed already, and holds results or a dataset. Leave out --query and .gz."
        )
    with new_file(path, overwrite) as file:
        if kind == "bundle":
            return exports.write_bundle(store, wanted, file)
        with exports.snapshot(store) as snapshot:
            rows = _SpooledRows(snapshot.batches(wanted), store.progress)
            if kind not in (*_ROW_TEXTS, *_ROW_FILES):
                return _write_architectures(snapshot, rows, kind, file)
        # Writers need not wait while the file is written.
        if kind in _ROW_TEXTS:
            file.writelines(map(str.encode, _ROW_TEXTS[kind](rows)))
        elif kind == "xlsx" and len(rows) > _SHEET_ROWS:
            raise NasrepoError(
                f"There are {len(rows):,} rows, but a sheet holds {_SHEET_ROWS:,}. "
                "Select fewer, or export to Parquet or CSV."
            )
        else:
            _ROW_FILES[kind](rows, file)
        return len(rows)


class _SpooledRows:
    """A query's rows, kept on disk until their columns' types are known."""

    def __init__(self, batches: Iterable[pl.DataFrame], progress: Progress) -> None:
        self._spool, self.progress = Spool(), progress
        progress("Reading rows", 0, 1)
        heads = []
        for batch in batches:
            heads.append(batch.clear())
            self._spool.append(batch)
        self.schema = pl.concat(heads, how="vertical_relaxed").schema

    def __len__(self) -> int:
        return self._spool.n_rows

    def __iter__(self) -> Iterator[pl.DataFrame]:
        done = 0
        for batch in self._spool:
            yield pl.DataFrame(column.cast(self.schema[column.name]) for column in batch)
            done += len(batch)
            self.progress("Writing", done, max(len(self), 1))


def _write_architectures(
    snapshot: exports.Snapshot, rows: _SpooledRows, kind: str, file: IO[bytes]
) -> int:
    column = "key" if kind == "graphml" else "spelling"
    if column not in rows.schema:
        raise NasrepoError(f"To export architectures as {kind}, select a column `{column}`.")
    names = pl.concat(batch[column].cast(pl.String).drop_nulls() for batch in rows)
    names = names.unique(maintain_order=True)
    if kind == "graphml":
        graphs = snapshot.graphs(names.to_list(), rows.progress)
        texts = graph_text.graphml_text(graphs)
    else:
        cells = snapshot.cells(names)
        texts = _CELL_TEXTS[kind](cells, snapshot.spaces())
    file.writelines(map(str.encode, texts))
    return len(names)


def _format(path: Path, kind: str | None) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix[1:]
    if kind is None and _SUFFIXES.get(suffix, suffix) not in FORMATS:
        raise NasrepoError(
            f"The name {quote(path.name)} tells no format. End it in .csv, .parquet, .jsonl or "
            f".xlsx, or give --format ({', '.join(FORMATS)})."
        )
    kind = kind or _SUFFIXES.get(suffix, suffix)
    if kind not in FORMATS:
        raise unknown("format", kind, FORMATS)
    return kind
