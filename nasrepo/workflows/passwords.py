"""Passwords for a server's logins. They go to a private file, never to the screen."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nasrepo.repo_core.db.database import Database
from nasrepo.repo_core.db.logins import address
from nasrepo.repo_core.errors import NasrepoError


@dataclass(frozen=True)
class Issued:
    login: str
    url: str
    """What its holder gives to --db. It has no password."""
    password_file: Path | None
    """One line for `~/.pgpass`, if the password was drawn."""


@contextmanager
def issuing(
    database: Database,
    login: str,
    password: str | None,
    file: str | os.PathLike[str] | None,
    existing: bool,
) -> Iterator[tuple[Issued, str | None]]:
    """The password to set. A drawn one is on disk first, and goes again if it is not set."""
    url = address(database, login)
    if existing + (password is not None) + (file is not None) > 1:
        raise NasrepoError(
            "Choose one: a password of your own, a file for a drawn one, or --existing."
        )
    if password is not None and not (password and password.isprintable()):
        raise NasrepoError("The password is empty, or is not one line of text.")
    if existing or password is not None:
        yield Issued(login, str(url), None), password
        return

    path, password = Path(file or f"{login}.pgpass").expanduser(), secrets.token_urlsafe(24)
    field = (url.database or "*").replace("\\", r"\\").replace(":", r"\:")
    try:
        path.touch(0o600, exist_ok=False)
    except OSError as error:
        raise NasrepoError(
            f"{path} cannot be created: {error.strerror}. Name a new file with --password-file."
        ) from None
    try:
        path.write_text(f"*:*:{field}:{login}:{password}\n", encoding="utf-8")
        yield Issued(login, str(url), path), password
    except BaseException:
        path.unlink()
        raise
