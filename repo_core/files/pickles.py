"""A restricted unpickler for plain data. Nothing that a pickle names is ever imported or called.

`pickle_scan` checks the opcodes first. Then each class or function that the pickle asks for is
replaced by a stand-in from this module, and a name without a stand-in is refused.
"""

import gc
import io
import pickle
import re
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial
from operator import length_hint
from typing import IO, Any

import numpy as np

from nasrepo.repo_core.errors import quote
from nasrepo.repo_core.graph_batches import Array

_MAX_COPIES = 4
"""The stand-ins may copy at most this many times the pickle's size."""
_StandIns = Mapping[str, Callable[..., Any]]


class _Dtype:
    """Stands in for `numpy.dtype`, because NumPy's `__setstate__` methods trust their arguments."""

    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biuf][1248]|O[48]|U[0-9]{1,4}", code):
            raise ValueError(f"an array has the type {quote(code)}, which is not plain data")
        self._code, self._order = code, "<"

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._order = ">" if state[1] == ">" else "<"

    def is_numeric(self) -> bool:
        return self._code[0] in "biuf"

    def view(self, data: Any) -> Array:
        """The bytes `data` as a flat array of this type."""
        data = data.encode("latin1") if isinstance(data, str) else data  # as Python 2 wrote bytes
        return np.frombuffer(data, self._order + self._code)

    def items(self, data: Any) -> list[Any]:
        """The items in `data`, which is a list for an array of objects and otherwise bytes."""
        return list.copy(data) if self._code[0] == "O" else self.view(data).tolist()


class _ArrayStandIn:
    """What a pickled NumPy array becomes. The pickle first creates it, and then gives its state."""

    __slots__ = ()
    count_copies: Callable[[tuple[Any, ...]], None]

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.count_copies(state)
        self.fill(*state[-4:])

    def fill(self, shape: Any, dtype: _Dtype, by_column: bool, data: Any) -> None:
        raise NotImplementedError


class _FlatList(_ArrayStandIn, list[Any]):
    """An array as the list of its items, row after row."""

    __slots__ = ("count_copies",)

    def fill(self, shape: Any, dtype: _Dtype, by_column: bool, data: Any) -> None:
        self[:] = _Dtype.items(dtype, data)
        if by_column and len(shape) > 1 and not isinstance(data, list):
            self[:] = np.reshape(self, shape, order="F").ravel().tolist()


class PickledArray(_ArrayStandIn):
    """Holds an array of numbers, so that the pickle cannot call the array's own methods."""

    values: Array

    def fill(self, shape: Any, dtype: _Dtype, by_column: bool, data: Any) -> None:
        if not _Dtype.is_numeric(dtype):
            raise ValueError("an array holds text or objects, not numbers")
        data = bytes(data) if isinstance(data, bytearray) else data  # the pickle could change it
        self.values = _Dtype.view(dtype, data).reshape(shape, order="F" if by_column else "C")


class PickledSparseMatrix:
    """Stands in for SciPy's `csr_matrix`, and only keeps the attributes that the pickle gives."""

    def __setstate__(self, state: Mapping[str, PickledArray]) -> None:
        self._arrays = state

    def dense(self, width: int) -> Array:
        """The matrix as a full array of `width` columns."""
        values, columns, starts = (self._arrays[n].values for n in ("data", "indices", "indptr"))
        if starts[-1] != len(values):
            raise ValueError("the sparse matrix is damaged")
        matrix = np.zeros((len(starts) - 1, width), np.float32)
        matrix[np.searchsorted(starts, np.arange(len(values)), side="right") - 1, columns] = values
        return matrix


def _stand_ins(array_class: type[_ArrayStandIn]) -> dict[str, Callable[..., Any]]:
    """The stand-ins for plain data, by the name that each replaces."""

    def from_buffer(data: Any, dtype: _Dtype, shape: Any, order: str) -> _ArrayStandIn:
        array = array_class()
        array.fill(shape, dtype, order == "F", data)
        return array

    return {
        "collections.OrderedDict": lambda pairs=(): OrderedDict(pairs),
        "builtins.set": lambda items=(): set(items),
        "builtins.bytes": lambda: b"",
        "_codecs.encode": lambda text, _: str.encode(text, "latin1"),
        "numpy.dtype": _Dtype,
        "numpy.ndarray": lambda: None,
        "numpy.core.multiarray.scalar": lambda dtype, data: _Dtype.items(dtype, data)[0],
        "numpy.core.multiarray._reconstruct": lambda *_: array_class(),
        "numpy.core.numeric._frombuffer": from_buffer,
    }


