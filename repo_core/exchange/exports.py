"""The rows behind an export, all from one snapshot of the repository."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import polars as pl

from nasrepo.repo_core.datasets import frozen_labels
from nasrepo.repo_core.db import catalog
from nasrepo.repo_core.db.database import Session, id_list
from nasrepo.repo_core.db.frames import frame_of
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.exchange import bundles, repository_source
from nasrepo.repo_core.exchange.cargo import read_headers
from nasrepo.repo_core.exchange.gathering import gather
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.queries import labels
from nasrepo.repo_core.queries.selection import Selection, narrowed
from nasrepo.repo_core.spaces import Spaces
from nasrepo.repo_core.store import Store

_KEYS_AT_ONCE = 500


@dataclass(frozen=True)
class Wanted:
    """What to export: a query's rows, a dataset, or else the selected results."""

    query: str | None
    dataset: str | None
    selection: Selection

    def __post_init__(self) -> None:
        if (self.query is not None) + (self.dataset is not None) + (
            not self.selection.is_empty
        ) > 1:
            raise NasrepoError("Export one of these: a query, a dataset or a selection of results.")
        if self.query is not None and not self.query.strip(" \t\r\n;"):
            raise NasrepoError("The query is empty. Try: SELECT * FROM results")


def write_bundle(store: Store, wanted: Wanted, file: IO[bytes]) -> int:
    """Write the wanted results as a bundle, and return the number of values in it."""
    with store.database.read() as session:
        source, is_whole = repository_source.RepositorySource(session), True
        if wanted.dataset is not None:
            source, is_whole = repository_source.of_dataset(session, wanted.dataset), False
        elif not wanted.selection.is_empty:
            source, is_whole = repository_source.of_selection(session, wanted.selection)
        headers = read_headers(source)
        headers["imports"] = headers["imports"].with_columns(pl.col("is_partial") | (not is_whole))
        is_lean = wanted.dataset is not None or not wanted.selection.is_empty
        cargo = gather(source, headers, store.progress, lean=is_lean)
    bundles.write(cargo, file, store.progress)
    return cargo.rows["values"].n_rows


@dataclass(frozen=True)
class Snapshot:
    """The queries that an export makes, all in one read transaction."""

    _session: Session

    def batches(self, wanted: Wanted) -> Iterator[pl.DataFrame]:
        """The wanted rows in one batch or more. A column's type may differ between batches."""
        if wanted.dataset is not None:
            query = _dataset_query(self._session, wanted.dataset)
        else:
            query = wanted.query or _selection_query(self._session, wanted.selection)
        return (frame_of([batch]) for batch in self._session.stream(query))

    def spaces(self) -> Spaces:
        return catalog.stored_spaces(self._session)

    def cells(self, spellings: pl.Series) -> pl.DataFrame:
        """These spellings in their order, each with its key and space."""
        schema = dict.fromkeys(("spelling", "key", "space"), pl.String)
        stored = self._session.frame(
            "SELECT spelling, key, space FROM spellings ORDER BY space", schema
        )
        found = spellings.to_frame("spelling").join(
            stored.unique("spelling", keep="first"),
            on="spelling",
            how="left",
            maintain_order="left",
        )
        for other in found.filter(pl.col("key").is_null())["spelling"]:
            raise NasrepoError(
                f"The column `spelling` has {quote(other)}, which is no stored spelling."
            )
        return found

    def graphs(
        self, keys: Sequence[str], progress: Progress
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """The rows of `vertices`, with their space, and of `edges`, for a few keys at a time."""
        for at in range(0, len(keys), _KEYS_AT_ONCE):
            progress("Writing graphs", at, len(keys))
            bound = {f"k{number}": key for number, key in enumerate(keys[at : at + _KEYS_AT_ONCE])}
            chosen = f"key IN ({', '.join(f':{name}' for name in bound)})"
            vertices = self._session.rows(
                f"""SELECT key, space, position, operation
                    FROM architectures JOIN vertices USING (key) WHERE {chosen} ORDER BY 1, 3""",
                **bound,
            )
            for other in set(bound.values()) - set(vertices["key"]):
                raise NasrepoError(f"The column `key` has {quote(other)}, which is no stored key.")
            edges = f"SELECT key, source, target, multiplicity FROM edges WHERE {chosen}"
            yield vertices, self._session.rows(f"{edges} ORDER BY 1, 2, 3", **bound)


@contextmanager
def snapshot(store: Store) -> Iterator[Snapshot]:
    with store.database.read() as session:
        yield Snapshot(session)


def _selection_query(session: Session, selection: Selection) -> str:
    """The rows of `results` that fit. Unlike a label, they may span protocols and metrics."""
    fits = narrowed(session, selection)
    chosen = " AND ".join(
        f"{kind}_id IN ({id_list(set(fits[f'{kind}_id']))})"
        for kind in ("space", "protocol", "lab", "metric")
    )
    columns = ", ".join(session.frame("SELECT * FROM results LIMIT 0").columns)
    return labels.results_query(columns, [chosen], selection.where) + " ORDER BY run_id, metric"


def _dataset_query(session: Session, name: str) -> str:
    number = frozen_labels.header(session, name)[0]
    return frozen_labels.rows_of("dataset_rows", "spelling, key, label", number) + " ORDER BY 2, 1"
