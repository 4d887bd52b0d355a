"""Searches and their proposals in the database."""

import json
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

import polars as pl

from repo_core import catalog, tables
from repo_core.database import Session, signature
from repo_core.errors import NasrepoError, quote
from repo_core.spaces import Space

STEP = {
    "step": pl.Int64,
    "spelling": pl.String,
    "key": pl.String,
    "value": pl.Float64,
    "score": pl.Float64,
}


def steps(session: Session, name: str, settings: Mapping[str, Any]) -> pl.DataFrame:
    """What a search has been told so far. Under other settings it would be another search."""
    query = "SELECT id, settings FROM nr_search WHERE name = :name"
    found = session.execute(query, name=name).first()
    if found is None:
        return pl.DataFrame(schema=STEP)
    stored = json.loads(found.settings)
    if stored != settings:
        differing = [
            f"{field} {stored[field]}" for field in stored if stored[field] != settings.get(field)
        ]
        raise NasrepoError(
            f"The search {quote(name)} already exists, with {', '.join(differing)}. "
            "Repeat those settings to resume it, or choose another name."
        )
    return session.frame(
        f"""SELECT {", ".join(STEP)} FROM nr_proposal
            WHERE search_id = {found.id} AND status = 'told' ORDER BY step""",
        STEP,
    )


def tell(
    session: Session, name: str, space: Space, settings: Mapping[str, Any], told: pl.DataFrame
) -> pl.DataFrame:
    """Store further steps, unless another process got there first; return all the steps."""
    if len(steps(session, name, settings)) + 1 == told["step"][0]:
        number = session.id_of(
            tables.search,
            name,
            uuid=str(uuid4()),
            space_id=catalog.space_id(session, space),
            settings=json.dumps(settings),
            **signature(),
        )
        session.append("nr_proposal", told.with_columns(search_id=number, status=pl.lit("told")))
    return steps(session, name, settings)


def settle_open(session: Session) -> None:
    """Close the pending proposals that stored results answer."""