_WITH_LISTS = _stand_ins(_FlatList)
_WITH_ARRAYS: _StandIns = {
    **_stand_ins(PickledArray),
    "scipy.sparse.csr.csr_matrix": PickledSparseMatrix,
    # Pickle protocols 0 and 1 create the matrix with `_reconstructor(csr_matrix, object, None)`.
    "copyreg._reconstructor": lambda *_: PickledSparseMatrix(),
    "builtins.object": lambda: None,
    # Cora's edges are a `defaultdict(list)`.
    "collections.defaultdict": lambda *_: {},
    "builtins.list": lambda: [],
}
_MODULE_ALIASES = {
    "__builtin__": "builtins",
    "copy_reg": "copyreg",
    "numpy._core.multiarray": "numpy.core.multiarray",
    "numpy._core.numeric": "numpy.core.numeric",
    "scipy.sparse._csr": "scipy.sparse.csr",
}


class _RestrictedUnpickler(pickle.Unpickler):
    def __init__(self, stream: IO[bytes], size: int, stand_ins: _StandIns) -> None:
        super().__init__(stream, encoding="latin1")
        self._stand_ins = stand_ins
        self._items_left_to_copy = _MAX_COPIES * size

    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        stand_in = self._stand_ins.get(f"{_MODULE_ALIASES.get(module, module)}.{name}")
        if stand_in is None:
            raise ValueError(
                f"the pickle asks for {quote(f'{module}.{name}')}, but only plain data is read, "
                "and nothing was run"
            )
        if stand_in is PickledSparseMatrix:
            # The opcode NEWOBJ needs a class. Its `__setstate__` keeps a pickle from changing it.
            return stand_in
        # A pickle can set attributes on what it is given, so it is given a new function each time.
        return lambda *arguments: self._call(stand_in, arguments)

    def _call(self, stand_in: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        self._count_copies(arguments)
        made = stand_in(*arguments)
        if isinstance(made, _ArrayStandIn):
            made.count_copies = self._count_copies
        return made

    def _count_copies(self, arguments: tuple[Any, ...]) -> None:
        """Limit copying, since a few bytes can pass the same large object to a stand-in again."""
        self._items_left_to_copy -= sum(map(length_hint, arguments))
        if self._items_left_to_copy < 0:
            raise ValueError("the pickle copies its own data over and over")


def unpickle(data: bytes, start: int = 0, *, keep_arrays: bool = False) -> tuple[Any, int]:
    """Read the pickle that begins at the byte `start`, and return its content and where it ends.

    NumPy arrays come as flat lists. With `keep_arrays` they come as `PickledArray`, which suits
    large ones, and sparse matrices and `defaultdict` are read as well.

    Raises:
        ValueError: The pickle is damaged, breaks a limit, or holds more than plain data.
    """
    load, end = scan_pickle(data, start, keep_arrays=keep_arrays)
    return load(), end


def scan_pickle(
    data: bytes, start: int = 0, *, keep_arrays: bool = False
) -> tuple[Callable[[], Any], int]:
    """Check a pickle's opcodes, and return a function that loads it and where it ends.

    This first step of `unpickle` releases the GIL, so several threads can do it at once.
    """
    from nasrepo.repo_core.files.pickle_scan import scan  # numba is slow to import

    end, fault = scan(data, start)
    if fault:
        raise ValueError(f"{fault} (byte {end:,})")
    return partial(_load, data, start, _WITH_ARRAYS if keep_arrays else _WITH_LISTS), end


def _load(data: bytes, start: int, stand_ins: _StandIns) -> Any:
    stream = io.BufferedReader(io.BytesIO(data))  # without `peek`, each opcode is a call of `read`
    stream.seek(start)
    collecting = gc.isenabled()
    gc.disable()  # the collector would walk the growing data again and again
    reader = _RestrictedUnpickler(stream, len(data), stand_ins)
    try:
        return reader.load()
    except (pickle.UnpicklingError, UnicodeError) as error:
        raise ValueError(f"the pickle is damaged before byte {stream.tell():,} ({error})") from None
    finally:
        reader.memo.clear()  # it refers back to the reader, and would keep all the data alive
        if collecting:
            gc.enable()
