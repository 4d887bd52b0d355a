"""What every predictor is given, and what it must do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from repo_core.augmentation import Encodings, augment
from repo_core.errors import NasrepoError, require_at_least
from repo_core.graphs import Array, Graphs
from repo_core.progress import Progress
from repo_core.spaces import Space

MIN_LABELS = 2


@dataclass(frozen=True)
class Training:
    """Canonical graphs with labels of which the higher is the better."""

    space: Space
    graphs: Graphs
    labels: Array
    seed: int
    stored_encodings: Callable[[], list[Encodings]] | None = None

    def __post_init__(self) -> None:
        require_at_least(0, seed=self.seed)
        if len(self.labels) < MIN_LABELS:
            raise NasrepoError(
                f"A predictor needs at least {MIN_LABELS} labels, but got {len(self.labels)}."
            )
        if np.ptp(self.labels) == 0:
            raise NasrepoError(
                f"All {len(self.labels)} labels are equal, so they teach no ranking."
            )

    def encodings(self) -> list[Encodings]:
        """The repository's augmented rows, or else the same thing made on the spot."""
        return (
            self.stored_encodings()
            if self.stored_encodings
            else augment(self.space, self.graphs, self.seed)
        )


class Predictor(Protocol):
    """It sees only canonical graphs, so all spellings of an architecture get one score."""

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's keywords, as JSON can hold them."""

    def __init__(self, **settings: Any) -> None: ...

    def fit(self, training: Training, progress: Progress) -> Self: ...

    def predict(self, graphs: Graphs) -> Array:
        """A score for each canonical graph; higher is better."""

    def state(self) -> dict[str, Array]:
        """All that was learnt, as numeric arrays."""

    def restore(self, space: Space, state: Mapping[str, Array]) -> Self:
        """Take up a `state` from a file; raise ValueError if it is not a sound one."""


def unit_ranks(labels: Array) -> Array:
    """Ranks between 0 and 1; equal labels share theirs."""
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(labels))[inverse]
