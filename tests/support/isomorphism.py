"""The slow, exact notion of identity, written on networkx alone."""

import re
from functools import partial

import networkx as nx
import numpy as np

from nasrepo.repo_core.spaces import SPACES, nasbench101, nasbench201
from nasrepo.repo_core.spaces.genotype_text import spell_fields


def pruned(graph):
    live = nx.descendants(graph, "in") & nx.ancestors(graph, "out")
    return graph.subgraph(live | {"in", "out"})


def graph_101(spelling):
    matrix, names = spelling.split(":")
    names = names.split(",")
    ids = [{"input": "in", "output": "out"}.get(name, at) for at, name in enumerate(names)]
    graph = nx.MultiDiGraph()
    graph.add_nodes_from((vertex, {"name": name}) for vertex, name in zip(ids, names, strict=True))
    ones = (divmod(at, len(ids)) for at, digit in enumerate(matrix) if digit == "1")
    graph.add_edges_from((ids[source], ids[target]) for source, target in ones)
    graph.remove_nodes_from([at for at, name in enumerate(names) if name == "none"])
    return pruned(graph)


def graph_201(spelling):
    """Each node is a list of summands; a skip passes its source's summands on."""
    graph, sums = nx.MultiDiGraph(), [["in"]]
    graph.add_nodes_from([("in", {"name": "input"}), ("out", {"name": "output"})])
    for node, text in enumerate(spelling.split("+"), 1):
        sums.append([])
        for name, source in (item.split("~") for item in text.strip("|").split("|")):
            if name == "skip_connect":
                sums[node] += sums[int(source)]
            elif name != "none":
                graph.add_node((source, node), name=name)
                graph.add_edges_from((term, (source, node)) for term in sums[int(source)])
                sums[node].append((source, node))
    graph.add_edges_from((term, "out") for term in sums[-1])
    return pruned(graph)


def fields_of(genotype):
    """Each cell's edges and concatenated states."""
    cells = re.findall(r"(\w+)=\[(.*?)\], \w+_concat=\[(.*?)\]", genotype)
    return {
        cell: (
            [(name, int(source)) for name, source in re.findall(r"'(\w+)', (\d+)", edges)],
            list(map(int, concat.split(","))),
        )
        for cell, edges, concat in cells
    }


def genotype_of(cells):
    return spell_fields(
        {
            field: value
            for cell, parts in cells.items()
            for field, value in zip((cell, f"{cell}_concat"), parts, strict=True)
        }
    )


