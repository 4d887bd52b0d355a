"""Numbers that describe a graph, whatever the order of its vertices.

Many follow the signal: going back from the output, each vertex splits its share of the result
evenly among its inputs. A vertex's `flow` is the share that passes through it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit

from nasrepo.predictors.threads import in_threads, usable_cores
from nasrepo.repo_core.graph_batches import ABSENT, OUTPUT, SHARED_OPERATIONS, Array, Graphs
from nasrepo.repo_core.graphs.augmentation import cells
from nasrepo.repo_core.spaces import Space

# Each feature has a prior relevance, from which a fit starts. No operation is favoured.
HIGH, MIDDLE, LOW = 8.0, 2.5, 0.7
_OF_THE_GRAPH = {
    "vertices": LOW,
    "edges": LOW,
    "arcs from the input": HIGH,
    "arcs to the output": HIGH,
    "arcs from input to output": HIGH,
    "has one of those": HIGH,
    "log of paths": MIDDLE,
    "mean path length, by flow": MIDDLE,
    "its deviation": MIDDLE,
    "flow that meets no operation": LOW,
}
# For each operation, for all but that operation, and for all.
_OF_A_SET = {
    "vertices": (LOW, MIDDLE, LOW),
    "log of visits by paths": (MIDDLE, LOW, LOW),
    "flow": (LOW, HIGH, LOW),
    "flow from the input": (LOW, MIDDLE, LOW),
    "flow to the output": (HIGH, LOW, LOW),
    "squared flow": (MIDDLE, LOW, 3 * HIGH),
    "further inputs": (MIDDLE, LOW, LOW),
    "fewest on a path": (MIDDLE, HIGH, MIDDLE),
    "log of most on a path": (HIGH, LOW, LOW),
    "log of paths within the set": (HIGH, LOW, LOW),
    "their flow": (LOW, LOW, LOW),
    "the longest of them": (MIDDLE, LOW, LOW),
}
_N_GRAPH, _N_SET = len(_OF_THE_GRAPH), len(_OF_A_SET)
_FEW_OPERATIONS, _WORTH_A_THREAD = 10, 2000
_FIRST = len(SHARED_OPERATIONS)
_UNREACHED = 1e9


@dataclass(frozen=True)
class Features:
    values: Array
    """[graph, feature]"""
    prior: Array


def describe(space: Space, canonical: Graphs) -> Features:
    """Features of each cell of an architecture, and the logarithms of its costs."""
    parts = cells(space, canonical)
    parts = parts if len(parts) > 1 else [canonical]  # which, unlike a cell, keeps parallel arcs
    sets, prior = _operation_sets(len(space.vocabulary))
    pairs = (
        len(space.vocabulary) - _FIRST if len(space.vocabulary) - _FIRST <= _FEW_OPERATIONS else 0
    )

    def describe_rows(rows: Array) -> Array:
        found = [
            _describe(part.adjacency[rows], part.operations[rows], sets, pairs) for part in parts
        ]
        return np.hstack([*found, np.log(space.costs(canonical[rows]), dtype=np.float32)])

    shares = np.array_split(
        np.arange(len(canonical)), min(usable_cores(), len(canonical) // _WORTH_A_THREAD + 1)
    )
    values = np.concatenate(list(in_threads(describe_rows, shares)))
    prior = np.tile(np.append(prior, [LOW] * pairs**2), len(parts))
    return Features(values, np.append(prior, [MIDDLE] * (values.shape[1] - len(prior))))


def places(space: Space, canonical: Graphs) -> Array:
    """[graph, vertex]: a number for the vertex's depth and operation together; 0 for padding."""
    codes = canonical.depths().astype(np.int64) * len(space.vocabulary) + canonical.operations
    return np.where(canonical.operations >= _FIRST, codes, 0)


@cache
def _operation_sets(n_codes: int) -> tuple[Array, Array]:
    """[code, set] memberships, and the prior of the graph's and the sets' features."""
    own = np.arange(n_codes) >= _FIRST
    singles = np.eye(n_codes, dtype=bool)[own]
    others = own & ~singles if 2 < len(singles) <= _FEW_OPERATIONS else singles[:0]
    kinds = [0] * len(singles) + [1] * len(others) + [2]
    by_kind = np.array(list(_OF_A_SET.values()))
    sets = np.ascontiguousarray(np.vstack([singles, others, own]).T, dtype=np.float64)
    return sets, np.append(list(_OF_THE_GRAPH.values()), by_kind[:, kinds])


