"""The parts of a spelling that lie on no path from input to output, and what they cost."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nasrepo.repo_core.graph_batches import ABSENT, INPUT, OUTPUT, SHARED_OPERATIONS, Graphs
from nasrepo.repo_core.spaces.base import Diagram, Notation

_DEAD = dict.fromkeys(("spelling", "place", "operation"), pl.String)
_PARAMETERS = {"spelling": pl.String, "as_written": pl.Int64, "pruned": pl.Int64}


def dead_operations(space: Notation, spellings: Sequence[str]) -> pl.DataFrame:
    """spelling, place and operation of each one that is written but cannot affect the output."""
    rows = []
    for spelling in spellings:
        diagram = vertex_form(space, spelling)
        live = live_vertices(space, diagram)
        rows += [
            (spelling, _place(space, diagram, vertex), name)
            for vertex, name in enumerate(diagram.vertices)
            if name in space.operations and name not in space.zeros and vertex not in live
        ]
    return pl.DataFrame(rows, _DEAD, orient="row")


def parameter_counts(space: Notation, spellings: Sequence[str]) -> pl.DataFrame:
    """The parameters of each spelling's standard network, both as written and pruned.

    There are no rows if the space has no standard network.
    """
    # In the order as written, on which NAS-Bench-101's sharing of channels depends.
    costs = space.costs(space.parse(spellings).graphs)
    if costs.shape[1] == 0:
        return pl.DataFrame(schema=_PARAMETERS)
    columns = [list(spellings), space.parameters(spellings), costs[:, 0]]
    return pl.DataFrame(dict(zip(_PARAMETERS, columns, strict=True)), _PARAMETERS)


def vertex_form(space: Notation, spelling: str) -> Diagram:
    """The spelling's diagram with every operation on a vertex. Those of edges come last."""
    diagram = space.diagram(spelling)
    if not space.operations_on_edges:
        return diagram
    names: list[str | None] = ["input", *(["sum"] * (len(diagram.vertices) - 2)), "output"]
    arcs: list[tuple[int, int, str | None]] = []
    for source, target, name in diagram.edges:
        arcs += [(source, len(names), None), (len(names), target, None)]
        names.append(name)
    return Diagram(names, arcs)


def live_vertices(space: Notation, diagram: Diagram) -> set[int]:
    """The vertices on a path from input to output, in a `diagram` that `vertex_form` made."""
    codes = {"input": INPUT, "output": OUTPUT} | dict.fromkeys((*space.zeros, "null"), ABSENT)
    graph = Graphs.empty(1, len(diagram.vertices))
    graph.operations[0] = [
        codes.get(str(name), len(SHARED_OPERATIONS)) for name in diagram.vertices
    ]
    for source, target, _ in diagram.edges:
        graph.adjacency[0, source, target] = 1
    return set(np.argwhere(graph.pruned().adjacency[0]).ravel().tolist())


def _place(space: Notation, diagram: Diagram, vertex: int) -> str:
    """Where the operation at `vertex` stands, in the spelling's own numbering."""
    if space.n_inputs == 1 and not space.operations_on_edges:
        return f"vertex {vertex}"
    (source,) = (source for source, target, _ in diagram.edges if target == vertex)
    (target,) = (target for source, target, _ in diagram.edges if source == vertex)
    if space.operations_on_edges:
        return f"edge {source} -> {target}"
    # A genotype numbers each cell's inputs and sums from 0.
    names = [str(name) for name in diagram.vertices]
    start = max(at for at in range(vertex) if names[at].endswith("_input_0"))
    states = [start, start + 1, *(at for at in range(start, target + 1) if names[at] == "sum")]
    cell = names[start].removesuffix("_input_0")
    return f"{cell} edge {states.index(source)} -> {states.index(target)}"
