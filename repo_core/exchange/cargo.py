"""The cargo: the tables that a pull or a bundle carries.

Headers are the small ones, such as imports and datasets, which tell what the large ones hold. Their
integer ids refer only to each other, not to any repository's.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.graph_batches import Array

_TYPES = {"text": pl.String, "int": pl.Int64, "float": pl.Float64, "bool": pl.Boolean}
_SIGNED = "created_by:text created_at:text"
# A column that ends in `?` may be null.
_HEADERS = {
    "spaces": f"name:text definition:text? {_SIGNED}",
    "metrics": f"id:int name:text unit:text higher_is_better:bool is_cost:bool {_SIGNED}",
    "protocols": "id:int name:text task:text epochs:int? recipe:text? owner:text? "
    f"definition:text? {_SIGNED}",
    "imports": "id:int digest:text lab:text space:text source:text sha256:text mapping:text "
    f"licence:text? citation:text? n_rows:int is_partial:bool {_SIGNED}",
    "coverage": "import:int protocol:int metric:int",
    "retractions": "uuid:text import:int? run:int? protocol:int? undoes:text? lab:text space:text "
    f"reason:text {_SIGNED}",
    "datasets": "id:int name:text hash:text space:text metric:int per:text selection:text "
    f"n_rows:int {_SIGNED}",
    "dataset_imports": "dataset:int import:int",
}
_ROWS = {
    "spellings": "id:int space:text text:text key:text import:int",
    "aliases": "spelling:int scheme:text name:text import:int",
    "runs": "id:int spelling:int protocol:int lab:text replicate:text seed:int? ordinal:text? "
    "is_mean:bool failure:text? environment:text?",
    "values": "run:int metric:int import:int value:float tolerance:float n_runs:int? "
    "source_row:int",
    "curves": "run:int import:int shape:int points:text",
    "shapes": "import:int shape:int position:int metric:int epoch:int",
    "dataset_rows": "dataset:int position:int spelling:int label:float",
    "dataset_sources": "dataset:int import:int run:int",
}
_COLUMNS = {
    table: dict(column.split(":") for column in columns.split())
    for table, columns in (_HEADERS | _ROWS).items()
}
HEADERS = tuple(_HEADERS)
SCHEMAS: dict[str, dict[str, Any]] = {
    table: {name: _TYPES[kind.rstrip("?")] for name, kind in columns.items()}
    for table, columns in _COLUMNS.items()
}
Headers = dict[str, pl.DataFrame]


class CargoSource(Protocol):
    name: str

    def rows(self, table: str, **among: Array) -> Iterator[pl.DataFrame]:
        """Batches with every row that has one of the sorted ids in a named column; maybe more."""


@dataclass(frozen=True)
class Cargo:
    headers: Headers
    rows: dict[str, Spool]


def empty(table: str) -> pl.DataFrame:
    return pl.DataFrame(schema=SCHEMAS[table])


def read_headers(source: CargoSource | None) -> Headers:
    return {
        table: pl.concat([empty(table), *(source.rows(table) if source else ())])
        for table in HEADERS
    }


def required_columns(table: str) -> list[str]:
    return [name for name, kind in _COLUMNS[table].items() if not kind.endswith("?")]


def damaged(source: str, cause: str) -> NasrepoError:
    return NasrepoError(f"{source} is damaged: {cause}.")
