"""Numbers out of a file's plain data, checked and in stored units."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from nasrepo.importers.native.base import MAX_EPOCHS
from nasrepo.repo_core.graph_batches import Array


def number(value: Any) -> float:
    """The value as a float, with NaN for None."""
    if value is None:
        return math.nan
    if not isinstance(value, int | float) or isinstance(value, bool):
        raise ValueError(f"a {type(value).__name__} stands where a number should")
    return float(value)


def whole(value: Any, what: str, least: int = 0, most: int = 2**63 - 1) -> int:
    found = value if type(value) is int else number(value)
    if not (least <= found <= most and found == int(found)):
        raise ValueError(f"{what} is {found}, not a whole number from {least} to {most:,}")
    return int(found)


def epoch_count(value: Any) -> int:
    return whole(value, "the number of epochs", 1, MAX_EPOCHS)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"a {type(value).__name__} stands where text should")
    return value


def percent(value: Any) -> float:
    return number(value) / 100


def millions(value: Any) -> float:
    """Convert millions to a whole count, removing the rounding error of the scaling."""
    return round(number(value) * 1e6, 0)


def series(values: Iterable[Any]) -> Array:
    """A curve's points."""
    points = np.fromiter(values, float)
    whole(len(points), "the length of a curve", 0, MAX_EPOCHS + 1)
    return points


def last(points: Array) -> float:
    return points[-1] if len(points) else math.nan
