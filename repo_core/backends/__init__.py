"""SQLite and PostgreSQL behind one interface."""

import os
import re
from pathlib import Path

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from repo_core.backends.base import Backend
from repo_core.backends.sqlite import Sqlite
from repo_core.errors import NasrepoError

__all__ = ["Backend", "backend_for"]


def backend_for(location: str | os.PathLike[str] | None) -> Backend:
    """The backend of a path or URL; by default `$NASREPO_DB`, else `./nasrepo.db`."""
    if location is None:
        location = os.environ.get("NASREPO_DB") or "nasrepo.db"
    text = os.fspath(location)
    if "://" not in text and re.search(r"(^|\s)password\s*=", text):
        raise NasrepoError("Name a server by its URL: postgresql://USER@HOST:PORT/NAME.")
    if "://" not in text and not re.match(r"postgres(ql)?:", text):
        return Sqlite(Path(text))
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    # The text may hold a password, so no message repeats it.
    if url is None or "@" in (url.host or ""):
        raise NasrepoError(
            "The repository's URL is malformed. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
            "with any @ in the password as %40."
        )
    if url.get_backend_name() == "sqlite":
        return Sqlite(Path(url.database or ""))
    if url.get_backend_name() in ("postgresql", "postgres"):
        from repo_core.backends.postgresql import Postgresql  # psycopg is slow to import

        return Postgresql(url)
    raise NasrepoError(
        f"A repository is a SQLite file or a postgresql:// URL, not {url.get_backend_name()}://."
    )
