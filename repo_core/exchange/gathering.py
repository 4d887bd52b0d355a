"""Reading all the rows that belong to some headers from a source."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from nasrepo.repo_core.exchange.cargo import Cargo, CargoSource, Headers
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress

_STEPS = 8


def gather(source: CargoSource, headers: Headers, progress: Progress, *, lean: bool) -> Cargo:
    """The rows of the headers' imports and datasets, and whatever those and retractions name.

    A `lean` cargo has no space or metric that its rows do not use.
    """
    rows: dict[str, Spool] = {}

    def take(table: str, keep: pl.Expr | bool = True, /, **among: Array) -> None:
        progress(f"Reading {table.replace('_', ' ')}", len(rows), _STEPS)
        rows[table] = Spool()
        if any(map(len, among.values())):
            for batch in source.rows(table, **among):
                wanted = np.any([_among(batch[name], ids) for name, ids in among.items()], axis=0)
                if len(batch := batch.filter(wanted).filter(keep)):
                    rows[table].append(_without_private(batch) if table == "runs" else batch)

    def used(column: str, *tables: str) -> list[pl.Series]:
        return [part[column].unique() for table in tables for part in rows[table].read(column)]

    imports, datasets = ids_of([headers["imports"]["id"]]), ids_of([headers["datasets"]["id"]])
    whole = ids_of([headers["imports"].filter(~pl.col("is_partial"))["id"]])
    for table in ("values", "curves", "shapes"):
        take(table, **{"import": imports})
    for table in ("dataset_rows", "dataset_sources"):
        take(table, dataset=datasets)
    runs = [*used("run", "values", "curves", "dataset_sources"), headers["retractions"]["run"]]
    take("runs", id=ids_of(runs))
    spellings = used("spelling", "runs", "dataset_rows")
    # An import may name spellings that it has no results for. A part of one leaves those out.
    named = pl.col("import").is_in(whole) | pl.col("spelling").is_in(ids_of(spellings))
    take("aliases", True if len(whole) == len(imports) else named, **{"import": imports})
    take("spellings", id=ids_of(spellings + used("spelling", "aliases")), **{"import": whole})

    def having(table: str, column: str, values: Iterable[pl.Series]) -> pl.DataFrame:
        return headers[table].filter(pl.col(column).is_in([*{*_chained(values)}]))

    kept = {
        "protocols": having("protocols", "id", used("protocol", "runs")),
        "dataset_imports": having("dataset_imports", "dataset", [headers["datasets"]["id"]]),
    }
    kept["coverage"] = having("coverage", "import", [headers["imports"]["id"]])
    if lean:
        metrics = [*used("metric", "values", "shapes"), headers["datasets"]["metric"]]
        spaces = [*used("space", "spellings"), headers["imports"]["space"]]
        names = having("metrics", "id", metrics)["name"]
        families = names.str.replace("@.*", "@device")
        kept |= {
            "metrics": having("metrics", "name", [names, families]),
            "spaces": having("spaces", "name", spaces),
        }
    return Cargo(headers | kept, rows)


def _without_private(runs: pl.DataFrame) -> pl.DataFrame:
    """Of a lab's script, only how it ended travels. What it printed may hold a token or a host's
    name, and earlier releases kept its command line in the same place."""
    of_script = pl.col("environment").str.contains(r'"(answer|command|host)"\s*:')
    failure = pl.col("failure")
    return runs.with_columns(
        environment=pl.when(~of_script).then("environment"),
        failure=pl.when(of_script).then(failure.str.replace(r"(?s): .*", "")).otherwise(failure),
    )


def ids_of(parts: Iterable[pl.Series]) -> Array:
    """The distinct ids, sorted."""
    ids = pl.concat([pl.Series(dtype=pl.Int64), *parts])
    return ids.drop_nulls().sort().unique(maintain_order=True).to_numpy()


def places(column: pl.Series, ids: Array) -> Array:
    """Where each value stands among the sorted `ids`; -1 where it does not."""
    values = column.to_numpy()
    found = np.minimum(np.searchsorted(ids, values), len(ids) - 1)
    return np.where(ids[found] == values, found, -1) if len(ids) else found


def _among(column: pl.Series, ids: Array) -> Array:
    return places(column, ids) >= 0


def _chained(parts: Iterable[pl.Series]) -> Iterable[object]:
    return (value for part in parts for value in part)
