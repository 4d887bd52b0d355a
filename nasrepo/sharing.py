"""Work across labs. Each part is imported on use, so that a query loads none of them."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from repo_core import retractions
from repo_core.errors import require_at_least
from repo_core.history import events
from repo_core.repository import Repository
from repo_core.selection import listed

if TYPE_CHECKING:
    from nasrepo.passwords import Issued
    from repo_core.exchange.pulling import Pulled

Place = str | os.PathLike[str]


class SharedRepository(Repository):
    def pull(
        self,
        source: "Place | Repository",
        *,
        lab: str | Sequence[str] = (),
        skip: str | Sequence[str] = (),
        accept: str | Sequence[str] = (),
        dry_run: bool = False,
    ) -> "Pulled":
        """Take in what another repository or a bundle has and this one lacks: all, or nothing.

        Args:
            source: A path, a URL or another repository.
            lab: Take only these labs' results.
            skip: Leave out these imports, datasets, spaces, metrics or protocols.
            accept: The ids of held-back retractions to take in, or `all`. A retraction of what
                was imported here is otherwise only listed, in the result's `held_back`.
            dry_run: Change nothing, and return any conflicts in the result.

        Raises:
            ConflictError: A run has two values, or a name two definitions.
        """
        from repo_core.backends import backend_for
        from repo_core.exchange.pulling import pull

        theirs = source._database.backend if isinstance(source, Repository) else backend_for(source)
        labs = [name.strip() for name in listed(lab)]
        return pull(self._database, theirs, labs, listed(skip), listed(accept), dry_run)

    def retract(
        self, targets: str | Sequence[str], *, reason: str, undo: bool = False
    ) -> pl.DataFrame:
        """Hide runs or imports from the views, or `undo` that. Nothing is deleted."""
        return retractions.retract(self._database, listed(targets), reason, undo)

    def log(self, count: int | None = None, *, lab: str | Sequence[str] = ()) -> pl.DataFrame:
        """Who did what, newest first: the rows of the view `events`."""
        require_at_least(1, count=count)
        with self._database.read() as session:
            return events(session, [name.strip() for name in listed(lab)])[:count]

    def verify(self) -> pl.DataFrame:
        """Recompute keys and hashes, and check integrity. A row for each problem found."""
        from repo_core.verifying import verify

        with self._database.read() as session:
            return verify(session, self.progress)

    def add_lab(
        self,
        name: str,
        *,
        login: str | None = None,
        role: str = "lab",
        password: str | None = None,
        password_file: Place | None = None,
        existing: bool = False,
    ) -> "Issued":
        """Make a server's login for a lab, a `curator` or a `reader`.

        Without a `password`, one is drawn and written to `password_file` (`LOGIN.pgpass`). An
        `existing` role of the server keeps the one that it has.
        """
        from nasrepo.passwords import issuing
        from repo_core import logins

        wanted = logins.named(self._database, name, login, role)
        with (
            issuing(self._database, wanted.name, password, password_file, existing) as (
                issued,
                secret,
            ),
            self._database.write() as session,
        ):
            logins.add(session, wanted, secret)
        return issued

    def change_password(
        self, login: str, *, password: str | None = None, password_file: Place | None = None
    ) -> "Issued":
        """Give a login a new password, as `add_lab` does."""
        from nasrepo.passwords import issuing
        from repo_core import logins

        logins.require_listed(self._database, login)
        with (
            issuing(self._database, login, password, password_file, False) as (issued, secret),
            self._database.write() as session,
        ):
            logins.change_password(session, login, str(secret))
        return issued

    def remove_login(self, login: str) -> None:
        """Take every right from a login. What it wrote stays."""
        from repo_core import logins

        logins.require_listed(self._database, login)
        with self._database.write() as session:
            logins.remove(session, login)

    def logins(self) -> pl.DataFrame:
        """A server's logins, with the role and lab of each."""
        from repo_core import logins

        return logins.listed(self._database)
