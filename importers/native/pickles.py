"""Pickles of plain data. Nothing that a file names is ever imported or called."""

import bz2
import gc
import io
import pickle
import re
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from importers.native.base import File
from importers.native.memory import free_memory, require_memory
from repo_core.errors import quote

BZIP2 = re.compile(rb"BZh[1-9]1AY&SY")
PICKLE = re.compile(rb"\x80[\x02-\x05]")
MAX_INFLATION, LEAST_INFLATED_LIMIT = 100, 64 << 20
# Bytes of Python objects, and of the pickle itself, for each byte of a pickle; and of a pickle for
# each byte of its bzip2 file. NATS-Bench's files were measured.
GROWTH, _USUAL_INFLATION = 7, 4
_CHUNK = 1 << 22


class _Dtype:
    """NumPy's own `__setstate__` methods trust their arguments, so stand-ins take their place."""

    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biuf][1248]|O[48]|U[0-9]{1,4}", code):
            raise ValueError(f"an array has the type {quote(code)}, which is not plain data")
        self._code, self._order = code, "<"

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._order = ">" if state[1] == ">" else "<"

    def items(self, data: Any) -> list[Any]:
        if self._code[0] == "O":
            return list.copy(data)
        data = data.encode("latin1") if isinstance(data, str) else data  # as Python 2 wrote bytes
        return np.frombuffer(data, self._order + self._code).tolist()


class _Array(list[Any]):
    """An array's items, row after row."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, by_column, data = state[-4:]
        items = _Dtype.items(dtype, data)
        if by_column and len(shape) > 1 and not isinstance(data, list):
            items = np.reshape(items, shape, order="F").ravel().tolist()
        self[:] = items


def _from_buffer(data: Any, dtype: _Dtype, shape: Any, order: str) -> _Array:
    array = _Array()
    array.__setstate__((shape, dtype, order == "F", data))
    return array


_STAND_INS: dict[str, Callable[..., Any]] = {
    "collections.OrderedDict": lambda pairs=(): OrderedDict(pairs),
    "builtins.set": lambda items=(): set(items),
    "builtins.bytes": lambda: b"",
    "_codecs.encode": lambda text, _: str.encode(text, "latin1"),
    "numpy.dtype": _Dtype,
    "numpy.ndarray": lambda: None,
    "numpy.core.multiarray.scalar": lambda dtype, data: _Dtype.items(dtype, data)[0],
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.numeric._frombuffer": _from_buffer,
}


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        usual = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        stand_in = _STAND_INS.get(f"{usual}.{name}")
        if stand_in is None:
            raise ValueError(
                f"the pickle asks for {quote(f'{module}.{name}')}, but only plain data is read, "
                "and nothing was run"
            )
        # A pickle can set attributes on what it gets, so it gets something of its own.
        return lambda *arguments: stand_in(*arguments)


def unpickle(data: bytes, start: int = 0) -> tuple[Any, int]:
    """The pickle at `start`, and where it ends. NumPy's arrays come as flat lists."""
    from importers.native.pickle_scan import scan  # numba is slow to import

    end, fault = scan(data, start)
    if fault:
        raise ValueError(f"{fault} (byte {end:,})")
    stream = io.BytesIO(data)
    stream.seek(start)
    collecting = gc.isenabled()
    gc.disable()  # or it would walk the growing data again and again
    try:
        return _PlainData(stream, encoding="latin1").load(), end
    except (pickle.UnpicklingError, UnicodeError) as error:
        raise ValueError(f"the pickle is damaged before byte {stream.tell():,} ({error})") from None
    finally:
        if collecting:
            gc.enable()


def inflate(packed: IO[bytes], limit: int, report: Callable[[], None] = lambda: None) -> bytes:
    """The content of a bzip2 stream, if it is at most `limit` bytes."""
    content = io.BytesIO()
    with bz2.open(packed) as stream:
        try:
            while content.write(stream.read(_CHUNK)):
                if content.tell() > limit:
                    raise ValueError(f"it unpacks to more than the limit of {limit:,} bytes")
                report()
        except (OSError, EOFError):
            raise ValueError(
                f"the bzip2 data is damaged or cut short before byte {packed.tell():,}"
            ) from None
    return content.getvalue()


def content(file: File, advice: str = "") -> bytes:
    """A whole pickle file, compressed or not, if its objects will fit in memory."""
    size = file.path.stat().st_size
    file.place = "as a whole"
    with file.path.open("rb") as stream:
        if not BZIP2.match(stream.peek()):
            require_memory(file, GROWTH * size, advice)
            return stream.read()
        require_memory(file, GROWTH * _USUAL_INFLATION * size, advice)
        limit = min(max(MAX_INFLATION * size, LEAST_INFLATED_LIMIT), free_memory() // GROWTH)
        return inflate(stream, limit, lambda: file.progress("Unpacking", stream.tell(), size))


def load(file: File) -> Any:
    return unpickle(content(file))[0]


def holds(file: File, *words: bytes) -> bool:
    """Whether the file is a pickle that starts with all these keys."""
    return bool(PICKLE.match(file.head)) and all(word in file.head for word in words)
