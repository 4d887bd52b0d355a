"""GIAug's relabellings: input and output stay, and the padded interior is permuted."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from math import factorial
from typing import Self

import numpy as np
import polars as pl

from repo_core.graphs import OUTPUT, Array, Graphs
from repo_core.progress import note
from repo_core.spaces import Space

MAX_ENCODINGS = 5_000_000
_ENCODINGS_A_BATCH = 200_000


@dataclass(frozen=True)
class Encodings:
    """The distinct relabellings of some graphs."""

    graphs: Graphs
    rows: Array
    """The index of the graph that each one relabels."""
    copies: Array
    """How many permutations give each one."""

    @classmethod
    def concatenate(cls, batches: list[Self]) -> Self:
        return cls(
            Graphs.concatenate([batch.graphs for batch in batches]),
            np.concatenate([batch.rows for batch in batches]),
            np.concatenate([batch.copies for batch in batches]),
        )


def padded(canonical: Graphs) -> Graphs:
    """GIAug's form: null vertices stand before the output, and parallel arcs count as one."""
    graphs = canonical.reordered(np.argsort(canonical.operations == OUTPUT, axis=1, kind="stable"))
    return Graphs(np.minimum(graphs.adjacency, 1), graphs.operations)


def cells(space: Space, canonical: Graphs) -> list[Graphs]:
    """The parts of each architecture that GIAug encodes separately, in its padded form."""
    return [padded(canonical)]


def random_orders(space: Space, width: int, count: int, rng: np.random.Generator) -> Array:
    """[count, width]: relabellings of a padded cell, the first being the identity."""
    orders = np.tile(np.arange(width), (count, 1))
    orders[1:, 1:-1] = rng.permuted(orders[1:, 1:-1], axis=1)
    return orders


def permutations_per_row(n_rows: int, width: int) -> int:
    return min(factorial(width - 2), max(MAX_ENCODINGS // max(n_rows, 1), 1))


def note_if_sampled(per_row: int, width: int) -> None:
    if per_row < factorial(width - 2):
        note(
            f"All {factorial(width - 2):,} permutations of each row would make more than "
            f"{MAX_ENCODINGS:,} encodings, so a seeded sample of {per_row:,} a row stands in."
        )


def relabellings(canonical: Graphs, seed: int) -> Iterator[tuple[Encodings, Array]]:
    """Batches of encodings, with the first permutation that gives each.

    They come by row and then by permutation. A sample always includes the identity.
    """
    graphs, width = padded(canonical), canonical.width
    per_row = permutations_per_row(len(graphs), width)
    every = np.array([(0, *inner, width - 1) for inner in permutations(range(1, width - 1))])
    rng = np.random.default_rng(seed)
    step = max(_ENCODINGS_A_BATCH // len(every), 1)
    for start in range(0, len(graphs), step):
        batch = graphs[start : start + step]
        chosen = np.tile(np.arange(len(every)), (len(batch), 1))
        if per_row < len(every):
            chosen[:, 1:] = rng.permuted(chosen[:, 1:], axis=1)
            chosen = np.sort(chosen[:, :per_row])
        rows, orders = np.repeat(np.arange(len(batch)), per_row), every[chosen.ravel()]
        relabelled = batch[rows].reordered(orders)
        first, copies = _distinct(rows, relabelled)
        yield Encodings(relabelled[first], start + rows[first], copies), orders[first]


def augment(space: Space, canonical: Graphs, seed: int) -> list[Encodings]:
    """All of `relabellings` at once, for each of the space's `cells`."""
    return [Encodings.concatenate([batch for batch, _ in relabellings(canonical, seed)])]


def _distinct(rows: Array, graphs: Graphs) -> tuple[Array, Array]:
    """Where each row's distinct graphs first stand, and how often they do."""
    arcs = np.packbits(graphs.adjacency.reshape(len(graphs), -1), axis=1)
    content = np.hstack([arcs, graphs.operations])
    words = np.pad(content, ((0, 0), (0, -content.shape[1] % 8))).view(np.uint64)
    frame = pl.DataFrame(words, orient="row").with_columns(row=rows)
    groups = frame.with_row_index().group_by(frame.columns).agg(pl.min("index"), pl.len())
    groups = groups.sort("index")
    return groups["index"].to_numpy(), groups["len"].to_numpy().astype(np.int64)
