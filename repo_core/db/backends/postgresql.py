"""A repository in a PostgreSQL database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

import polars as pl
import psycopg
from sqlalchemy import URL, Connection, Engine, NullPool, create_engine

from nasrepo.repo_core.db.backends.base import FETCH_SIZE, WAITING, Batches, fetch_batches
from nasrepo.repo_core.db.tables import PREFIX, PUBLIC_VIEWS
from nasrepo.repo_core.errors import NasrepoError, NotAllowedError, quote
from nasrepo.repo_core.progress import Progress

_WRITE_LOCK = int.from_bytes(b"nasrepo")
_CONNECT_SECONDS = "15"
# Compiling the views' many subqueries takes longer than running them.
_SETTINGS = "SET jit = off; SET work_mem = '64MB'; SET cursor_tuple_fraction = 1"


class Postgresql:
    driver_error: type[Exception] = psycopg.Error
    is_server = True
    placeholder = "$"

    def __init__(self, url: URL) -> None:
        public = URL.create("postgresql", url.username, None, url.host, url.port, url.database)
        self.name = public.render_as_string()
        query = {"connect_timeout": _CONNECT_SECONDS, **url.query, "client_encoding": "utf8"}
        self._url = url.set(drivername="postgresql+psycopg", query=query)

    def engine(self, *, create: bool) -> Engine:
        return create_engine(self._url, poolclass=NullPool)

    def is_missing(self) -> bool:
        return False

    def check_vacant(self, connection: Connection) -> None:
        """Refuse a database in which other tables have the names that a repository needs."""
        query = """SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                   WHERE nspname = current_schema() AND relname = ANY (%(names)s) ORDER BY 1"""
        taken = connection.exec_driver_sql(query, {"names": list(PUBLIC_VIEWS)}).scalars().all()
        if taken:
            raise NasrepoError(
                f"{self.name} has no repository, and already uses {', '.join(map(quote, taken))} "
                f"for something else. nasrepo's views need the names {', '.join(PUBLIC_VIEWS)}. "
                "Use another database, or run `CREATE SCHEMA nasrepo` in this one and end the URL "
                "with ?options=-csearch_path=nasrepo."
            )

    @contextmanager
    def begin_read(self, connection: Connection) -> Iterator[None]:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        _raw(connection).execute(_SETTINGS)
        yield

    def begin_write(self, connection: Connection, progress: Progress) -> None:
        # Whatever the server's default, a writer must see what was committed while it waited.
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        _raw(connection).execute(_SETTINGS)
        run = connection.exec_driver_sql
        if not run(f"SELECT pg_try_advisory_xact_lock({_WRITE_LOCK})").scalar():
            progress(WAITING, 0, 1)
            run(f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})")

    def stream(
        self, connection: Connection, query: str, size: int, values: Sequence[Any]
    ) -> Batches:
        # The server declares a cursor only for a single query: no COMMIT, SET or COPY gets by.
        with psycopg.RawServerCursor(_raw(connection), "nasrepo") as cursor:
            yield from fetch_batches(cursor.execute(query.encode(), values or None), size)

    def append(self, connection: Connection, table: str, rows: pl.DataFrame) -> None:
        run, columns = connection.exec_driver_sql, ", ".join(rows.columns)
        if table.startswith(PREFIX) and run(f"SELECT row_security_active('{table}')").scalar():
            # The server refuses COPY under row-level security, so the rows stop over.
            run(f"CREATE TEMPORARY TABLE appended AS SELECT {columns} FROM {table} LIMIT 0")
            self.append(connection, "appended", rows)
            run(f"INSERT INTO {table} ({columns}) SELECT * FROM appended; DROP TABLE appended")
            return
        statement = f"COPY {table} ({columns}) FROM STDIN (FORMAT csv)"
        with _raw(connection).cursor().copy(statement.encode()) as copy:
            for part in rows.iter_slices(FETCH_SIZE):
                copy.write(part.write_csv(include_header=False))

    def analyze(self, connection: Connection, tables: Sequence[str]) -> None:
        steps = (
            f"SELECT nr_analyze('{table}')" if table.startswith(PREFIX) else f"ANALYZE {table}"
            for table in tables
        )
        connection.exec_driver_sql("; ".join(steps))

    def back_up(self, label: str) -> None:
        """Do nothing, since backing up a server is its administrator's job."""

    def explain(self, error: Exception) -> BaseException:
        details = cast(psycopg.Error, error).diag
        cause = (details.message_primary or " ".join(str(error).split())).rstrip(".")
        if isinstance(error, psycopg.errors.SyntaxError):
            cause += " (queries are read-only: one SELECT, WITH or VALUES)"
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            return NotAllowedError(
                f"{self.name}: {cause}. A login reads once `nasrepo lab add` has let it in, and "
                "writes only its own lab's rows, if any."
            )
        if _is_lost(error):
            return NasrepoError(
                f"{self.name}: the connection was lost ({cause}). No write is left half done; "
                "run this again once the server is back."
            )
        return NasrepoError(f"{self.name}: {cause}. {details.message_hint or ''}".strip())


def _is_lost(error: Exception) -> bool:
    if isinstance(error, psycopg.errors.AdminShutdown | psycopg.errors.CrashShutdown):
        return True
    # The client's own errors have no code. Those of connecting have the attempt's `pgconn`.
    return type(error) is psycopg.OperationalError and not (error.sqlstate or error.pgconn)


def _raw(connection: Connection) -> psycopg.Connection[Any]:
    return cast(psycopg.Connection[Any], connection.connection.driver_connection)
