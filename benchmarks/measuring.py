"""What the benchmarks share. Each runs in an empty folder of its own."""

import csv
import gzip
import os
import subprocess

import pynauty

import nasrepo
from benchmarks.timing import Figure, side_by_side, timed
from tests.support.samples import DATA, MAPS, NASREPO

__all__ = [
    "DATA",
    "MAPS",
    "Figure",
    "bare_pynauty_loop",
    "command",
    "imported",
    "side_by_side",
    "timed",
]


def command(*arguments: object) -> float:
    """Run `nasrepo`, and return its peak memory in MB."""
    # A child starts with its parent's peak, so a small process stands between.
    launcher = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    line = [NASREPO[0], "-S", "-c", launcher, *NASREPO, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return int(done.stdout) / (1e6 if os.uname().sysname == "Darwin" else 1e6 / 1024)


def imported(space: str, location: str = "benchmark.db") -> nasrepo.Repository:
    """A repository with the benchmark's table in it."""
    repo = nasrepo.open(location)
    repo.import_table(DATA / f"{space}.csv.gz", lab=space, map=MAPS / f"{space}.toml")
    return repo


def bare_pynauty_loop() -> None:
    """Split each NAS-Bench-101 row's text, build its graph and label it; store nothing."""
    with gzip.open(DATA / "nasbench101.csv.gz", "rt") as file:
        rows = csv.reader(file)
        next(rows)
        for row in rows:
            matrix, names = row[1], row[2].split(",")
            size = len(names)
            arcs = {u: [v for v in range(size) if matrix[u * size + v] == "1"] for u in range(size)}
            classes: dict[str, set[int]] = {}
            for vertex, name in enumerate(names):
                classes.setdefault(name, set()).add(vertex)
            colouring = [classes[name] for name in sorted(classes)]
            pynauty.canon_label(pynauty.Graph(size, True, arcs, colouring))
