"""The public calls on spaces and their architectures that need no repository."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from nasrepo.repo_core.arguments import Arch, PathLike, arch_text
from nasrepo.repo_core.errors import NasrepoError, quote, require_at_least
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.graphs.sampling import sample_space
from nasrepo.repo_core.spaces import Space, plug_ins
from nasrepo.repo_core.spaces.resolving import SpaceLike, is_name, require_free_name, resolve_space

if TYPE_CHECKING:
    import networkx as nx


def key(arch: Arch, space: SpaceLike | None = None) -> str:
    """Compute the key of an architecture. All of its spellings have the same one.

    Args:
        arch: A spelling, or a DARTS `Genotype`.
        space: A space's name, its TOML file, or a `Space`. By default the notation tells.

    Returns:
        32 hexadecimal digits.

    Raises:
        SpellingError: `arch` is not a valid architecture of the space.
        NotFoundError: There is no such space.

    Example:
        >>> nasrepo.key(CELL) == nasrepo.key(TWIN)
        True
    """
    text = arch_text(arch)
    return identify(resolve_space(space, text), [text]).keys[0]


def sample(space: SpaceLike, count: int = 10, *, seed: int = 0) -> pl.DataFrame:
    """Draw different random architectures from a space.

    Args:
        space: A space's name, its TOML file, or a `Space`.
        count: How many.
        seed: The random seed.

    Returns:
        spelling and key.

    Raises:
        NotFoundError: There is no such space.
        NasrepoError: The space has fewer architectures than `count`.

    Example:
        >>> nasrepo.sample("nasbench101", 3).shape
        (3, 2)
    """
    require_at_least(0, seed=seed)
    return sample_space(resolve_space(space), count, np.random.default_rng(seed))


def to_networkx(
    arch: Arch, space: SpaceLike | None = None, *, canonical: bool = False
) -> "nx.DiGraph":
    """Convert an architecture to a NetworkX graph.

    Args:
        arch: A spelling, or a DARTS `Genotype`.
        space: A space's name, its TOML file, or a `Space`. By default the notation tells.
        canonical: Give the pruned graph that the key is made from, not the cell as written.

    Returns:
        A directed graph with an `operation` on each vertex or on each edge, as the space writes
        them. A canonical graph has them on its vertices, and a `multiplicity` on its edges.

    Raises:
        SpellingError: `arch` is not a valid architecture of the space.

    Example:
        >>> list(nasrepo.to_networkx(CELL, canonical=True).nodes(data="operation"))
        [(0, 'input'), (1, 'nor_conv_3x3'), (2, 'output')]
    """
    from nasrepo.repo_core.graphs import interchange

    convert = interchange.architecture_graph if canonical else interchange.spelling_graph
    text = arch_text(arch)
    return convert(resolve_space(space, text), text)


def from_networkx(graph: "nx.DiGraph", space: SpaceLike | None = None) -> str:
    """Write a NetworkX graph as a spelling.

    Args:
        graph: A directed graph with an `operation` on each vertex, or on each edge.
        space: A space's name, its TOML file, or a `Space`. By default it is
            `graph.graph["space"]`, which `to_networkx` sets.

    Returns:
        A spelling of that space.

    Raises:
        NasrepoError: The space has no such cell.

    Example:
        >>> nasrepo.from_networkx(nasrepo.to_networkx(CELL)) == CELL
        True
    """
    from nasrepo.repo_core.graphs import interchange

    space = space or graph.graph.get("space")
    if space is None:
        raise NasrepoError("Name the graph's space, as in from_networkx(graph, 'nasbench101').")
    return interchange.spelling_of(resolve_space(space), graph)


def register_space(space: Space | type[Space] | PathLike) -> Space:
    """Let this program use a space of its own by name, with or without a repository.

    A repository stores the space with its first results, but never a class's code. So register a
    class again in each program that reads its spellings.

    Args:
        space: A subclass of `Space`, an instance of one, or a TOML file.

    Returns:
        The space.

    Raises:
        NasrepoError: It is incomplete, or has a built-in space's name.

    Example:
        >>> class Pair(nasrepo.Space):
        ...     name, operations, max_vertices = "pair", ("conv", "pool"), 4
        ...     def diagram(self, spelling):
        ...         first, second = spelling.split("&")
        ...         arcs = [(0, 1, None), (0, 2, None), (1, 3, None), (2, 3, None)]
        ...         return nasrepo.Diagram(["input", first, second, "output"], arcs)
        >>> nasrepo.register_space(Pair).name
        'pair'
        >>> nasrepo.key("conv&pool", "pair") == nasrepo.key("pool&conv", "pair")
        True
    """
    if is_name(space):
        raise NasrepoError(f"{quote(space)} is not a nasrepo.Space or a TOML file.")
    found = resolve_space(space)
    require_free_name(found.name)
    plug_ins.REGISTERED[found.name] = found
    return found
