"""A dataset's augmented encodings in the database."""

from dataclasses import dataclass
from math import factorial

import numpy as np
import polars as pl

from repo_core import augmentation, datasets
from repo_core.augmentation import Encodings
from repo_core.database import Database, Session
from repo_core.errors import NasrepoError, quote, require_at_least
from repo_core.graphs import Array, Graphs, map_rows, row_bytes
from repo_core.identity import canonical_graphs

_ZERO = np.uint8(ord("0"))


@dataclass(frozen=True)
class Augmentation:
    dataset: str
    rows: int
    permutations: int
    """For each row."""
    sampled: bool
    """Whether those are a sample of all permutations."""
    encodings: int
    """Distinct ones: the rows of the view."""


def materialize(database: Database, dataset: datasets.Dataset, seed: int | None) -> Augmentation:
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

    stored_seed, per_row, n_encodings = stored
    width = dataset.search_space.max_vertices
    sampled = per_row < factorial(width - 2)
    if sampled and seed not in (None, stored_seed):
        raise NasrepoError(
            f"The dataset {quote(dataset.name)} is already augmented with seed {stored_seed}. "
            "For another sample, create it again under a new name."
        )
    augmentation.note_if_sampled(per_row, width)
    return Augmentation(dataset.name, len(dataset.rows), per_row, sampled, n_encodings)


def read(session: Session, dataset: datasets.Dataset) -> Encodings:
    """The view's rows as arrays, in the order in which `augmentation.augment` makes them."""
    space, number = dataset.search_space, datasets.header(session, dataset.name).id
    columns = "spelling, permutation, adjacency, operations, copies"
    row_of = {spelling: row for row, spelling in enumerate(dataset.rows["spelling"])}
    width, batches, permutations = space.max_vertices, [], []
    for _, batch in session.stream(datasets.rows_of("augmented_encodings", columns, number)):
        spellings, orders, matrices, lists, copies = zip(*batch, strict=True)
        codes = {text: bytes(map(space.vocabulary.index, text.split(","))) for text in set(lists)}
        adjacency = np.frombuffer("".join(matrices).encode(), np.uint8) - _ZERO
        operations = np.frombuffer(b"".join(map(codes.__getitem__, lists)), np.uint8)
        graphs = Graphs(adjacency.reshape(-1, width, width), operations.reshape(-1, width))
        rows = np.fromiter(map(row_of.__getitem__, spellings), np.int64)
        batches.append(Encodings(graphs, rows, np.array(copies)))
        permutations.append(pl.Series(orders))
    found = Encodings.concatenate(batches)
    order = np.lexsort((pl.concat(permutations).rank("dense").to_numpy(), found.rows))
    return Encodings(found.graphs[order], found.rows[order], found.copies[order])


def _stored(session: Session, name: str) -> tuple[int, int, int] | None:
    found = session.execute(
        "SELECT seed, permutations, n_encodings FROM nr_augmentation WHERE dataset_id = :id",
        id=datasets.header(session, name).id,
    ).first()
    return found and (found.seed, found.permutations, found.n_encodings)


def _store(
    database: Database, session: Session, dataset: datasets.Dataset, graphs: Graphs, seed: int
) -> tuple[int, int, int]:
    number, vocabulary = (
        datasets.header(session, dataset.name).id,
        dataset.search_space.vocabulary,
    )
    lists: dict[bytes, int] = {}
    total = 0
    for batch, orders in augmentation.relabellings(graphs, seed):
        operations = row_bytes(batch.graphs.operations)
        rows = {
            "position": batch.rows,
            "permutation": map_rows(
                lambda order: ",".join(map(str, order)), orders.astype(np.uint8)
            ),
            "adjacency": _digits(batch.graphs.adjacency),
            "operation_list": [lists.setdefault(codes, len(lists)) for codes in operations],
            "copies": batch.copies,
        }
        session.append("nr_encoding", pl.DataFrame(rows).with_columns(dataset_id=number))
        total += len(batch.rows)
        database.progress("Augmenting", batch.rows[-1] + 1, len(graphs))

    names = [",".join(vocabulary[code] for code in codes) for codes in lists]
    named = pl.DataFrame({"names": names, "dataset_id": number}).with_row_index("number")
    session.append("nr_operation_list", named)
    per_row = augmentation.permutations_per_row(len(graphs), graphs.width)
    session.execute(
        "INSERT INTO nr_augmentation VALUES (:id, :seed, :per_row, :total)",
        id=number,
        seed=seed,
        per_row=per_row,
        total=total,
    )
    session.analyze("nr_encoding", "nr_operation_list")
    return seed, per_row, total


def _digits(adjacency: Array) -> pl.Series:
    return pl.Series(row_bytes(adjacency + _ZERO)).cast(pl.String)
