"""Runs revisions on the connection that nasrepo hands over, or on one of its own."""

from typing import Any

from alembic import context
from alembic.util import CommandError
from sqlalchemy import Connection

from nasrepo.repo_core.db import tables, versions
from nasrepo.repo_core.db.backends import backend_for
from nasrepo.repo_core.db.database import Database
from nasrepo.repo_core.errors import NasrepoError


def is_ours(name: str | None, kind: str, _parents: Any) -> bool:
    """A PostgreSQL database may hold other people's tables too."""
    return kind != "table" or str(name).startswith(tables.PREFIX)


def run(connection: Connection) -> None:
    def is_declared(item: Any, _name: str | None, kind: str, *_: Any) -> bool:
        is_trigger = kind == "foreign_key_constraint" and item.table.name in tables.LARGE
        return not (is_trigger and connection.dialect.name == "postgresql")

    context.configure(
        connection=connection,
        target_metadata=tables.metadata,
        version_table=versions.VERSION_TABLE,
        include_name=is_ours,
        include_object=is_declared,
        transactional_ddl=True,
        render_as_batch=True,
    )
    context.run_migrations()


def run_from_the_command_line() -> None:
    if context.is_offline_mode():
        raise CommandError("The revisions need a connection; --sql is not supported.")
    location = context.get_x_argument(as_dictionary=True).get("db")
    database = Database(backend_for(location or context.config.get_main_option("sqlalchemy.url")))
    with database.connect() as session, database.locked(session):
        version = versions.stored_version(session.connection)
        if version is not None and version < versions.HEAD:
            database.backend.back_up(version)
        run(session.connection)


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:
    try:
        run_from_the_command_line()
    except NasrepoError as error:
        raise CommandError(str(error)) from None
