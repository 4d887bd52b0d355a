"""CUDA's streams and graphs, acted out on the CPU, so that the fast path's logic runs anywhere.

As on a GPU, a capture changes nothing, refuses to read a value, and keeps only the kernels: a
replay runs them on the same memory with the same numbers, and none of the Python around them.
"""

import warnings
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from nasrepo.trainer import lanes, setups

aten = torch.ops.aten
WAITING = (aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.lift_fresh, aten.equal)


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class Graph(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self.kernels, self.before = [], {}

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket in WAITING:
            raise RuntimeError(f"{func} is not permitted when stream is capturing")
        for storage in (each.untyped_storage() for each in tensors((args, kwargs))):
            if storage.data_ptr() not in self.before:
                self.before[storage.data_ptr()] = storage, storage.clone()
        result = func(*args, **(kwargs or {}))
        if not func.is_view and torch.Tag.inplace_view not in func.tags:
            self.kernels.append((func, args, kwargs or {}, tensors(result)))
        return result

    def pool(self):
        return id(self)

    @torch.no_grad()
    def replay(self):
        Graph.replays += 1
        for func, args, kwargs, outputs in self.kernels:
            for fixed, made in zip(outputs, tensors(func(*args, **kwargs)), strict=True):
                if fixed.data_ptr() != made.data_ptr():
                    fixed.copy_(made)


@contextmanager
def capture(graph, pool, stream, capture_error_mode):
    try:
        with torch.random.fork_rng(devices=[]), graph:
            yield
    finally:
        for storage, content in graph.before.values():
            storage.copy_(content)


class Watch(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.overloadpacket in WAITING:
            warnings.warn("called a synchronizing CUDA operation", stacklevel=1)
        return func(*args, **(kwargs or {}))


class Stream:
    def __init__(self, device):
        self.wait_stream = self.synchronize = lambda *_: None

    def record_event(self):
        answers = iter([False, False])
        return SimpleNamespace(query=lambda: next(answers, True))


def install(monkeypatch, capability=(7, 0)):
    """From capability 8 on, lanes use bfloat16."""
    watch = Watch()

    def set_sync_debug_mode(mode):
        watch.__enter__() if mode else watch.__exit__(None, None, None)

    stand_ins = {
        "CUDAGraph": Graph,
        "graph": capture,
        "Stream": Stream,
        "stream": nullcontext,
        "current_stream": Stream,
        "get_device_capability": lambda device: capability,
        "get_sync_debug_mode": lambda: 0,
        "set_sync_debug_mode": set_sync_debug_mode,
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)

    def open_lanes(device, eager, count):
        return [lanes.Lane(device)] if eager else [lanes.GraphLane(device) for _ in range(count)]

    monkeypatch.setattr(setups, "open_lanes", open_lanes)
    Graph.replays = 0
