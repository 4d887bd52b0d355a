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
from nasrepo.repo_core.spaces import Notation

# The features' columns. They are plain integers, as the compiled code needs.
(
    _VERTICES,
    _EDGES,
    _ARCS_FROM_INPUT,
    _ARCS_TO_OUTPUT,
    _SHORTCUTS,
    _HAS_SHORTCUT,
    _LOG_PATHS,
    _MEAN_LENGTH,
    _LENGTH_DEVIATION,
    _SHORTCUT_FLOW,
) = range(10)
(
    _MEMBERS,
    _LOG_VISITS,
    _FLOW,
    _FLOW_FROM_INPUT,
    _FLOW_TO_OUTPUT,
    _SQUARED_FLOW,
    _FURTHER_INPUTS,
    _FEWEST_ON_PATH,
    _LOG_MOST_ON_PATH,
    _LOG_PATHS_WITHIN,
    _FLOW_WITHIN,
    _LONGEST_WITHIN,
) = range(12)

# Each feature has a prior relevance, from which a fit starts. No operation is favoured.
HIGH, MIDDLE, LOW = 8.0, 2.5, 0.7
_OF_THE_GRAPH = {
    _VERTICES: LOW,
    _EDGES: LOW,
    _ARCS_FROM_INPUT: HIGH,
    _ARCS_TO_OUTPUT: HIGH,
    _SHORTCUTS: HIGH,  # arcs from the input straight to the output
    _HAS_SHORTCUT: HIGH,
    _LOG_PATHS: MIDDLE,
    _MEAN_LENGTH: MIDDLE,  # of the paths, weighted by their flow
    _LENGTH_DEVIATION: MIDDLE,
    _SHORTCUT_FLOW: LOW,
}
# Features of a set of operations, with a prior for each kind of set: one operation, all but one,
# and all.
_OF_A_SET = {
    _MEMBERS: (LOW, MIDDLE, LOW),
    _LOG_VISITS: (MIDDLE, LOW, LOW),  # by all paths together
    _FLOW: (LOW, HIGH, LOW),
    _FLOW_FROM_INPUT: (LOW, MIDDLE, LOW),
    _FLOW_TO_OUTPUT: (HIGH, LOW, LOW),
    _SQUARED_FLOW: (MIDDLE, LOW, 3 * HIGH),
    _FURTHER_INPUTS: (MIDDLE, LOW, LOW),
    _FEWEST_ON_PATH: (MIDDLE, HIGH, MIDDLE),
    _LOG_MOST_ON_PATH: (HIGH, LOW, LOW),
    _LOG_PATHS_WITHIN: (HIGH, LOW, LOW),  # paths that use only these operations
    _FLOW_WITHIN: (LOW, LOW, LOW),
    _LONGEST_WITHIN: (MIDDLE, LOW, LOW),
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


def describe(space: Notation, canonical: Graphs) -> Features:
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


def places(space: Notation, canonical: Graphs) -> Array:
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
    of_sets = np.empty((_N_SET, n_sets))
    for g in range(count):
        arcs, codes, row = adjacency[g], operations[g], found[g]
        last = width - 1
        while codes[last] != OUTPUT:
            last -= 1
        of_sets[:] = 0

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
                row[_EDGES] += arcs[u, v]
                if inputs[u] == 0:
                    from_input += carried
                    row[_ARCS_FROM_INPUT] += arcs[u, v]
                    row[_SHORTCUTS] += arcs[u, v] * (v == last)
                elif pairs and min(codes[u], codes[v]) >= _FIRST:
                    pair = (codes[u] - _FIRST) * pairs + codes[v] - _FIRST
                    row[_N_GRAPH + _N_SET * n_sets + pair] += carried
            row[_VERTICES] += 1
            if v == last:
                row[_SHORTCUT_FLOW] = from_input
                continue
            to_output = arcs[v, last] / max(inputs[last], 1)
            for s in range(n_sets):
                if sets[codes[v], s]:
                    of_sets[_MEMBERS, s] += 1
                    of_sets[_LOG_VISITS, s] += paths_in[v] * paths_out[v]
                    of_sets[_FLOW, s] += flow[v]
                    of_sets[_FLOW_FROM_INPUT, s] += from_input
                    of_sets[_FLOW_TO_OUTPUT, s] += to_output
                    of_sets[_SQUARED_FLOW, s] += flow[v] ** 2
                    of_sets[_FURTHER_INPUTS, s] += inputs[v] - 1

        row[_ARCS_TO_OUTPUT] = inputs[last]
        row[_HAS_SHORTCUT] = row[_SHORTCUTS] > 0
        row[_LOG_PATHS] = np.log1p(paths_in[last])
        row[_MEAN_LENGTH] = length[last]
        row[_LENGTH_DEVIATION] = np.sqrt(max(square[last] - length[last] ** 2, 0))
        for s in range(n_sets):
            of_sets[_LOG_VISITS, s] = np.log1p(of_sets[_LOG_VISITS, s])
            of_sets[_FEWEST_ON_PATH, s] = fewest[last, s]
            of_sets[_LOG_MOST_ON_PATH, s] = np.log1p(most[last, s])
            of_sets[_LOG_PATHS_WITHIN, s] = np.log1p(paths[last, s])
            of_sets[_FLOW_WITHIN, s] = share[last, s]
            of_sets[_LONGEST_WITHIN, s] = max(longest[last, s], 0)
            for kind in range(_N_SET):
                row[_N_GRAPH + kind * n_sets + s] = of_sets[kind, s]
    return found
