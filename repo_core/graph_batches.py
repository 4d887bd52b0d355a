"""Batches of directed graphs with operations on their vertices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Array = NDArray[Any]

# Operation codes that all spaces share; a space's own operations follow.
ABSENT, INPUT, OUTPUT = 0, 1, 2
SHARED_OPERATIONS = ("null", "input", "output")

MAX_VERTICES = 256
MAX_EDGES = 4096
_ENTRIES_PER_CHUNK = 1 << 23


@dataclass(frozen=True)
class Graphs:
    """A batch of directed graphs with an operation on each vertex, held as two arrays.

    Smaller graphs are padded to the batch's width with isolated vertices of code 0. `len` counts
    the graphs, and a slice, a mask or row numbers select some of them.

    Attributes:
        adjacency: The number of parallel arcs, indexed by graph, source and target.
        operations: Indexes into the space's `vocabulary`, by graph and vertex: 0 is padding, 1
            the input and 2 the output.

    Example:
        >>> graphs = repo.space("nasbench201").parse([CELL]).graphs
        >>> graphs.operations[0, :3].tolist(), graphs.arcs(0)
        ([1, 4, 2], [(0, 1), (1, 2)])
    """

    adjacency: NDArray[np.uint8]
    operations: NDArray[np.uint8]

    def __len__(self) -> int:
        return len(self.operations)

    def __getitem__(self, rows: slice | Array | list[int]) -> "Graphs":
        return Graphs(self.adjacency[rows], self.operations[rows])

    @staticmethod
    def empty(count: int, width: int) -> "Graphs":
        """Make graphs that are all padding, to fill in.

        Args:
            count: How many graphs.
            width: The most vertices that each can hold.

        Returns:
            Graphs whose arrays are zeros.
        """
        adjacency = np.zeros((count, width, width), np.uint8)
        return Graphs(adjacency, np.zeros((count, width), np.uint8))

    @staticmethod
    def concatenate(batches: Sequence["Graphs"]) -> "Graphs":
        """Join batches of graphs.

        Args:
            batches: One or more, of any widths.

        Returns:
            One batch, as wide as the widest.
        """
        ends = np.cumsum([len(batch) for batch in batches])
        places = (slice(end - len(batch), end) for end, batch in zip(ends, batches, strict=True))
        return scattered(list(zip(places, batches, strict=True)), int(ends[-1]), 0)

    @property
    def width(self) -> int:
        """The number of vertices of each graph, padding included."""
        return self.operations.shape[1]

    @property
    def n_vertices(self) -> Array:
        """Each graph's number of vertices, without padding."""
        return np.count_nonzero(self.operations, axis=1)

    @property
    def n_edges(self) -> Array:
        """Each graph's number of edges. Parallel arcs count once."""
        return np.count_nonzero(self.adjacency, axis=(1, 2))

    def widened(self, width: int) -> "Graphs":
        """Add padding after the last vertex.

        Args:
            width: The least width that is wanted.

        Returns:
            The same graphs, at least that wide.
        """
        if width <= self.width:
            return self
        return scattered([(slice(None), self)], len(self), width)

    def arcs(self, row: int) -> list[tuple[int, int]]:
        """List the arcs of one graph.

        Args:
            row: The graph's position in the batch.

        Returns:
            The source and target of each arc. Parallel arcs are repeated.
        """
        ends = np.argwhere(self.adjacency[row])
        return list(map(tuple, ends.repeat(self.adjacency[row][*ends.T], axis=0).tolist()))

    def reordered(self, order: Array) -> "Graphs":
        """Renumber the vertices of each graph.

        Args:
            order: Vertex `order[g, i]` of graph g goes to position i.

        Returns:
            The renumbered graphs.
        """
        rows = np.arange(len(self))[:, None]
        columns_first = self.adjacency[rows, order].transpose(0, 2, 1)
        adjacency = np.ascontiguousarray(columns_first[rows, order].transpose(0, 2, 1))
        return Graphs(adjacency, self.operations[rows, order])

    def depths(self) -> Array:
        """Measure the longest path to each vertex.

        Returns:
            Its number of arcs, by graph and vertex. It reaches `width` only if there is a cycle.
        """
        arcs = _arcs_by_source(self)
        depth = np.zeros(arcs.shape[1:], np.int16)
        frontier: Any = np.ones(arcs.shape[1:], bool)
        for _ in range(self.width):
            frontier = (arcs & frontier[:, None]).any(axis=0)
            if not frontier.any():
                break
            depth += frontier
        return depth.T

    def pruned(self) -> "Graphs":
        """Remove whatever lies on no path from input to output.

        Returns:
            Graphs in which those vertices have become padding. The input and output always stay.
        """
        arcs, operations = _arcs_by_source(self), self.operations.T
        live = _reached(arcs, operations == INPUT)
        live &= _reached(arcs.transpose(1, 0, 2), operations == OUTPUT)
        kept = live.T | (self.operations == INPUT) | (self.operations == OUTPUT)
        wired = (live[:, None] & live[None, :]).transpose(2, 0, 1)
        return Graphs(self.adjacency * wired, self.operations * kept)


