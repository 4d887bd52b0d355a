"""Every real table with its map file, and NAS-Bench-201's results out and in again."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import nasrepo
from benchmarks.measuring import DATA, Figure, imported, timed
from tests.support.samples import MAPS, ROOT

_FORMATS = ("csv", "json", "jsonl", "parquet", "xlsx")
_RESULTS = "SELECT * FROM results WHERE task = 'cifar100' AND metric = 'valid_accuracy'"


def run() -> Iterator[Figure]:
    for path in sorted(each for each in DATA.iterdir() if {".csv", ".jsonl"} & {*each.suffixes}):
        name = path.name.split(".")[0]
        if not (MAPS / f"{name}.toml").exists():
            continue
        repo = nasrepo.open(f"{name}.db")
        repo.add_space(ROOT / "docs" / "spaces" / "macro.toml")
        seconds = timed(partial(repo.import_table, path, lab="a", map=MAPS / f"{name}.toml"))
        rows = repo.sql("SELECT n_rows FROM imports").item()
        yield f"import `{path.name}`", f"{rows:,} rows in {seconds:.1f} s"

    source = imported("nasbench201")
    expected = source.sql(_RESULTS).sort("run")
    for kind in _FORMATS:
        file, copy = Path(f"results.{kind}"), nasrepo.open(f"{kind}.db")
        out = timed(partial(source.export, file, query=_RESULTS))
        back = timed(partial(copy.import_table, file, lab="nasbench201"))
        same = "the same" if copy.sql(_RESULTS).sort("run").equals(expected) else "DIFFERENT"
        yield (
            f"{len(expected):,} results to {kind} and back",
            f"{out:.1f} s out, {back:.1f} s in; {same} rows",
        )
