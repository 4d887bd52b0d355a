"""Transactions: the one place that commits, rolls back and translates database errors."""

import getpass
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import polars as pl
from sqlalchemy import Connection, Engine, Table, insert, select, text
from sqlalchemy.exc import DBAPIError

from nasrepo.repo_core.db import privileges, tables, versions
from nasrepo.repo_core.db.backends import backend_for
from nasrepo.repo_core.db.backends.base import FETCH_SIZE, Backend, Batches
from nasrepo.repo_core.db.frames import frame_of
from nasrepo.repo_core.db.parameters import bind
from nasrepo.repo_core.errors import NoRepositoryError, NotAllowedError, quote
from nasrepo.repo_core.progress import Progress, silent


@dataclass(frozen=True)
class Session:
    """An open connection, with the few ways in which the program uses one."""

    connection: Connection
    backend: Backend

    def execute(self, statement: str, **parameters: Any) -> Any:
        return self.connection.execute(text(statement), parameters)

    def stream(self, query: str, size: int = FETCH_SIZE, values: Sequence[Any] = ()) -> Batches:
        """Batches of rows. The text goes to the database as it is, so it may hold users' SQL."""
        return self.backend.stream(self.connection, query, size, values)

    def frame(
        self,
        query: str,
        schema: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
    ) -> pl.DataFrame:
        """All rows of such a query. With `parameters`, each `:name` in it is bound."""
        values: list[Any] = []
        if parameters is not None:
            query, values = bind(query, parameters, self.backend.placeholder)
        return frame_of(self.stream(query, values=values), schema)

    def rows(self, query: str, **parameters: Any) -> pl.DataFrame:
        """The few rows of a query with bound parameters."""
        result = self.execute(query, **parameters)
        return frame_of([(list(result.keys()), result.all())])

    def append(self, table: str, rows: pl.DataFrame) -> None:
        self.backend.append(self.connection, table, rows)

    def analyze(self, *names: str) -> None:
        self.backend.analyze(self.connection, names)

    def insert(self, table: Table, **values: Any) -> int:
        """Add a row, signed if its table takes that, and return its id."""
        if "created_at" in table.c:
            values = signature() | values
        statement = insert(table).values(values)
        return cast(Any, self.connection.execute(statement).inserted_primary_key)[0]

    def id_of(self, table: Table, name: str, **values: Any) -> int:
        """The id of a named row, added if need be. Writers take turns, so none can race."""
        found = self.connection.scalar(select(table.c.id).where(table.c.name == name))
        return self.insert(table, name=name, **values) if found is None else found

    def log(self, action: str, subject: str, detail: str = "") -> None:
        """Add an event to the log, for an action that leaves no row with an author and a time."""
        self.insert(tables.event, action=action, subject=subject, detail=detail)

    def require_own(self, labs: Collection[str], remedy: str = "") -> None:
        """Refuse a write for other labs with a clear message, before the server refuses it."""
        query = "SELECT * FROM nr_login_lab WHERE login = current_user AND role <> 'curator'"
        own = self.execute(query).first() if self.backend.is_server else None
        if own and own.role != "lab":
            raise NotAllowedError(f"The login {own.login} is read-only.")
        if own and (others := sorted(set(labs) - {own.lab})):
            raise NotAllowedError(
                f"The login {own.login} writes only for the lab {quote(own.lab)}, not for "
                f"{', '.join(map(quote, others))}. That takes a curator.{remedy}"
            )


@dataclass(frozen=True)
class Upgrade:
    """What `Repository.upgrade` did.

    Attributes:
        before: The schema's earlier version, or None if the repository was created.
        after: Its version now.
        backup: The copy that was made of a SQLite file, if it had to change.
    """

    before: str | None
    after: str
    backup: Path | None


