"""Unpruned regression trees on features that are 0 or 1.

scikit-learn sorts every feature at every node. With binary features a split needs only sums over
the few ones in each row, and one child's sums are its parent's less the other's.

A tree is two arrays in preorder. An inner node has the `feature` that it tests; a 0 goes to the
next node, a 1 goes `link` nodes ahead. A leaf has the feature LEAF and its value's float32 bits
as `link`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from nasrepo.repo_core.graph_batches import Array

LEAF = -1
_LANES = 16


@njit(cache=True, nogil=True)
def grow(
    features: Array,
    ones: Array,
    starts: Array,
    labels: Array,
    weights: Array,
    allowed: Array,
    seed: int,
) -> tuple[Array, Array]:
    """Split on the least squared error, ties at random, until no `allowed` feature can.

    Row r has its ones at `ones[starts[r]:starts[r + 1]]`. Labels and weights are integers, which
    keeps the sums exact and ties true.
    """
    np.random.seed(seed)
    rows = np.flatnonzero(weights).astype(np.int32)
    width = features.shape[1]
    feature, link = np.empty(2 * len(rows), np.int16), np.empty(2 * len(rows), np.int32)
    value = link.view(np.float32)

    # A path tests each feature once at most, which bounds the stack of nodes that wait.
    # sums[level, f] holds weight and weighted label where f is 1; sums[level, width], everywhere.
    sums = np.zeros((width + 2, width + 1, 2), np.int64)
    waiting = np.empty((width + 2, 3), np.int64)  # first row, end row, parent to link from
    waiting[0] = 0, len(rows), -1
    _add_up(sums[0], rows, ones, starts, labels, weights)
    level = node = 0
    while level >= 0:
        first, end, parent = waiting[level]
        if parent >= 0:
            link[parent] = node - parent
        here = sums[level]
        feature[node] = best = (
            LEAF if _is_pure(rows[first:end], labels) else _best_split(here, allowed)
        )
        if best == LEAF:
            value[node] = here[width, 1] / here[width, 0]
            level -= 1
        else:
            middle = first
            for at in range(first, end):
                row = rows[at]
                rows[at], rows[middle] = rows[middle], row
                middle += 1 - features[row, best]
            zeros_are_fewer = middle - first <= end - middle
            fewer = rows[first:middle] if zeros_are_fewer else rows[middle:end]
            above = sums[level + 1]
            _add_up(above, fewer, ones, starts, labels, weights)
            for f in range(width + 1):
                for k in range(2):
                    small, rest = above[f, k], here[f, k] - above[f, k]
                    above[f, k], here[f, k] = (small, rest) if zeros_are_fewer else (rest, small)
            waiting[level] = middle, end, node
            waiting[level + 1] = first, middle, -1
            level += 1
        node += 1
    return feature[:node].copy(), link[:node].copy()


@njit(cache=True, nogil=True)
def _add_up(
    sums: Array, rows: Array, ones: Array, starts: Array, labels: Array, weights: Array
) -> None:
    for f in range(len(sums)):
        sums[f, 0] = sums[f, 1] = 0
    for row in rows:
        weight = weights[row]
        mass = weight * labels[row]
        sums[-1, 0] += weight
        sums[-1, 1] += mass
        for at in range(starts[row], starts[row + 1]):
            sums[ones[at], 0] += weight
            sums[ones[at], 1] += mass


@njit(cache=True, nogil=True)
def _is_pure(rows: Array, labels: Array) -> bool:
    for row in rows:  # noqa: SIM110 (numba has no generator expressions)
        if labels[row] != labels[rows[0]]:
            return False
    return True


@njit(cache=True, nogil=True)
def _best_split(sums: Array, allowed: Array) -> int:
    best, best_gain, ties = LEAF, -1.0, 0
    for f in allowed:
        weight, other = sums[f, 0], sums[-1, 0] - sums[f, 0]
        if weight == 0 or other == 0:
            continue
        gain = weight * other * (sums[f, 1] / weight - (sums[-1, 1] - sums[f, 1]) / other) ** 2
        if gain > best_gain:
            best, best_gain, ties = f, gain, 1
        elif gain == best_gain:
            ties += 1
            if np.random.random() * ties < 1:
                best = f
    return best


@njit(cache=True, nogil=True)
def add_leaves(features: Array, feature: Array, link: Array, roots: Array) -> Array:
    """For each row, the sum of its leaves in the trees that start at `roots`."""
    total, value = np.zeros(len(features)), link.view(np.float32)
    nodes = np.empty(_LANES, np.int64)
    for root in roots:
        # Several rows descend in step and without branches, so their memory loads overlap.
        for first in range(0, len(features), _LANES):
            lanes = min(_LANES, len(features) - first)
            nodes[:] = root
            moved = 1
            while moved:
                moved = 0
                for lane in range(lanes):
                    node = np.uint64(nodes[lane])
                    tested = feature[node]
                    bit = features[np.uint64(first + lane), np.uint64(max(tested, 0))]
                    step = (tested != LEAF) * (1 + bit * (link[node] - 1))
                    nodes[lane] += step
                    moved |= step
            for lane in range(lanes):
                total[first + lane] += value[nodes[lane]]
    return total


def from_nodes(root: Any, split: Callable[[Any], Any]) -> tuple[Array, Array]:
    """Another library's tree. `split` gives a node's value, or its feature and two children."""
    features: list[int] = []
    numbers: list[float] = []
    waiting = [(root, -1)]
    while waiting:
        node, parent = waiting.pop()
        if parent >= 0:
            numbers[parent] = len(features) - parent
        found = split(node)
        if isinstance(found, tuple):
            waiting += [(found[2], len(features)), (found[1], -1)]
        features.append(found[0] if isinstance(found, tuple) else LEAF)
        numbers.append(0 if isinstance(found, tuple) else found)
    feature, number = np.array(features, np.int16), np.array(numbers, np.float64)
    bits = number.astype(np.float32).view(np.int32)
    return feature, np.where(feature == LEAF, bits, number.astype(np.int32))


def check(feature: Array, link: Array, roots: Array, width: int) -> None:
    """Refuse trees from a file whose walks could leave the arrays. The compiled code does not."""
    kinds = [(array.dtype.name, array.ndim) for array in (feature, link, roots)]
    if kinds != [("int16", 1), ("int32", 1), ("int64", 1)] or len(feature) != len(link):
        raise ValueError("its trees have the wrong shape")
    inner = np.flatnonzero(feature != LEAF)
    ahead = link[inner]
    sound = (
        len(roots) > 0
        and ((roots >= 0) & (roots < len(feature))).all()
        and ((feature >= LEAF) & (feature < width)).all()
        and ((ahead > 1) & (inner + ahead < len(feature))).all()
    )
    if not sound:
        raise ValueError("its trees point outside themselves")
