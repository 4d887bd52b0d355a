"""Run all benchmarks, or the named ones: python -m benchmarks [NAME...]

Each module of this folder that has a `run` is one. It yields a Figure for each row of its table.
"""

import logging
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from tests.support.samples import DATA

files = sorted(Path(__file__).parent.glob("*.py"))
known = [file.stem for file in files if "\ndef run(" in file.read_text()]
chosen = sys.argv[1:] or known
if set(chosen) - set(known):
    sys.exit(f"The benchmarks are: {', '.join(known)}")
if not DATA.is_dir():
    sys.exit(f"The benchmark tables are not in {DATA}. Set NASREPO_DATA; see docs/benchmarks.md.")

logging.getLogger("nasrepo").setLevel(logging.ERROR)
for name, module in [(name, import_module(f"benchmarks.{name}")) for name in chosen]:
    print(f"\n## {name}\n\n| what | measured |\n|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for what, measured in module.run():
            print(f"| {what} | {measured} |", flush=True)
