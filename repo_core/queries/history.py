"""Who did what."""

from collections.abc import Sequence

import polars as pl

from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.errors import unknown

_COLUMNS = ("created_at", "action", "lab", "subject", "detail", "created_by", "login")


def events(session: Session, labs: Sequence[str]) -> pl.DataFrame:
    """The rows of the view, newest first."""
    known = list(session.execute("SELECT name FROM nr_lab ORDER BY name").scalars())
    for lab in set(labs) - set(known):
        raise unknown("lab", lab, known)
    query = f"SELECT {', '.join(_COLUMNS)} FROM events"
    rows = session.frame(query, dict.fromkeys(_COLUMNS, pl.String))
    rows = rows.filter(pl.col("lab").is_in(labs)) if labs else rows
    return rows.sort(_COLUMNS, descending=True)
