"""The stored architectures of a space, as batches of graphs."""

from collections.abc import Iterable, Iterator

import polars as pl

from nasrepo.repo_core.db.database import Session, id_list
from nasrepo.repo_core.db.frames import frame_of
from nasrepo.repo_core.graph_batches import Array, Graphs, rows_per_chunk
from nasrepo.repo_core.graphs.structure import unpacked
from nasrepo.repo_core.spaces import Space

_PACKED = {"id": pl.Int64, "operations": pl.String, "edges": pl.String}


def batches(
    session: Session, space: Space, architectures: Iterable[int] | None = None
) -> Iterator[tuple[Array, Graphs]]:
    """The ids and canonical graphs of all its architectures, or of those with the given ids."""
    number = session.execute("SELECT id FROM nr_space WHERE name = :name", name=space.name).scalar()
    query = f"SELECT {', '.join(_PACKED)} FROM nr_architecture WHERE space_id = {number or 'NULL'}"
    if architectures is not None:
        query += f" AND id IN ({id_list(architectures)})"
    for batch in session.stream(query):
        rows = frame_of([batch], _PACKED)
        width = rows["operations"].str.len_chars().to_numpy().max(initial=2)
        for part in rows.iter_slices(rows_per_chunk(int(width))):
            yield part["id"].to_numpy(), unpacked(part["operations"], part["edges"])


def operation_of(space: Space) -> list[str | None]:
    """For each code, the operation that a spelling names; None for ends, sums and padding."""
    names = (name.partition("@stage")[0] for name in space.vocabulary)
    return [name if name in space.operations else None for name in names]
