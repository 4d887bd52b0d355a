"""What can be done with cells alone, without a repository."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from nasrepo.repo_core.errors import NasrepoError, require_at_least
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.graphs.sampling import sample_space
from nasrepo.repo_core.spaces.resolving import SpaceLike, resolve_space

if TYPE_CHECKING:
    import networkx as nx


def key(arch: str, space: SpaceLike | None = None) -> str:
    """The key of a spelling's architecture."""
    return identify(resolve_space(space, arch), [arch]).keys[0]


def sample(space: SpaceLike, count: int = 10, *, seed: int = 0) -> pl.DataFrame:
    """The spelling and key of `count` different random architectures."""
    require_at_least(0, seed=seed)
    return sample_space(resolve_space(space), count, np.random.default_rng(seed))


def to_networkx(
    arch: str, space: SpaceLike | None = None, *, canonical: bool = False
) -> "nx.DiGraph":
    """A cell as written, or with `canonical` the pruned graph behind its key."""
    from nasrepo.repo_core.graphs import interchange

    convert = interchange.architecture_graph if canonical else interchange.spelling_graph
    return convert(resolve_space(space, arch), arch)


def from_networkx(graph: "nx.DiGraph", space: SpaceLike | None = None) -> str:
    """The spelling of a graph that has an `operation` on each vertex, or on each edge."""
    from nasrepo.repo_core.graphs import interchange

    space = space or graph.graph.get("space")
    if space is None:
        raise NasrepoError("Name the graph's space, as in from_networkx(graph, 'nasbench101').")
    return interchange.spelling_of(resolve_space(space), graph)
