"""A task's examples in memory, and their division into training, validation and test."""

from dataclasses import dataclass, replace
from hashlib import sha256
from typing import NamedTuple, Self

import numpy as np

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.graph_batches import Array
from nasrepo.trainer.recipes import Recipe

UNLABELLED = -100
"""The label of a node that belongs to another part. torch's losses pass over it."""
_MIN_TRAINED = 2


@dataclass(frozen=True)
class Examples:
    inputs: Array
    """Bytes [example, row, column, channel], points [example, point, axis], or images' paths."""
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array) -> Self:
        return replace(self, inputs=self.inputs[rows], labels=self.labels[rows])


class Graph(NamedTuple):
    features: Array
    edges: Array
    labels: Array
    """A class for each node, or a row of zeros and ones."""


Part = Examples | list[Graph]


@dataclass(frozen=True)
class Data:
    train: Part
    test: Part
    valid: Part | None = None
    """Where the task's authors have set some aside."""

    @property
    def parts(self) -> dict[str, Part]:
        named = {"train": self.train, "valid": self.valid, "test": self.test}
        return {name: part for name, part in named.items() if part is not None}

    def digest(self) -> str:
        found = sha256()
        for part in self.parts.values():
            for arrays in [(part.inputs, part.labels)] if isinstance(part, Examples) else part:
                for array in arrays:
                    found.update(np.ascontiguousarray(array).data)
        return found.hexdigest()

    def divided(self, recipe: Recipe) -> "Data":
        """The parts that a recipe uses. They are the same for every architecture and seed."""
        if not isinstance(self.train, Examples):
            return self
        train, valid = self.train, self.valid
        if valid is None and recipe.validation:
            valid, train = split(train, max(round(recipe.validation * len(train)), 1))
        if min(len(train), recipe.max_trained or len(train)) < _MIN_TRAINED:
            raise NasrepoError(f"The recipe {recipe.name} leaves under 2 examples to train on.")
        return Data(
            _at_most(train, recipe.max_trained),
            _at_most(self.test, recipe.max_scored),
            valid and _at_most(valid, recipe.max_scored),
        )


def split(examples: Examples, count: int) -> tuple[Examples, Examples]:
    """Split off so many random examples, and return them and the rest."""
    # Unlike the newer generators, this one is promised never to change.
    order = np.random.RandomState(0).permutation(len(examples))
    return examples[order[:count]], examples[order[count:]]


def _at_most(part: Part, count: int) -> Part:
    return split(part, count)[0] if isinstance(part, Examples) and 0 < count < len(part) else part
