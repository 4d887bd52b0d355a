"""Canonical graphs and their keys.

Users store keys, so nothing that feeds a key may change within a KEY_SCHEME.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import sha256
from math import isqrt

import numpy as np

from nasrepo.repo_core.errors import NasrepoError, SpellingError
from nasrepo.repo_core.graph_batches import (
    ABSENT,
    MAX_EDGES,
    MAX_VERTICES,
    OUTPUT,
    Array,
    Graphs,
    chunks,
    compacted,
    map_rows,
    row_bytes,
    rows_per_chunk,
    sorted_by,
)
from nasrepo.repo_core.graphs.candidates import Candidates
from nasrepo.repo_core.graphs.nauty import nauty_order, orders_in_worker
from nasrepo.repo_core.spaces import Notation

KEY_SCHEME = 1
KEY_LENGTH = 32
BATCH_SIZE = 32_768
SECONDS_PER_GRAPH = 10.0
_SAFE_VERTICES = 64
_WIDEST_CACHED = 12
_PACKED_ZERO = ord("0")
_GOLDEN_LABELLING = "8a752268b5b66e36"


@dataclass(frozen=True)
class Architectures:
    """Spellings with the key and the canonical graph of each, as a `Pool` returns them.

    `len` counts them, `+` joins two batches, and a list of row numbers selects some.

    Attributes:
        spellings: The spellings.
        graphs: Their canonical graphs.
        keys: Their keys.
    """

    spellings: list[str]
    graphs: Graphs
    keys: list[str]

    def __add__(self, more: "Architectures") -> "Architectures":
        graphs = Graphs.concatenate([self.graphs, more.graphs])
        return Architectures(self.spellings + more.spellings, graphs, self.keys + more.keys)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Array | list[int]) -> "Architectures":
        spellings, keys = [self.spellings[at] for at in rows], [self.keys[at] for at in rows]
        return Architectures(spellings, self.graphs[np.asarray(rows, int)], keys)

    @property
    def candidates(self) -> Candidates:
        """The same architectures as a predictor takes them."""
        return Candidates(self.graphs.adjacency, self.graphs.operations, self.spellings)


def identify(space: Notation, texts: Sequence[str]) -> Architectures:
    """Parse spellings and find their architectures."""
    cells = space.parse(texts)
    graphs = canonical(space, cells.graphs)
    return Architectures(cells.spellings, graphs, keys_of(space, graphs))


def canonical_graphs(space: Notation, spellings: Sequence[str]) -> Graphs:
    """The canonical graphs of any number of valid spellings."""
    step = batch_size(space)
    starts = range(0, max(len(spellings), 1), step)
    batches = (space.parse(spellings[at : at + step]).graphs for at in starts)
    return Graphs.concatenate([canonical(space, batch) for batch in batches])


def candidates_of(space: Notation, spellings: Sequence[str]) -> Candidates:
    """Any number of valid spellings, as a predictor takes them."""
    graphs = canonical_graphs(space, spellings)
    return Candidates(graphs.adjacency, graphs.operations, list(spellings))


def batch_size(space: Notation) -> int:
    """How many of a space's spellings to work on at once."""
    return min(BATCH_SIZE, rows_per_chunk(space.max_vertices))


def canonical(space: Notation, pruned: Graphs) -> Graphs:
    """Relabel pruned graphs so that isomorphic ones are equal. The order is topological."""
    _check_nauty()
    if pruned.width > MAX_VERTICES:
        raise NasrepoError(f"A graph has {pruned.width} vertices; the limit is {MAX_VERTICES}.")
    parts: list[Graphs] = []
    problems: dict[int, str] = {}
    for chunk in chunks(pruned):
        start = sum(map(len, parts))
        graphs, tied = _sorted_by_colour(space, compacted(chunk) if _is_wide(chunk) else chunk)
        problems |= {start + row: cause for row, cause in _break_ties(graphs, tied).items()}
        parts.append(graphs)
    if problems:
        raise SpellingError(problems)
    return Graphs.concatenate(parts).widened(pruned.width)


