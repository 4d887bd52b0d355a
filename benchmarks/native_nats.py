"""A NATS-Bench folder: the three official files' results, repeated under other cells' names."""

import bz2
import pickle
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nats_bench

import nasrepo
from benchmarks.measuring import DATA, Figure, command, side_by_side

CELLS = 1000
OFFICIAL = DATA / "native" / "NATS-tss-v1_0-3ffb9-simple"


def build(folder: Path, count: int) -> None:
    meta, *samples = (
        bz2.decompress((OFFICIAL / f"{stem}.pickle.pbz2").read_bytes())
        for stem in ("meta", "000000", "000011", "000284")
    )
    spellings = pickle.loads(meta)["meta_archs"]

    def write(index: int) -> None:
        budgets = pickle.loads(samples[index % len(samples)])
        for record in budgets.values():
            record.update(arch_index=index, arch_str=spellings[index])
        (folder / f"{index:06}.pickle.pbz2").write_bytes(bz2.compress(pickle.dumps(budgets, 4)))

    folder.mkdir()
    shutil.copy(OFFICIAL / "meta.pickle.pbz2", folder)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(count)))


def run() -> Iterator[Figure]:
    folder, quarter, peaks = Path("whole"), Path("quarter"), []
    build(folder, CELLS)
    quarter.mkdir()
    for path in sorted(folder.iterdir())[: CELLS // 4]:
        (quarter / path.name).hardlink_to(path)

    def ours() -> None:
        Path("nasrepo.db").unlink(missing_ok=True)
        peaks.append(command("import", folder, "--lab", "dong"))

    def theirs() -> None:
        api = nats_bench.create(str(folder), "tss", fast_mode=True, verbose=False)
        for index in range(CELLS):
            api.reload(str(folder), index)  # its cheapest read: no query, and no copy

    imported, read = side_by_side(ours, theirs, repeats=2)
    points = nasrepo.open().sql("SELECT count(*) FROM curves").item()
    yield (
        f"import a folder of {CELLS:,} cells, with {points:,} points of curves",
        f"{imported:.1f} s; nats-bench reads it in {read:.1f} s",
    )
    smaller = command("--db", "quarter.db", "import", quarter, "--lab", "dong")
    yield (
        f"peak memory for {CELLS // 4} and {CELLS:,} cells",
        f"{smaller:.0f} and {max(peaks):.0f} MB",
    )
