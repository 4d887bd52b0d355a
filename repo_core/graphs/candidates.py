"""What a predictor is told about the architectures that it learns from or scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from nasrepo.repo_core.graph_batches import Array, Graphs


@dataclass(frozen=True)
class Candidates(Graphs):
    """A batch of architectures for a predictor: canonical graphs, spellings and side features.

    Index it with a slice, a mask or row numbers to get some of them. The methods that change
    graphs, such as `reordered`, return plain `Graphs`.

    Attributes:
        adjacency: As for `Graphs`. Vertices are in canonical order, which is topological, so
            twins have equal graphs.
        operations: As for `Graphs`.
        spellings: Each one as it was written, dead parts included.
        features: Measured side features by name, each with a value for each row. It is empty
            for now.

    Example:
        >>> candidates = nasrepo.Candidates(
        ...     adjacency=np.zeros((2, 3, 3), np.uint8),
        ...     operations=np.zeros((2, 3), np.uint8),
        ...     spellings=["first", "second"],
        ... )
        >>> len(candidates), candidates[1:].spellings
        (2, ['second'])
    """

    spellings: list[str]
    features: Mapping[str, Array] = field(default_factory=dict)

    def __getitem__(self, rows: slice | Array | list[int]) -> "Candidates":
        numbers = np.atleast_1d(np.arange(len(self))[rows]).tolist()
        return Candidates(
            self.adjacency[rows],
            self.operations[rows],
            [self.spellings[at] for at in numbers],
            {name: values[rows] for name, values in self.features.items()},
        )

    @property
    def graphs(self) -> Graphs:
        """The canonical graphs alone."""
        return Graphs(self.adjacency, self.operations)
