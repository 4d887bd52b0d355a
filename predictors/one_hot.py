"""GIAug's encoding of a padded graph."""

import numpy as np

from repo_core.graphs import INPUT, OUTPUT, Array, Graphs
from repo_core.spaces import Space


def one_hot(space: Space, padded: Graphs) -> Array:
    """The adjacency less the input's column and the output's row, then the interior's one-hots."""
    codes = [code for code in range(len(space.vocabulary)) if code not in (INPUT, OUTPUT)]
    interior = padded.operations[:, 1:-1, None] == np.array(codes, np.uint8)
    parts = padded.adjacency[:, :-1, 1:], interior
    return np.hstack([part.reshape(len(padded), part.shape[1] * part.shape[2]) for part in parts])


def n_features(space: Space) -> int:
    return one_hot(space, Graphs.empty(0, space.max_vertices)).shape[1]
