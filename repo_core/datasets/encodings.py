"""A dataset's augmented encodings in the database."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

import numpy as np
import polars as pl

from nasrepo.repo_core.datasets import frozen_labels
from nasrepo.repo_core.db.database import Database, Session
from nasrepo.repo_core.errors import NasrepoError, quote, require_at_least
from nasrepo.repo_core.graph_batches import Array, Graphs, map_rows, row_bytes
from nasrepo.repo_core.graphs import augmentation
from nasrepo.repo_core.graphs.augmentation import Encodings
from nasrepo.repo_core.graphs.identity import canonical_graphs

_ZERO = np.uint8(ord("0"))


@dataclass(frozen=True)
class Augmentation:
    """What `Repository.augment` stored in the view `augmented_encodings`.

    Attributes:
        dataset: The dataset's name.
        rows: Its number of rows.
        permutations: How many relabellings were made of each cell of each row.
        sampled: Whether those are only a sample of all the possible ones.
        encodings: How many distinct encodings they gave. The view has a row for each.
    """

    dataset: str
    rows: int
    permutations: int
    sampled: bool
    encodings: int


def materialize(
    database: Database, dataset: frozen_labels.Dataset, seed: int | None
) -> Augmentation:
    """Fill `augmented_encodings` for a dataset, unless that has been done."""
    require_at_least(0, seed=seed)
    with database.read() as session:
        stored = _stored(session, dataset.name)
    if stored is None:
        graphs = canonical_graphs(dataset.search_space, dataset.rows["spelling"].to_list())
        with database.write() as session:
            stored = _stored(session, dataset.name) or _store(
                database, session, dataset, graphs, seed or 0
            )

    stored_seed, per_row, n_encodings, width = stored
    n_inputs = dataset.search_space.n_inputs
    sampled = per_row < augmentation.n_permutations(width, n_inputs)
    if sampled and seed not in (None, stored_seed):
        raise NasrepoError(
            f"The dataset {quote(dataset.name)} is already augmented with seed {stored_seed}. "
            "For another sample, create it again under a new name."
        )
    augmentation.note_if_sampled(per_row, width, n_inputs)
    return Augmentation(dataset.name, len(dataset.rows), per_row, sampled, n_encodings)


def read(session: Session, dataset: frozen_labels.Dataset, cell: str) -> Encodings:
    """One cell's rows of the view, in the order in which `augmentation.augment` makes them."""
    space, number = dataset.search_space, frozen_labels.header(session, dataset.name).id
    columns = "spelling, permutation, adjacency, operations, copies"
    row_of = {spelling: row for row, spelling in enumerate(dataset.rows["spelling"])}
    query = f"{frozen_labels.rows_of('augmented_encodings', columns, number)} AND cell = '{cell}'"
    batches, permutations = [], []
    for _, batch in session.stream(query):
        spellings, orders, matrices, lists, copies = zip(*batch, strict=True)
        width = isqrt(len(matrices[0]))
        codes = {text: bytes(map(space.vocabulary.index, text.split(","))) for text in set(lists)}
        adjacency = np.frombuffer("".join(matrices).encode(), np.uint8) - _ZERO
        operations = np.frombuffer(b"".join(map(codes.__getitem__, lists)), np.uint8)
        graphs = Graphs(adjacency.reshape(-1, width, width), operations.reshape(-1, width))
        rows = np.fromiter(map(row_of.__getitem__, spellings), np.int64)
        batches.append(Encodings(graphs, rows, np.array(copies)))
        permutations.append(_numbers(orders, width))
    found = Encodings.concatenate(batches)
    order = np.lexsort((*np.concatenate(permutations).T[::-1], found.rows))
    return Encodings(found.graphs[order], found.rows[order], found.copies[order])


def _numbers(permutations: Sequence[str], width: int) -> Array:
    return pl.Series(permutations).str.split(",").cast(pl.Array(pl.UInt8, width)).to_numpy()


def _stored(session: Session, name: str) -> tuple[int, int, int, int] | None:
    """The stored augmentation's seed, permutations per row, number of encodings and width."""
    found = session.execute(
        """SELECT seed, permutations, n_encodings,
                  (SELECT length(adjacency) FROM nr_encoding WHERE dataset_id = :id LIMIT 1) AS area
           FROM nr_augmentation WHERE dataset_id = :id""",
        id=frozen_labels.header(session, name).id,
    ).first()
    return found and (found.seed, found.permutations, found.n_encodings, isqrt(found.area))


def _store(
    database: Database, session: Session, dataset: frozen_labels.Dataset, graphs: Graphs, seed: int
) -> tuple[int, int, int, int]:
    number, space = frozen_labels.header(session, dataset.name).id, dataset.search_space
    parts, rng = augmentation.cells(space, graphs), np.random.default_rng(seed)
    per_row = augmentation.share(space, parts)
    lists: dict[bytes, int] = {}
    total = 0
    for done, (cell, part) in enumerate(zip(space.cell_names, parts, strict=True)):
        for batch, orders in augmentation.relabellings(space, part, per_row, rng):
            rows = _rows(batch, orders, lists).with_columns(dataset_id=number, cell=pl.lit(cell))
            session.append("nr_encoding", rows)
            total += len(rows)
            reached = done * len(part) + batch.rows[-1] + 1
            database.progress("Augmenting", reached, len(parts) * len(part))

    names = [",".join(space.vocabulary[code] for code in codes) for codes in lists]
    named = pl.DataFrame({"names": names, "dataset_id": number}).with_row_index("number")
    session.append("nr_operation_list", named)
    session.execute(
        "INSERT INTO nr_augmentation VALUES (:id, :seed, :per_row, :total)",
        id=number,
        seed=seed,
        per_row=per_row,
        total=total,
    )
    session.analyze("nr_encoding", "nr_operation_list")
    return seed, per_row, total, parts[0].width


def _rows(batch: Encodings, orders: Array, lists: dict[bytes, int]) -> pl.DataFrame:
    """Rows of `nr_encoding`. Operation lists that are new get their number in `lists`."""
    operations = row_bytes(batch.graphs.operations)
    rows = {
        "position": batch.rows,
        "permutation": map_rows(lambda order: ",".join(map(str, order)), orders.astype(np.uint8)),
        "adjacency": pl.Series(row_bytes(batch.graphs.adjacency + _ZERO)).cast(pl.String),
        "operation_list": [lists.setdefault(codes, len(lists)) for codes in operations],
        "copies": batch.copies,
    }
    return pl.DataFrame(rows)
