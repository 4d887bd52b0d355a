"""Finding one architecture, and all that is known of it."""

import re
from dataclasses import dataclass

import polars as pl

from nasrepo.repo_core.db import catalog
from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.graphs.dead_parts import dead_operations, parameter_counts
from nasrepo.repo_core.spaces import SPACES, Space

_KEY_PREFIX = re.compile(r"[0-9a-f]{8,32}")
_MATCHES_SHOWN = 6


@dataclass(frozen=True)
class Description:
    """All that is stored of an architecture. `nasrepo.Architecture` documents the fields."""

    key: str
    space: str
    spelling: str
    vertices: pl.DataFrame
    edges: pl.DataFrame
    spellings: pl.DataFrame
    aliases: pl.DataFrame
    results: pl.DataFrame
    dead: pl.DataFrame
    parameters: pl.DataFrame
    search_space: Space


def find(session: Session, name: str, space: str | None = None) -> tuple[str, str, str] | None:
    """The key, space and spelling that an alias, a key or the start of a key stands for."""
    name = name.strip()
    digits = name.lower() if _KEY_PREFIX.fullmatch(name.lower()) else None
    aliased = session.execute(
        """SELECT n.key, a.space, n.spelling, n.scheme, n.alias
           FROM (SELECT * FROM aliases WHERE alias IN (:name, :digits)) n
           JOIN architectures a ON a.key = n.key ORDER BY n.spelling""",
        name=name,
        digits=digits or name,
    )
    matches = [tuple(row[:3]) for row in aliased.all() if _is_true_alias(*row[1:])]
    if digits:
        matches += session.execute(
            """SELECT key, space, spelling FROM spellings
               WHERE key BETWEEN :low AND :high ORDER BY spelling""",
            low=digits.ljust(32, "0"),
            high=digits.ljust(32, "f"),
        ).all()
    by_key = {row[0]: row for row in reversed(matches) if space in (None, row[1])}
    if len(by_key) > 1:
        keys = ", ".join(sorted(by_key)[:_MATCHES_SHOWN])
        raise NasrepoError(f"{quote(name)} fits {len(by_key)} architectures. Give a key: {keys}.")
    return next(((key, space, spelling) for key, space, spelling in by_key.values()), None)


def describe(session: Session, spelling: str, key: str) -> Description | None:
    def rows(view: str, order: str) -> pl.DataFrame:
        found = session.rows(f"SELECT * FROM {view} WHERE key = :key", key=key)
        return found.sort(order.split())

    spellings = rows("spellings", "spelling")
    if spellings.is_empty():
        return None
    space = catalog.stored_spaces(session).get(spellings["space"][0])
    texts = sorted({spelling, *spellings["spelling"]})
    return Description(
        key,
        space.name,
        spelling,
        rows("vertices", "position"),
        rows("edges", "source target"),
        spellings,
        rows("aliases", "spelling scheme alias"),
        rows("results", "spelling protocol lab metric run").cast({"is_mean": pl.Boolean}),
        dead_operations(space, texts),
        parameter_counts(space, texts),
        space,
    )


def _is_true_alias(space: str, spelling: str, scheme: str, alias: str) -> bool:
    """An import checks only a sample of its official names, so check this one now."""
    known = SPACES[space].alias_schemes.get(scheme) if space in SPACES else None
    return known is None or known.compute is None or known.compute(spelling) == alias
