"""Cells to and from networkx."""

from collections import Counter
from itertools import islice
from typing import Any

import networkx as nx
import numpy as np
import polars as pl

from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.graph_batches import MAX_VERTICES, Graphs
from nasrepo.repo_core.graphs.identity import batch_size, canonical, identify, keys_of
from nasrepo.repo_core.graphs.sampling import leanest_twins
from nasrepo.repo_core.spaces.base import Diagram, Notation, Space

_BATCHES_SEARCHED = 4


def spelling_graph(space: Notation, text: str) -> nx.DiGraph:
    """The cell as written, with `operation` on its vertices or on its edges."""
    diagram = space.diagram(space.parse([text]).spellings[0])
    graph = nx.DiGraph(space=space.name)
    for vertex, name in enumerate(diagram.vertices):
        graph.add_node(vertex, **({"operation": name} if name else {}))
    for (source, target, name), count in Counter(diagram.edges).items():
        graph.add_edge(source, target, **({"operation": name} if name else {}))
        if count > 1:
            graph.edges[source, target]["multiplicity"] = count
    return graph


def architecture_graph(space: Notation, text: str) -> nx.DiGraph:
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
    if not 2 <= len(graph) <= MAX_VERTICES:
        raise NasrepoError(f"The graph has {len(graph)} vertices; a cell has 2 to {MAX_VERTICES}.")
    for *_, count in graph.edges(data="multiplicity", default=1):
        if count not in range(1, MAX_VERTICES):
            raise NasrepoError(f"An edge has the multiplicity {quote(count)}, not 1 to 255.")
    listed = {vertex: at for at, vertex in enumerate(graph)}
    order = nx.lexicographical_topological_sort(graph, key=listed.get)
    position: dict[Any, int] = {vertex: at for at, vertex in enumerate(order)}
    diagram = Diagram(
        [graph.nodes[vertex].get("operation") for vertex in position],
        [
            (position[source], position[target], data.get("operation"))
            for source, target, data in graph.edges(data=True)
            for _ in range(int(data.get("multiplicity", 1)))
        ],
    )
    spelling = space.spell(diagram)
    if spelling is None:
        key = _key(space, diagram)
        spelling = _search_for(space, key) if space.operations_on_edges else None
    if spelling is not None:
        found = identify(space, [spelling])
        # A spelling cannot hold every graph, so check that nothing was lost on the way.
        is_graph = set(diagram.vertices) <= {*space.vocabulary, *space.zeros}
        if not is_graph or found.keys[0] == _key(space, diagram):
            return found.spellings[0]
    raise NasrepoError(f"No {space.name} cell computes this graph.")


def _key(space: Notation, diagram: Diagram) -> str:
    """The key of a diagram that has the operations on its vertices."""
    graph = Graphs.empty(1, len(diagram.vertices))
    for vertex, name in enumerate(diagram.vertices):
        if name in space.vocabulary:
            graph.operations[0, vertex] = space.vocabulary.index(name)
        elif name not in space.zeros:
            raise NasrepoError(
                f"The graph is no {space.name} cell: a vertex has the operation {quote(name)}, "
                f"not one of {', '.join(space.vocabulary[1:])}."
            )
    if diagram.vertices.count("input") != 1 or diagram.vertices.count("output") != 1:
        raise NasrepoError("The graph must have one vertex `input` and one vertex `output`.")
    for source, target, _ in diagram.edges:
        graph.adjacency[0, source, target] += 1
    return keys_of(space, canonical(space, graph.pruned()))[0]


def _search_for(space: Space, key: str) -> str | None:
    """Search for the spelling of an architecture that has the fewest parameters."""
    batches = space.shuffled(np.random.default_rng(0), batch_size(space))
    searched = list(islice(batches, _BATCHES_SEARCHED))
    if next(batches, None):
        raise NasrepoError(
            f"{space.name} has too many spellings to search for this graph's. "
            "Pass the cell as it is written, with its operations on the edges."
        )
    twins = [
        spelling
        for batch in searched
        for spelling, other in zip(batch, identify(space, batch).keys, strict=True)
        if other == key
    ]
    rows = pl.DataFrame({"key": key, "spelling": twins})
    return leanest_twins(space, rows)["spelling"][0] if twins else None
