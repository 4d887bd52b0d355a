"""A spelling as boxes and wires, for any space."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate, pairwise

import networkx as nx

from nasrepo.repo_core.graphs.dead_parts import live_vertices, vertex_form
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.spaces.base import Diagram
from nasrepo.reports.colours import PLAIN, operation_colour
from nasrepo.reports.dag_layout import arrange

Point = tuple[float, float]
FONT_SIZE, BOX_HEIGHT = 11, 20
_ROW, _LETTER, _MARGIN = 28, 6.4, 6
_GAP, _COMPACT_GAP = 34, 20
_LONGEST_ROW = 8
_JOINTS = {"sum": "+", "input_0": "k-2", "input_1": "k-1"}
_COMPACT_JOINTS = {"input": "in", "output": "out", "concat": "out"}


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    """The middle of its left side."""
    width: float
    label: str
    name: str
    colour: str
    dead: bool


@dataclass(frozen=True)
class Wire:
    points: list[Point]
    """The start, then three for each cubic Bézier curve. It arrives from the left."""
    dead: bool

    @property
    def arrowhead(self) -> list[Point]:
        x, y = self.points[-1]
        return [(x, y), (x - 6, y - 2.6), (x - 6, y + 2.6)]


@dataclass
class Picture:
    """Lengths are in pixels, and y runs downwards."""

    width: float = 0
    height: float = _MARGIN
    boxes: list[Box] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)
    captions: list[tuple[Point, str]] = field(default_factory=list)


def picture(space: Space, spelling: str, *, compact: bool = False) -> Picture:
    """The cell as written. What lies on no path from input to output is marked dead."""
    diagram = vertex_form(space, spelling)
    graph, live = _graph(diagram), live_vertices(space, diagram)
    layer = {v: at for at, row in enumerate(nx.topological_generations(graph)) for v in row}
    names = dict(graph.nodes("name"))
    graph.remove_nodes_from([v for v in names if names[v] in (*space.zeros, "null")])
    start, end = graph.graph["ends"]
    layer[end] = max(layer[v] + 1 for v in graph if v != end)

    drawn = Picture()
    for caption, vertices in _cells(space, graph):
        if caption:
            drawn.captions.append(((_MARGIN, drawn.height + FONT_SIZE / 2), caption))
            drawn.height += FONT_SIZE + 4
        columns = sorted({layer[v] for v in vertices})
        labels = {v: _label(space, names[v], compact) for v in vertices}
        boxes, routes = _place(
            graph.subgraph(vertices),
            {v: columns.index(layer[v]) for v in vertices},
            {v: max(BOX_HEIGHT, _LETTER * len(labels[v]) + 12) for v in vertices},
            _COMPACT_GAP if compact else _GAP,
            drawn.height + BOX_HEIGHT / 2,
        )
        for v, (x, y, width) in boxes.items():
            colour = operation_colour(space, names[v]) if names[v] in space.operations else PLAIN
            dead = v not in live and v not in (start, end)
            drawn.boxes.append(Box(x, y, width, labels[v], names[v], colour, dead))
        drawn.wires += [Wire(points, not set(arc) <= live) for arc, points in routes.items()]
        corners = [(box.x + box.width, box.y + BOX_HEIGHT / 2) for box in drawn.boxes]
        corners += [point for wire in drawn.wires for point in wire.points]
        drawn.width, drawn.height = (max(each) + _MARGIN for each in zip(*corners, strict=True))
    return drawn


def _graph(diagram: Diagram) -> nx.DiGraph:
    graph, names = nx.DiGraph(), diagram.vertices
    graph.add_nodes_from((vertex, {"name": name}) for vertex, name in enumerate(names))
    graph.graph["ends"] = names.index("input"), names.index("output")
    graph.add_edges_from(edge[:2] for edge in diagram.edges)
    return graph


def _cells(space: Space, graph: nx.DiGraph) -> Iterator[tuple[str, list[int]]]:
    """The name and vertices of each cell. A genotype's cells start at their first inputs."""
    if space.n_inputs == 1:
        yield "", list(graph)
        return
    inner = [v for v in graph if v not in graph.graph["ends"]]
    starts = [at for at, v in enumerate(inner) if graph.nodes[v]["name"].endswith("_input_0")]
    for name, (first, last) in zip(space.cell_names, pairwise([*starts, len(inner)]), strict=True):
        yield name if len(starts) > 1 else "", inner[first:last]


