"""Made-up labs' repositories, and how to compare them."""

import sqlite3
from contextlib import closing

import polars as pl
import psycopg

from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.protocols import Protocol
from tests.support.samples import MACRO, A, B, synthetic_results

SHARED = {"task": "cifar10", "epochs": 200, "recipe": "standard"}
VIEWS = (
    *("architectures", "vertices", "edges", "spellings", "aliases", "results", "curves"),
    *("imports", "retractions", "datasets", "dataset_rows"),
)


def views(repo, names=VIEWS):
    """Each view's rows, as the same text on either database."""

    def text(row):
        return repr([int(each) if isinstance(each, bool) else each for each in row])

    return {name: sorted(map(text, repo.sql(f"SELECT * FROM {name}").rows())) for name in names}


def table(count, seed, space="nasbench201"):
    rows = synthetic_results(space, count, seed)
    return rows.with_columns(seed=seed, name=pl.format("net-{}", pl.int_range(pl.len())))


def fill(repo, lab, seed=0):
    """A little of everything that travels. Returns the id of the lab's main import."""
    main = repo.import_table(table(30, seed), lab=lab, licence="CC0", **SHARED).id
    repo.import_table(table(8, seed, "nasbench101"), lab=lab, task="cifar100")
    repo.add_metric("robustness", unit="fraction", higher_is_better=True)
    space = repo.add_space(MACRO)
    own = repo.sample(space.name, 5, seed=seed).select(arch="spelling", robustness=0.5)
    repo.import_table(own, lab=lab, space=space.name, task="cifar10")
    outcomes = [
        Outcome(A, {"valid_accuracy": 0.7}, {"valid_loss": [2.0, 1e-7]}, 1, None, {"gpu": None}),
        Outcome(B, {"train_time": 3.0}, failure="out of memory"),
    ]
    protocol = Protocol.of(lab, "digits", 2, "tiny", "epochs = 2")
    repo._store.record(repo.space("nasbench201"), lab, protocol, outcomes, "train")
    repo.create_dataset(f"of {lab}", metric="valid_accuracy", lab=lab, **SHARED)
    return main


def runs(repo, where="true"):
    return repo.sql(f"SELECT DISTINCT run FROM results WHERE {where} ORDER BY run")["run"].to_list()


def by_hand(location, *statements):
    """Run SQL as another client would. Returns how many rows the last statement changed."""
    if "://" in location:
        with psycopg.connect(location) as connection:
            return [connection.execute(each).rowcount for each in statements][-1]
    with closing(sqlite3.connect(location)) as connection, connection:
        return [connection.execute(each).rowcount for each in statements][-1]
