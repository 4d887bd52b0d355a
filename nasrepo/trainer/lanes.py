"""Where one network runs: the CPU, or one of a GPU's streams with its CUDA graphs.

A cell network is thousands of kernels too small to keep a GPU busy, and Python cannot launch them
fast enough. A graph launches a whole step at once, and several lanes fill the GPU between them.
"""

import platform
import warnings
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import Tensor

from nasrepo.repo_core.errors import NasrepoError, quote

# The first call lets libraries choose their algorithms, and the second shows whether the work
# waits for the GPU, which no graph can hold.
_EAGER_CALLS = 2
_STEPS_AHEAD = 4
_BFLOAT16_SINCE = (8, 0)


def find_device(name: str | None) -> torch.device:
    """The named device; by default a GPU if there is one, and otherwise the CPU."""
    count = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "cpu" or (name is None and not count):
        return torch.device("cpu")
    if name in (None, "cuda") and count:
        return torch.device("cuda", torch.cuda.current_device())
    known = ["cpu", *(f"cuda:{number}" for number in range(count))]
    if name not in known:
        raise NasrepoError(f"torch finds no device {quote(name)}; it has {', '.join(known)}.")
    return torch.device(str(name))


class Lane:
    """Runs work as it is written, in 32 bits."""

    has_graphs = False

    def __init__(self, device: torch.device) -> None:
        self.device, self.precision = device, torch.float32
        self.graphs = False
        """Whether the job in this lane may use graphs and compilation."""
        self.seconds = 0.0
        """The job's share of the device's time."""

    @contextmanager
    def entered(self) -> Iterator[None]:
        yield

    def mixed(self) -> AbstractContextManager[Any]:
        # A cast that autocast had cached would be missing from a graph.
        enabled = self.precision != torch.float32
        return torch.autocast(self.device.type, torch.bfloat16, enabled, cache_enabled=False)

    def run(self, work: Callable[..., None], *tensors: Tensor) -> None:
        """`work` must do the same for all tensors of these sizes, and leave its results in
        tensors that were made before."""
        work(*tensors)

    def is_ready(self) -> bool:
        return True

    def clear(self) -> None:
        """Let go of what the last job needed."""

    def environment(self) -> dict[str, Any]:
        found = {
            "device": platform.processor() or platform.machine(),
            "threads": torch.get_num_threads(),
            "precision": str(self.precision).removeprefix("torch."),
            "python": platform.python_version(),
            "torch": str(torch.__version__),
        }
        if self.device.type == "cuda":
            found |= {
                "device": torch.cuda.get_device_name(self.device),
                "cuda": torch.version.cuda,
                "cudnn": torch.backends.cudnn.version(),  # type: ignore[no-untyped-call]
            }
        return found


class GraphLane(Lane):
    """Replays repeated work as CUDA graphs, in mixed precision, on a stream of its own.

    cuBLAS keeps one workspace a stream, and frees it with any graph that was captured there
    (https://github.com/pytorch/pytorch/issues/193402). So lanes share no stream, each captures on
    the stream that it replays on, and its graphs all end together.
    """

    has_graphs = True

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        if torch.cuda.get_device_capability(device) >= _BFLOAT16_SINCE:
            self.precision = torch.bfloat16
        self._stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        self._stream.wait_stream(torch.cuda.current_stream(device))
        self._queued = deque[Any]()
        self._calls = Counter[Hashable]()
        self._captured: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    @contextmanager
    def entered(self) -> Iterator[None]:
        with torch.cuda.stream(self._stream):
            yield
        self._queued.append(self._stream.record_event())

    def is_ready(self) -> bool:
        """Whether few enough steps are queued. Short queues let each lane go at its own pace."""
        while self._queued and self._queued[0].query():
            self._queued.popleft()
        return len(self._queued) < _STEPS_AHEAD

    def run(self, work: Callable[..., None], *tensors: Tensor) -> None:
        key = (work, *(each.shape for each in tensors))
        self._calls[key] += 1
        if not self.graphs or self._calls[key] < _EAGER_CALLS:
            work(*tensors)
        elif self._calls[key] == _EAGER_CALLS:
            self.graphs = not _waits(work, tensors)
        else:
            if key not in self._captured:
                self._captured[key] = self._capture(work, [each.clone() for each in tensors])
            graph, inputs = self._captured[key]
            for fixed, given in zip(inputs, tensors, strict=True):
                fixed.copy_(given)
            graph.replay()

    def _capture(
        self, work: Callable[..., None], inputs: list[Tensor]
    ) -> tuple[torch.cuda.CUDAGraph, list[Tensor]]:
        """Capturing runs nothing. The graphs keep nothing between replays, so they share memory."""
        graph = torch.cuda.CUDAGraph()
        pool = next((first.pool() for first, _ in self._captured.values()), None)
        with torch.cuda.graph(graph, pool, self._stream, capture_error_mode="thread_local"):
            work(*inputs)
        return graph, inputs

    def clear(self) -> None:
        self._stream.synchronize()
        self._captured.clear()
        self._calls.clear()
        self._queued.clear()

    def environment(self) -> dict[str, Any]:
        return super().environment() | {"cuda_graphs": len(self._captured)}


def _waits(work: Callable[..., None], tensors: tuple[Tensor, ...]) -> bool:
    """Do the work, and tell whether it waited for the GPU, as `.item()` does."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work(*tensors)
        finally:
            torch.cuda.set_sync_debug_mode(before)
    return any("called a synchronizing" in str(each.message) for each in caught)


def open_lanes(device: torch.device, eager: bool, count: int) -> list[Lane]:
    if device.type != "cuda" or eager:
        return [Lane(device)]
    return [GraphLane(device) for _ in range(count)]
