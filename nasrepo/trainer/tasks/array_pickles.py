"""The pickles of ImageNet16 and Cora. Nothing that a file names is ever imported or called."""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from nasrepo.repo_core.errors import quote
from nasrepo.repo_core.graph_batches import Array


class _Inert:
    """Stands for an array, its type or a sparse matrix, and only keeps what it is given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


_INERT = re.compile(
    r"numpy\.(ndarray|dtype|_?core\.multiarray\._reconstruct)|copy_?reg\._reconstructor"
    r"|scipy\.sparse\._?csr\.csr_matrix|(__builtin__|builtins)\.(list|object|bytes)"
)


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # A pickle can set attributes on what it gets, so it gets something of its own.
        match f"{module}.{name}":
            case "collections.defaultdict":
                return lambda *_: {}
            case "_codecs.encode":
                return lambda text, _: text
            case full if _INERT.fullmatch(full):
                return type("Inert", (_Inert,), {})
        raise ValueError(f"it asks for {quote(f'{module}.{name}')}, but only plain data is read")


def unpickled(path: Path) -> Any:
    """Arrays and sparse matrices come as stand-ins, for `array` and `dense`."""
    with path.open("rb") as file:
        try:
            return _Reader(file, encoding="latin1").load()
        except (pickle.UnpicklingError, MemoryError) as error:
            raise ValueError(f"the pickle is damaged ({error})") from None


def array(pickled: Any) -> Array:
    if isinstance(pickled, list):
        return np.array(pickled, np.int64)
    shape, kind, by_column, data = pickled.state[-4:]
    code = kind.arguments[0]
    if not re.fullmatch(r"[biuf][1248]", code):
        raise ValueError(f"an array has the type {quote(code)}")
    data = data.encode("latin1") if isinstance(data, str) else data  # as Python 2 wrote bytes
    items = np.frombuffer(data, (">" if kind.state[1] == ">" else "<") + code)
    return items.reshape(shape, order="F" if by_column else "C")


def dense(pickled: Any, width: int) -> Array:
    """A CSR matrix."""
    values, columns, starts = (array(pickled.state[n]) for n in ("data", "indices", "indptr"))
    if starts[-1] != len(values):
        raise ValueError("the sparse matrix is damaged")
    matrix = np.zeros((len(starts) - 1, width), np.float32)
    matrix[np.searchsorted(starts, np.arange(len(values)), side="right") - 1, columns] = values
    return matrix
