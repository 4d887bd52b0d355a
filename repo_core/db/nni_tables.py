"""The three tables in which NNI keeps a benchmark, read from somebody else's SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from nasrepo.repo_core.progress import Progress

MAX_TEXT = 1 << 20
_TABLES = ("trialconfig", "trialstats", "intermediatestats")
Row = dict[str, Any]


@dataclass(frozen=True)
class NniTrial:
    config: Row
    stats: Row
    epochs: list[Row]


def prefixes(path: Path) -> set[str]:
    """The name prefixes for which the file has all three tables.

    Views and virtual tables do not count, since reading one would run the file's own SQL.
    """
    with _connect(path) as connection:
        query = "SELECT lower(name) FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        names = {name for (name,) in connection.execute(query)}
    found = {name.removesuffix(_TABLES[0]) for name in names}
    return {prefix for prefix in found if all(prefix + table in names for table in _TABLES)}


def trials(path: Path, prefix: str, progress: Progress) -> Iterator[NniTrial]:
    """Read the trials in the order of their configurations.

    `prefix` goes into the SQL, so it must be the caller's own text and never the file's.
    """
    configs, stats, epochs = (prefix + table for table in _TABLES)
    with _connect(path) as connection:
        for table in (configs, stats, epochs):
            if any(column[-1] for column in connection.execute(f"PRAGMA table_xinfo({table})")):
                raise ValueError(f"the table {table} has a computed column, which is not run")
        (total,) = connection.execute(f"SELECT count(*) FROM {stats}").fetchone()
        # Three sorted streams need no index, which a file may lack.
        config_rows = _rows(connection, f"SELECT * FROM {configs} ORDER BY id")
        epoch_rows = _rows(
            connection,
            f"SELECT i.* FROM {stats} t JOIN {epochs} i ON i.trial_id = t.id "
            "ORDER BY t.config_id, t.id, i.current_epoch",
        )
        curves = groupby(epoch_rows, itemgetter("trial_id"))
        config, curve = next(config_rows, None), next(curves, None)
        trial_rows = _rows(connection, f"SELECT * FROM {stats} ORDER BY config_id, id")
        for done, trial in enumerate(trial_rows):
            if done % 1000 == 0:
                progress("Reading", done, total)
            while config and config["id"] != trial["config_id"]:
                config = next(config_rows, None)
            if config is None:
                raise ValueError(f"trial {trial['id']} has no row in {configs}")
            own: list[Row] = []
            if curve and curve[0] == trial["id"]:
                own, curve = list(curve[1]), next(curves, None)
            yield NniTrial(config, trial, own)


def _rows(connection: sqlite3.Connection, query: str) -> Iterator[Row]:
    cursor = connection.execute(query)
    names = [column[0] for column in cursor.description]
    return (dict(zip(names, row, strict=True)) for row in cursor)


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(
            sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)
        ) as connection:
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_TEXT)
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("PRAGMA cell_size_check = ON")
            # Python sees Ctrl-C only while it runs, so let it run during long sorts.
            connection.set_progress_handler(lambda: 0, 1_000_000)
            yield connection
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        raise ValueError(f"the database is damaged, cut short or not NNI's ({error})") from None
