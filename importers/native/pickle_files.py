"""Recognising and loading a benchmark's pickle file, plain or in bzip2, within memory limits."""

import bz2
import io
import re
from collections.abc import Callable
from typing import IO, Any

from nasrepo.importers.native.base import File
from nasrepo.importers.native.memory import free_memory, require_memory
from nasrepo.repo_core.files.pickles import unpickle

BZIP2 = re.compile(rb"BZh[1-9]1AY&SY")
PICKLE = re.compile(rb"\x80[\x02-\x05]")
MAX_INFLATION, MIN_INFLATED_LIMIT = 100, 64 << 20
# Bytes of Python objects, and of the pickle itself, for each byte of a pickle; and of a pickle for
# each byte of its bzip2 file. NATS-Bench's files were measured.
GROWTH, _USUAL_INFLATION = 8, 4
_CHUNK = 1 << 22


def inflate(packed: IO[bytes], limit: int, report: Callable[[], None] = lambda: None) -> bytes:
    """The content of a bzip2 stream, if it is at most `limit` bytes."""
    # `bz2.open` works in steps so small that a thread mostly waits for its turn to run.
    content, stream = io.BytesIO(), bz2.BZ2Decompressor()
    try:
        while True:
            data = b""
            if stream.eof:  # parallel compressors write stream after stream
                data, stream = stream.unused_data or packed.read(_CHUNK), bz2.BZ2Decompressor()
                if not data:
                    return content.getvalue()
            elif stream.needs_input and not (data := packed.read(_CHUNK)):
                raise EOFError
            content.write(stream.decompress(data, _CHUNK))
            if content.tell() > limit:
                raise ValueError(f"it unpacks to more than the limit of {limit:,} bytes")
            report()
    except (OSError, EOFError):
        raise ValueError(
            f"the bzip2 data is damaged or cut short before byte {packed.tell():,}"
        ) from None


def content(file: File, advice: str = "") -> bytes:
    """A whole pickle file, compressed or not, if its objects will fit in memory."""
    size = file.path.stat().st_size
    file.place = "as a whole"
    with file.path.open("rb") as stream:
        if not BZIP2.match(stream.peek()):
            require_memory(file, GROWTH * size, advice)
            return stream.read()
        require_memory(file, GROWTH * _USUAL_INFLATION * size, advice)
        limit = min(max(MAX_INFLATION * size, MIN_INFLATED_LIMIT), free_memory() // GROWTH)
        return inflate(stream, limit, lambda: file.progress("Unpacking", stream.tell(), size))


def load(file: File) -> Any:
    file.progress("Loading", 0, 1)
    return unpickle(content(file))[0]


def holds(file: File, *words: bytes) -> bool:
    """Whether the file is a pickle that starts with all these keys."""
    return bool(PICKLE.match(file.head)) and all(word in file.head for word in words)
