"""Pulling all of NAS-Bench-101 against importing it, and pulling it again."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import nasrepo
from benchmarks.measuring import Figure, command, side_by_side, timed
from benchmarks.storage import OPTIONS, TABLE


def run() -> Iterator[Figure]:
    importing = timed(partial(command, "--db", "source.db", "import", TABLE, *OPTIONS))
    yield "import", f"{importing:.1f} s"
    peaks: list[float] = []

    def seconds(*arguments: object) -> float:
        return timed(lambda: peaks.append(command("--db", *arguments)))

    exporting = seconds("source.db", "export", "all.bundle")
    size = Path("all.bundle").stat().st_size / 1e6
    yield "export --bundle", f"{exporting:.1f} s and {peaks[-1]:.0f} MB; the file has {size:.0f} MB"
    for kind, source in (("file", "source.db"), ("bundle", "all.bundle")):
        target = f"from-{kind}.db"
        first = seconds(target, "pull", source)
        yield (
            f"pull from a {kind}",
            f"{first:.1f} s and {peaks[-1]:.0f} MB, {first / importing:.2f}x the import",
        )
        again, called = side_by_side(
            partial(command, "--db", target, "pull", source),
            partial(nasrepo.open(target).pull, source),
        )
        yield (
            f"pull from a {kind}, nothing new",
            f"{again:.2f} s, 1/{first / again:.0f} of the pull; {called:.2f} s in Python",
        )
    verifying = seconds("from-bundle.db", "verify")
    yield "verify", f"{verifying:.1f} s, {verifying / importing:.2f}x the import"
