"""What every predictor is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nasrepo.repo_core.errors import NasrepoError, require_at_least
from nasrepo.repo_core.graph_batches import Array, Graphs, row_bytes
from nasrepo.repo_core.graphs.augmentation import Encodings, augment
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.spaces import Space

MIN_LABELS = 2
State = Mapping[str, Array]


@dataclass(frozen=True)
class Training:
    """Canonical graphs with labels of which the higher is the better."""

    space: Space
    graphs: Graphs
    labels: Array
    seed: int
    is_cost: bool = False
    borrowed: tuple["Predictor", ...] = ()
    """Fitted to other datasets of the same space."""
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
        if self.stored_encodings:
            return self.stored_encodings()
        return augment(self.space, self.graphs, self.seed)


@dataclass
class Predictor(ABC):
    """A model. Its dataclass fields are its settings, and each has a default.

    It sees only canonical graphs, so all spellings of an architecture get one score.
    """

    borrows: ClassVar[bool] = False
    """Whether it uses `Training.borrowed`."""

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self)

    @abstractmethod
    def fit(self, training: Training, progress: Progress) -> Self:
        """Learn, with no randomness but that of `training.seed`."""

    @abstractmethod
    def predict(self, graphs: Graphs) -> Array:
        """A score for each graph; higher is better."""

    def uncertainty(self, graphs: Graphs) -> Array | None:
        """Each score's standard deviation, if the model has one."""
        return None

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """All that was learnt, as numeric arrays."""

    @abstractmethod
    def restore(self, space: Space, state: State) -> Self:
        """Take up a `state` from a file; raise ValueError if it is not a sound one."""


def unit_ranks(labels: Array) -> Array:
    """Ranks between 0 and 1; equal labels share theirs."""
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(labels))[inverse]


def standardised(values: Array) -> Array:
    return (values - values.mean()) / values.std()


def nested(name: str, states: list[State]) -> dict[str, Array]:
    """The states of a model's parts as one."""
    return {
        f"{name}{at}.{key}": array
        for at, state in enumerate(states)
        for key, array in state.items()
    }


def unnested(name: str, state: State) -> list[dict[str, Array]]:
    """The inverse of `nested`."""
    parts: list[dict[str, Array]] = []
    while True:
        prefix = f"{name}{len(parts)}."
        part = {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
        if not part:
            return parts
        parts.append(part)


def in_chunks(
    function: Callable[[Array], Array],
    count: int,
    size: int,
    apply: Callable[..., Iterable[Array]] = map,
) -> Array:
    """Apply `function` to the row numbers, `size` at a time, and join the results."""
    chunks = (np.arange(at, min(at + size, count)) for at in range(0, count, size))
    return np.concatenate([np.empty(0), *apply(function, chunks)])


def distinct(graphs: Graphs) -> tuple[Array, Array]:
    """Where each different graph first stands, and each graph's number among those."""
    numbers: dict[bytes, int] = {}
    content = np.hstack([graphs.adjacency.reshape(len(graphs), graphs.width**2), graphs.operations])
    twin = np.array([numbers.setdefault(row, len(numbers)) for row in row_bytes(content)], int)
    return np.unique(twin, return_index=True)[1], twin
