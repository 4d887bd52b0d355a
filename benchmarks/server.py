"""What a server's rules cost a lab, and a curator's pull against an import."""

from collections.abc import Iterator
from functools import partial

import nasrepo
from benchmarks.measuring import Figure, command, timed
from benchmarks.storage import OPTIONS, TABLE
from tests.support import postgres


def run() -> Iterator[Figure]:
    programs = postgres.server_programs()
    if programs is None:
        return
    command("--db", "source.db", "import", TABLE, *OPTIONS)
    with postgres.server(programs, durable=True) as server:

        def login(name: str, role: str) -> str:
            url = server()
            nasrepo.open(url).add_lab(name, role=role, password="benchmark")
            return url.replace("postgres@", f"{name}:benchmark@")

        owner = timed(partial(command, "--db", server(), "import", TABLE, *OPTIONS))
        yield "import by the owner", f"{owner:.1f} s"
        lab = timed(partial(command, "--db", login("benchmark", "lab"), "import", TABLE, *OPTIONS))
        yield "import by a lab", f"{lab:.1f} s, {lab / owner:.2f}x the owner's"
        pull = partial(command, "--db", login("curator", "curator"), "pull", "source.db")
        first, again = timed(pull), timed(pull)
        yield "pull by a curator", f"{first:.1f} s, {first / owner:.2f}x the owner's import"
        yield "pull, nothing new", f"{again:.2f} s, 1/{first / again:.0f} of the pull"
