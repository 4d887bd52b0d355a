"""Binding `:name` in a user's query, in the same way on both databases."""

import re
from collections.abc import Mapping
from typing import Any

from nasrepo.repo_core.arguments import listed
from nasrepo.repo_core.errors import MAX_INTEGER, NasrepoError, quote, unknown

_TOKEN = re.compile(
    r"""
    (?<!\w)[eE]'(?:[^'\\]|\\.|'')*'      # PostgreSQL's text with backslashes
    | '[^']*' | "[^"]*" | `[^`]*`        # text and quoted names
    | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)
    | --[^\n]* | /\*.*?\*/               # comments
    | ::\w+                              # PostgreSQL's casts
    | :(?P<name>[^\W\d]\w*)
    """,
    re.VERBOSE | re.DOTALL,
)


def bind(query: str, parameters: Mapping[str, Any], mark: str) -> tuple[str, list[Any]]:
    """The query with numbered placeholders that start with `mark`, and their values.

    A list gets a placeholder for each item, as in `key IN (:keys)`.
    """
    if not isinstance(parameters, Mapping):
        raise NasrepoError('Give the parameters by name, as in {"task": "cifar10"} for :task.')
    values: list[Any] = []

    def placeholders(token: re.Match[str]) -> str:
        if (name := token["name"]) is None:
            return token[0]
        if name not in parameters:
            raise unknown("parameter", name, parameters)
        first = len(values) + 1
        values.extend(_values(name, parameters[name]))
        return ", ".join(f"{mark}{number}" for number in range(first, len(values) + 1))

    return _TOKEN.sub(placeholders, query), values


def _values(name: str, given: Any) -> list[Any]:
    items = [each.item() if hasattr(each, "item") else each for each in listed(given)]
    if given is None:
        return [None]
    if not items:
        raise NasrepoError(f"The parameter {name} is an empty list, which SQL cannot express.")
    for item in items:
        if not isinstance(item, str | int | float | None):
            raise NasrepoError(f"The parameter {name} has {quote(item)}, not a number or text.")
        if isinstance(item, int) and abs(item) > MAX_INTEGER:
            raise NasrepoError(f"The parameter {name} is too large for the database.")
    return items
