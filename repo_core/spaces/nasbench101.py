"""NAS-Bench-101: operations on vertices, written `MATRIX:OPS`."""

import hashlib
from collections.abc import Sequence

import numpy as np

from nasrepo.repo_core.graph_batches import INPUT, OUTPUT, Array, Graphs
from nasrepo.repo_core.spaces.base import AliasScheme
from nasrepo.repo_core.spaces.vertices import VertexSpace

NAME = "nasbench101"
OPERATIONS = ("conv1x1-bn-relu", "conv3x3-bn-relu", "maxpool3x3")
CONV1, CONV3, POOL = 3, 4, 5
MAX_VERTICES, MAX_EDGES = 7, 9


class NasBench101(VertexSpace):
    description = "NAS-Bench-101 cells: at most 7 vertices and 9 edges"
    n_architectures = 423_624

    def __init__(self) -> None:
        super().__init__(NAME, OPERATIONS, MAX_VERTICES, MAX_EDGES)
        self.alias_schemes = {"module_hash": AliasScheme(self.official_hash, is_hash=True)}

    def parameters(self, spellings: Sequence[str]) -> Array:
        return self.costs(self.parse(spellings).graphs)[:, 0]

    def costs(self, canonical: Graphs) -> Array:
        """Parameters, and about the multiply-adds of the cells."""
        from_input, operations = canonical.adjacency[:, 0], canonical.operations
        kernel_area = np.select([operations == CONV1, operations == CONV3], [1, 9])
        stem, classifier = 3 * 9 * 128 + 2 * 128, 512 * 10 + 10
        total = np.tile([stem + classifier, 0], (len(canonical), 1))
        for first_input, channels, side in ((128, 128, 32), (128, 256, 16), (256, 512, 8)):
            width = vertex_widths(canonical, channels)
            convolutions = (kernel_area * width + 2 * (kernel_area > 0)) * width
            projections = from_input * width * (first_input + 2 * channels + 3 * 2)
            stack = (3 * convolutions + projections).sum(axis=1, keepdims=True)
            total += stack * [1, side * side]
        return total

    def official_hash(self, spelling: str) -> str:
        """The benchmark's `module_hash`."""

        def digest(text: object) -> str:
            return hashlib.md5(str(text).encode(), usedforsecurity=False).hexdigest()

        graph = self.parse([spelling]).graphs
        size = int(graph.n_vertices[0])
        before = [np.flatnonzero(graph.adjacency[0, :, v]).tolist() for v in range(size)]
        after = [np.flatnonzero(graph.adjacency[0, v]).tolist() for v in range(size)]
        labels = {INPUT: -1, OUTPUT: -2, CONV3: 0, CONV1: 1, POOL: 2}
        state = [
            digest((len(after[v]), len(before[v]), labels[graph.operations[0, v]]))
            for v in range(size)
        ]
        for _ in range(size):
            state = [
                digest("|".join("".join(sorted(state[u] for u in side)) for side in sides))
                for sides in ((before[v], after[v], [v]) for v in range(size))
            ]
        return digest(sorted(state))


def vertex_widths(graphs: Graphs, total: int) -> Array:
    """Each vertex's width in a cell with `total` output channels."""
    is_output = graphs.operations == OUTPUT
    feeds = (graphs.adjacency * is_output[:, None]).any(axis=2) & (graphs.operations != INPUT)
    share, spare = np.divmod(total, np.maximum(feeds.sum(axis=1, keepdims=True), 1))
    width = feeds * (share + (feeds.cumsum(axis=1) <= spare))
    for vertex in range(graphs.width - 2, 0, -1):
        widest = (graphs.adjacency[:, vertex] * width).max(axis=1)
        width[:, vertex] = np.where(feeds[:, vertex], width[:, vertex], widest)
    return width + is_output * total
