"""The repository's history: its imports and its log of events."""

from collections.abc import Sequence

import polars as pl

from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.errors import unknown

_COLUMNS = ("created_at", "action", "lab", "subject", "detail", "created_by", "login")
IMPORT_COLUMNS = {
    **dict.fromkeys(("import", "lab", "space", "source"), pl.String),
    "n_rows": pl.Int64,
    **dict.fromkeys(("licence", "citation", "created_by", "created_at"), pl.String),
    "retracted": pl.Boolean,
}


def imports(session: Session) -> pl.DataFrame:
    """The main columns of the view, oldest first."""
    query = f"SELECT {', '.join(IMPORT_COLUMNS)} FROM imports ORDER BY created_at, import"
    return session.frame(query).cast(pl.Schema(IMPORT_COLUMNS))


def events(session: Session, labs: Sequence[str]) -> pl.DataFrame:
    """The rows of the view, newest first."""
    known = list(session.execute("SELECT name FROM nr_lab ORDER BY name").scalars())
    for lab in set(labs) - set(known):
        raise unknown("lab", lab, known)
    query = f"SELECT {', '.join(_COLUMNS)} FROM events"
    rows = session.frame(query, dict.fromkeys(_COLUMNS, pl.String))
    rows = rows.filter(pl.col("lab").is_in(labs)) if labs else rows
    return rows.sort(_COLUMNS, descending=True)