def _is_wide(graphs: Graphs) -> bool:
    return graphs.width > _WIDEST_CACHED


def _sorted_by_colour(space: Notation, pruned: Graphs) -> tuple[Graphs, Array]:
    """The graphs, and which of their vertices share the colour of the one before."""
    # Depth stands in for the arcs' direction, which nauty is slow with. Names order the classes.
    name_rank = np.argsort(np.argsort(space.vocabulary))
    depths = np.where(pruned.operations == OUTPUT, pruned.width, pruned.depths()).astype(np.int32)
    colours = depths * len(name_rank) + name_rank[pruned.operations]
    graphs = sorted_by(pruned, colours)
    colours = np.sort(np.where(pruned.operations == ABSENT, colours.max(initial=0) + 1, colours))
    return graphs, (np.diff(colours, prepend=-1) == 0) & (graphs.operations != ABSENT)


def _break_ties(graphs: Graphs, tied: Array) -> dict[int, str]:
    """Put the graphs in nauty's order, and return the cause for any that exceed a limit."""
    # nauty keeps each class in its place, so it has a say only where two vertices share a colour.
    rows = np.flatnonzero(tied.any(axis=1))
    if _is_wide(graphs):
        n_edges = graphs.n_edges
        if dense := np.flatnonzero(n_edges > MAX_EDGES).tolist():
            limit = f"the limit is {MAX_EDGES:,}"
            return {row: f"the graph has {n_edges[row]:,} edges; {limit}" for row in dense}
    sizes = graphs.n_vertices[rows] + (graphs.adjacency[rows] > 1).sum(axis=(1, 2))
    small, large = rows[sizes <= _SAFE_VERTICES], rows[sizes > _SAFE_VERTICES]

    find = _order.__wrapped__ if _is_wide(graphs) else _order
    orders = list(map(find, row_bytes(graphs.adjacency[small]), row_bytes(tied[small])))
    if len(large):
        posed = [(_edges(graphs.adjacency[row].tobytes()), tied[row].tolist()) for row in large]
        found = orders_in_worker(posed, SECONDS_PER_GRAPH)
        if len(found) < len(large):
            row = int(large[len(found)])
            return {
                row: f"the graph of {graphs.n_vertices[row]} vertices is so regular that it got "
                f"no key within {SECONDS_PER_GRAPH:g} seconds"
            }
        orders += map(bytes, found)
    rows = np.append(small, large)
    order = np.frombuffer(b"".join(orders), np.uint8).reshape(len(rows), graphs.width)
    graphs.adjacency[rows] = graphs[rows].reordered(order).adjacency
    return {}


def keys_of(space: Notation, graphs: Graphs) -> list[str]:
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
    if not _is_wide(graphs):
        return list(map(_pack_edges, row_bytes(graphs.adjacency)))
    return [_pack_edges.__wrapped__(adjacency.tobytes()) for adjacency in graphs.adjacency]


@lru_cache(maxsize=1 << 16)
def _pack_edges(adjacency: bytes) -> str:
    return "".join([chr(_PACKED_ZERO + number) for edge in _edges(adjacency) for number in edge])


@lru_cache(maxsize=1 << 16)
def _order(adjacency: bytes, ties: bytes) -> bytes:
    """nauty's order, cached because many small cells have the same edges and colours."""
    return bytes(nauty_order(_edges(adjacency), ties))


def _edges(adjacency: bytes) -> list[tuple[int, int, int]]:
    width, places = isqrt(len(adjacency)), np.frombuffer(adjacency, np.uint8).nonzero()[0]
    return [(at // width, at % width, adjacency[at]) for at in places.tolist()]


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
        order = nauty_order(_edges(adjacency.tobytes()), ties)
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
