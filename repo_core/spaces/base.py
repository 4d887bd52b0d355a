"""What the rest of the program knows about a search space."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from repo_core.errors import quote
from repo_core.graphs import Array, Graphs


@dataclass(frozen=True)
class Cells:
    """Valid spellings, with their pruned graphs in topological order."""

    spellings: list[str]
    graphs: Graphs


@dataclass(frozen=True)
class Diagram:
    """One cell as its space draws it, with operations on vertices or on edges."""

    vertices: Sequence[str | None]
    edges: Sequence[tuple[int, int, str | None]]


@dataclass(frozen=True)
class AliasScheme:
    """Names that a benchmark's authors gave to its cells."""

    compute: Callable[[str], str] | None = None
    """The name of a spelling, where it can be worked out."""
    is_hash: bool = False
    """A wrong hash means a corrupt file; a wrong index may just be a lab's own numbering."""


class Space(Protocol):
    """A family of architectures."""

    name: str
    description: str
    definition: str | None
    """The TOML of a lab's own space."""
    operations: tuple[str, ...]
    """The operations that a spelling may name."""
    vocabulary: tuple[str, ...]
    """The name of each operation code in a graph. Stored rows depend on the order."""
    max_vertices: int
    n_architectures: int
    alias_schemes: Mapping[str, AliasScheme]

    def recognises(self, text: str) -> bool:
        """Whether `text` looks like this space's notation, valid or not."""

    def parse(self, texts: Sequence[str]) -> Cells:
        """Read spellings, or raise a SpellingError that covers all the bad ones."""

    def diagram(self, spelling: str) -> Diagram:
        """The spelling, dead parts included."""

    def spell(self, diagram: Diagram) -> str | None:
        """The inverse of `diagram`; None for a form that this space does not draw."""

    def parameters(self, spellings: Sequence[str]) -> Array:
        """The parameter counts of the benchmark's ten-class networks."""

    def costs(self, canonical: Graphs) -> Array:
        """[graph, kind]: positive sizes of the pruned networks, such as parameters and FLOPs."""

    def shuffled(self, rng: np.random.Generator, batch_size: int) -> Iterator[list[str]]:
        """Batches of random spellings, ending once they have covered every architecture."""

    def mutate(self, spelling: str, rng: np.random.Generator) -> str:
        """A spelling one step away. It may break the space's limits."""

    def crossover(self, first: str, second: str, rng: np.random.Generator) -> str:
        """A mix of two spellings. It may break the space's limits."""


def unknown_operation(name: str, space: str, operations: Sequence[str]) -> ValueError:
    return ValueError(f"{quote(name)} is not a {space} operation ({', '.join(operations)})")
