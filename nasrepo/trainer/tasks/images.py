"""Readers of the small-image tasks' official files."""

import gzip
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress
from nasrepo.trainer.tasks.data import Data, Examples, split
from nasrepo.trainer.tasks.files import as_array, read_pickle, reading

_DIGITS_TESTED = 360
_CIFAR_PIXELS = 3 * 32 * 32
_IMAGENET16_CLASSES = 120


def digits(folder: Path, progress: Progress) -> Data:
    from sklearn.datasets import load_digits

    found = load_digits()
    pixels = (found.images[..., None] * 15).astype(np.uint8)
    test, train = split(Examples(pixels, found.target), _DIGITS_TESTED)
    return Data(train, test)


def cifar10(folder: Path, progress: Progress) -> Data:
    train = _joined(_cifar(folder / f"data_batch_{number}.bin", 1) for number in range(1, 6))
    return Data(train, _cifar(folder / "test_batch.bin", 1))


def cifar100(folder: Path, progress: Progress) -> Data:
    return Data(_cifar(folder / "train.bin", 2), _cifar(folder / "test.bin", 2))


def imagenet16(folder: Path, progress: Progress) -> Data:
    train = _joined(_imagenet16(folder / f"train_data_batch_{number}") for number in range(1, 11))
    return Data(train, _imagenet16(folder / "val_data"))


def fashion_mnist(folder: Path, progress: Progress) -> Data:
    def part(name: str) -> Examples:
        images = _idx(folder / f"{name}-images-idx3-ubyte.gz", 3)
        return Examples(images[..., None], _idx(folder / f"{name}-labels-idx1-ubyte.gz", 1))

    return Data(part("train"), part("t10k"))


def _cifar(path: Path, n_labels: int) -> Examples:
    """Read CIFAR's binary records. CIFAR-100's start with a coarse label, then the fine one."""
    with reading(path):
        content = np.fromfile(path, np.uint8)
        if len(content) % (n_labels + _CIFAR_PIXELS):
            raise ValueError("it ends within an image")
        records = content.reshape(-1, n_labels + _CIFAR_PIXELS)
        return Examples(_channels_last(records[:, n_labels:], 32), records[:, n_labels - 1])


def _imagenet16(path: Path) -> Examples:
    with reading(path):
        content = read_pickle(path)
        labels = as_array(content["labels"]) - 1
        kept = labels < _IMAGENET16_CLASSES
        return Examples(_channels_last(as_array(content["data"])[kept], 16), labels[kept])


def _idx(path: Path, dimensions: int) -> Array:
    with reading(path):
        content = gzip.decompress(path.read_bytes())
        if content[:4] != bytes([0, 0, 8, dimensions]):
            raise ValueError("it is not an IDX file of bytes")
        shape = np.frombuffer(content, ">u4", dimensions, offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + 4 * dimensions).reshape(shape)


def _channels_last(rows: Array, side: int) -> Array:
    planes = rows.reshape(len(rows), 3, side, side)
    return np.ascontiguousarray(planes.transpose(0, 2, 3, 1), np.uint8)


def _joined(parts: Iterable[Examples]) -> Examples:
    inputs, labels = zip(*((part.inputs, part.labels) for part in parts), strict=True)
    return Examples(np.concatenate(inputs), np.concatenate(labels))
