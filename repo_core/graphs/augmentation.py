"""GIAug's relabellings: inputs and output stay, and the padded interior is permuted."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from math import factorial
from typing import Self

import numpy as np
import polars as pl

from nasrepo.repo_core.graph_batches import OUTPUT, Array, Graphs, rows_per_chunk
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.spaces import Notation

MAX_ENCODINGS = 5_000_000
MAX_PERMUTATIONS = 720
_ENCODINGS_PER_BATCH = 200_000
_FULL_ALLOWANCE_WIDTH = 8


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
        """The batches must be of one width, as the output stands last."""
        return cls(
            Graphs.concatenate([batch.graphs for batch in batches]),
            np.concatenate([batch.rows for batch in batches]),
            np.concatenate([batch.copies for batch in batches]),
        )


def padded(canonical: Graphs) -> Graphs:
    """GIAug's form: null vertices stand before the output, and parallel arcs count as one."""
    graphs = canonical.reordered(np.argsort(canonical.operations == OUTPUT, axis=1, kind="stable"))
    return Graphs(np.minimum(graphs.adjacency, 1), graphs.operations)


def cells(space: Notation, canonical: Graphs) -> list[Graphs]:
    """The parts of each architecture that GIAug encodes separately, in its padded form.

    All are `space.cell_width` wide, unless the batch has a larger cell than the standard one.
    """
    parts = space.split(canonical)
    width = max(part.width for part in parts)
    return [padded(part.widened(width)) for part in parts]


def random_orders(space: Notation, width: int, count: int, rng: np.random.Generator) -> Array:
    """[count, width]: relabellings of a padded cell, the first being the identity."""
    orders, interior = np.tile(np.arange(width), (count, 1)), slice(space.n_inputs, -1)
    orders[1:, interior] = rng.permuted(orders[1:, interior], axis=1)
    return orders


def n_permutations(width: int, n_inputs: int = 1) -> int:
    return factorial(width - n_inputs - 1)


def permutations_per_row(n_rows: int, width: int, n_inputs: int = 1) -> int:
    """How many permutations each of `n_rows` cells gets. Wider ones get fewer, to save memory."""
    allowance = MAX_ENCODINGS * min(_FULL_ALLOWANCE_WIDTH, width) ** 2 // width**2
    affordable = max(allowance // max(n_rows, 1), 1)
    return min(n_permutations(width, n_inputs), MAX_PERMUTATIONS, affordable)


def note_if_sampled(per_row: int, width: int, n_inputs: int = 1) -> None:
    if per_row < n_permutations(width, n_inputs):
        note(
            f"The {width - n_inputs - 1}! permutations of each row would make too many encodings, "
            f"so a seeded sample of {per_row:,} a row stands in."
        )


def note_sampling(space: Notation, n_rows: int) -> None:
    """Say so if `augment` takes only a sample for this many standard architectures."""
    per_row = permutations_per_row(n_rows * len(space.cell_names), space.cell_width, space.n_inputs)
    note_if_sampled(per_row, space.cell_width, space.n_inputs)


def share(space: Notation, parts: list[Graphs]) -> int:
    """How many permutations each row of `cells` gets."""
    return permutations_per_row(sum(map(len, parts)), parts[0].width, space.n_inputs)


def relabellings(
    space: Notation, graphs: Graphs, per_row: int, rng: np.random.Generator
) -> Iterator[tuple[Encodings, Array]]:
    """Batches of one padded cell's encodings, with the first permutation that gives each.

    They come by row and then by permutation. A sample always includes the identity.
    """
    width, fixed = graphs.width, range(space.n_inputs)
    every = None
    if n_permutations(width, len(fixed)) <= MAX_PERMUTATIONS:
        interiors = permutations(range(len(fixed), width - 1))
        every = np.array([(*fixed, *interior, width - 1) for interior in interiors])

    def orders_for(count: int) -> Array:
        if every is None:
            drawn = (random_orders(space, width, per_row, rng) for _ in range(count))
            return np.concatenate([each[np.lexsort(each.T[::-1])] for each in drawn])
        chosen = np.tile(np.arange(len(every)), (count, 1))
        if per_row < len(every):
            chosen[:, 1:] = rng.permuted(chosen[:, 1:], axis=1)
            chosen = np.sort(chosen[:, :per_row])
        return every[chosen.ravel()]

    drawn_a_row = per_row if every is None else len(every)
    step = max(min(_ENCODINGS_PER_BATCH, rows_per_chunk(width)) // drawn_a_row, 1)
    for start in range(0, len(graphs), step):
        batch = graphs[start : start + step]
        rows, orders = np.repeat(np.arange(len(batch)), per_row), orders_for(len(batch))
        relabelled = batch[rows].reordered(orders)
        first, copies = _distinct(rows, relabelled)
        yield Encodings(relabelled[first], start + rows[first], copies), orders[first]


def augment(space: Notation, canonical: Graphs, seed: int) -> list[Encodings]:
    """All of `relabellings` at once, for each of the space's `cells`."""
    parts, rng = cells(space, canonical), np.random.default_rng(seed)
    per_row = share(space, parts)
    return [
        Encodings.concatenate([batch for batch, _ in relabellings(space, part, per_row, rng)])
        for part in parts
    ]


def _distinct(rows: Array, graphs: Graphs) -> tuple[Array, Array]:
    """The first position of each row's distinct graphs, and how often each occurs."""
    arcs = np.packbits(graphs.adjacency.reshape(len(graphs), -1), axis=1)
    content = np.hstack([arcs, graphs.operations])
    words = np.pad(content, ((0, 0), (0, -content.shape[1] % 8))).view(np.uint64)
    frame = pl.DataFrame(words, orient="row").with_columns(row=rows)
    groups = frame.with_row_index().group_by(frame.columns).agg(pl.min("index"), pl.len())
    groups = groups.sort("index")
    return groups["index"].to_numpy(), groups["len"].to_numpy().astype(np.int64)
