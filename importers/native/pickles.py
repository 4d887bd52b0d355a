"""Pickles of plain data. Nothing that a file names is ever imported or called."""

import bz2
import gc
import io
import pickle
import re
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from operator import length_hint
from typing import IO, Any

import numpy as np

from nasrepo.importers.native.base import File
from nasrepo.importers.native.memory import free_memory, require_memory
from nasrepo.repo_core.errors import quote

BZIP2 = re.compile(rb"BZh[1-9]1AY&SY")
PICKLE = re.compile(rb"\x80[\x02-\x05]")
MAX_INFLATION, LEAST_INFLATED_LIMIT = 100, 64 << 20
# Bytes of Python objects, and of the pickle itself, for each byte of a pickle; and of a pickle for
# each byte of its bzip2 file. NATS-Bench's files were measured.
GROWTH, _USUAL_INFLATION = 8, 4
_CHUNK = 1 << 22
_COPIES = 4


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

    __slots__ = ("charge",)
    charge: Callable[[tuple[Any, ...]], None]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.charge(state)
        self[:] = _flat(*state[-4:])


def _flat(shape: Any, dtype: _Dtype, by_column: bool, data: Any) -> list[Any]:
    items = _Dtype.items(dtype, data)
    if by_column and len(shape) > 1 and not isinstance(data, list):
        return np.reshape(items, shape, order="F").ravel().tolist()
    return items


_STAND_INS: dict[str, Callable[..., Any]] = {
    "collections.OrderedDict": lambda pairs=(): OrderedDict(pairs),
    "builtins.set": lambda items=(): set(items),
    "builtins.bytes": lambda: b"",
    "_codecs.encode": lambda text, _: str.encode(text, "latin1"),
    "numpy.dtype": _Dtype,
    "numpy.ndarray": lambda: None,
    "numpy.core.multiarray.scalar": lambda dtype, data: _Dtype.items(dtype, data)[0],
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.numeric._frombuffer": lambda data, dtype, shape, order: _flat(
        shape, dtype, order == "F", data
    ),
}


class _PlainData(pickle.Unpickler):
    def __init__(self, stream: IO[bytes], size: int) -> None:
        super().__init__(stream, encoding="latin1")
        self._allowance = _COPIES * size

    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        usual = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        stand_in = _STAND_INS.get(f"{usual}.{name}")
        if stand_in is None:
            raise ValueError(
                f"the pickle asks for {quote(f'{module}.{name}')}, but only plain data is read, "
                "and nothing was run"
            )
        # A pickle can set attributes on what it gets, so it gets something of its own.
        return lambda *arguments: self._call(stand_in, arguments)

    def _call(self, stand_in: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        self._charge(arguments)
        made = stand_in(*arguments)
        if isinstance(made, _Array):
            made.charge = self._charge
        return made

    def _charge(self, arguments: tuple[Any, ...]) -> None:
        """Stand-ins copy what they are given, and a few bytes can give them the same again."""
        self._allowance -= sum(map(length_hint, arguments))
        if self._allowance < 0:
            raise ValueError("the pickle copies its own data over and over")


def unpickle(data: bytes, start: int = 0) -> tuple[Any, int]:
    """The pickle at `start`, and where it ends. NumPy's arrays come as flat lists."""
    finish, end = scanned(data, start)
    return finish(), end


def scanned(data: bytes, start: int = 0) -> tuple[Callable[[], Any], int]:
    """The half of `unpickle` that threads can do side by side; it returns the other half."""
    from nasrepo.importers.native.pickle_scan import scan  # numba is slow to import

    end, fault = scan(data, start)
    if fault:
        raise ValueError(f"{fault} (byte {end:,})")
    return partial(_build, data, start), end


def _build(data: bytes, start: int) -> Any:
    stream = io.BufferedReader(io.BytesIO(data))  # without `peek`, each opcode is a call of `read`
    stream.seek(start)
    collecting = gc.isenabled()
    gc.disable()  # or it would walk the growing data again and again
    reader = _PlainData(stream, len(data))
    try:
        return reader.load()
    except (pickle.UnpicklingError, UnicodeError) as error:
        raise ValueError(f"the pickle is damaged before byte {stream.tell():,} ({error})") from None
    finally:
        reader.memo.clear()  # it refers back to the reader, and would keep all the data alive
        if collecting:
            gc.enable()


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
        limit = min(max(MAX_INFLATION * size, LEAST_INFLATED_LIMIT), free_memory() // GROWTH)
        return inflate(stream, limit, lambda: file.progress("Unpacking", stream.tell(), size))


def load(file: File) -> Any:
    file.progress("Loading", 0, 1)
    return unpickle(content(file))[0]


def holds(file: File, *words: bytes) -> bool:
    """Whether the file is a pickle that starts with all these keys."""
    return bool(PICKLE.match(file.head)) and all(word in file.head for word in words)
