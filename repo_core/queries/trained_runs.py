"""The runs that a lab has already made under a protocol."""

import polars as pl

from nasrepo.repo_core.db.database import Database
from nasrepo.repo_core.errors import NoRepositoryError
from nasrepo.repo_core.protocols import Protocol

_COLUMNS = {
    "spelling": pl.String,
    "seed": pl.Int64,
    "run": pl.String,
    "status": pl.String,
    "failure": pl.String,
    "metric": pl.String,
    "value": pl.Float64,
}


def read(database: Database, space: str, lab: str, protocol: Protocol) -> pl.DataFrame:
    """A row for each value, the earliest runs first."""
    query = f"""SELECT {", ".join(_COLUMNS)} FROM nr_result
                WHERE space = :space AND lab = :lab AND protocol = :protocol AND NOT is_mean
                ORDER BY run_id"""
    try:
        with database.read() as session:
            rows = session.execute(query, space=space, lab=lab, protocol=protocol.name).all()
    except NoRepositoryError:
        rows = []
    return pl.DataFrame(list(map(tuple, rows)), _COLUMNS, orient="row")
