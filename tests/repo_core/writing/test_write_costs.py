"""A write's work grows with the rows that it brings, and no faster."""

from functools import cache, partial
from itertools import count

import numpy as np
import polars as pl
import pytest

import nasrepo
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.protocols import Protocol
from tests.support import overlaps
from tests.support.database_steps import counted
from tests.support.labs import runs
from tests.support.overlaps import OPTIONS
from tests.support.samples import A, synthetic_results

SMALL, GROWTH = 1200, 4


@cache
def results(size):
    rows = synthetic_results("nasbench101", size)
    return rows.rename({"valid_accuracy": "test_accuracy"})


def of_one_cell(rows):
    accuracies = np.random.default_rng(0).uniform(0.5, 0.9, len(rows)).round(8)
    return pl.DataFrame({"arch": A, "test_accuracy": accuracies})


def one_cell_sorted(repo, rows):
    return overlaps.repeated(repo, of_one_cell(rows))


def one_cell_with_more_seeds(repo, rows):
    return overlaps.grown(repo, of_one_cell(rows).with_row_index("seed"))


def one_cell_given_seeds(repo, rows):
    repo.import_table(rows := of_one_cell(rows), **OPTIONS)
    return partial(repo.import_table, rows.with_row_index("seed"), **OPTIONS)


def runs_retracted(repo, rows):
    repo.import_table(rows.head(len(rows) // 8), **OPTIONS)
    return partial(repo.retract, runs(repo), reason="wrong")


def restored(repo, rows):
    repo.retract(number := repo.import_table(rows, **OPTIONS).id, reason="wrong")
    repo.import_table(rows.reverse(), **OPTIONS)
    return partial(repo.retract, number, reason="right", undo=True)


@pytest.fixture
def new_repository(location, request):
    if "://" in location:
        new = request.getfixturevalue("new_postgres_database")
        return lambda: nasrepo.open(new())
    numbers = count()
    return lambda: nasrepo.open(f"{next(numbers)}.db")


def steps(write):
    with counted() as found:
        write()
    assert found
    return found


@pytest.mark.parametrize(
    "prepare",
    [
        *overlaps.WRITES.values(),
        *(one_cell_sorted, one_cell_with_more_seeds, one_cell_given_seeds),
        *(runs_retracted, restored),
    ],
)
def test_work_grows_no_faster_than_the_rows(new_repository, prepare):
    small, large = (
        steps(prepare(new_repository(), results(size))) for size in (SMALL, GROWTH * SMALL)
    )
    assert large.total() < 1.4 * GROWTH * small.total(), large.most_common(1)


def small_import(repo, rows):
    repo.import_table(rows, **OPTIONS)
    overlaps.fresh(repo, rows.head(5))()
    return overlaps.fresh(repo, rows.head(10))


def small_pull(repo, rows):
    repo.import_table(rows, **OPTIONS)
    theirs = nasrepo.open(f"theirs-{len(rows)}.db")
    theirs.import_table(rows.head(10), **OPTIONS)
    return partial(repo.pull, theirs)


def one_training(repo, rows):
    repo.import_table(rows, **OPTIONS)
    outcome = Outcome(rows["arch"][0], {"test_accuracy": 0.5})
    protocol = Protocol.of(*OPTIONS.values())
    return partial(repo._store.record, repo.space("nasbench101"), "a", protocol, [outcome], "train")


@pytest.mark.parametrize("prepare", [small_import, small_pull, one_training])
def test_a_small_write_does_not_read_what_is_stored(new_repository, prepare):
    small, large = (steps(prepare(new_repository(), results(size))) for size in (4800, 19_200))
    assert large.total() < 1.2 * small.total(), large.most_common(1)
