"""SQLite and PostgreSQL behind one interface."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from nasrepo.repo_core.db.backends.base import Backend
from nasrepo.repo_core.db.backends.sqlite import Sqlite
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.url_passwords import is_url_not_path

__all__ = ["Backend", "backend_for"]

_MEMORY = ":memory:"
_URL_FORM = (
    "Name a server as postgresql://USER:PASSWORD@HOST:PORT/NAME, with any @ in the password as %40."
)
# Anywhere else, an @ means that part of a password would be taken for the host or the name.
_CLEAR_URL = re.compile(
    r"""[\w+]+ :// (?: [^:/]* (?: :[^@]* )? @ )?     # the login
        (?! [^?]* password= ) [^@/?]*                # the host and the port
        (?: (?: /[^@?]* )? (?: \?[^@]* )?            # the name and the options
          | /[^@?]* \? \w+= .* )                     # options, which may hold an @ in a value
    """,
    re.VERBOSE | re.DOTALL,
)


def backend_for(location: str | os.PathLike[str] | None) -> Backend:
    """The backend of a path or URL; by default `$NASREPO_DB`, else `./nasrepo.db`."""
    if location is None:
        location = os.environ.get("NASREPO_DB") or "nasrepo.db"
    text = os.fspath(location)
    if "://" not in text and not re.match(r"postgres(ql)?:", text):
        return _file(text)
    url = _parsed(text)
    if url.get_backend_name() == "sqlite":
        return _file(
            url.database if url.database and "memory" not in url.query.values() else _MEMORY
        )
    if url.get_backend_name() in ("postgresql", "postgres"):
        from nasrepo.repo_core.db.backends.postgresql import Postgresql  # psycopg is slow to import

        return Postgresql(url)
    raise NasrepoError(
        f"A repository is a SQLite file or a postgresql:// URL, not {url.get_backend_name()}://."
    )


def _file(text: str) -> Sqlite:
    if re.fullmatch(r"(file:)?:memory:(\?.*)?|file:.*[?&]mode=memory.*", text):
        raise NasrepoError(
            "A repository cannot be kept in memory, since each call opens it anew. "
            "Name a file; for a throwaway one, in a temporary folder."
        )
    path = Path(text)
    # Only a folder that exists can show that a `:` and an `@` belong to a path.
    unproven = path.name if os.path.lexists(path.parent.expanduser()) else text
    is_mistyped = is_url_not_path(text) or re.search(r":.*@|(^|\s)password\s*=", unproven)
    if is_mistyped and not os.path.lexists(path.expanduser()):
        raise NasrepoError(f"This is no file, and looks like a mistyped URL. {_URL_FORM}")
    return Sqlite(path)


def _parsed(text: str) -> URL:
    """Parse a server's URL. It may hold a password, so no error message repeats it."""
    malformed = NasrepoError(f"The repository's URL is malformed. {_URL_FORM}")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise malformed from None
    is_file = url.get_backend_name() == "sqlite"
    if not is_file and (not _CLEAR_URL.fullmatch(text) or "password=" in (url.password or "")):
        raise malformed
    return url
