"""Writes that overlap what is stored, for the tests and the benchmarks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

import nasrepo

OPTIONS = {"lab": "a", "task": "cifar10", "epochs": 108, "recipe": "standard"}


def _load(repo, rows, name="results.csv", **options):
    """Write the file now, and return the import for later."""
    rows.write_csv(name)
    return partial(repo.import_table, name, **OPTIONS, **options)


def fresh(repo, rows):
    return _load(repo, rows)


def grown(repo, rows):
    _load(repo, rows.head(len(rows) // 2))()
    return _load(repo, rows)


def repeated(repo, rows):
    _load(repo, rows)()
    return _load(repo, rows.reverse())


def overlapping(repo, rows):
    _load(repo, rows.head(len(rows) * 3 // 4))()
    return _load(repo, rows.tail(len(rows) * 3 // 4), "other.csv")


def replaced(repo, rows):
    _load(repo, rows)()
    corrected = rows.head(len(rows) // 2).with_columns(pl.col("test_accuracy") * 0.99)
    return _load(repo, corrected, replaces="results.csv")


def corrected(repo, rows):
    _load(repo, rows)()
    return _load(repo, rows.with_columns(pl.col("test_accuracy") * 0.99), replaces="results.csv")


def seeded(repo, rows):
    _load(repo, rows)()
    return _load(repo, rows.with_columns(seed=7))


def pulled(repo, rows):
    Path("theirs.db").unlink(missing_ok=True)
    _load(nasrepo.open("theirs.db"), rows, "theirs.csv")()
    _load(repo, rows.head(len(rows) // 2))()
    return partial(repo.pull, "theirs.db")


# Each fills a repository from rows with `test_accuracy`, and returns the write to be measured.
WRITES: dict[str, Callable] = {
    "grown from half": grown,
    "repeated in another order": repeated,
    "overlapping by two thirds": overlapping,
    "replaced by half of it": replaced,
    "replaced, with every value changed": corrected,
    "given a seed column": seeded,
    "a pull that half overlaps": pulled,
}
