"""Clocks. They need no database, so that the trainer's benchmarks run on a bare worker."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

Figure = tuple[str, str]


def timed(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(*works: Callable[[], Any], repeats: int = 3) -> list[float]:
    """Each one's median seconds. They take turns, so a drifting machine slows all alike."""
    rounds = [[timed(work) for work in works] for _ in range(repeats)]
    return [median(seconds) for seconds in zip(*rounds, strict=True)]
