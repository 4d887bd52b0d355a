"""The slow, exact notion of identity, written on networkx alone."""

import networkx as nx
import numpy as np

from repo_core.spaces import nasbench101, nasbench201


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


GRAPHS = {nasbench101.NAME: graph_101, nasbench201.NAME: graph_201}


def same_network(space, first, second):
    graphs = map(GRAPHS[space], (first, second))
    return nx.is_isomorphic(*graphs, node_match=lambda a, b: a["name"] == b["name"])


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