class Database:
    def __init__(self, backend: Backend, progress: Progress = silent) -> None:
        self.backend = backend
        self.progress = progress

    @cached_property
    def _reader(self) -> Engine:
        return self.backend.engine(create=False)

    @cached_property
    def _writer(self) -> Engine:
        return self.backend.engine(create=True)

    @contextmanager
    def read(self, oldest: str = versions.HEAD) -> Iterator[Session]:
        """A read-only snapshot of an existing repository, whose schema is `oldest` or later."""
        if self.backend.is_missing():
            raise self._no_repository()
        with self._connect(self._reader) as session, self.backend.begin_read(session.connection):
            if not self._exists(session, oldest):
                raise self._no_repository()
            yield session

    @contextmanager
    def connect(self) -> Iterator[Session]:
        """A connection for temporary tables and then `transaction`. It holds no lock yet."""
        self.backend.is_missing()
        with self._connect(self._writer) as session:
            yield session

    @contextmanager
    def locked(self, session: Session, *, keep: bool = True) -> Iterator[None]:
        """A transaction under the write lock, whatever the schema's version."""
        session.connection.commit()
        with session.connection.begin() as transaction:
            self.backend.begin_write(session.connection, self.progress)
            before = versions.stored_version(session.connection)
            if before is None:
                self.backend.check_vacant(session.connection)
            yield
            if self.backend.is_server and before not in (None, versions.HEAD):
                privileges.refresh(session.connection)  # an upgrade brings new tables and views
            if not keep:
                transaction.rollback()

    @contextmanager
    def transaction(self, session: Session, *, keep: bool = True) -> Iterator[None]:
        """Write all or nothing; a new repository's schema is part of the same transaction."""
        with self.locked(session, keep=keep):
            if not self._exists(session):
                versions.migrate(session.connection)
            yield

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self.connect() as session, self.transaction(session):
            yield session

    @contextmanager
    def for_writing(self, dry_run: bool) -> Iterator["Database"]:
        """This database, or a scratch one where a dry run would leave an empty file behind."""
        with self.scratch() if dry_run and self.backend.is_missing() else nullcontext(self) as used:
            yield used

    @contextmanager
    def scratch(self) -> Iterator["Database"]:
        """An empty database that is deleted afterwards."""
        with tempfile.TemporaryDirectory() as folder:
            yield Database(backend_for(Path(folder, "scratch.db")), self.progress)

    def upgrade(self) -> Upgrade:
        """Create the schema or bring it up to date, after copying a SQLite file."""
        with self.connect() as session, self.locked(session):
            before, backup = versions.stored_version(session.connection), None
            if before is not None and before > versions.HEAD:
                raise versions.version_error(self.backend.name, before)
            if before != versions.HEAD:
                backup = self.backend.back_up(before) if before else None
                versions.migrate(session.connection)
            return Upgrade(before, versions.HEAD, backup)

    @contextmanager
    def _connect(self, engine: Engine) -> Iterator[Session]:
        try:
            with engine.connect() as connection:
                yield Session(connection, self.backend)
        except DBAPIError as error:
            raise self.backend.explain(cast(Exception, error.orig)) from None
        except self.backend.driver_error as error:
            raise self.backend.explain(error) from None

    def _exists(self, session: Session, oldest: str = versions.HEAD) -> bool:
        version = versions.stored_version(session.connection)
        if version is None:
            self.backend.check_vacant(session.connection)
        elif not oldest <= version <= versions.HEAD:
            raise versions.version_error(self.backend.name, version)
        return version is not None

    def _no_repository(self) -> NoRepositoryError:
        return NoRepositoryError(
            f"There is no repository at {self.backend.name}. Start one with `nasrepo import` or "
            "`nasrepo demo`, or name another with --db."
        )


def signature() -> dict[str, str]:
    """Who is writing, and when."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # containers often run under a uid that has no name
        user = f"uid {os.getuid()}"
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    return {"created_by": user, "created_at": now}


def id_list(ids: Any) -> str:
    """Integers, for `IN (...)`."""
    return ", ".join(str(int(number)) for number in ids) or "NULL"
