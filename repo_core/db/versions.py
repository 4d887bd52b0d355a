"""The schema's version, and the way to the current one."""

from importlib.resources import files
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from nasrepo.repo_core.errors import NasrepoError, SchemaVersionError

if TYPE_CHECKING:
    from alembic.config import Config

# Stated here so that reading a repository need not import Alembic. Revisions count upwards.
HEAD = "0006"
# A pull only reads its source, and what it reads has not changed since this revision.
OLDEST_SOURCE = "0005"
VERSION_TABLE = "nasrepo_version"

_FIND_TABLE = {
    "sqlite": f"SELECT name FROM main.sqlite_master WHERE name = '{VERSION_TABLE}'",
    "postgresql": "SELECT tablename FROM pg_tables "
    f"WHERE tablename = '{VERSION_TABLE}' AND schemaname = ANY (current_schemas(false))",
}


def stored_version(connection: Connection) -> str | None:
    """The repository's revision; None where there is no repository."""
    if connection.exec_driver_sql(_FIND_TABLE[connection.dialect.name]).scalar() is None:
        return None
    return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()


def version_error(name: str, version: str) -> SchemaVersionError:
    """Say which side is old, and the command that fixes it."""
    if version < HEAD:
        return SchemaVersionError(
            f"{name} has schema version {version}, older than this nasrepo's {HEAD}. "
            f"Run: nasrepo --db {name} db upgrade"
        )
    return SchemaVersionError(
        f"{name} has schema version {version}, newer than this nasrepo's {HEAD}. Update nasrepo "
        "(in its clone: git pull && pip install .), then run `nasrepo db upgrade` if asked to."
    )


def alembic_config() -> "Config":
    from alembic.config import Config

    scripts = files("nasrepo") / "migrations"
    config = Config()
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    return config


def migrate(connection: Connection) -> None:
    """Run the missing revisions in the caller's transaction."""
    from alembic import command
    from alembic.util import CommandError

    config = alembic_config()
    config.attributes["connection"] = connection
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise NasrepoError(f"The upgrade failed, and nothing was changed: {error}.") from error
