"""`kill -9` at seeded moments of the commands that write."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import chdir

from benchmarks.measuring import Figure
from tests.support import kills, postgres

_REPOSITORIES, _ROUNDS = 6, 3


def run() -> Iterator[Figure]:
    yield _measure("SQLite", lambda: "killed.db")
    if programs := postgres.server_programs():
        with postgres.server(programs, durable=True) as server:
            yield _measure("PostgreSQL", server)


def _measure(name: str, new_location: Callable[[], str]) -> Figure:
    outcomes: Counter[str] = Counter()
    for seed in range(_REPOSITORIES):
        with chdir(tempfile.mkdtemp(dir=".")):
            outcomes += kills.survive(new_location(), _ROUNDS, seed)
    return (
        f"{outcomes.total()} kills, {name}",
        f"{outcomes['undone']} writes undone and {outcomes['done']} complete; none in between",
    )
