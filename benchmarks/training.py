"""The trainer against a plain loop, on made-up pixels, set-up included. It needs no database.

Without a GPU it runs at a size that a CPU can bear.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.plain_training import plain_accuracy
from benchmarks.timing import Figure, side_by_side
from nasrepo.repo_core.spaces import get_space
from nasrepo.trainer.machine import Machine, absolute_folder
from nasrepo.trainer.opening import open_trainer
from tests.support.task_files import write_cifar10

ON_GPU = torch.cuda.is_available()
DEVICE = torch.cuda.get_device_name() if ON_GPU else "the CPU"
# space, recipe, networks, epochs, images in each of CIFAR's six files
_CASES = (
    ("nasbench201", "proxy", *((16, 2, 10_000) if ON_GPU else (2, 1, 250))),
    ("darts", "proxy", *((16, 1, 10_000) if ON_GPU else (2, 1, 125))),
    ("darts", "darts", *((1, 1, 10_000) if ON_GPU else (1, 1, 38))),
)


def cells(space: str, count: int) -> list[str]:
    return next(get_space(space).shuffled(np.random.default_rng(0), count))


def run() -> Iterator[Figure]:
    os.environ["NASREPO_CACHE"] = str(Path("cache").absolute())
    for space, recipe, count, epochs, per_file in _CASES:
        write_cifar10(data := f"data{per_file}", per_file)
        opened = partial(
            open_trainer, get_space(space), "cifar10", "a", recipe=recipe, epochs=epochs
        )
        runs = [(spelling, 0) for spelling in cells(space, count)]

        def fast(opened=opened, data=data, runs=runs) -> None:
            failures = [
                each.failure
                for each in opened(Machine(absolute_folder(data))).label(runs)
                if each.failure
            ]
            if failures:
                raise RuntimeError(failures)

        def plain(opened=opened, data=data, runs=runs) -> None:
            trainer = opened(Machine(absolute_folder(data)))
            for each in runs:
                plain_accuracy(trainer, *each)

        ours, theirs = side_by_side(fast, plain, repeats=1)
        yield (
            f"{count} of {space}, `{recipe}`, {epochs} x {5 * per_file:,} images, on {DEVICE}",
            f"{ours:.1f} s, {theirs / ours:.2f}x faster than the plain loop",
        )
