"""Install nasrepo in a new environment, and use it outside the checkout.

Run as: python -m tests.support.installs wheel|git
"""

import os
import subprocess
import sys
import tempfile
import zipfile
from functools import partial
from pathlib import Path

from tests.support.pages import blocks, page
from tests.support.samples import ROOT, synthetic_results

_USERS_OWN = ("cli.py", "predictors/__init__.py", "importers/__init__.py", "migrations/env.py")
_PLAIN = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
call = partial(subprocess.run, check=True, env=_PLAIN, stdout=subprocess.DEVNULL)


def install(source: str, folder: Path) -> Path:
    """Install from a `wheel` or from `git`, and return the new environment's folder of programs."""
    target = _wheel(folder / "dist") if source == "wheel" else f"git+{ROOT.as_uri()}"
    call([sys.executable, "-m", "venv", folder / "venv"])
    call([folder / "venv/bin/pip", "install", "--quiet", target])
    return folder / "venv/bin"


def users_folder(folder: Path) -> Path:
    """A NAS project whose own modules have the names of nasrepo's parts."""
    for name in _USERS_OWN:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"raise SystemExit('nasrepo imported the user\\'s {name}')\n")
    synthetic_results("nasbench101", 80).write_csv(folder / "results.csv")
    (folder / "guide.py").write_text("\n".join(blocks(page("python.md"), "python")))
    return folder


def _wheel(folder: Path) -> Path:
    """`build` makes the sdist, and then the wheel from that."""
    call([sys.executable, "-m", "build", "--outdir", folder, ROOT])
    (wheel,) = folder.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    source = {
        str(Path(parent, name).relative_to(ROOT))
        for parent, _, names in os.walk(ROOT / "nasrepo", followlinks=True)
        for name in names
        if "__pycache__" not in parent
    }
    assert packed == source, f"The wheel and nasrepo/ differ in {sorted(packed ^ source)}."
    return wheel


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        programs, project = install(sys.argv[1], Path(scratch)), users_folder(Path(scratch, "lab"))
        call([programs / "nasrepo", "--db", "demo.db", "demo"], cwd=project)
        call([programs / "python", "guide.py"], cwd=project)
    sys.stdout.write(f"The demo and the Python guide run after an install from {sys.argv[1]}.\n")
