"""Every command and its Python call, on 100 rows and on 100,000, beside a floor.

The rows are made-up results of random DARTS genotypes and NAS-Bench-101 cells. A command's floor is
`sql "SELECT 1"` on the same repository, which is all start-up.
"""

import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import nasrepo
from benchmarks.measuring import Figure, command, side_by_side, timed
from tests.support import postgres
from tests.support.samples import NASREPO, synthetic_results

_SIZES = {"darts": 100, "nasbench101": 100_000}
_VALID = {"metric": "valid_accuracy"}
Call = Callable[[nasrepo.Repository], Any]


def _work(space: str, cell: str, source: str) -> dict[str, tuple[str, Call]]:
    """In an order in which each has what it needs. Files of the calls start with `py`."""
    quoted, metric = shlex.quote(cell), "--metric valid_accuracy"
    return {
        "import": (
            "rows.csv --lab a --task cifar10",
            lambda r: r.import_table("rows.csv", lab="a", task="cifar10"),
        ),
        "sql": ("'SELECT 1'", lambda r: r.sql("SELECT 1")),
        "key": (quoted, lambda r: r.keys(cell)),
        "show": (quoted, lambda r: r.show(cell)),
        "top": (metric, lambda r: r.top(**_VALID)),
        "similar": (quoted, lambda r: r.similar(cell)),
        "space list": ("", lambda r: r.spaces()),
        "space sample": (f"{space} -n 100", lambda r: r.sample(space, 100)),
        "protocol list": ("", lambda r: r.protocols()),
        "metric list": ("", lambda r: r.metrics()),
        "log": ("", lambda r: r.log()),
        "dataset create": (f"all {metric}", lambda r: r.create_dataset("all", **_VALID)),
        "dataset create --sample": (
            f"50 few {metric}",
            lambda r: r.create_dataset("few", sample=50, **_VALID),
        ),
        "dataset list": ("", lambda r: r.datasets()),
        "dataset show": ("all", lambda r: r.dataset_card("all")),
        "dataset diff": ("few all --output csv", lambda r: r.diff_datasets("few", "all")),
        "dataset split": ("all --out s.json", lambda r: r.split_dataset("all", out="py.json")),
        "fit": ("few --out m", lambda r: r.fit("few", out="py-m")),
        "predict": (
            "m rows.csv --output csv",
            lambda _: nasrepo.load_model("m").predict("rows.csv"),
        ),
        "evaluate": (
            "all --train-size 50 --splits 3",
            lambda r: r.evaluate("all", train_size=50, splits=3),
        ),
        "search run": (
            "s --oracle dataset:all --budget 20",
            lambda r: r.search("s", oracle="dataset:all", budget=20),
        ),
        "search create": ("t --lab a", lambda r: r.create_search("t", lab="a")),
        "search ask": ("t --count 10", lambda r: r.ask("t", 10)),
        "search status": ("t", lambda r: r.search_status("t")),
        "search cancel": ("t", lambda r: r.cancel("t")),
        "export": ("out.parquet", lambda r: r.export("py.parquet")),
        "export --bundle": ("out.bundle", lambda r: r.export("py.bundle")),
        "audit": ("", lambda r: r.audit()),
        "verify": ("", lambda r: r.verify()),
        "report": ("out.html", lambda r: r.report("py.html")),
        "pull": (source, lambda r: r.pull(source)),
        "retract": ("rows.csv --reason r", lambda r: r.retract("rows.csv", reason="r")),
    }


def run() -> Iterator[Figure]:
    ours, floor = side_by_side(
        partial(subprocess.run, [*NASREPO, "--help"], check=True, capture_output=True),
        partial(subprocess.run, [sys.executable, "-c", "import click"], check=True),
        repeats=21,
    )
    yield "`--help`", f"{ours:.3f} s, {ours / floor:.2f}x `import click`"
    with postgres.server(postgres.server_programs(), durable=True) as server:
        places = {"sqlite": lambda name: f"{name}.db", "postgresql": lambda _: server()}
        columns = [_column(space, kind, new) for kind, new in places.items() for space in _SIZES]
    for name in columns[0]:
        yield f"`{name}`", " | ".join(column[name] for column in columns)


def _column(space: str, kind: str, new_location: Callable[[str], str]) -> dict[str, str]:
    """Seconds by the command, and then by the call."""
    (folder := Path(f"{kind}-{space}")).mkdir()
    with chdir(folder):
        rows = synthetic_results(space, _SIZES[space], seed=7)
        rows = rows.with_columns(valid_accuracy=0.6 * rows["valid_accuracy"])
        rows.write_csv("rows.csv")
        nasrepo.open("theirs.db").import_table(rows[: len(rows) // 10], lab="b", task="cifar10")
        location, repo, seconds = new_location("typed"), nasrepo.open(new_location("called")), {}
        for name, (rest, call) in _work(space, rows["arch"][0], "theirs.db").items():
            typed = timed(partial(command, "--db", location, *shlex.split(f"{name} {rest}")))
            seconds[name] = f"{typed:.1f} / {timed(partial(call, repo)):.2f}"
    return seconds
