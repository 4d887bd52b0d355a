"""Whether short trainings on real CIFAR-10 mean something. It needs no database.

CIFAR-10 is fetched, unless NASREPO_CIFAR names its folder. Without a GPU the recipe is `quick`.
"""

import csv
import gzip
import os
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, stdev

from scipy.stats import spearmanr

from benchmarks.plain_training import plain_accuracy
from benchmarks.timing import Figure
from benchmarks.training import DEVICE, ON_GPU, cells
from nasrepo.repo_core.files.cache import cache
from nasrepo.repo_core.spaces import get_space
from nasrepo.trainer.machine import Machine, absolute_folder
from nasrepo.trainer.opening import open_trainer
from tests.support.samples import DATA, B

_RECIPE = {"recipe": "proxy", "epochs": 4} if ON_GPU else {"recipe": "quick"}
_SEEDS = range(3)


def run() -> Iterator[Figure]:
    folder = os.environ.get("NASREPO_CIFAR") or cache() / "data"
    os.environ["NASREPO_CACHE"] = str(Path("cache").absolute())
    trainer = open_trainer(
        get_space("nasbench201"), "cifar10", "a", Machine(absolute_folder(folder)), **_RECIPE
    )
    where = f"{trainer.protocol.name} on {DEVICE}"

    fast = [each.values["test_accuracy"] for each in trainer.label([(B, seed) for seed in _SEEDS])]
    plain = [plain_accuracy(trainer, B, seed) for seed in _SEEDS]
    ours, theirs = (f"{100 * mean(each):.1f} ± {100 * stdev(each):.1f}" for each in (fast, plain))
    yield f"one cell's test accuracy over 3 seeds, {where}", f"{ours}; the plain loop {theirs}"

    with gzip.open(DATA / "nasbench201_12epochs.csv.gz", "rt") as file:
        published = {row["arch"]: float(row["cifar10_valid"]) for row in csv.DictReader(file)}
    outcomes = trainer.label([(spelling, 0) for spelling in cells("nasbench201", 20)])
    pairs = [(each.values["valid_accuracy"], published[each.spelling]) for each in outcomes]
    yield (
        f"20 cells against the benchmark's 12 epochs, {where}",
        f"Spearman {spearmanr(*zip(*pairs, strict=True)).statistic:.3f}",
    )
