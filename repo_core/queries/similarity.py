"""The stored architectures that are most like a given one.

A graph is taken as the bag of its chains of one, two and three vertices, each named by its
operations. Similarity is the size of two bags' intersection over that of their union.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nasrepo.repo_core.db.database import Session, id_list
from nasrepo.repo_core.graph_batches import ABSENT, Array, Graphs
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.graphs.sampling import leanest_twins
from nasrepo.repo_core.queries import labels, stored_graphs
from nasrepo.repo_core.queries.selection import Scope
from nasrepo.repo_core.spaces import Space

_CELL = {"id": pl.Int64, "key": pl.String, "spelling": pl.String}
_MAX_CANDIDATES = 50_000


def nearest(
    session: Session, space: Space, spelling: str, count: int, scope: Scope | None
) -> pl.DataFrame:
    """similarity, key, spelling and change. With a scope, only labelled ones, and their value."""
    given = identify(space, [spelling])
    stored = pl.concat(
        [
            pl.DataFrame(schema={"id": pl.Int64, "similarity": pl.Float64}),
            *(
                pl.DataFrame({"id": ids, "similarity": similarity(given.graphs, graphs)})
                for ids, graphs in stored_graphs.batches(session, space)
            ),
        ]
    )
    for near in _ever_more(stored, count + 1):
        cells = _cells(session, space, near["id"], scope).filter(pl.col("key") != given.keys[0])
        if len(cells) >= count:
            break
    best = near.join(cells, on="id").sort(-pl.col("similarity"), "key").head(count)
    changes = _changes(space, given.graphs, identify(space, best["spelling"].to_list()).graphs)
    return best.drop("id").with_columns(change=pl.Series(changes, dtype=pl.String))


def similarity(one: Graphs, others: Graphs) -> Array:
    """From 0 to 1 for each of `others`, whatever the order of the vertices."""
    codes = np.unique(one.operations[one.operations != ABSENT])
    *own, own_size = _bags(one, codes)
    vertices, before, after, size = _bags(others, codes)
    pairs = np.einsum("avg,bvg->ab", own[1], own[0])
    triples = np.einsum("avg,bvg,cvg->abc", own[1], own[0], own[2])
    shared = np.minimum(vertices.sum(axis=1), own[0].sum(axis=1)).sum(axis=0)
    for first, second in np.argwhere(pairs):
        arrivals = before[first] * vertices[second]
        shared += np.minimum(arrivals.sum(axis=0), pairs[first, second])
        for third in np.flatnonzero(triples[first, second]):
            chains = (arrivals * after[third]).sum(axis=0)
            shared += np.minimum(chains, triples[first, second, third])
    return shared.astype(np.float64) / (size + own_size - shared)


def _bags(graphs: Graphs, codes: Array) -> tuple[Array, Array, Array, Array]:
    """Count what the graphs' chains are made of, and how many chains each graph has.

    The first three arrays are indexed by code, vertex and graph: whether the vertex has that code,
    its arcs from vertices with that code, and its arcs to them.
    """
    arcs = graphs.adjacency.astype(np.float32)
    is_code = (graphs.operations[:, :, None] == codes).astype(np.float32)
    before, after = arcs.transpose(0, 2, 1) @ is_code, arcs @ is_code
    entering, leaving = np.einsum("guv->gv", arcs), np.einsum("guv->gu", arcs)
    size = graphs.n_vertices + np.einsum("gv,gv->g", entering, 1 + leaving)
    is_code, before, after = (np.ascontiguousarray(each.T) for each in (is_code, before, after))
    return is_code, before, after, size


def _ever_more(stored: pl.DataFrame, count: int) -> Iterator[pl.DataFrame]:
    """Yield growing sets of the nearest rows, ties included so that ids do not decide."""
    while count < min(len(stored), _MAX_CANDIDATES):
        yield stored.filter(pl.col("similarity") >= pl.col("similarity").top_k(count).min())
        count *= 20
    yield stored


def _cells(session: Session, space: Space, ids: pl.Series, scope: Scope | None) -> pl.DataFrame:
    query = f"""
        SELECT a.id, a.key, s.text AS spelling FROM nr_architecture a
        JOIN nr_spelling s ON s.architecture_id = a.id WHERE a.id IN ({id_list(ids)})"""
    cells = session.frame(query, _CELL)
    if scope is None:
        return leanest_twins(space, cells)
    spellings = labels.per_spelling(labels.read_values(session, scope, ids))
    pooled = labels.per_architecture(scope, spellings)["key", "spelling", "value", "runs"]
    return pooled.join(cells["id", "key"].unique(), on="key")


def _changes(space: Space, one: Graphs, others: Graphs) -> list[str]:
    """The operations and arcs that each has more or fewer of."""
    names = stored_graphs.operation_of(space)
    operations = list(dict.fromkeys(filter(None, names)))
    is_named = np.array([[name == each for each in operations] for name in names])

    def counts(graphs: Graphs) -> Array:
        arcs = graphs.adjacency.sum(axis=(1, 2), dtype=np.int64)
        return np.column_stack([is_named[graphs.operations].sum(axis=1), arcs])

    return [
        ", ".join(
            f"{name} {more:+}"
            for name, more in zip([*operations, "arcs"], row, strict=True)
            if more
        )
        or "rearranged"
        for row in (counts(others) - counts(one)).tolist()
    ]