def _label(space: Space, name: str, compact: bool) -> str:
    if name in space.operations:
        return short_names(space.operations)[name] if compact else name
    for cell in space.cell_names:
        name = name.removeprefix(f"{cell}_")
    return (_JOINTS | _COMPACT_JOINTS if compact else _JOINTS).get(name, name)


@cache
def short_names(operations: tuple[str, ...]) -> dict[str, str]:
    """`nor_conv_3x3` is `conv3`, unless an earlier operation has taken that."""
    short: dict[str, str] = {}
    for name in operations:
        word = re.match(r"(?:nor_)?([a-z]{3,}?)(?:pool)?(?![a-z])\D*(\d?)", name, re.IGNORECASE)
        guess = "".join(word.groups()) if word and len(name) > 6 else name
        short[name] = name if guess in (*short.values(), *operations) else guess
    return short


def _place(
    graph: nx.DiGraph, layer: dict[int, int], widths: dict[int, float], gap: float, top: float
) -> tuple[dict[int, tuple[float, float, float]], dict[tuple[int, int], list[Point]]]:
    """Each box's left middle and width, and each arc's points."""
    is_chain = max(Counter(layer.values()).values()) == 1 and all(
        layer[target] == layer[source] + 1 for source, target in graph.edges
    )
    if is_chain and len(graph) > _LONGEST_ROW:
        return _place_in_rows(graph, layer, max(widths.values()), gap, top)

    height, routes = arrange(graph, layer)
    spans = [0.0] * (max(layer.values()) + 1)
    for vertex, width in widths.items():
        spans[layer[vertex]] = max(spans[layer[vertex]], width)
    lefts = list(accumulate((span + gap for span in spans), initial=_MARGIN))
    boxes = {
        v: (lefts[layer[v]] + (spans[layer[v]] - width) / 2, top + _ROW * height[v], width)
        for v, width in widths.items()
    }
    wires = {}
    for (source, target), stops in routes.items():
        x, y, width = boxes[source]
        points = [(x + width, y)]
        for at, stop in enumerate(stops[1:], layer[source] + 1):
            arrival = boxes[target][0] - 5 if stop == target else lefts[at]
            points += _curve(points[-1], (lefts[at] - gap, points[-1][1]))
            points += _curve(points[-1], (arrival, top + _ROW * height[stop]))
        wires[source, target] = points + _curve(points[-1], boxes[target][:2])
    return boxes, wires


def _place_in_rows(
    graph: nx.DiGraph, layer: dict[int, int], width: float, gap: float, top: float
) -> tuple[dict[int, tuple[float, float, float]], dict[tuple[int, int], list[Point]]]:
    """Lay out a long chain in several rows, as text wraps."""
    columns = -(-len(graph) // -(-len(graph) // _LONGEST_ROW))
    step, boxes, wires = 1.4 * _ROW, {}, {}
    for vertex in graph:
        row, column = divmod(layer[vertex], columns)
        boxes[vertex] = (_MARGIN + 12 + column * (width + gap), top + step * row, width)
    for source, target in graph.edges:
        (x, y), (left, below) = (boxes[source][0] + width, boxes[source][1]), boxes[target][:2]
        points, between = [(x, y)], (y + below) / 2
        if below > y:
            points += [(x + 14, y), (x + 14, between), (x, between)]
            points += _curve((x, between), (left - 5, between))
            points += [(left - 17, between), (left - 17, below), (left - 5, below)]
        wires[source, target] = points + _curve(points[-1], (left, below))
    return boxes, wires


def _curve(start: Point, end: Point) -> list[Point]:
    """The control points of a curve that is horizontal at both ends."""
    middle = (start[0] + end[0]) / 2
    return [(middle, start[1]), (middle, end[1]), end]
