"""`nasbench.hdf5`: NAS-Bench-101 as Neural Predictor and PINAT convert it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nasrepo.importers.native.base import File, Reader, Runs
from nasrepo.importers.native.checked_numbers import whole
from nasrepo.importers.native.spellings import NASBENCH101_CITATION, nasbench101_setup
from nasrepo.importers.native.tfrecord import STATE

MAX_CELLS = 1_000_000
_BUDGETS, _REPEATS, _VERTICES = (4, 12, 36, 108), 3, 7
_SHAPES = {
    "hash": (),
    "num_vertices": (),
    "trainable_parameters": (),
    "adjacency": (_VERTICES, _VERTICES),
    "operations": (_VERTICES,),
    "metrics": (len(_BUDGETS), _REPEATS, 2, len(STATE)),
}
_OPERATIONS = dict(
    enumerate(("output", "input", "conv3x3-bn-relu", "conv1x1-bn-relu", "maxpool3x3"), start=-2)
)
_BATCH, _WIDEST_ITEM = 8192, 64


def readers(file: File) -> Iterator[Reader]:
    if file.head.startswith(b"\x89HDF\r\n\x1a\n"):
        name, epsilon = "NAS-Bench-101 HDF5", 2.0**-24
        yield Reader(file, name, "nasbench101", _rows, NASBENCH101_CITATION, epsilon=epsilon)


def _rows(file: File) -> Iterator[Runs]:
    import h5py  # type: ignore[import-untyped]

    file.place = "in its header"
    try:
        with h5py.File(file.path, "r", locking=False) as root:
            datasets = {name: _dataset(file, root, name) for name in _SHAPES}
            count = whole(len(datasets["hash"]), "the number of cells", 1, MAX_CELLS)
            for start in range(0, count, _BATCH):
                file.progress("Reading", start, count)
                part = {}
                for name, dataset in datasets.items():
                    file.place = f"dataset {name}, from row {start:,}"
                    part[name] = dataset[start : start + _BATCH]
                yield from _runs(file, start, part)
    except RuntimeError as error:  # h5py's, for what it cannot classify
        raise file.error(str(error)) from None


def _dataset(file: File, root: Any, name: str) -> Any:
    import h5py

    file.place = f"dataset {name}"
    # HDF5 can point into any other file on this machine.
    if not isinstance(root.get(name, getlink=True), h5py.HardLink):
        raise file.error(f"it is missing; nasbench.hdf5 has {', '.join(_SHAPES)}")
    dataset = root[name]
    if dataset.external or dataset.is_virtual:
        raise file.error("it is kept in another file, which is not read")
    expected, kinds = (len(root["hash"]), *_SHAPES[name]), "S" if name == "hash" else "iuf"
    if dataset.shape != expected:
        raise file.error(f"its shape is {dataset.shape}, not {expected}")
    if dataset.dtype.kind not in kinds or dataset.dtype.itemsize > _WIDEST_ITEM:
        raise file.error(f"it holds {dataset.dtype}")
    if math.prod(dataset.chunks or ()) > MAX_CELLS * math.prod(_SHAPES[name]):
        raise file.error(f"its chunks of {dataset.chunks} are larger than any such dataset")
    return dataset


def _runs(file: File, start: int, part: dict[str, Any]) -> Iterator[Runs]:
    cells, hashes = [], []
    for row, size in enumerate(part["num_vertices"].tolist()):
        file.place = f"row {start + row:,}"
        # The padding is 0, which is also a convolution.
        size = whole(size, "num_vertices", 2, _VERTICES)
        names = ",".join(_OPERATIONS[code] for code in part["operations"][row, :size].tolist())
        matrix = "".join(map(str, part["adjacency"][row, :size, :size].ravel().tolist()))
        cells.append(f"{matrix}:{names}")
        hashes.append(part["hash"][row].decode())

    for column, budget in enumerate(_BUDGETS):
        states = part["metrics"][:, column].astype(float).transpose(0, 1, 3, 2)
        # A file made from the 108-epoch TFRecord has zeros for the other budgets.
        rows, repeats = np.nonzero(states.any(axis=(2, 3)))
        states, chosen = states[rows, repeats], rows.tolist()
        if chosen:
            yield Runs(
                ((start + rows) * len(_BUDGETS) + column) * _REPEATS + repeats + 1,
                lambda index, rows=rows: f"row {start + rows[index]:,}",  # type: ignore[misc]
                [cells[row] for row in chosen],
                [nasbench101_setup(budget)] * len(rows),
                {
                    "params": part["trainable_parameters"][rows].astype(float),
                    **dict(zip(STATE, states[:, :, -1].T, strict=True)),
                },
                tuple((metric, (budget // 2, budget)) for metric in STATE),
                states.reshape(len(rows), -1),
                {"module_hash": [hashes[row] for row in chosen]},
            )
