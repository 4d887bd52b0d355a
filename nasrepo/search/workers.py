"""Workers: this process, several local ones, or a Ray cluster's."""

import logging
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar

from nasrepo.predictors.threads import usable_cores
from nasrepo.repo_core.errors import MissingPackageError, NasrepoError, require_at_least

MAX_WORKERS = 4096
_ATTEMPTS = 4

T = TypeVar("T")
R = TypeVar("R")


class WorkerDiedError(NasrepoError):
    """Every worker that was given this job died."""

    def __init__(self) -> None:
        super().__init__(f"its worker died {_ATTEMPTS} times, perhaps for lack of memory")


@dataclass(frozen=True)
class Workers:
    count: int
    """How many jobs run at once."""
    submit: Callable[..., Future[Any]]
    """Takes a function and its arguments. A job whose worker dies starts again on another."""


@contextmanager
def open_workers(count: int | None = None, ray_address: str | None = None) -> Iterator[Workers]:
    """By default one worker, or all of a cluster's. Leaving the context stops unfinished jobs."""
    require_at_least(1, number_of_workers=count)
    if count and count > MAX_WORKERS:
        raise NasrepoError(f"{count:,} workers were asked for, but the limit is {MAX_WORKERS:,}.")
    if ray_address is not None:
        yield from _on_ray(ray_address, count)
    elif count and count > 1:
        yield from _in_processes(count)
    else:
        yield Workers(1, _run_here)


def keep_busy(
    workers: Workers,
    next_jobs: Callable[[int], Iterable[T]],
    start: Callable[[T], Future[R]],
    poll_seconds: float | None = None,
) -> Iterator[tuple[T, R | WorkerDiedError] | None]:
    """Run jobs until none is running and `next_jobs` has no more, and yield each with its result.

    `next_jobs` is given the number of free workers, and returns at most so many jobs. None is
    yielded after each round of results, and every `poll_seconds` while no job ends.
    """
    running: dict[Future[R], T] = {}
    while True:
        for job in next_jobs(workers.count - len(running)):
            running[start(job)] = job
        if not running:
            return
        for future in wait(running, poll_seconds, FIRST_COMPLETED).done:
            error = future.exception()
            died = error if isinstance(error, WorkerDiedError) else None
            yield running.pop(future), died or future.result()
        yield None


def visible_gpus() -> list[str]:
    """The GPUs' ids. They are found without torch, which would start CUDA in this process."""
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in named.split(",") if name not in ("", "-1")]
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    found = subprocess.run(query, capture_output=True, text=True)
    return [] if found.returncode else found.stdout.split()


def _run_here(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    try:
        future.set_result(function(*arguments))
    except Exception as error:
        future.set_exception(error)
    return future


def _in_processes(count: int) -> Iterator[Workers]:
    """Local workers. Each has a pool of its own, since one process's death breaks a pool."""
    import loky

    gpus, closed = visible_gpus(), threading.Event()
    threads = os.environ.get("OMP_NUM_THREADS", str(max(usable_cores() // count, 1)))

    def start(slot: int) -> Any:
        variables = {"OMP_NUM_THREADS": threads}
        if gpus:
            variables["CUDA_VISIBLE_DEVICES"] = gpus[slot % len(gpus)]
        return loky.ProcessPoolExecutor(1, env=variables, initializer=_follow_parent)

    pools = [start(slot) for slot in range(count)]
    free: SimpleQueue[int] = SimpleQueue()
    for slot in range(count):
        free.put(slot)

    def run(function: Callable[..., Any], *arguments: Any) -> Any:
        slot = free.get()
        try:
            for _ in range(_ATTEMPTS):
                try:
                    return pools[slot].submit(function, *arguments).result()
                except loky.BrokenProcessPool:
                    if closed.is_set():
                        raise
                    pools[slot] = start(slot)
            raise WorkerDiedError
        finally:
            free.put(slot)

    waiters = ThreadPoolExecutor(count)
    try:
        yield Workers(count, lambda *job: waiters.submit(run, *job))
    finally:
        closed.set()
        waiters.shutdown(wait=False, cancel_futures=True)
        for pool in pools:
            pool.shutdown(kill_workers=True)


def _follow_parent() -> None:
    """After `kill -9` of the driver, a worker must not stay and hold its GPU."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_ray(address: str, count: int | None) -> Iterator[Workers]:
    try:
        import ray
    except ModuleNotFoundError:
        raise MissingPackageError("--ray needs Ray. Install it with: pip install ray") from None

    ours = not ray.is_initialized()
    if ours:
        try:
            ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise NasrepoError(
                f"No Ray cluster can be joined at {address} ({error}). Start one: ray start --head"
            ) from None
    resources, tasks = ray.cluster_resources(), []
    count = count or max(int(resources.get("GPU") or resources.get("CPU", 1)), 1)
    # More workers than GPUs share them evenly.
    gpus = 1 / -(-count // resources["GPU"]) if resources.get("GPU") else 0
    remote = ray.remote(num_gpus=gpus, max_retries=_ATTEMPTS - 1)(_call)

    def result(task: Any) -> Any:
        try:
            return ray.get(task)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError:
            raise WorkerDiedError from None

    def submit(*job: Any) -> Future[Any]:
        tasks.append(remote.remote(*job))
        return waiters.submit(result, tasks[-1])

    waiters = ThreadPoolExecutor(count)
    try:
        yield Workers(count, submit)
    finally:
        for task in tasks:
            ray.cancel(task)
        waiters.shutdown(cancel_futures=True)
        if ours:
            ray.shutdown()


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)
