"""Importing all of NAS-Bench-101, and asking the result for one cell and for the best."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count, islice
from pathlib import Path

import nasrepo
from benchmarks.measuring import DATA, MAPS, Figure, bare_pynauty_loop, command, side_by_side
from tests.support import postgres

TABLE = DATA / "nasbench101.csv.gz"
OPTIONS = ("--lab", "benchmark", "--map", MAPS / "nasbench101.toml")


def run() -> Iterator[Figure]:
    with gzip.open(TABLE, "rt") as file:
        Path("small.csv").write_text("".join(islice(file, 101)))
    with ExitStack() as stack:
        numbers = count()
        yield from _measure("SQLite", lambda: f"{next(numbers)}.db", repeats=2)
        if programs := postgres.server_programs():
            server = stack.enter_context(postgres.server(programs, durable=True))
            yield from _measure("PostgreSQL", server, repeats=1)


def _measure(name: str, new_location: Callable[[], str], repeats: int) -> Iterator[Figure]:
    loaded = []

    def load() -> None:
        location = new_location()
        loaded.append((location, command("--db", location, "import", TABLE, *OPTIONS)))

    ours, bare = side_by_side(load, bare_pynauty_loop, repeats=repeats)
    large, small = loaded[-1][0], new_location()
    peak = max(megabytes for _, megabytes in loaded)
    yield f"import, {name}", f"{ours:.1f} s and {peak:.0f} MB, {ours / bare:.2f}x the bare loop"
    yield f"distinct keys, {name}", f"{nasrepo.open(large).spaces()['stored'].sum():,}"

    command("--db", small, "import", "small.csv", *OPTIONS)
    first = Path("small.csv").read_text().split("\n")[1].split(",")[0]
    best = ("top", "--metric", "test_accuracy")
    for what, line in (
        ("show", ("show", first)),
        ("top", best),
        ("top --max", (*best, "--max", "params=3M")),
    ):
        slow, fast = side_by_side(
            *(partial(command, "--db", each, *line) for each in (large, small)), repeats=5
        )
        yield f"`{what}`, {name}", f"{slow:.2f} s, {slow / fast:.2f}x its time on 100 rows"
