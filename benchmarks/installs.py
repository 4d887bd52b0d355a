"""The demo from a built wheel and from a git URL, each in a new environment."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import Figure, timed
from tests.support.samples import ROOT

call = partial(subprocess.run, check=True, capture_output=True)


def run() -> Iterator[Figure]:
    call([sys.executable, "-m", "build", "--outdir", "dist", ROOT])
    sources = {"wheel": next(Path("dist").glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}
    for name, source in sources.items():
        programs = Path(name, "bin").absolute()
        call([sys.executable, "-m", "venv", name])
        call([programs / "pip", "install", source])
        call([programs / "nasrepo", "--db", f"{name}.db", "db", "upgrade"])
        seconds = timed(partial(call, [programs / "nasrepo", "--db", f"{name}.db", "demo"]))
        yield f"the first demo after installing from {name}", f"{seconds:.0f} s"
