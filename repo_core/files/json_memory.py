"""How much memory JSON takes once it is parsed, found without parsing it.

Python spends 60 to 200 bytes on a value, so text such as `[[],[],...]` grows over twenty times.
"""

from collections.abc import Iterable

import numpy as np

ALWAYS_ALLOWED = 500_000_000
MAX_GROWTH = 24
"""Tables of records grow about 7 times, and those that hold only short numbers up to 23 times."""
CHUNK = 1 << 20

_NUMBER_BYTES = 96
_BYTES_BY_CHARACTER = np.zeros(256, np.int64)
for _characters, _cost in {b"[(": 90, b"{": 200, b":": 40, b'"': 30, b",": 8, b"#/`": 30}.items():
    # Brackets may be tuples in a key that is parsed in turn, and `#` a comment that is cut out.
    _BYTES_BY_CHARACTER[list(_characters)] = _cost
_IS_IN_NUMBER = np.isin(np.arange(256), list(b"0123456789+-.eE"))
_IS_BEFORE_VALUE = np.isin(np.arange(256), list(b"[,: \t\r\n"))


def parsed_size(chunks: Iterable[bytes], limit: int) -> int:
    """A generous estimate in bytes for the UTF-8 text `chunks`. Counting stops above `limit`."""
    total = values = length = highest = 0
    for chunk in chunks:
        codes = np.frombuffer(chunk, np.uint8)
        in_number = _IS_IN_NUMBER[codes]
        # Numbers of one digit share their objects, so only longer ones count.
        starts = _IS_BEFORE_VALUE[codes[:-2]] & in_number[1:-1] & in_number[2:]
        values += int(np.bincount(codes, minlength=256) @ _BYTES_BY_CHARACTER)
        values += _NUMBER_BYTES * int(np.count_nonzero(starts))
        length, highest = length + len(codes), max(highest, int(codes.max(initial=0)))
        # A character is held in the text and again in its string. One wide one widens them all.
        width = 4 if highest >= 0xF0 else 2 if highest >= 0xC4 else 1
        total = values + 2 * width * length
        if total > limit:
            break
    return total


def memory_limit(size: int) -> int:
    """The most memory that `size` bytes of JSON may take."""
    return max(ALWAYS_ALLOWED, MAX_GROWTH * size)


def require_ordinary_json(content: bytes) -> None:
    """Raise a ValueError if parsing `content` would take far more memory than real data does."""
    if len(content) <= CHUNK:
        return
    limit = memory_limit(len(content))
    chunks = (content[at : at + CHUNK] for at in range(0, len(content), CHUNK))
    if parsed_size(chunks, limit) > limit:
        raise ValueError(too_many_values(len(content), limit))


def too_many_values(size: int, limit: int) -> str:
    """The cause to give for a file of `size` bytes whose values need more than `limit` bytes."""
    return (
        f"it has {size:,} bytes, but so many small values that they would take more than "
        f"{limit / 1e9:.3g} GB of memory, the limit for its size"
    )
