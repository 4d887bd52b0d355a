"""A server's logins. Their passwords go to a private file, never to the screen."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nasrepo.repo_core import logins
from nasrepo.repo_core.arguments import PathLike
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.store import Store


@dataclass(frozen=True)
class Issued:
    """A login that was made, or given a new password.

    Attributes:
        login: Its name.
        url: Where its holder finds the repository. It has no password.
        password_file: The file with a drawn password, as one line for `~/.pgpass`; else None.
    """

    login: str
    url: str
    password_file: Path | None


listed = logins.listed
remove = logins.remove


def add(
    store: Store,
    name: str,
    login: str | None,
    role: str,
    password: str | None,
    file: PathLike | None,
    existing: bool,
) -> Issued:
    wanted = logins.named(store, name, login, role)
    with _issuing(store, wanted.name, password, file, existing) as (issued, secret):
        logins.add(store, wanted, secret)
    return issued


def change_password(
    store: Store, login: str, password: str | None, file: PathLike | None
) -> Issued:
    logins.require_listed(store, login)
    with _issuing(store, login, password, file, False) as (issued, secret):
        logins.change_password(store, login, str(secret))
    return issued


@contextmanager
def _issuing(
    store: Store,
    login: str,
    password: str | None,
    file: str | os.PathLike[str] | None,
    existing: bool,
) -> Iterator[tuple[Issued, str | None]]:
    """Yield the password to set. A drawn one is saved first, and deleted if setting it fails."""
    url = logins.address(store, login)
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
