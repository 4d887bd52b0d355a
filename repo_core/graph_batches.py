"""Batches of directed graphs with operations on their vertices."""

from collections.abc import Callable, Iterator, Sequence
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

MAX_VERTICES = 256
MAX_EDGES = 4096
_ENTRIES_A_CHUNK = 1 << 23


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
        """One batch, as wide as the widest."""
        ends = np.cumsum([len(batch) for batch in batches])
        places = (slice(end - len(batch), end) for end, batch in zip(ends, batches, strict=True))
        return cls.scattered(list(zip(places, batches, strict=True)), int(ends[-1]), 0)

    @classmethod
    def scattered(cls, parts: Sequence[tuple[slice | Array, Self]], count: int, width: int) -> Self:
        """`count` graphs of at least `width`, from batches that each fill some of the rows."""
        whole = cls.empty(count, max([width, *(part.width for _, part in parts)]))
        for rows, part in parts:
            whole.adjacency[rows, : part.width, : part.width] = part.adjacency
            whole.operations[rows, : part.width] = part.operations
        return whole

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

    def widened(self, width: int) -> Self:
        """Padded to at least `width`."""
        if width <= self.width:
            return self
        return self.scattered([(slice(None), self)], len(self), width)

    def narrowed(self, width: int) -> Self:
        """Without the padding beyond `width`."""
        return type(self)(self.adjacency[:, :width, :width], self.operations[:, :width])

    def compacted(self) -> Self:
        """With the ABSENT vertices last, and no wider than need be."""
        graphs = self.sorted_by(np.zeros_like(self.operations))
        return graphs.narrowed(int(self.n_vertices.max(initial=2)))

    def chunks(self) -> Iterator[Self]:
        """Consecutive parts, so small that work on wide graphs needs little memory."""
        step = rows_a_chunk(self.width)
        return (self[at : at + step] for at in range(0, max(len(self), 1), step))

    def arcs(self, row: int) -> list[tuple[int, int]]:
        """The source and target of each arc of one graph, parallel ones repeated."""
        ends = np.argwhere(self.adjacency[row])
        return list(map(tuple, ends.repeat(self.adjacency[row][*ends.T], axis=0).tolist()))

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

    def reached(self, start: Array) -> Array:
        """[graph, vertex]: the `start` vertices and all that follow from them."""
        return _reached(self._arcs(), start.T).T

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


def rows_a_chunk(width: int) -> int:
    return max(_ENTRIES_A_CHUNK // (width * width), 1)


def row_bytes(array: Array) -> list[bytes]:
    """Each row of an array, flattened, as one hashable value."""
    size = int(np.prod(array.shape[1:]))
    flat = np.ascontiguousarray(array).reshape(len(array), size)
    return flat.view(f"V{size * array.itemsize}").ravel().tolist()


def map_rows(function: Callable[[bytes], T], array: Array) -> list[T]:
    """Apply `function` to each row's bytes. Cells share most of their parts, so once per value."""
    return list(map(cache(function), row_bytes(array)))
