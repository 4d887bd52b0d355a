"""Canonical graphs and their keys.

Users store keys, so nothing that feeds a key may change within a KEY_SCHEME.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import sha256
from math import isqrt

import numpy as np
import pynauty

from repo_core.errors import NasrepoError
from repo_core.graphs import ABSENT, OUTPUT, Graphs, map_rows, row_bytes
from repo_core.spaces import Space

KEY_SCHEME = 1
KEY_LENGTH = 32
BATCH_SIZE = 32_768
_MAX_VERTICES = 64
_PACKED_ZERO = ord("0")
_GOLDEN_LABELLING = "8a752268b5b66e36"


@dataclass(frozen=True)
class Architectures:
    """Spellings with the canonical graph and the key of each."""

    spellings: list[str]
    graphs: Graphs
    keys: list[str]


def identify(space: Space, texts: Sequence[str]) -> Architectures:
    """Parse spellings and find their architectures."""
    cells = space.parse(texts)
    graphs = canonical(space, cells.graphs)
    return Architectures(cells.spellings, graphs, keys_of(space, graphs))


def canonical_graphs(space: Space, spellings: Sequence[str]) -> Graphs:
    """The canonical graphs of any number of valid spellings."""
    starts = range(0, max(len(spellings), 1), BATCH_SIZE)
    batches = (space.parse(spellings[at : at + BATCH_SIZE]).graphs for at in starts)
    return Graphs.concatenate([canonical(space, batch) for batch in batches])


def canonical(space: Space, pruned: Graphs) -> Graphs:
    """Relabel pruned graphs so that isomorphic ones are equal. The order is topological."""
    _check_nauty()
    if pruned.width > _MAX_VERTICES:
        raise NasrepoError(f"A graph has {pruned.width} vertices; the limit is {_MAX_VERTICES}.")
    # Depth stands in for the arcs' direction, which nauty is slow with. Names order the classes.
    name_rank = np.argsort(np.argsort(space.vocabulary))
    depths = np.where(pruned.operations == OUTPUT, pruned.width, pruned.depths())
    colours = depths * len(name_rank) + name_rank[pruned.operations]
    graphs = pruned.sorted_by(colours)
    colours = np.sort(np.where(pruned.operations == ABSENT, colours.max(initial=0) + 1, colours))

    # nauty keeps each class in its place, so it has a say only where two vertices share a colour.
    tied = (np.diff(colours, prepend=-1) == 0) & (graphs.operations != ABSENT)
    rows = np.flatnonzero(tied.any(axis=1))
    problems = zip(row_bytes(graphs.adjacency[rows]), row_bytes(tied[rows]), strict=True)
    orders = b"".join([_nauty_order(adjacency, ties) for adjacency, ties in problems])
    order = np.frombuffer(orders, np.uint8).reshape(len(rows), graphs.width)
    graphs.adjacency[rows] = graphs[rows].reordered(order).adjacency
    return graphs


def keys_of(space: Space, graphs: Graphs) -> list[str]:
    """Hash the space's name with each canonical graph's operation names and edges."""

    def head(codes: bytes) -> str:
        names = ",".join(space.vocabulary[code] for code in codes if code != ABSENT)
        return f"{space.name}\n{names}\n"

    parts = zip(map_rows(head, graphs.operations), packed_edges(graphs), strict=True)
    return [sha256((names + edges).encode()).hexdigest()[:KEY_LENGTH] for names, edges in parts]


def packed_operations(graphs: Graphs) -> list[str]:
    """One character a vertex, counted from `0`: its operation's code."""
    return map_rows(
        lambda codes: "".join(chr(_PACKED_ZERO + code) for code in codes if code != ABSENT),
        graphs.operations,
    )


def packed_edges(graphs: Graphs) -> list[str]:
    """Three characters an edge, counted from `0`: source, target and multiplicity."""
    return list(map(_pack_edges, row_bytes(graphs.adjacency)))


@lru_cache(maxsize=1 << 16)
def _pack_edges(adjacency: bytes) -> str:
    width = isqrt(len(adjacency))
    edges = ((*divmod(at, width), count) for at, count in enumerate(adjacency) if count)
    return "".join(chr(_PACKED_ZERO + number) for edge in edges for number in edge)


@lru_cache(maxsize=1 << 16)
def _nauty_order(adjacency: bytes, ties: bytes) -> bytes:
    """Canonical order of a graph sorted by colour; `ties` marks who shares the colour before.

    Cells that differ only in their operations pose the same problem, hence the cache.
    """
    edges = [(*divmod(at, len(ties)), count) for at, count in enumerate(adjacency) if count]
    # Padding stays out, so that a key does not depend on the batch's width.
    size = max(target for _, target, _ in edges) + 1
    classes: list[set[int]] = []
    for vertex in range(size):
        if not ties[vertex]:
            classes.append(set())
        classes[-1].add(vertex)

    # nauty drops parallel arcs: a vertex coloured by their number stands in for them.
    neighbours, bundles, total = defaultdict(list), defaultdict(set), size
    for source, target, count in edges:
        if count == 1:
            neighbours[source].append(target)
        else:
            neighbours[total] = [source, target]
            bundles[count].add(total)
            total += 1
    classes += [bundles[count] for count in sorted(bundles)]
    graph = pynauty.Graph(total, adjacency_dict=neighbours, vertex_coloring=classes)
    return bytes([*pynauty.canon_label(graph)[:size], *range(size, len(ties))])


def labelling_fingerprint() -> str:
    """A digest of how this build of nauty labels some fixed graphs with many ties."""
    digest = sha256()
    for number in range(24):
        layer = 2 + number % 4
        size = 2 * layer + 2
        noise = np.frombuffer(sha256(bytes([number])).digest(), np.uint8)[: layer * layer]
        adjacency = np.zeros((size, size), np.uint8)
        adjacency[0, 1 : layer + 1] = adjacency[layer + 1 : -1, -1] = 1
        adjacency[1 : layer + 1, layer + 1 : -1] = noise.reshape(layer, layer) % (2 + number % 3)
        ties = bytes(vertex not in (0, 1, layer + 1, size - 1) for vertex in range(size))
        order = list(_nauty_order.__wrapped__(adjacency.tobytes(), ties))
        digest.update(adjacency[np.ix_(order, order)].tobytes())
    return digest.hexdigest()[:16]


@cache
def _check_nauty() -> None:
    if labelling_fingerprint() != _GOLDEN_LABELLING:
        raise NasrepoError(
            "This build of pynauty labels graphs differently, so its keys would match nobody "
            "else's. Queries still work. To compute keys, run: "
            "pip install --force-reinstall pynauty==2.8.8.1"
        )