def graph_genotype(spelling):
    """States are vertices, and operations stay on the edges."""
    graph = nx.MultiDiGraph()
    graph.add_nodes_from([("in", {"name": "input"}), ("out", {"name": "output"})])
    for cell, (edges, concat) in fields_of(spelling).items():
        for state in range(len(edges) // 2 + 2):
            graph.add_node((cell, state), name=(cell, min(state, 2)))
        graph.add_edges_from([("in", (cell, 0)), ("in", (cell, 1))])
        graph.add_edges_from(((cell, state), "out") for state in concat)
        for at, (name, source) in enumerate(edges):
            if name != "none":
                graph.add_edge((cell, source), (cell, at // 2 + 2), name=name)
    return pruned(graph)


def graph_chain(spelling, openers=(), digits=()):
    names = [digits[int(digit)] for digit in spelling] if digits else spelling.split(",")
    kept = [
        (name, at in openers)
        for at, name in enumerate(names)
        if name != "identity" or at in openers or not openers
    ]
    graph = nx.path_graph(len(kept), nx.MultiDiGraph)
    nx.set_node_attributes(graph, dict(enumerate(kept)), "name")
    return graph


GRAPHS = {
    nasbench101.NAME: graph_101,
    nasbench201.NAME: graph_201,
    **dict.fromkeys(("darts", "sgas-ppi", "sgas-modelnet"), graph_genotype),
    "proxyless": partial(graph_chain, openers=range(0, 21, 4)),
    "macro": partial(graph_chain, openers=(0, 2, 5), digits=("identity", "k3", "k5")),
    "own-vertices": graph_101,
    "own-edges": graph_201,
    "own-chain": graph_chain,
}


def same_network(space, first, second):
    graphs = map(GRAPHS[space], (first, second))
    return nx.is_isomorphic(
        *graphs,
        node_match=lambda a, b: a["name"] == b["name"],
        edge_match=lambda a, b: _edge_names(a) == _edge_names(b),
    )


def _edge_names(parallel):
    return sorted(edge.get("name", "") for edge in parallel.values())


def renumbered(genotype, rng):
    """The same network, with its nodes in another valid order and each one's edges shuffled."""
    cells = {}
    for cell, (edges, concat) in fields_of(genotype).items():
        nodes = {at // 2 + 2: edges[at : at + 2] for at in range(0, len(edges), 2)}
        number, listed = {0: 0, 1: 1}, []
        while nodes:
            ready = [node for node, own in nodes.items() if all(at in number for _, at in own)]
            node = ready[rng.integers(len(ready))]
            listed += [(name, number[at]) for name, at in nodes.pop(node)[:: rng.choice([1, -1])]]
            number[node] = len(number)
        cells[cell] = listed, sorted(number[state] for state in concat)
    return genotype_of(cells)


def resummed(genotype, rng):
    """Two nodes of the normal cell trade an edge, if they can: the same edges in other sums."""
    cells = fields_of(genotype)
    edges = cells["normal"][0]
    first, second = sorted(rng.choice(len(edges), 2, replace=False))
    if edges[second][1] < first // 2 + 2:
        edges[first], edges[second] = edges[second], edges[first]
    return genotype_of(cells)


def random_genotype(rng, operations=("none", "skip_connect", "sep_conv_3x3")):
    """Of any shape, and with so few operations that many are nearly alike."""
    cells = {}
    for cell in ("normal", "reduce"):
        nodes = int(rng.integers(1, 6))
        sources = rng.integers(np.arange(2 * nodes) // 2 + 2).tolist()
        edges = list(zip(rng.choice(operations, 2 * nodes).tolist(), sources, strict=True))
        cells[cell] = edges, sorted(rng.integers(nodes + 2, size=rng.integers(1, 6)).tolist())
    return genotype_of(cells)


def genotype_pairs(rng, count):
    """Seeded pairs of DARTS genotypes that differ by little or nothing."""
    space = SPACES["darts"]
    for genotype in [
        *next(space.shuffled(rng, count)),
        *(random_genotype(rng) for _ in range(count)),
    ]:
        for other in (genotype, resummed(genotype, rng), space.mutate(genotype, rng)):
            yield genotype, renumbered(other, rng)


def relabelled_101(spelling, rng, dead=0):
    """The same cell with its vertices shuffled, and `dead` more that lead nowhere."""
    matrix, names = spelling.split(":")
    names = names.split(",")
    size = len(names)
    padded = np.pad(np.array(list(matrix), int).reshape(size, size), (0, dead))
    padded[: size - 1, size:] = rng.integers(2, size=(size - 1, dead))
    names += rng.choice(nasbench101.OPERATIONS, dead).tolist()
    order = rng.permutation(size + dead)
    digits = "".join(map(str, padded[np.ix_(order, order)].flat))
    return f"{digits}:{','.join(names[at] for at in order)}"


def near_misses(space, spellings, rng):
    """Pairs that differ by little or nothing: two operations swapped, or one mutation."""
    for spelling in spellings:
        if space.name == nasbench101.NAME:
            matrix, names = spelling.split(":")
            inner = rng.permutation(names.split(",")[1:-1]).tolist()
            shuffled = f"{matrix}:{','.join(['input', *inner, 'output'])}"
            yield spelling, relabelled_101(shuffled, rng, dead=int(rng.integers(3)))
        else:
            genes = [
                nasbench201.OPERATIONS.index(edge[2]) for edge in space.diagram(spelling).edges
            ]
            first, second = rng.choice(len(genes), 2, replace=False)
            genes[first], genes[second] = genes[second], genes[first]
            yield spelling, nasbench201.spell_genes(genes)
        mutant = space.mutate(spelling, rng)
        if GRAPHS[space.name](mutant).number_of_edges() in range(1, 10):
            yield spelling, mutant
