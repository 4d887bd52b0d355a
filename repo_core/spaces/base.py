"""What the rest of the program knows about a search space."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import MappingProxyType
from typing import Protocol, TypeVar

import numpy as np

from nasrepo.repo_core.errors import SpellingError, quote
from nasrepo.repo_core.graph_batches import Array, Graphs

T = TypeVar("T")

LIST_PUNCTUATION = re.compile(r"""[\s,;\[\]()'"]+""")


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
    """A family of architectures. Subclasses inherit the defaults: one cell, and no cost."""

    name: str
    description: str = ""
    definition: str | None = None
    """The TOML of a lab's own space."""
    operations: tuple[str, ...]
    """The operations that a spelling may name."""
    zeros: tuple[str, ...] = ()
    """Those of them that give nothing, and so leave the graph."""
    operations_on_edges: bool = False
    """Whether its diagrams have them there."""
    vocabulary: tuple[str, ...]
    """The name of each operation code in a graph. Stored rows depend on the order."""
    max_vertices: int
    """The width of a standard cell's graph. A batch with a larger cell is wider."""
    n_architectures: int | None = None
    """None where they have not been counted, or spellings of any size are valid."""
    alias_schemes: Mapping[str, AliasScheme] = MappingProxyType({})
    cell_names: tuple[str, ...] = ("cell",)
    """The parts that `split` returns."""
    n_inputs: int = 1
    """How many vertices at the start of such a part are inputs."""

    @property
    def cell_width(self) -> int:
        """The width of a standard part."""
        return self.max_vertices

    def recognises(self, text: str) -> bool:
        """Whether `text` looks like this space's notation, valid or not."""

    def parse(self, texts: Sequence[str]) -> Cells:
        """Read spellings, or raise a SpellingError that covers all the bad ones."""

    def diagram(self, spelling: str) -> Diagram:
        """The spelling, dead parts included."""

    def spell(self, diagram: Diagram) -> str | None:
        """The inverse of `diagram`; None for a form that this space does not draw."""

    def split(self, canonical: Graphs) -> list[Graphs]:
        """The cells that an architecture consists of, each in topological order."""
        return [canonical.widened(self.max_vertices)]

    def parameters(self, spellings: Sequence[str]) -> Array:
        """The parameter counts of the space's standard networks; zeros where it has none."""
        return np.zeros(len(spellings), np.int64)

    def costs(self, canonical: Graphs) -> Array:
        """[graph, kind]: positive sizes of the pruned networks, such as parameters and FLOPs."""
        return np.zeros((len(canonical), 0), np.int64)

    def shuffled(self, rng: np.random.Generator, batch_size: int) -> Iterator[list[str]]:
        """Batches of random spellings. They cover a small space and end; a large one's go on."""

    def mutate(self, spelling: str, rng: np.random.Generator) -> str:
        """A spelling one step away. It may break the space's limits."""

    def crossover(self, first: str, second: str, rng: np.random.Generator) -> str:
        """A mix of two spellings. It may break the space's limits."""

    def neighbours(self, spelling: str, count: int, rng: np.random.Generator) -> list[str]:
        """Random spellings a small edit away. They may repeat, or break the space's limits."""
        return [self.mutate(spelling, rng) for _ in range(count)]


def read_each(read: Callable[[str], T], texts: Sequence[str]) -> list[T]:
    """Read each distinct text once, and gather the ValueErrors in one SpellingError."""
    read, found, problems = cache(read), [], {}
    for row, text in enumerate(texts):
        try:
            found.append(read(text))
        except ValueError as problem:
            problems[row] = str(problem)
    if problems:
        raise SpellingError(problems)
    return found


def is_valid(space: Space, text: str) -> bool:
    try:
        space.parse([text])
    except SpellingError:
        return False
    return True


def unknown_operation(name: str, space: str, operations: Sequence[str]) -> ValueError:
    return ValueError(f"{quote(name)} is not a {space} operation ({', '.join(operations)})")
