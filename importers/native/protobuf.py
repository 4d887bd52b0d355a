"""The protobuf wire format, read for many small messages at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nasrepo.repo_core.graph_batches import Array

VARINT, DOUBLE, BYTES, FLOAT = 0, 1, 2, 5
MAX_FIELDS = 64
_LONGEST_VARINT = 10
PADDING = bytes(2 * _LONGEST_VARINT)
"""Ends the buffer, so that reading a damaged message stays inside it."""


class DamagedMessageError(Exception):
    def __init__(self, index: int) -> None:
        self.index = index


@dataclass(frozen=True)
class Fields:
    """The next field of each message that has one more."""

    messages: Array
    tags: Array
    starts: Array
    numbers: Array
    """A varint's value, or the length of the bytes at `starts`."""

    def where(self, field: int, kind: int) -> "Fields":
        chosen = self.tags == field << 3 | kind
        return Fields(*(each[chosen] for each in vars(self).values()))


def fields(buffer: Array, starts: Array, ends: Array) -> Iterator[Fields]:
    """Step through the messages that lie between `starts` and `ends`, side by side."""
    messages = np.flatnonzero(starts < ends)
    at = starts[messages]
    for _ in range(MAX_FIELDS):
        if not len(messages):
            return
        tags, at = _varints(buffer, at)
        kinds = tags & 7
        numbers, after = np.zeros_like(at), at + np.where(kinds == DOUBLE, 8, 4)
        counted = np.flatnonzero((kinds == VARINT) | (kinds == BYTES))
        numbers[counted], at[counted] = _varints(buffer, at[counted])
        lengths = np.where(kinds == BYTES, numbers, 0)
        after[counted] = at[counted] + lengths[counted].clip(0, len(buffer))
        damaged = (after > ends[messages]) | (lengths < 0) | (tags < 8)
        damaged |= ~np.isin(kinds, (VARINT, DOUBLE, BYTES, FLOAT))
        if damaged.any():
            raise DamagedMessageError(int(messages[damaged][0]))
        yield Fields(messages, tags, at, numbers)
        more = after < ends[messages]
        messages, at = messages[more], after[more]
    if len(messages):
        raise DamagedMessageError(int(messages[0]))


def doubles(buffer: Array, starts: Array) -> Array:
    return np.ndarray(len(buffer) - 7, "<f8", buffer, strides=(1,))[starts]


def _varints(buffer: Array, at: Array) -> tuple[Array, Array]:
    """The numbers at these offsets, and the offsets after them."""
    numbers, at, rows = np.zeros_like(at), at.copy(), np.arange(len(at))
    for shift in range(0, 7 * _LONGEST_VARINT, 7):
        digits = buffer[at[rows]].astype(np.int64)
        numbers[rows] |= (digits & 127) << shift
        at[rows] += 1
        rows = rows[digits > 127]
        if not len(rows):
            break
    return numbers, at
