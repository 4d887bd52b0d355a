"""Run all benchmarks, or the named ones: python -m benchmarks [NAME...]

Each module of this folder that has a `run` is one. It yields a Figure for each row of its table.
"""

import os
import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.measuring import DATA

modules = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
loaded = {name: import_module(f"benchmarks.{name}") for name in modules if name[0] != "_"}
known = [name for name, module in loaded.items() if hasattr(module, "run")]
chosen = sys.argv[1:] or known
if set(chosen) - set(known):
    sys.exit(f"The benchmarks are: {', '.join(known)}")
if not DATA.is_dir():
    sys.exit(f"The benchmark tables are not in {DATA}. Set NASREPO_DATA; see docs/benchmarks.md.")

for name in chosen:
    print(f"\n## {name}\n\n| what | measured |\n|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for what, measured in loaded[name].run():
            print(f"| {what} | {measured} |", flush=True)
