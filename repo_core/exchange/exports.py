"""The rows behind an export."""

from collections.abc import Iterator, Sequence

import polars as pl

from nasrepo.repo_core.datasets import frozen_labels
from nasrepo.repo_core.db.database import Session, id_list
from nasrepo.repo_core.db.frames import frame_of
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.queries import labels
from nasrepo.repo_core.queries.selection import Selection, narrowed

_KEYS_AT_ONCE = 500


def selection_query(session: Session, selection: Selection) -> str:
    """The rows of `results` that fit. Unlike a label, they may span protocols and metrics."""
    fits = narrowed(session, selection)
    chosen = " AND ".join(
        f"{kind}_id IN ({id_list(set(fits[f'{kind}_id']))})"
        for kind in ("space", "protocol", "lab", "metric")
    )
    columns = ", ".join(session.frame("SELECT * FROM results LIMIT 0").columns)
    return labels.results_query(columns, [chosen], selection.where) + " ORDER BY run_id, metric"


def dataset_query(session: Session, name: str) -> str:
    number = frozen_labels.header(session, name)[0]
    return frozen_labels.rows_of("dataset_rows", "spelling, key, label", number) + " ORDER BY 2, 1"


def batches(session: Session, query: str) -> Iterator[pl.DataFrame]:
    """At least one, though it may be empty. A column's type may differ between them."""
    return (frame_of([batch]) for batch in session.stream(query))


def cells(session: Session, spellings: pl.Series) -> pl.DataFrame:
    """These spellings in their order, each with its key and space."""
    schema = dict.fromkeys(("spelling", "key", "space"), pl.String)
    stored = session.frame("SELECT spelling, key, space FROM spellings ORDER BY space", schema)
    found = spellings.to_frame("spelling").join(
        stored.unique("spelling", keep="first"), on="spelling", how="left", maintain_order="left"
    )
    for other in found.filter(pl.col("key").is_null())["spelling"]:
        raise NasrepoError(
            f"The column `spelling` has {quote(other)}, which is no stored spelling."
        )
    return found


def graphs(
    session: Session, keys: Sequence[str], progress: Progress
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """The rows of `vertices`, with their space, and of `edges`, for a few keys at a time."""
    for at in range(0, len(keys), _KEYS_AT_ONCE):
        progress("Writing graphs", at, len(keys))
        bound = {f"k{number}": key for number, key in enumerate(keys[at : at + _KEYS_AT_ONCE])}
        chosen = f"key IN ({', '.join(f':{name}' for name in bound)})"
        vertices = session.rows(
            f"""SELECT key, space, position, operation
                FROM architectures JOIN vertices USING (key) WHERE {chosen} ORDER BY 1, 3""",
            **bound,
        )
        for other in set(bound.values()) - set(vertices["key"]):
            raise NasrepoError(f"The column `key` has {quote(other)}, which is no stored key.")
        edges = f"SELECT key, source, target, multiplicity FROM edges WHERE {chosen}"
        yield vertices, session.rows(f"{edges} ORDER BY 1, 2, 3", **bound)
