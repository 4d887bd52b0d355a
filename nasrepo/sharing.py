"""Work across labs. Each part is imported on use, so that a query loads none of them."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from nasrepo.repo_core.errors import require_at_least
from nasrepo.repo_core.queries.history import events
from nasrepo.repo_core.queries.selection import listed
from nasrepo.repo_core.store import Store
from nasrepo.repo_core.writing import retractions

if TYPE_CHECKING:
    from nasrepo.repo_core.exchange.pulling import Pulled
    from nasrepo.workflows.passwords import Issued

Place = str | os.PathLike[str]


class SharedRepository(Store):
    def pull(
        self,
        source: "Place | Store",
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
        from nasrepo.repo_core.db.backends import backend_for
        from nasrepo.repo_core.exchange.pulling import pull

        theirs = source._database.backend if isinstance(source, Store) else backend_for(source)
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
        from nasrepo.repo_core.exchange.verifying import verify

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
        from nasrepo.repo_core.db import logins
        from nasrepo.workflows.passwords import issuing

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
        from nasrepo.repo_core.db import logins
        from nasrepo.workflows.passwords import issuing

        logins.require_listed(self._database, login)
        with (
            issuing(self._database, login, password, password_file, False) as (issued, secret),
            self._database.write() as session,
        ):
            logins.change_password(session, login, str(secret))
        return issued

    def remove_login(self, login: str) -> None:
        """Take every right from a login. What it wrote stays."""
        from nasrepo.repo_core.db import logins

        logins.require_listed(self._database, login)
        with self._database.write() as session:
            logins.remove(session, login)

    def logins(self) -> pl.DataFrame:
        """A server's logins, with the role and lab of each."""
        from nasrepo.repo_core.db import logins

        return logins.listed(self._database)
