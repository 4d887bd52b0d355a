"""Database rows as data frames."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from operator import itemgetter
from typing import Any

import polars as pl

_NATIVE: tuple[set[type], ...] = ({str}, {int}, {bool}, set())


def frame_of(
    batches: Iterable[tuple[list[str], Sequence[Sequence[Any]]]],
    schema: Mapping[str, Any] | None = None,
) -> pl.DataFrame:
    """Join batches of rows; without a `schema`, each column's type comes from its values."""
    frames = []
    for names, rows in batches:
        # `zip(*rows)` would make an iterator for each row, and keep the garbage collector busy.
        columns = (list(map(itemgetter(at), rows)) for at in range(len(names)))
        named = zip(_distinct(names), columns, strict=True)
        frames.append(
            pl.DataFrame(
                pl.Series(name, values, schema[name]) if schema else _series(name, values)
                for name, values in named
            )
        )
    return pl.concat(frames, how="vertical_relaxed")


def _series(name: str, values: Sequence[Any]) -> pl.Series:
    """One column. SQLite may mix types in it, and PostgreSQL's rarer types become text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds in _NATIVE:
        return pl.Series(name, values)
    if kinds == {Decimal} and all(v is None or v.as_tuple().exponent == 0 for v in values):
        return _series(name, [value if value is None else int(value) for value in values])
    convert = float if kinds <= {int, float, Decimal} else _text
    return pl.Series(name, [value if value is None else convert(value) for value in values])


def _text(value: Any) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


def _distinct(names: Sequence[str]) -> list[str]:
    distinct: list[str] = []
    for name in names:
        candidate, copy = name, 1
        while candidate in distinct:
            copy += 1
            candidate = f"{name}_{copy}"
        distinct.append(candidate)
    return distinct
