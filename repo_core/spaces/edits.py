"""Small random changes to a cell with operations on its vertices."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nasrepo.repo_core.graph_batches import Array

Cell = tuple[Array, list[int]]


@dataclass
class Edits:
    matrix: Array
    """Upper triangular, from the input to the output."""
    operations: list[int]
    """Of the inner vertices."""
    n_operations: int
    max_vertices: int

    def __post_init__(self) -> None:
        self._pairs = list(combinations(range(len(self.matrix)), 2))
        self._arcs = [pair for pair in self._pairs if self.matrix[pair]]

    def draw(self, rng: np.random.Generator) -> Cell:
        kind, *chances = rng.random(8).tolist()
        matrix, operations = self.matrix.copy(), list(self.operations)

        def pick(count: int) -> int:
            return int(chances.pop() * count)

        if kind < 0.15 and operations:
            operations[pick(len(operations))] = pick(self.n_operations)
        elif kind < 0.65:
            matrix[self._pairs[pick(len(self._pairs))]] ^= 1
            if kind > 0.3:  # at the limit on edges, a new one must take another's place
                matrix[self._arcs[pick(len(self._arcs))]] = 0
        else:
            if operations and (len(matrix) >= self.max_vertices or kind > 0.85):
                matrix = _without(matrix, operations, 1 + pick(len(operations)))
            if kind < 0.95:
                at = 1 + pick(len(matrix) - 1)
                source, target = pick(at), at + 1 + pick(len(matrix) - at)
                kept = np.arange(len(matrix))
                kept[at:] += 1
                matrix, old = np.zeros((len(matrix) + 1,) * 2, np.uint8), matrix
                matrix[kept[:, None], kept] = old
                matrix[source, at] = matrix[at, target] = 1
                matrix[source, target] &= pick(2)
                operations.insert(at - 1, pick(self.n_operations))
        return matrix, operations


def _without(matrix: Array, operations: list[int], vertex: int) -> Array:
    """Take a vertex out. Where it only passed a signal on, an edge takes its place."""
    if 1 in (matrix[:, vertex].sum(), matrix[vertex].sum()):
        matrix |= matrix[:, vertex, None] & matrix[vertex]
    del operations[vertex - 1]
    kept = np.arange(len(matrix)) != vertex
    return matrix[kept][:, kept]
