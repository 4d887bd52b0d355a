"""`kill -9` at seeded moments of the commands that write, for the tests and the benchmarks."""

import multiprocessing
import os
import random
import signal
import threading
from collections import Counter
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from unittest.mock import Mock

from sqlalchemy import Engine, event

import nasrepo
from nasrepo.repo_core.db.backends import sqlite
from tests.support.labs import SHARED, table, views

_TIMELESS = (
    *("architectures", "spellings", "aliases", "results", "dataset_rows"),
    "(SELECT action, lab, subject, detail FROM events) e",
    "(SELECT dataset, n_encodings FROM datasets) d",
)
# Each victim is a fork of one process that has done the importing.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        __name__,
        "nasrepo.repository",
        "nasrepo.workflows.importing",
        "nasrepo.repo_core.exchange.storing",
        "psycopg",
        "nasrepo.workflows.ask_tell",
    ]
)


def survive(location: str, rounds: int, seed: int) -> Counter[str]:
    """Kill each kind of write in each round, and count the outcomes.

    Each must leave the state before it or after it; run again, it must leave the state after it.
    """
    rng, outcomes = random.Random(seed), Counter[str]()
    repo, control = nasrepo.open(location), nasrepo.open("control.db")
    for each in (repo, control):
        each.upgrade()
    after = views(control, _TIMELESS)
    for number in range(rounds):
        for call in _calls(number):
            before, statements = after, count()
            with listening(
                "before_cursor_execute", lambda *_, statements=statements: next(statements)
            ):
                _make(control, call)
            after = views(control, _TIMELESS)
            # A moment past the last statement stands for the commit.
            moment = rng.randrange(next(statements) * 3 // 2), rng.uniform(0, 0.003)
            victim = _PROCESSES.Process(target=_die, args=(Path.cwd(), location, call, *moment))
            victim.start()
            victim.join()
            assert victim.exitcode == -signal.SIGKILL
            with repo._store.database.write():  # a server may still be committing
                pass
            found = views(repo, _TIMELESS)
            assert found in (before, after), f"{call} was left half done"
            outcomes["undone" if found == before else "done"] += 1
            _make(repo, call)
            assert views(repo, _TIMELESS) == after != before
    assert repo.verify().is_empty()
    return outcomes


def _calls(number):
    file, bundle = f"{number}.csv", f"{number}.bundle"
    table(40, 2 * number).write_csv(file)
    theirs = nasrepo.open("theirs.db")
    theirs.import_table(table(40, 2 * number + 1), lab=f"far {number}", **SHARED)
    theirs.export(bundle)
    return [
        ("import_table", file, {"lab": "near", **SHARED}),
        ("pull", bundle if number % 2 else "theirs.db", {}),
        ("create_dataset", f"dataset {number}", {"metric": "valid_accuracy", "sample": 5}),
        ("augment", f"dataset {number}", {}),
        ("create_search", f"search {number}", {"lab": "near", **SHARED}),
        ("retract", file, {"reason": "doubtful"}),
    ]


def _make(repo, call):
    method, argument, options = call
    getattr(repo, method)(argument, **options)


def _die(folder, location, call, statement, delay):
    os.chdir(folder)
    sqlite._CACHE_KIB = 64  # so that the file itself changes before the commit
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL))
    statements, repo = count(), nasrepo.open(location)
    backend = repo._store.database.backend
    backend.begin_write = Mock(wraps=backend.begin_write)

    def strike(is_due):
        if is_due and not timer.is_alive():
            timer.start()

    event.listen(Engine, "before_cursor_execute", lambda *_: strike(next(statements) == statement))
    event.listen(Engine, "commit", lambda _: strike(backend.begin_write.called))
    _make(repo, call)
    timer.join()


@contextmanager
def listening(name, listener):
    event.listen(Engine, name, listener)
    try:
        yield
    finally:
        event.remove(Engine, name, listener)
