"""The cookbook's benchmark, on PostgreSQL."""

from collections.abc import Iterator

from benchmarks.cookbook import measure
from benchmarks.measuring import Figure, imported
from tests.support import postgres


def run() -> Iterator[Figure]:
    if programs := postgres.server_programs():
        with postgres.server(programs) as new_database:
            yield from measure(imported("nasbench101", new_database()), repeats=1)