@njit(cache=True, nogil=True)
def _describe(adjacency: Array, operations: Array, sets: Array, pairs: int) -> Array:
    """The features above, then the flow on arcs between each of `pairs` x `pairs` operations."""
    count, width = operations.shape
    n_sets = sets.shape[1]
    found = np.zeros((count, _N_GRAPH + _N_SET * n_sets + pairs * pairs), np.float32)
    inputs, paths_in, paths_out, flow, length, square = np.empty((6, width))
    fewest, most, paths, share, longest = np.empty((5, width, n_sets))
    of = np.empty((_N_SET, n_sets))
    for g in range(count):
        arcs, codes, row = adjacency[g], operations[g], found[g]
        last = width - 1
        while codes[last] != OUTPUT:
            last -= 1
        of[:] = 0

        for v in range(last + 1):  # forwards; a vertex without inputs is one of the cell's inputs
            inputs[v] = arcs[:v, v].sum()
            start = inputs[v] == 0 and v != last
            paths_in[v], length[v], square[v] = start, 0, 0
            for s in range(n_sets):
                fewest[v, s], most[v, s] = 0 if inputs[v] == 0 else _UNREACHED, 0
                paths[v, s] = share[v, s] = start
                longest[v, s] = 0 if start else -_UNREACHED
            step = v != last
            for u in range(v):
                if arcs[u, v] == 0:
                    continue
                part = arcs[u, v] / inputs[v]
                paths_in[v] += arcs[u, v] * paths_in[u]
                length[v] += part * (length[u] + step)
                square[v] += part * (square[u] + step * (2 * length[u] + 1))
                for s in range(n_sets):
                    member = sets[codes[v], s]
                    fewest[v, s] = min(fewest[v, s], fewest[u, s] + member)
                    most[v, s] = max(most[v, s], most[u, s] + member)
                    if member or (v == last and inputs[u]):
                        paths[v, s] += arcs[u, v] * paths[u, s]
                        share[v, s] += part * share[u, s]
                        longest[v, s] = max(longest[v, s], longest[u, s] + step)

        paths_out[:], flow[:] = 0, 0
        paths_out[last] = flow[last] = 1
        for v in range(last, -1, -1):  # backwards
            if codes[v] == ABSENT:
                continue
            from_input = 0.0
            for u in range(v):
                if arcs[u, v] == 0:
                    continue
                carried = flow[v] * arcs[u, v] / inputs[v]
                paths_out[u] += arcs[u, v] * paths_out[v]
                flow[u] += carried
                row[1] += arcs[u, v]
                if inputs[u] == 0:
                    from_input += carried
                    row[2] += arcs[u, v]
                    row[4] += arcs[u, v] * (v == last)
                elif pairs and min(codes[u], codes[v]) >= _FIRST:
                    pair = (codes[u] - _FIRST) * pairs + codes[v] - _FIRST
                    row[_N_GRAPH + _N_SET * n_sets + pair] += carried
            row[0] += 1
            if v == last:
                row[9] = from_input
                continue
            to_output = arcs[v, last] / max(inputs[last], 1)
            for s in range(n_sets):
                if sets[codes[v], s]:
                    of[0, s] += 1
                    of[1, s] += paths_in[v] * paths_out[v]
                    of[2, s] += flow[v]
                    of[3, s] += from_input
                    of[4, s] += to_output
                    of[5, s] += flow[v] ** 2
                    of[6, s] += inputs[v] - 1

        row[3], row[5], row[6] = inputs[last], row[4] > 0, np.log1p(paths_in[last])
        row[7], row[8] = length[last], np.sqrt(max(square[last] - length[last] ** 2, 0))
        for s in range(n_sets):
            of[1, s], of[7, s] = np.log1p(of[1, s]), fewest[last, s]
            of[8, s], of[9, s] = np.log1p(most[last, s]), np.log1p(paths[last, s])
            of[10, s], of[11, s] = share[last, s], max(longest[last, s], 0)
            for kind in range(_N_SET):
                row[_N_GRAPH + kind * n_sets + s] = of[kind, s]
    return found
