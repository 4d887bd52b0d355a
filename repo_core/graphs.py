"""Batches of directed graphs with operations on their vertices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Array = NDArray[Any]

# Operation codes that all spaces share; a space's own operations follow.
ABSENT, INPUT, OUTPUT = 0, 1, 2
SHARED_OPERATIONS = ("null", "input", "output")


@dataclass(frozen=True)
class Graphs:
    """Graphs padded to one width with isolated ABSENT vertices."""

    adjacency: NDArray[np.uint8]
    """[graph, source, target]: the number of parallel arcs."""
    operations: NDArray[np.uint8]
    """[graph, vertex]: an index into the space's `vocabulary`."""

    def __len__(self) -> int:
        return len(self.operations)

    def __getitem__(self, rows: slice | Array | list[int]) -> Self:
        return type(self)(self.adjacency[rows], self.operations[rows])

    @classmethod
    def empty(cls, count: int, width: int) -> Self:
        """`count` graphs with no vertices yet."""
        return cls(np.zeros((count, width, width), np.uint8), np.zeros((count, width), np.uint8))

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([batch.adjacency for batch in batches]),
            np.concatenate([batch.operations for batch in batches]),
        )

    @property
    def width(self) -> int:
        return self.operations.shape[1]

    @property
    def n_vertices(self) -> Array:
        return np.count_nonzero(self.operations, axis=1)

    @property
    def n_edges(self) -> Array:
        """Parallel arcs count once."""
        return np.count_nonzero(self.adjacency, axis=(1, 2))

    def reordered(self, order: Array) -> Self:
        """Put vertex `order[g, i]` of each graph g at position i."""
        rows = np.arange(len(self))[:, None]
        columns_first = self.adjacency[rows, order].transpose(0, 2, 1)
        adjacency = np.ascontiguousarray(columns_first[rows, order].transpose(0, 2, 1))
        return type(self)(adjacency, self.operations[rows, order])

    def sorted_by(self, rank: Array) -> Self:
        """Order each graph's vertices by `rank`, ties as they stand and ABSENT ones last."""
        rank = np.where(self.operations == ABSENT, np.iinfo(np.int32).max, rank.astype(np.int32))
        return self.reordered(np.argsort(rank, axis=1, kind="stable"))

    def depths(self) -> Array:
        """The longest path to each vertex. It reaches `width` only in a graph with a cycle."""
        arcs = self._arcs()
        depth = np.zeros(arcs.shape[1:], np.int16)
        frontier: Any = np.ones(arcs.shape[1:], bool)
        for _ in range(self.width):
            frontier = (arcs & frontier[:, None]).any(axis=0)
            if not frontier.any():
                break
            depth += frontier
        return depth.T

    def pruned(self) -> Self:
        """Make ABSENT whatever lies on no input-output path, but for input and output."""
        arcs, operations = self._arcs(), self.operations.T
        live = _reached(arcs, operations == INPUT)
        live &= _reached(arcs.transpose(1, 0, 2), operations == OUTPUT)
        kept = live.T | (self.operations == INPUT) | (self.operations == OUTPUT)
        wired = (live[:, None] & live[None, :]).transpose(2, 0, 1)
        return type(self)(self.adjacency * wired, self.operations * kept)

    def _arcs(self) -> Array:
        """[source, target, graph] among present vertices: numpy is fastest along a long axis."""
        present = np.ascontiguousarray(self.operations.T != ABSENT)
        arcs = np.ascontiguousarray(self.adjacency.transpose(1, 2, 0) > 0)
        return arcs & present[:, None] & present[None, :]


def _reached(arcs: Array, start: Array) -> Array:
    reached = np.ascontiguousarray(start)
    while True:
        further = reached | (arcs & reached[:, None]).any(axis=0)
        if np.array_equal(further, reached):
            return reached
        reached = further


def row_bytes(array: Array) -> list[bytes]:
    """Each row of an array, flattened, as one hashable value."""
    size = int(np.prod(array.shape[1:]))
    flat = np.ascontiguousarray(array).reshape(len(array), size)
    return flat.view(f"V{size * array.itemsize}").ravel().tolist()


def map_rows(function: Callable[[bytes], T], array: Array) -> list[T]:
    """Apply `function` to each row's bytes. Cells share most of their parts, so once per value."""
    return list(map(cache(function), row_bytes(array)))
