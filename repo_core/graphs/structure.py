"""Measures of a stored architecture's graph, such as its depth, and unpacking that graph."""

from collections import Counter
from functools import lru_cache

import numpy as np
import polars as pl

from nasrepo.repo_core.graph_batches import Array, Graphs

MEASURES = ("depth", "width", "shortest_path", "n_paths")
_MAX_PATHS = 2**63 - 1
_PACKED_ZERO = ord("0")


def measures(edges: pl.Series) -> pl.DataFrame:
    """The MEASURES of each packed canonical graph. SQL is slow at them, so they are stored."""
    wirings = edges.unique().rename("edges")
    schema = dict.fromkeys(MEASURES, pl.Int64)
    known = pl.DataFrame(list(map(_measure, wirings.to_list())), schema, orient="row")
    rows = edges.to_frame("edges")
    return rows.join(known.with_columns(wirings), on="edges", maintain_order="left").drop("edges")


@lru_cache(maxsize=1 << 16)
def _measure(edges: str) -> tuple[int, int, int, int]:
    """Measure one graph in one pass, as its edges are sorted by source in topological order."""
    if not edges:
        return 0, 0, 0, 0
    depth, shortest, paths = {0: 0}, {0: 0}, {0: 1}
    numbers = iter([ord(character) - _PACKED_ZERO for character in edges])
    for source, target, multiplicity in zip(numbers, numbers, numbers, strict=True):
        depth[target] = max(depth.get(target, 0), depth[source] + 1)
        shortest[target] = min(shortest.get(target, len(edges)), shortest[source] + 1)
        paths[target] = paths.get(target, 0) + multiplicity * paths[source]
    output, width = max(depth), max(Counter(depth.values()).values())
    return depth[output], width, shortest[output], min(paths[output], _MAX_PATHS)


def unpacked(operations: pl.Series, edges: pl.Series) -> Graphs:
    """The inverse of `identity.packed_operations` and `packed_edges`."""
    sizes, n_edges = operations.str.len_chars().to_numpy(), edges.str.len_chars().to_numpy() // 3
    graphs = Graphs.empty(len(sizes), int(sizes.max(initial=2)))
    graphs.operations[np.arange(graphs.width) < sizes[:, None]] = _numbers(operations)
    source, target, multiplicity = _numbers(edges).reshape(-1, 3).T
    graphs.adjacency[np.arange(len(sizes)).repeat(n_edges), source, target] = multiplicity
    return graphs


def _numbers(packed: pl.Series) -> Array:
    text = packed.str.join().item()
    return np.frombuffer(text.encode("utf-32-le"), "<u4") - _PACKED_ZERO
