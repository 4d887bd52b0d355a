"""Chains of operations to look for in graphs, such as `input > conv* > ... > maxpool3x3`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.errors import NasrepoError, quote, unknown
from nasrepo.repo_core.graph_batches import OUTPUT, Array, Graphs
from nasrepo.repo_core.queries import stored_graphs
from nasrepo.repo_core.spaces import Space

_GAP = "..."
_MAX_STEPS = 64


@dataclass(frozen=True)
class Pattern:
    steps: list[tuple[Array, Array]]
    """By operation code: what may lie before a step's vertex, and what that vertex may be."""

    @classmethod
    def read(cls, space: Space, text: str) -> "Pattern":
        words = [word.strip() for word in re.split("-?>|,", text)]
        if not all(words) or set(words) == {_GAP} or len(words) > _MAX_STEPS:
            raise NasrepoError(
                f"{quote(text)} is not a pattern. Join 1 to {_MAX_STEPS} operations with > or a "
                f"comma, as in 'input > {space.vocabulary[OUTPUT + 1]}'."
            )
        operations = stored_graphs.operation_of(space)
        # A genotype's sums and concatenations only pass their inputs on.
        joints = np.array([name is None for name in operations])
        steps = [
            (joints | (before == _GAP), _codes(space, operations, word))
            for before, word in zip(["", *words], words, strict=False)
            if word != _GAP
        ]
        return cls(steps)

    def matches(self, graphs: Graphs) -> Array:
        """Whether each graph has the chain."""
        arcs = np.ascontiguousarray(graphs.adjacency.transpose(1, 2, 0) > 0)
        codes = np.ascontiguousarray(graphs.operations.T)
        ends = self.steps[0][1][codes]
        for passable, wanted in self.steps[1:]:
            reached = np.zeros_like(ends)
            for vertex in range(graphs.width):  # in topological order
                carries = ends[vertex] | (reached[vertex] & passable[codes[vertex]])
                reached |= arcs[vertex] & carries
            ends = reached & wanted[codes]
        return np.asarray(ends.any(axis=0))


def matching(
    session: Session, space: Space, patterns: Sequence[Pattern], among: Iterable[int] | None
) -> set[int]:
    """The ids of the architectures that contain every pattern."""
    found: set[int] = set()
    for ids, graphs in stored_graphs.batches(session, space, among):
        found.update(ids[np.all([each.matches(graphs) for each in patterns], axis=0)].tolist())
    return found


def _codes(space: Space, operations: Sequence[str | None], word: str) -> Array:
    """The operation codes that a name matches, at every stage. A `*` matches only operations."""

    def fits(name: str) -> bool:
        return fnmatchcase(name.lower(), word.lower())

    codes = [
        (fits(name) or fits(operation)) if operation else name == word.lower()
        for name, operation in zip(space.vocabulary, operations, strict=True)
    ]
    if any(codes[1:]):
        return np.array(codes)
    if any(map(fits, space.operations)):
        raise NasrepoError(
            f"No {space.name} graph has a vertex {quote(word)}: a zero is removed, and a skip is "
            "a wire. For a path of skips alone, write 'input > output'."
        )
    known = dict.fromkeys(["input", *filter(None, operations), "output"])
    raise unknown(f"{space.name} operation", word, known)
