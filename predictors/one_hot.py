"""GIAug's encoding of a padded graph."""

import numpy as np

from nasrepo.repo_core.graph_batches import ABSENT, INPUT, OUTPUT, Array, Graphs
from nasrepo.repo_core.spaces import Notation


def one_hot(space: Notation, padded: Graphs) -> Array:
    """The adjacency less the input's column and the output's row, then the interior's one-hots."""
    return _beside_adjacency(padded, padded.operations[:, 1:-1, None] == _interior_codes(space))


def plain(space: Notation, padded: Graphs) -> Array:
    """The ablation's encoding: each interior vertex's operation as one number."""
    return _beside_adjacency(
        padded, _levels(space, padded).sum(axis=2, keepdims=True, dtype=np.uint8)
    )


def thresholds(space: Notation, padded: Graphs) -> Array:
    """`plain` as trees see it: a binary feature for each way to split an operation's number."""
    return _beside_adjacency(padded, _levels(space, padded))


def resized(graphs: Graphs, width: int) -> Graphs:
    """Graphs of exactly this width, with null vertices before the output.

    A graph with more vertices than any that the model was fitted to loses its last interior ones.
    """
    spare = max(width - graphs.width, 0)
    graphs = Graphs(
        np.pad(graphs.adjacency, ((0, 0), (0, spare), (0, spare))),
        np.pad(graphs.operations, ((0, 0), (0, spare))),
    )
    rank = (graphs.operations == ABSENT) + 2 * (graphs.operations == OUTPUT)
    order = np.argsort(rank, axis=1, kind="stable")
    return graphs.reordered(np.delete(order, np.s_[width - 1 : -1], axis=1))


def _interior_codes(space: Notation) -> Array:
    return np.delete(np.arange(len(space.vocabulary), dtype=np.uint8), [INPUT, OUTPUT])


def _levels(space: Notation, padded: Graphs) -> Array:
    return padded.operations[:, 1:-1, None] >= _interior_codes(space)[1:]


def _beside_adjacency(padded: Graphs, interior: Array) -> Array:
    parts = padded.adjacency[:, :-1, 1:], interior
    return np.hstack([part.reshape(len(padded), part.shape[1] * part.shape[2]) for part in parts])
