"""What differs between the supported databases."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

import polars as pl
from sqlalchemy import Connection, Engine

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.progress import Progress

Rows = Sequence[Sequence[Any]]
Batches = Iterator[tuple[list[str], Rows]]
FETCH_SIZE = 50_000
WAITING = "Waiting for other writers"


class NotARepositoryError(NasrepoError):
    """The file holds something else."""


class Backend(Protocol):
    name: str
    """The location as messages give it, without any password."""
    driver_error: type[Exception]
    is_server: bool
    placeholder: str
    """What stands before the number of a bound value in a query."""

    def engine(self, *, create: bool) -> Engine:
        """Connections that leave it to `begin_read` and `begin_write` to start transactions."""

    def is_missing(self) -> bool:
        """Whether connecting would have to create something."""

    def check_vacant(self, connection: Connection) -> None:
        """Refuse a database that has no repository and should not be given one."""

    def begin_read(self, connection: Connection) -> AbstractContextManager[None]:
        """Start a snapshot in which the database refuses every change."""

    def begin_write(self, connection: Connection, progress: Progress) -> None:
        """Start a transaction, once all other writers have finished."""

    def stream(
        self, connection: Connection, query: str, size: int, values: Sequence[Any]
    ) -> Batches:
        """Run one query; yield its column names with each batch of rows, at least once."""

    def append(self, connection: Connection, table: str, rows: pl.DataFrame) -> None:
        """Add many rows, the fastest way there is."""

    def analyze(self, connection: Connection, tables: Sequence[str]) -> None:
        """Refresh the planner's statistics."""

    def back_up(self, label: str) -> Path | None:
        """Copy the repository, where it is a file. Call it while holding the write lock."""

    def explain(self, error: Exception) -> BaseException:
        """The error to raise in place of the driver's."""


def fetch_batches(cursor: Any, size: int) -> Batches:
    """`Backend.stream` for a cursor that has run its query."""
    names = [column[0] for column in cursor.description or ()]
    yield names, cursor.fetchmany(size)
    while rows := cursor.fetchmany(size):
        yield names, rows
