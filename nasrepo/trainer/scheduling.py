"""Several jobs taking turns on one device, a step at a time."""

import gc
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.progress import note
from nasrepo.trainer.lanes import Lane

T = TypeVar("T")
Steps = Generator[float, None, T]
"""Yields the fraction done after each step, and returns the result."""

OUT_OF_MEMORY = "out of memory"
_PAUSE_SECONDS = 1e-4


@dataclass(frozen=True)
class Failure:
    cause: str
    seconds: float


@dataclass
class _Running(Generic[T]):
    number: int
    lane: Lane
    steps: Steps[T]
    random_state: torch.Tensor
    done: float = 0.0

    def advance(self) -> None:
        """Run one step with the job's own random state, and restore the caller's afterwards."""
        outer = torch.get_rng_state()
        torch.set_rng_state(self.random_state)
        try:
            with self.lane.entered(), torch.enable_grad():
                self.done = next(self.steps)
        finally:
            self.random_state = torch.get_rng_state()
            torch.set_rng_state(outer)


def interleaved(
    jobs: Sequence[Callable[[Lane], Steps[T]]],
    lanes: Sequence[Lane],
    report: Callable[[float], None],
) -> Iterator[tuple[int, T | Failure]]:
    """Run the jobs in turns, and yield each one's number and result as it ends.

    `report` gets the number of jobs done, fractions included. A job that runs out of memory is
    tried again beside fewer others, and one that fails with CUDA graphs is tried again without
    them. Only then has it failed.
    """
    waiting, free, running = deque(range(len(jobs))), list(lanes), list[_Running[T]]()
    without_graphs, most, ended = set[int](), len(lanes), 0
    try:
        while waiting or running:
            while waiting and len(running) < most:
                number, lane = waiting.popleft(), free.pop()
                lane.graphs, lane.seconds = lane.has_graphs and number not in without_graphs, 0.0
                running.append(_Running(number, lane, jobs[number](lane), torch.get_rng_state()))
            job, result = _until_one_ends(running, ended, report)
            running.remove(job)
            _release(job, result)
            free.append(job.lane)
            if isinstance(result, Failure) and result.cause == OUT_OF_MEMORY and most > 1:
                most = max(len(running), 1)
                waiting.appendleft(job.number)
            elif isinstance(result, Failure) and job.lane.graphs:
                note(f"A training failed ({result.cause}), and tries again without CUDA graphs.")
                without_graphs.add(job.number)
                waiting.appendleft(job.number)
            else:
                ended += 1
                yield job.number, result
    finally:
        for job in running:
            job.steps.close()


def _until_one_ends(
    running: list[_Running[T]], ended: int, report: Callable[[float], None]
) -> tuple[_Running[T], T | Failure]:
    clock = time.perf_counter()

    def charge() -> None:
        nonlocal clock
        before, clock = clock, time.perf_counter()
        for each in running:
            each.lane.seconds += (clock - before) / len(running)

    while True:
        ready = [job for job in running if job.lane.is_ready()]
        if not ready:
            time.sleep(_PAUSE_SECONDS)
        for job in ready:
            try:
                job.advance()
            except StopIteration as end:
                return job, end.value
            except NasrepoError:
                raise
            except Exception as error:
                charge()
                return job, Failure(_cause(error), job.lane.seconds)
            charge()
        if ready:
            report(ended + sum(job.done for job in running))


def _cause(error: Exception) -> str:
    text = str(error).strip()
    signs = (OUT_OF_MEMORY, "can't allocate memory", "ALLOC_FAILED")
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or any(s in text for s in signs):
        return OUT_OF_MEMORY
    return f"{type(error).__name__}: {text.partition(chr(10))[0][:300]}"


def _release(job: _Running[T], result: T | Failure) -> None:
    try:
        job.lane.clear()
    except RuntimeError as error:
        # After an illegal access, every later call in this process fails as well.
        raise NasrepoError(
            f"The GPU has stopped ({_cause(error)}). Run the same command to go on from the "
            "checkpoints; if it happens again, add --eager."
        ) from None
    if isinstance(result, Failure):
        gc.collect()
        torch.cuda.empty_cache()
