"""A TFRecord of the official size: every cell of the table, with three made-up 108-epoch runs."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import nasrepo
from benchmarks.measuring import DATA, Figure, bare_pynauty_loop, command, timed
from tests.support.native_files import metrics_message, record


def build(path: Path) -> None:
    table = pl.read_csv(DATA / "nasbench101.csv.gz", infer_schema=False)
    columns = ("module_hash", "matrix", "ops", "trainable_parameters", "test_accuracy_mean")
    # Single-precision numbers, like the benchmark's: their digits are what curves cost.
    noise = np.random.default_rng(0).normal(1, 0.002, (len(table), 3, 2, 4))
    means = table["test_accuracy_mean"].cast(float).to_numpy()[:, None, None, None]
    states = (means * noise * [[900, 0.9, 0.8, 0.8], [1800, 1.02, 1, 1]]).astype(np.float32)
    with path.open("wb") as file:
        for (module_hash, matrix, ops, params, _), runs in zip(
            table[columns].iter_rows(), states, strict=True
        ):
            for halfway, final in runs.tolist():
                message = metrics_message(108, int(params), halfway, final)
                file.write(record(module_hash, 108, f"{matrix}:{ops}", message))


def run() -> Iterator[Figure]:
    path, peaks = Path("only108.tfrecord"), []
    build(path)
    os.sync()
    before = timed(bare_pynauty_loop)
    seconds = timed(lambda: peaks.append(command("import", path, "--lab", "ying")))
    bare = (before + timed(bare_pynauty_loop)) / 2
    runs = nasrepo.open().sql("SELECT count(*) FROM results WHERE metric = 'test_accuracy'").item()
    yield (
        f"import a TFRecord of {runs:,} records ({path.stat().st_size / 1e6:.0f} MB), with curves",
        f"{seconds:.1f} s, {seconds / bare:.1f}x the bare pynauty loop ({bare:.1f} s)",
    )
    yield "its peak memory", f"{peaks[0]:.0f} MB"
    yield "its repository", f"{Path('nasrepo.db').stat().st_size / 1e6:,.0f} MB"
