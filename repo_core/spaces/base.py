"""What the rest of the program knows about a search space."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from types import MappingProxyType
from typing import NoReturn, Protocol, TypeVar

import numpy as np

from nasrepo.repo_core.errors import NasrepoError, SpellingError, quote
from nasrepo.repo_core.graph_batches import (
    ABSENT,
    INPUT,
    MAX_VERTICES,
    OUTPUT,
    SHARED_OPERATIONS,
    Array,
    Graphs,
    compacted,
    sorted_by,
)

T = TypeVar("T")

LIST_PUNCTUATION = re.compile(r"""[\s,;\[\]()'"]+""")
_MAX_PARALLEL_ARCS = 255


@dataclass(frozen=True)
class Cells:
    """Valid spellings with their graphs, as `Notation.parse` returns them.

    Attributes:
        spellings: Each text in the form in which it is stored, such as without spaces.
        graphs: Their graphs, pruned and in topological order.
    """

    spellings: list[str]
    graphs: Graphs


@dataclass(frozen=True)
class Diagram:
    """One cell as it is written, with operations on its vertices or on its edges.

    Attributes:
        vertices: Each vertex's operation, among them one `input` and one `output`. They are all
            None where the operations are on the edges.
        edges: The source, target and operation of each. The operation is None where they are on
            the vertices.
    """

    vertices: Sequence[str | None]
    edges: Sequence[tuple[int, int, str | None]]


@dataclass(frozen=True)
class AliasScheme:
    """Names that a benchmark's authors gave to its cells."""

    compute: Callable[[str], str] | None = None
    """The name of a spelling, where it can be worked out."""
    is_hash: bool = False
    """A wrong hash means a corrupt file; a wrong index may just be a lab's own numbering."""


class Notation(Protocol):
    """How a space's architectures are written: all that importing, querying and fitting need.

    This is the part of a `Space` that predictors see. To write your own, subclass `Space`.

    Attributes:
        name: The space's name, which is part of every key.
        operations: The operations that a spelling may name.
        max_vertices: The number of vertices of a standard cell's graph, with input and output.
            Larger cells are accepted.
        description: One line for `Repository.spaces`.
        zeros: The operations that output nothing, and so are removed from the graph.
        operations_on_edges: Whether diagrams have their operations on the edges. Such a space
            must define `parse`.
        n_architectures: How many different ones there are, or None if that is not known.
        alias_schemes: The kinds of names that a benchmark's authors gave to its cells.
        cell_names: The names of the parts that `split` returns.
        n_inputs: How many vertices at the start of such a part are inputs.
        definition: The TOML that a repository stores of a lab's own space. nasrepo sets it.
    """

    name: str
    operations: tuple[str, ...]
    max_vertices: int
    description: str = ""
    zeros: tuple[str, ...] = ()
    operations_on_edges: bool = False
    n_architectures: int | None = None
    alias_schemes: Mapping[str, AliasScheme] = MappingProxyType({})
    cell_names: tuple[str, ...] = ("cell",)
    n_inputs: int = 1
    definition: str | None = None

    @cached_property
    def vocabulary(self) -> tuple[str, ...]:
        """The name of each operation code in a graph.

        By default: `null`, `input`, `output`, then the operations that are not zeros. Stored rows
        depend on the order, so it cannot change once a repository holds the space.
        """
        return (*SHARED_OPERATIONS, *(each for each in self.operations if each not in self.zeros))

    @property
    def cell_width(self) -> int:
        """The number of vertices of a standard part that `split` returns."""
        return self.max_vertices

    def diagram(self, spelling: str) -> Diagram:
        """Read one spelling as it is written, dead parts included.

        Args:
            spelling: The text.

        Returns:
            Its vertices and edges.

        Raises:
            ValueError: The text is not valid. Users see the message.
        """

    def parse(self, texts: Sequence[str]) -> Cells:
        """Read a batch of spellings. By default, each one's `diagram` is checked and pruned.

        Args:
            texts: The spellings.

        Returns:
            The spellings as they are to be stored, with their pruned graphs.

        Raises:
            SpellingError: Some are not valid. It has the cause for each of them.
        """
        spellings = [text.strip() for text in texts]
        each = read_each(partial(_graph_of, self), spellings)
        graphs = Graphs.concatenate([Graphs.empty(0, 2), *each])
        depths = graphs.depths()
        if cyclic := np.flatnonzero(depths.max(axis=1) >= graphs.width).tolist():
            raise SpellingError(dict.fromkeys(cyclic, "the cell has a cycle"))
        depths[graphs.operations == OUTPUT] = graphs.width
        pruned = compacted(sorted_by(graphs.pruned(), depths))
        return Cells(spellings, pruned.widened(self.max_vertices))

    def recognises(self, text: str) -> bool:
        """Tell this notation from others, for calls that name no space.

        Args:
            text: A spelling of any space, or a key.

        Returns:
            Whether it looks like this notation, even with mistakes. By default, whether it is
            valid.
        """
        return is_valid(self, text)

    def spell(self, diagram: Diagram) -> str | None:
        """Write a diagram as a spelling. `from_networkx` needs this.

        Args:
            diagram: A cell, with its vertices in topological order.

        Returns:
            The spelling, or None if this notation cannot write it. The default is None.
        """
        return None

    def split(self, canonical: Graphs) -> list[Graphs]:
        """Divide architectures into their cells, such as DARTS's normal and reduction cell.

        Args:
            canonical: The architectures' canonical graphs.

        Returns:
            A batch for each of `cell_names`, in topological order. By default, the whole graphs.
        """
        return [canonical.widened(self.max_vertices)]

    def parameters(self, spellings: Sequence[str]) -> Array:
        """Count the parameters of the space's standard networks, dead parts included.

        Args:
            spellings: Valid spellings.

        Returns:
            A count for each. By default zeros, for a space that has no standard network.
        """
        return np.zeros(len(spellings), np.int64)

    def costs(self, canonical: Graphs) -> Array:
        """Work out sizes of the pruned networks, which the model `auto` takes as features.

        Args:
            canonical: The architectures' canonical graphs.

        Returns:
            Positive numbers, in a row for each graph and a column for each kind of size,
            parameters first. By default there are no columns.
        """
        return np.zeros((len(canonical), 0), np.int64)


class Space(Notation, Protocol):
    """A notation whose architectures can also be drawn at random and varied, and so searched.

    A subclass sets `name`, `operations` and `max_vertices`, and defines `diagram`. That is enough
    to import, query, fit and predict. Sampling and random search need `shuffled` too, the other
    strategies `mutate`, and `giaug` and `pinat` also `crossover`.

    Example:
        >>> class Stack(nasrepo.Space):
        ...     name, operations, max_vertices = "stack", ("conv", "pool"), 6
        ...     def diagram(self, spelling):
        ...         names = ["input", *spelling.split(">"), "output"]
        ...         arcs = [(at, at + 1, None) for at in range(len(names) - 1)]
        ...         return nasrepo.Diagram(names, arcs)
        >>> len(nasrepo.key("conv>pool>conv", space=Stack()))
        32
    """

    def shuffled(self, rng: np.random.Generator, batch_size: int) -> Iterator[list[str]]:
        """Draw random spellings.

        Args:
            rng: The source of randomness.
            batch_size: How many to put in each batch.

        Returns:
            Batches of valid spellings. They may go on without end, but where `n_architectures`
            is set and at most 500,000, they must cover the space and then end.
        """
        _refuse_sampling(self.name, "shuffled")

    def mutate(self, spelling: str, rng: np.random.Generator) -> str:
        """Make one random change to a spelling.

        Args:
            spelling: A valid spelling.
            rng: The source of randomness.

        Returns:
            The changed spelling. If it is not valid, searches skip it.
        """
        _refuse_sampling(self.name, "mutate")

    def crossover(self, first: str, second: str, rng: np.random.Generator) -> str:
        """Mix two spellings at random.

        Args:
            first: A valid spelling.
            second: Another.
            rng: The source of randomness.

        Returns:
            A spelling with parts of both. If it is not valid, searches skip it.
        """
        _refuse_sampling(self.name, "crossover")

    def neighbours(self, spelling: str, count: int, rng: np.random.Generator) -> list[str]:
        """Draw spellings that are a small edit away. By default, `mutate` makes each.

        Args:
            spelling: A valid spelling.
            count: How many.
            rng: The source of randomness.

        Returns:
            The spellings. They may repeat, or not be valid.
        """
        return [self.mutate(spelling, rng) for _ in range(count)]


def can_sample(space: Space) -> bool:
    """Whether its class says how to draw random spellings."""
    return type(space).shuffled is not Space.shuffled


def _refuse_sampling(space: str, method: str) -> NoReturn:
    raise NasrepoError(
        f"The space {space} cannot be sampled or searched this way, as its class has no "
        f"`{method}`. Define that, or work on listed architectures: a table to predict, or a "
        "dataset to search."
    )


def _graph_of(space: Notation, spelling: str) -> Graphs:
    """The unpruned graph of a diagram that has its operations on the vertices."""
    diagram = space.diagram(spelling)
    names, size = list(diagram.vertices), len(diagram.vertices)
    if size > MAX_VERTICES:
        raise ValueError(f"the cell has {size:,} vertices; the limit is {MAX_VERTICES}")
    codes = {name: code for code, name in enumerate(space.vocabulary) if code != ABSENT}
    codes |= dict.fromkeys(space.zeros, ABSENT)
    graph = Graphs.empty(1, size)
    for vertex, name in enumerate(names):
        if name is None or name not in codes:
            raise unknown_operation(str(name), space.name, space.operations)
        graph.operations[0, vertex] = codes[name]
    if any(np.count_nonzero(graph.operations == end) != 1 for end in (INPUT, OUTPUT)):
        raise ValueError(f"{quote(spelling)} must have one input and one output")
    for source, target, _ in diagram.edges:
        if not (0 <= source < size and 0 <= target < size):
            raise ValueError(f"the edge {source} -> {target} leaves the vertices 0 to {size - 1}")
        if graph.adjacency[0, source, target] == _MAX_PARALLEL_ARCS:
            raise ValueError(f"more than {_MAX_PARALLEL_ARCS} arcs join two vertices")
        graph.adjacency[0, source, target] += 1
    return graph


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


def is_valid(space: Notation, text: str) -> bool:
    try:
        space.parse([text])
    except SpellingError:
        return False
    return True


def unknown_operation(name: str, space: str, operations: Sequence[str]) -> ValueError:
    return ValueError(f"{quote(name)} is not a {space} operation ({', '.join(operations)})")
