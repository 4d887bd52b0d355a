"""Cells to and from networkx."""

from typing import Any

import networkx as nx
import numpy as np
import polars as pl

from repo_core.errors import NasrepoError, quote
from repo_core.graphs import Graphs
from repo_core.identity import BATCH_SIZE, canonical, identify, keys_of
from repo_core.sampling import leanest_twins
from repo_core.spaces.base import Diagram, Space


def spelling_graph(space: Space, text: str) -> nx.DiGraph:
    """The cell as written, with `operation` on its vertices or on its edges."""
    diagram = space.diagram(space.parse([text]).spellings[0])
    graph = nx.DiGraph(space=space.name)
    for vertex, name in enumerate(diagram.vertices):
        graph.add_node(vertex, **({"operation": name} if name else {}))
    for source, target, name in diagram.edges:
        graph.add_edge(source, target, **({"operation": name} if name else {}))
    return graph


def architecture_graph(space: Space, text: str) -> nx.DiGraph:
    """The canonical graph, with `operation` on its vertices and `multiplicity` on its edges."""
    found = identify(space, [text])
    graph = nx.DiGraph(space=space.name, key=found.keys[0])
    for vertex, code in enumerate(np.trim_zeros(found.graphs.operations[0])):
        graph.add_node(vertex, operation=space.vocabulary[code])
    for source, target in np.argwhere(found.graphs.adjacency[0]).tolist():
        graph.add_edge(source, target, multiplicity=int(found.graphs.adjacency[0, source, target]))
    return graph


def spelling_of(space: Space, graph: nx.DiGraph) -> str:
    """A spelling for a graph in either of the forms above; vertices may have any names."""
    if not nx.is_directed_acyclic_graph(graph):
        raise NasrepoError("The graph must be directed and have no cycle.")
    listed = {vertex: at for at, vertex in enumerate(graph)}
    order = nx.lexicographical_topological_sort(graph, key=listed.get)
    position: dict[Any, int] = {vertex: at for at, vertex in enumerate(order)}
    diagram = Diagram(
        [graph.nodes[vertex].get("operation") for vertex in position],
        [
            (position[source], position[target], data.get("operation"))
            for source, target, data in graph.edges(data=True)
            for _ in range(data.get("multiplicity", 1))
        ],
    )
    spelling = space.spell(diagram) or _search_for(space, diagram)
    return space.parse([spelling]).spellings[0]


def _search_for(space: Space, diagram: Diagram) -> str:
    """The leanest spelling of an architecture that comes with operations on its vertices."""
    graph = Graphs.empty(1, len(diagram.vertices))
    for vertex, name in enumerate(diagram.vertices):
        if name not in space.vocabulary:
            raise NasrepoError(
                f"The graph is no {space.name} cell: a vertex has the operation {quote(name)}, "
                f"not one of {', '.join(space.vocabulary[1:])}."
            )
        graph.operations[0, vertex] = space.vocabulary.index(name)
    for source, target, _ in diagram.edges:
        graph.adjacency[0, source, target] += 1
    (key,) = keys_of(space, canonical(space, graph.pruned()))
    twins = [
        spelling
        for batch in space.shuffled(np.random.default_rng(0), BATCH_SIZE)
        for spelling, other in zip(batch, identify(space, batch).keys, strict=True)
        if other == key
    ]
    if not twins:
        raise NasrepoError(f"No {space.name} cell computes this graph.")
    return leanest_twins(space, pl.DataFrame({"key": key, "spelling": twins}))["spelling"][0]
