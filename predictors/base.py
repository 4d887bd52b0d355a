"""What every predictor is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nasrepo.repo_core.errors import NasrepoError, require_at_least
from nasrepo.repo_core.graph_batches import Array, Graphs, row_bytes
from nasrepo.repo_core.graphs.augmentation import Encodings, augment
from nasrepo.repo_core.graphs.candidates import Candidates
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.spaces import Notation

MIN_LABELS = 2
State = Mapping[str, Array]


@dataclass(frozen=True)
class Training:
    """The labelled architectures that a predictor learns from.

    Attributes:
        space: Their space. Its `vocabulary` names the graphs' operation codes.
        candidates: Their spellings, canonical graphs and side features.
        labels: One for each candidate, signed so that higher is better.
        seed: The only source of randomness that a fit may use.
        is_cost: Whether the labels measure a cost, such as parameters or latency.
        borrowed: Models that were fitted to other datasets of the space, given with `also=`.
        stored_encodings: Reads the repository's augmented rows. Call `encodings` instead.
    """

    space: Notation
    candidates: Candidates
    labels: Array
    seed: int
    is_cost: bool = False
    borrowed: tuple["Predictor", ...] = ()
    stored_encodings: Callable[[], list[Encodings]] | None = None

    def __post_init__(self) -> None:
        require_at_least(0, seed=self.seed)
        if len(self.labels) < MIN_LABELS:
            raise NasrepoError(
                f"A predictor needs at least {MIN_LABELS} labels, but got {len(self.labels)}."
            )
        if np.ptp(self.labels) == 0:
            raise NasrepoError(
                f"All {len(self.labels)} labels are equal, so there is no ranking to learn."
            )

    @property
    def graphs(self) -> Graphs:
        """The candidates, for a model that reads only their canonical graphs."""
        return self.candidates

    def encodings(self) -> list[Encodings]:
        """Get GIAug's augmented rows: the repository's if it has them, or else newly made ones.

        Returns:
            An item for each of the space's `cell_names`. It has the relabelled `graphs`, the
            training `rows` that they come from, and how many permutations (`copies`) give each.
        """
        if self.stored_encodings:
            return self.stored_encodings()
        return augment(self.space, self.graphs, self.seed)


@dataclass
class Predictor(ABC):
    """The base class of models that rank architectures.

    Subclass it as a dataclass. The fields are its settings, and each needs a default. Pass an
    instance as `model=`, or give the class a name with `register_model`.

    Attributes:
        borrows: Set it to True in a class that uses `Training.borrowed`.

    Example:
        >>> class EdgeCount(nasrepo.Predictor):
        ...     def fit(self, training, progress):
        ...         return self
        ...     def predict(self, candidates):
        ...         return candidates.n_edges
        ...     def state(self):
        ...         return {}
        ...     def restore(self, space, state):
        ...         return self
        >>> repo.fit("mine", model=EdgeCount()).predict(CELL)["score"].item()
        2.0
    """

    borrows: ClassVar[bool] = False

    @property
    def settings(self) -> dict[str, Any]:
        """The dataclass's fields by name."""
        return asdict(self)

    @abstractmethod
    def fit(self, training: Training, progress: Progress) -> Self:
        """Learn from labelled architectures, with no randomness but that of `training.seed`.

        Args:
            training: The architectures and their labels.
            progress: A long fit may call it as `progress(stage, done, total)`.

        Returns:
            The predictor itself.
        """

    @abstractmethod
    def predict(self, candidates: Candidates) -> Array:
        """Score architectures.

        Args:
            candidates: A batch of them. Of several twins it holds only the first, whose score
                they all get.

        Returns:
            A score for each; higher is better.
        """

    def uncertainty(self, candidates: Candidates) -> Array | None:
        """Say how far off the scores may be.

        Args:
            candidates: A batch of architectures.

        Returns:
            Each score's standard deviation; by default None, for a model that has none.
        """
        return None

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """Give all that `fit` learnt, to be saved in a model file.

        Returns:
            Numeric arrays by name.
        """

    @abstractmethod
    def restore(self, space: Notation, state: State) -> Self:
        """Become the fitted model that a file holds.

        Args:
            space: The space that it was fitted in.
            state: The arrays that `state` gave.

        Returns:
            The predictor itself.

        Raises:
            ValueError: The arrays are not those of such a model.
        """


def unit_ranks(labels: Array) -> Array:
    """Ranks between 0 and 1; equal labels share theirs."""
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(labels))[inverse]


def standardised(values: Array) -> Array:
    return (values - values.mean()) / values.std()


def nested(name: str, states: list[State]) -> dict[str, Array]:
    """Merge the states of a model's parts into one, with keys such as `{name}0.{key}`."""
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
    """The first row of each different graph, and for each row the index of its graph in those."""
    numbers: dict[bytes, int] = {}
    content = np.hstack([graphs.adjacency.reshape(len(graphs), graphs.width**2), graphs.operations])
    twin = np.array([numbers.setdefault(row, len(numbers)) for row in row_bytes(content)], int)
    return np.unique(twin, return_index=True)[1], twin
