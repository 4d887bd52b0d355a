"""Each long command on 424 thousand architectures with three runs each, and on ten times as many.

The cells are NAS-Bench-101's, in ten copies whose operations have other names. The results are made
up. NASREPO_TENFOLD=postgresql runs the first four on a server.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import nasrepo
from benchmarks.measuring import DATA, Figure, command, timed
from tests.support import postgres

_COPIES, _SEEDS = 10, 3
_NAMES = {"conv1x1-bn-relu": "a", "conv3x3-bn-relu": "b", "maxpool3x3": "c"}
_SPACE = f"""name = "tenfold"
kind = "vertices"
max_vertices = 7
operations = {[f"{name}{copy}" for copy in range(_COPIES) for name in _NAMES.values()]}"""
_MAP = 'space = "tenfold"\ntask = "cifar10"\n[columns]\n' + "\n".join(
    f'seed{seed} = {{ metric = "test_accuracy", seed = {seed} }}' for seed in range(_SEEDS)
)


def run() -> Iterator[Figure]:
    Path("space.toml").write_text(_SPACE)
    Path("map.toml").write_text(_MAP)
    if os.environ.get("NASREPO_TENFOLD") == "postgresql":
        with postgres.server(postgres.server_programs(), durable=True) as server:
            yield from _compare(lambda _: server())
    else:
        yield from _compare(lambda name: f"{name}.db")


def _compare(new_location: Callable[[str], str]) -> Iterator[Figure]:
    small, large = (_commands(copies, new_location) for copies in (1, _COPIES))
    for (what, once, little), (_, tenfold, much) in zip(small, large, strict=True):
        yield (
            what,
            f"{once:.1f} s and {little:,.0f} MB; tenfold {tenfold:.0f} s ({tenfold / once:.1f}x) "
            f"and {much:,.0f} MB",
        )
    for file in sorted(Path().glob("all*.db")):
        yield file.name, f"{file.stat().st_size / 1e9:.2f} GB"


def _commands(
    copies: int, new_location: Callable[[str], str]
) -> Iterator[tuple[str, float, float]]:
    table, location = _table(copies), new_location(f"all{copies}")
    repo, peaks = nasrepo.open(location), []

    def measured(what: str, *line: object, db: str = location) -> tuple[str, float, float]:
        work = partial(command, "--db", db, *line)
        return f"`{what}`", timed(lambda: peaks.append(work())), peaks[-1]

    repo.add_space("space.toml")
    yield measured("import", "import", table, "--lab", "a", "--map", "map.toml")
    yield measured("top", "top")
    yield measured("dataset create", "dataset", "create", "all")
    yield measured("export", "export", f"{copies}.parquet")
    if "://" in location:
        return
    yield measured("report", "report", f"{copies}.html")
    yield measured("pull", "pull", location, db=new_location(f"pulled{copies}"))
    if copies == 1:
        repo.create_dataset("few", sample=424)
        repo.fit("few", out="auto.model")
    yield measured("predict", "predict", "auto.model", table, "--output", "csv")


def _table(copies: int) -> Path:
    cells = pl.read_csv(DATA / "nasbench101.csv.gz", schema_overrides={"matrix": pl.String})
    rng, path = np.random.default_rng(0), Path(f"{copies}.csv")
    with path.open("wb") as file:
        for copy in range(copies):
            names = {name: f"{short}{copy}" for name, short in _NAMES.items()}
            noise = rng.normal(0, 0.002, (_SEEDS, len(cells)))
            runs = {
                f"seed{seed}": (pl.col("test_accuracy_mean") + noise[seed]).round(5)
                for seed in range(_SEEDS)
            }
            rows = cells.select("matrix", pl.col("ops").str.replace_many(names), **runs)
            # The cell with no operation is the same in every copy.
            rows = rows.filter((pl.col("ops") != "input,output") | (copy == 0))
            rows.write_csv(file, include_header=copy == 0)
    return path
