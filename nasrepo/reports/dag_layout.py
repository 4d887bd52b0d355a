"""Where the vertices of a DAG go, from left to right, so that few arcs cross."""

from collections.abc import Hashable, Mapping
from itertools import pairwise
from math import inf
from statistics import fmean

import networkx as nx

from nasrepo.repo_core.errors import NasrepoError

_SWEEPS = 8
_MAX_WAYPOINTS = 20_000
_WIRE_HEIGHT = 0.4


def arrange(
    graph: nx.DiGraph, layer: Mapping[int, int]
) -> tuple[dict[Hashable, float], dict[tuple[int, int], list[Hashable]]]:
    """Each vertex's and waypoint's height in rows, and the stops of each arc, one a layer."""
    waypoints = sum(layer[target] - layer[source] - 1 for source, target in graph.edges)
    if waypoints > _MAX_WAYPOINTS:
        raise NasrepoError(
            f"The cell is too tangled to draw: its arcs pass {waypoints:,} layers in all, and the "
            f"limit is {_MAX_WAYPOINTS:,}. Export it as graphml instead."
        )
    layers: list[list[Hashable]] = [[] for _ in range(max(layer.values()) + 1)]
    for vertex in graph:
        layers[layer[vertex]].append(vertex)
    routes: dict[tuple[int, int], list[Hashable]] = {}
    for source, target in graph.edges:
        between = [(source, target, at) for at in range(layer[source] + 1, layer[target])]
        routes[source, target] = [source, *between, target]
        for stop in between:
            layers[stop[2]].append(stop)
    short = nx.DiGraph(step for route in routes.values() for step in pairwise(route))
    short.add_nodes_from(graph)
    layers = _untangled(short, layers)
    height = _heights(short, layers)
    _straighten(height, layers, list(routes.values()))
    top = min(height.values())
    return {stop: each - top for stop, each in height.items()}, routes


def _untangled(graph: nx.DiGraph, layers: list[list[Hashable]]) -> list[list[Hashable]]:
    """Sort each layer by its neighbours' mean position, in both directions, and keep the best."""
    place = {stop: (at + 0.5) / len(row) for row in layers for at, stop in enumerate(row)}
    orders = []
    for sweep in range(_SWEEPS):
        neighbours, rows = (graph.succ, layers[::-1]) if sweep % 2 else (graph.pred, layers)
        for row in rows:
            row.sort(key=lambda stop: fmean(place[each] for each in neighbours[stop] or [stop]))
            place |= {stop: (at + 0.5) / len(row) for at, stop in enumerate(row)}
        orders.append((_crossings(graph, layers, place), [list(row) for row in layers]))
    return min(orders, key=lambda order: order[0])[1]


def _crossings(
    graph: nx.DiGraph, layers: list[list[Hashable]], place: dict[Hashable, float]
) -> int:
    total = 0
    for row in layers:
        ends = [end for stop in row for end in sorted(map(place.__getitem__, graph.succ[stop]))]
        total += sum(earlier > end for at, end in enumerate(ends) for earlier in ends[:at])
    return total


def _heights(graph: nx.DiGraph, layers: list[list[Hashable]]) -> dict[Hashable, float]:
    """Pull each stop towards its neighbours, as far as its layer's order leaves room."""
    height: dict[Hashable, float] = dict.fromkeys(graph, 0.0)
    pulls = {stop: [*nx.all_neighbors(graph, stop)] or [stop] for stop in graph}
    for sweep in range(2 * _SWEEPS):
        for row in layers[::-1] if sweep % 2 else layers:
            wanted = [sum(height[each] for each in pulls[stop]) / len(pulls[stop]) for stop in row]
            height |= dict(zip(row, _spaced(wanted, list(map(_size, row))), strict=True))
    return height


def _straighten(
    height: dict[Hashable, float], layers: list[list[Hashable]], routes: list[list[Hashable]]
) -> None:
    """Level each long arc that has the room."""
    below = {upper: lower for row in layers for upper, lower in pairwise(row)}
    above = {lower: upper for upper, lower in below.items()}

    def edges(stops: list[Hashable], beside: dict[Hashable, Hashable], side: int) -> list[float]:
        others = (beside[stop] for stop in stops if stop in beside)
        return [height[each] + side * (_size(each) + _WIRE_HEIGHT) / 2 for each in others]

    for source, *stops, _ in routes * 3:  # an outer arc makes room for an inner one
        least = max(edges(stops, above, 1), default=-inf)
        most = min(edges(stops, below, -1), default=inf)
        if least <= most + 1e-9:
            height |= dict.fromkeys(stops, min(max(height[source], least), most))


def _size(stop: Hashable) -> float:
    return _WIRE_HEIGHT if isinstance(stop, tuple) else 1


def _spaced(wanted: list[float], sizes: list[float]) -> list[float]:
    """The nearest centres that keep the order and do not overlap: stops that clash move as one."""
    offsets, filled = [], 0.0
    blocks: list[tuple[float, int]] = []
    for centre, size in zip(wanted, sizes, strict=True):
        offsets.append(filled + size / 2)
        filled += size
        total, count = centre - offsets[-1], 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / count:
            more, others = blocks.pop()
            total, count = total + more, count + others
        blocks.append((total, count))
    shifts = (total / count for total, count in blocks for _ in range(count))
    return [shift + offset for shift, offset in zip(shifts, offsets, strict=True)]
