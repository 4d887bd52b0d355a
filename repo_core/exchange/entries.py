"""Turning a cargo's header rows into metrics, protocols and imports, and refusing invalid ones."""

import json
from collections.abc import Mapping
from typing import Any

from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.metrics import Metric, Metrics
from nasrepo.repo_core.protocols import Protocol, checked_name
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.writing.records import Provenance

Row = Mapping[str, Any]


def signature(row: Row) -> dict[str, str]:
    return {"created_by": row["created_by"], "created_at": row["created_at"]}


def metric(row: Row) -> Metric:
    found = Metric(row["name"], row["unit"], row["higher_is_better"], row["is_cost"])
    if Metrics().find(checked_name("metric", found.name)) not in (None, found):
        raise NasrepoError(f"The built-in metric {found.name} is defined otherwise.")
    return found


def protocol(row: Row) -> Protocol:
    found = Protocol.of(row["owner"], row["task"], row["epochs"], row["recipe"], row["definition"])
    if (found.name, found.owner) != (row["name"], row["owner"]):
        raise NasrepoError(
            f"The protocol {quote(row['name'])} has the task, epochs and recipe of {found.name}."
        )
    return found


def origin(row: Row, space: Space) -> Provenance:
    found = Provenance(
        row["source"],
        row["sha256"],
        checked_name("lab", row["lab"]),
        space,
        json_object(row["mapping"], f"The mapping of import {quote(row['digest'])}"),
        row["licence"],
        row["citation"],
    )
    if found.digest != row["digest"]:
        raise NasrepoError(
            f"The import {quote(row['digest'])} has the file, lab and mapping of {found.digest}."
        )
    return found


def json_object(text: str, what: str) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise NasrepoError(f"{what} is no JSON object.")
    return found
