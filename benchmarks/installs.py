"""The demo from a built wheel and from a git URL, each in a new environment."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import Figure, timed
from tests.support.installs import call, install, users_folder


def run() -> Iterator[Figure]:
    for source in ("wheel", "git"):
        folder = Path(source).absolute()
        programs, there = install(source, folder), partial(call, cwd=users_folder(folder / "lab"))
        there([programs / "nasrepo", "--db", "demo.db", "db", "upgrade"])
        seconds = timed(partial(there, [programs / "nasrepo", "--db", "demo.db", "demo"]))
        there([programs / "python", "guide.py"])
        yield f"the first demo after installing from {source}", f"{seconds:.0f} s"