def scattered(parts: Sequence[tuple[slice | Array, Graphs]], count: int, width: int) -> Graphs:
    """`count` graphs of at least `width`, from batches that each fill some of the rows."""
    whole = Graphs.empty(count, max([width, *(part.width for _, part in parts)]))
    for rows, part in parts:
        whole.adjacency[rows, : part.width, : part.width] = part.adjacency
        whole.operations[rows, : part.width] = part.operations
    return whole


def narrowed(graphs: Graphs, width: int) -> Graphs:
    """The graphs without the padding beyond `width`."""
    return Graphs(graphs.adjacency[:, :width, :width], graphs.operations[:, :width])


def compacted(graphs: Graphs) -> Graphs:
    """The graphs with their ABSENT vertices last, and no wider than need be."""
    in_order = sorted_by(graphs, np.zeros_like(graphs.operations))
    return narrowed(in_order, int(graphs.n_vertices.max(initial=2)))


def sorted_by(graphs: Graphs, rank: Array) -> Graphs:
    """Order each graph's vertices by `rank`. Ties keep their order, and ABSENT ones go last."""
    rank = np.where(graphs.operations == ABSENT, np.iinfo(np.int32).max, rank.astype(np.int32))
    return graphs.reordered(np.argsort(rank, axis=1, kind="stable"))


def chunks(graphs: Graphs) -> Iterator[Graphs]:
    """Consecutive parts, so small that work on wide graphs needs little memory."""
    step = rows_per_chunk(graphs.width)
    return (graphs[at : at + step] for at in range(0, max(len(graphs), 1), step))


def reachable(graphs: Graphs, start: Array) -> Array:
    """[graph, vertex]: the `start` vertices and all that a path leads to from them."""
    return _reached(_arcs_by_source(graphs), start.T).T


def _arcs_by_source(graphs: Graphs) -> Array:
    """[source, target, graph] among present vertices: numpy is fastest along a long axis."""
    present = np.ascontiguousarray(graphs.operations.T != ABSENT)
    arcs = np.ascontiguousarray(graphs.adjacency.transpose(1, 2, 0) > 0)
    return arcs & present[:, None] & present[None, :]


def _reached(arcs: Array, start: Array) -> Array:
    reached = np.ascontiguousarray(start)
    while True:
        further = reached | (arcs & reached[:, None]).any(axis=0)
        if np.array_equal(further, reached):
            return reached
        reached = further


def rows_per_chunk(width: int) -> int:
    """How many graphs of this width to work on at once."""
    return max(_ENTRIES_PER_CHUNK // (width * width), 1)


def row_bytes(array: Array) -> list[bytes]:
    """Each row of an array, flattened, as one hashable value."""
    size = int(np.prod(array.shape[1:]))
    flat = np.ascontiguousarray(array).reshape(len(array), size)
    return flat.view(f"V{size * array.itemsize}").ravel().tolist()


def map_rows(function: Callable[[bytes], T], array: Array) -> list[T]:
    """Apply `function` to each row's bytes, calling it only once for rows that are equal."""
    return list(map(cache(function), row_bytes(array)))
