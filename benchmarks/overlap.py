"""Writes that overlap what is stored, against a fresh import of the larger side."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

import nasrepo
from benchmarks.measuring import DATA, MAPS, Figure, command, timed
from tests.support import overlaps, postgres

SIZES = (40_000, 423_624)
_COLUMNS = {
    "trainable_parameters": "params",
    "test_accuracy_mean": "test_accuracy",
    "training_time_mean_s": "train_time",
}


def run() -> Iterator[Figure]:
    table = pl.read_csv(DATA / "nasbench101.csv.gz", schema_overrides={"matrix": pl.String})
    table = table.select("module_hash", "matrix", "ops", *_COLUMNS).rename(_COLUMNS)
    programs = postgres.server_programs()
    yield _after_the_demo()
    for size in SIZES:
        yield from _figures("SQLite", _new_file, table.head(size))
        if programs is not None:
            with postgres.server(programs, durable=True) as server:
                yield from _figures("PostgreSQL", server, table.head(size))


def _after_the_demo() -> Figure:
    def seconds(location: str) -> float:
        options = ("--lab", "nasbench201", "--map", MAPS / "nasbench201.toml")
        table = DATA / "nasbench201.csv.gz"
        return timed(partial(command, "--db", location, "import", table, *options))

    command("--db", "demo.db", "demo")
    fresh, after = seconds("fresh.db"), seconds("demo.db")
    return "SQLite, NAS-Bench-201 after the demo", f"{after:.1f} s, {after / fresh:.2f}x"


def _new_file() -> str:
    Path("benchmark.db").unlink(missing_ok=True)
    return "benchmark.db"


def _figures(database: str, new: Callable[[], str], rows: pl.DataFrame) -> Iterator[Figure]:
    def seconds(write: Callable[..., partial[object]]) -> float:
        return timed(write(nasrepo.open(new()), rows))

    seconds(lambda repo, rows: overlaps.fresh(repo, rows.head(100)))  # loads the libraries
    fresh = seconds(overlaps.fresh)
    yield f"{database}, {len(rows):,} cells, fresh", f"{fresh:.1f} s"
    for name, write in overlaps.WRITES.items():
        took = seconds(write)
        yield f"{database}, {len(rows):,} cells, {name}", f"{took:.1f} s, {took / fresh:.2f}x"
