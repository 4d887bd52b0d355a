"""A repository in a SQLite file.

It keeps SQLite's rollback journal: WAL corrupts files on the network mounts of clusters.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, cast

import polars as pl
from sqlalchemy import Connection, Engine, NullPool, create_engine

from nasrepo.repo_core.db.backends.base import WAITING, Batches, NotARepositoryError, fetch_batches
from nasrepo.repo_core.errors import NasrepoError, NotAllowedError
from nasrepo.repo_core.progress import Progress, silent

_OLDEST_VERSION = (3, 35, 0)  # the views use MATERIALIZED and sqrt
_PATIENCE_SECONDS = 1800
_CACHE_KIB = 64 * 1024
_PAGE_BYTES = 16384
_MAX_PARAMETERS = 999
_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_DESCRIBING = {"table_info", "table_xinfo", "table_list", "index_list", "index_info"}
_CHECKING = {"integrity_check", "foreign_key_check"}


class Sqlite:
    driver_error: type[Exception] = sqlite3.Error
    is_server = False
    placeholder = "?"

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.path = path.expanduser().absolute()

    def engine(self, *, create: bool) -> Engine:
        return create_engine("sqlite://", creator=lambda: self._open(create), poolclass=NullPool)

    def _open(self, create: bool) -> sqlite3.Connection:
        # An older one cannot parse the schema, and would call the file malformed.
        if sqlite3.sqlite_version_info < _OLDEST_VERSION:
            found, needed = (
                ".".join(map(str, each)) for each in (sqlite3.sqlite_version_info, _OLDEST_VERSION)
            )
            raise NasrepoError(
                f"This Python has SQLite {found}, but nasrepo needs {needed} or later. "
                "Use a Python with a newer one, such as conda's, or a postgresql:// repository."
            )
        if not self.path.parent.is_dir():
            raise NasrepoError(f"{self.name} cannot be created: its folder does not exist.")
        # Readers ask for `rw` too: only then can they roll back what a killed writer left.
        uri = f"{self.path.as_uri()}?mode={'rwc' if create else 'rw'}"
        raw = sqlite3.connect(uri, uri=True, isolation_level=None)
        try:
            raw.execute(f"PRAGMA page_size = {_PAGE_BYTES}")  # of a new file
            _when_free(raw, "PRAGMA synchronous = FULL")
            _when_free(raw, f"PRAGMA cache_size = -{_CACHE_KIB}")
            raw.execute("PRAGMA foreign_keys = ON")
        except BaseException:
            raw.close()
            raise
        # Python sees Ctrl-C only while it runs, so let it run during long statements.
        raw.set_progress_handler(lambda: 0, 1_000_000)
        return raw

    def is_missing(self) -> bool:
        if self.path.is_dir():
            raise NasrepoError(f"{self.name} is a folder, not a repository. Name a file in it.")
        return not self.path.exists()

    def check_vacant(self, connection: Connection) -> None:
        # SQLite takes a file of one byte for an empty database.
        used = connection.exec_driver_sql("SELECT 1 FROM main.sqlite_master").first()
        if used or self.path.stat().st_size == 1:
            raise self._not_a_repository()

    @contextmanager
    def begin_read(self, connection: Connection) -> Iterator[None]:
        raw = _raw(connection)
        raw.execute("PRAGMA query_only = ON")
        raw.execute("BEGIN")
        _when_free(raw, "SELECT count(*) FROM sqlite_master")
        # `query_only` alone would allow ATTACH, VACUUM INTO and switching itself off.
        raw.set_authorizer(_allow_reading)
        try:
            yield
        finally:
            if not connection.invalidated:
                raw.set_authorizer(None)

    def begin_write(self, connection: Connection, progress: Progress) -> None:
        _when_free(_raw(connection), "BEGIN IMMEDIATE", progress)

    def stream(
        self, connection: Connection, query: str, size: int, values: Sequence[Any]
    ) -> Batches:
        yield from fetch_batches(_raw(connection).execute(query, values), size)

    def append(self, connection: Connection, table: str, rows: pl.DataFrame) -> None:
        def insert(n_rows: int) -> str:
            slots = ", ".join([f"({', '.join('?' * rows.width)})"] * n_rows)
            return f"INSERT INTO {table} ({', '.join(rows.columns)}) VALUES {slots}"

        # sqlite3 binds a bool through its slow search for an adapter.
        rows = rows.cast({pl.Boolean: pl.Int8})
        # Many rows a statement: most of the time goes to starting each one.
        group = _MAX_PARAMETERS // rows.width
        for part in rows.iter_slices(200 * group):
            flat: list[Any] = [None] * (len(part) * rows.width)
            for at, column in enumerate(part):
                flat[at :: rows.width] = column.to_list()
            whole, rest = divmod(len(part), group)
            size = group * rows.width
            groups = (flat[at * size : (at + 1) * size] for at in range(whole))
            _raw(connection).executemany(insert(group), groups)
            if rest:
                _raw(connection).execute(insert(rest), flat[whole * size :])

    def analyze(self, connection: Connection, tables: Sequence[str]) -> None:
        """Do nothing. Every join follows a unique index, which SQLite finds without statistics."""

    def back_up(self, label: str) -> Path:
        names = (f"{self.path.name}.{label}{f'.{n}' if n else ''}.bak" for n in count())
        copy = next(path for path in map(self.path.with_name, names) if not path.exists())
        copy.touch(self.path.stat().st_mode)
        with closing(self._open(create=False)) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
        return copy

    def explain(self, error: Exception) -> BaseException:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_INTERRUPT:
            return KeyboardInterrupt()
        if code == sqlite3.SQLITE_NOTADB:
            return self._not_a_repository()
        if code == sqlite3.SQLITE_AUTH or str(error) == "not authorized":
            return NasrepoError("Queries are read-only, and the database refused this one.")
        if code == sqlite3.SQLITE_CORRUPT:
            return NasrepoError(f"{self.name} is damaged or cut short ({error}). Restore a copy.")
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            return NotAllowedError(f"{self.name}: {error}. Check its and its folder's permissions.")
        if code == sqlite3.SQLITE_FULL:
            return NasrepoError(
                f"The disk of {self.name}, or of $TMPDIR, is full. Nothing was changed."
            )
        if code == sqlite3.SQLITE_IOERR:
            return NasrepoError(
                f"{self.name}, or a file in $TMPDIR, could not be written or read "
                f"({getattr(error, 'sqlite_errorname', error)}). The quota may be full, or the "
                "disk or its mount may have failed. No write is left half done."
            )
        return NasrepoError(f"{self.name}: {str(error).rstrip('.')}.")

    def _not_a_repository(self) -> NasrepoError:
        return NotARepositoryError(
            f"{self.name} is not a nasrepo repository. Name one, or a new file, with --db."
        )


def _raw(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def _when_free(raw: sqlite3.Connection, statement: str, progress: Progress = silent) -> None:
    """Wait for a lock in short tries, since Ctrl-C cannot interrupt SQLite's own waiting."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    raw.execute("PRAGMA busy_timeout = 250")
    while True:
        try:
            raw.execute(statement).fetchall()
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            progress(WAITING, 0, 1)
    raw.execute(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000}")


def _allow_reading(action: int, subject: str | None, *_: Any) -> int:
    allowed = (
        action in _READING
        or (action == sqlite3.SQLITE_PRAGMA and str(subject).lower() in _DESCRIBING | _CHECKING)
        # Asked on the first use of a table-valued function, though nothing is written.
        or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
