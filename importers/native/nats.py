"""NAS-Bench-201 and NATS-Bench's topology space: one file, or a folder or tar of a file a cell."""

import io
import math
import re
import struct
import tarfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from nasrepo.importers.native import pickle_files
from nasrepo.importers.native.base import File, Reader, Run
from nasrepo.importers.native.checked_numbers import (
    epoch_count,
    last,
    millions,
    number,
    series,
    text,
    whole,
)
from nasrepo.importers.native.memory import require_memory
from nasrepo.importers.native.spellings import NASBENCH201_CITATION, nasbench201_setup
from nasrepo.repo_core.files.pickles import scan_pickle, unpickle
from nasrepo.repo_core.graph_batches import Array

MAX_MEMBER = 16 << 20
TRUSTED_SEED = 888
"""Where seeds disagree on parameters or FLOPs, the authors' API takes this one's."""
# By dataset: what each evaluation set is. Outside CIFAR-10, `ori-test` is both halves together.
_HALVES = {"x-valid": "valid", "x-test": "test", "ori-test": "heldout"}
_EVALUATION_SETS = {
    "cifar10-valid": {"x-valid": "valid", "ori-test": "test"},
    "cifar10": {"ori-test": "test"},
    "cifar100": _HALVES,
    "imagenet16-120": _HALVES,
}
_MEMBER = re.compile(r"(^|/)[0-9]+\.pickle\.pbz2$")
_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_USE_THE_FOLDER = (
    "Import the folder form instead, NATS-tss-v1_0-3ffb9-simple or its .tar: it has the same "
    "cells and is read one at a time"
)
_THREADS, _AHEAD = 2, 8


def evaluation_sets(dataset: str) -> dict[str, str]:
    return _EVALUATION_SETS[dataset.lower()]


def readers(file: File) -> Iterator[Reader]:
    reader = partial(
        Reader, file, space="nasbench201", citation=NASBENCH201_CITATION, unread=["eval_times"]
    )
    if file.path.is_dir():
        members = sorted(path for path in file.path.iterdir() if _MEMBER.search(path.name))
        if members:
            yield reader("NATS-Bench folder", rows=partial(_folder, members), members=members)
    elif file.head[257:265].startswith((b"ustar\0", b"ustar  \0")):
        yield reader("NATS-Bench tar", rows=_tar)
    elif (
        pickle_files.holds(file, b"meta_archs")
        or pickle_files.holds(file, b"all_results")
        or pickle_files.holds(file, _TORCH_MAGIC.to_bytes(10, "little"))
        or (file.head.startswith(b"PK") and b"/data.pkl" in file.head[:300])
    ):
        yield reader("NAS-Bench-201 or NATS-Bench file", rows=_single_file)


def _single_file(file: File) -> Iterator[Run]:
    file.progress("Loading", 0, 1)
    content = (
        _torch_zip(file) if file.head[:2] == b"PK" else pickle_files.content(file, _USE_THE_FOLDER)
    )
    data, end = unpickle(content)
    if data == _TORCH_MAGIC:  # then come a version, facts about the system, and the data
        for _ in range(3):
            data, end = unpickle(content, end)
    del content
    if "meta_archs" not in data:
        yield from _cell(file, data)
    elif not data["arch2infos"]:
        raise file.error("this file only lists the cells. Import the folder that it is in")
    else:
        for _, budgets in file.entries(data["arch2infos"]):
            yield from _cell(file, budgets)


def _torch_zip(file: File) -> bytes:
    file.place = "in its zip archive"
    try:
        with zipfile.ZipFile(file.path) as archive:
            (member,) = (each for each in archive.infolist() if each.filename.endswith("/data.pkl"))
            require_memory(file, pickle_files.GROWTH * member.file_size, _USE_THE_FOLDER)
            return archive.read(member)
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise file.error(f"it is damaged or cut short ({error})") from None


def _folder(members: list[Path], file: File) -> Iterator[Run]:
    def packed() -> Iterator[tuple[str, bytes]]:
        for done, path in enumerate(members):
            file.progress("Reading", done, len(members))
            file.place = path.name
            _check_size(path.stat().st_size)
            yield path.name, path.read_bytes()

    return _members(file, packed())


def _tar(file: File) -> Iterator[Run]:
    def packed() -> Iterator[tuple[str, bytes]]:
        size = file.path.stat().st_size
        with file.path.open("rb") as stream:
            try:
                with tarfile.open(fileobj=stream, mode="r:") as archive:
                    for member in archive:
                        file.progress("Reading", member.offset, size)
                        content = member.isreg() and archive.extractfile(member)
                        if content and _MEMBER.search(member.name):
                            file.place = member.name
                            _check_size(member.size)
                            yield member.name, content.read()
                    # tarfile takes a damaged header for the end, which is a block of zeros.
                    stream.seek(archive.offset)
                    if stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                        raise tarfile.ReadError
            except tarfile.TarError:
                file.place = f"before byte {stream.tell():,}"
                raise file.error("the archive is damaged or cut short. Download it again") from None

    return _members(file, packed())


def _check_size(size: int) -> None:
    if size > MAX_MEMBER:
        raise ValueError(f"it has {size:,} bytes; the limit for one cell is {MAX_MEMBER:,}")


def _members(file: File, packed: Iterator[tuple[str, bytes]]) -> Iterator[Run]:
    """Read the cells' files in order, while other threads unpack the next ones."""
    pending: deque[tuple[str, Future[Callable[[], Any]]]] = deque()

    def unpack(data: bytes) -> Callable[[], Any]:
        return scan_pickle(pickle_files.inflate(io.BytesIO(data), MAX_MEMBER))[0]

    def oldest() -> Iterator[Run]:
        file.place, load = pending.popleft()
        return _cell(file, load.result()())

    with ThreadPoolExecutor(_THREADS) as pool:
        for name, data in packed:
            pending.append((name, pool.submit(unpack, data)))
            if len(pending) > _AHEAD:
                yield from oldest()
        while pending:
            yield from oldest()


def _cell(file: File, budgets: Mapping[Any, Any]) -> Iterator[Run]:
    place = file.place
    for record in budgets.values():
        cell, results = text(record["arch_str"]), record["all_results"]
        if re.fullmatch("[0-9:]+", cell):
            raise file.error("this is NATS-Bench's size space (sss), which has no cells to store")
        aliases = {"arch_index": str(whole(record["arch_index"], "arch_index"))}
        # A result's own `seed` may be text; the key's is right.
        for (dataset, seed), result in results.items():
            seed, epochs = whole(seed, "the seed"), epoch_count(result["epochs"])
            setup = nasbench201_setup(dataset, epochs)
            file.place = f"{place}, {dataset}, {epochs} epochs, seed {seed}"
            curves = _curves(result, dataset, epochs)
            costs = results.get((dataset, TRUSTED_SEED), result)
            latencies = [each for each in map(number, result.get("latency") or ()) if each > 0]
            times = result.get("train_times")
            values = {
                **{metric: last(points) for metric, points in curves.items()},
                "params": millions(costs["params"]),
                "flops": millions(costs["flop"]),
                "train_time": sum(_points(times, None, epochs).tolist()) if times else None,
                "latency@gpu": 1000 * sum(latencies) / len(latencies) if latencies else None,
            }
            yield Run(cell, setup, values, curves, seed=seed, aliases=aliases)
            file.place = place


def _curves(result: Mapping[str, Any], dataset: str, epochs: int) -> dict[str, Array]:
    curves = {
        "train_accuracy": _points(result["train_acc1es"], None, epochs) / 100,
        "train_loss": _points(result["train_losses"], None, epochs),
    }
    for name, role in evaluation_sets(dataset).items():
        curves[f"{role}_accuracy"] = _points(result["eval_acc1es"], name, epochs) / 100
        curves[f"{role}_loss"] = _points(result["eval_losses"], name, epochs)
    return curves


def _points(by_epoch: Mapping[Any, Any], name: str | None, epochs: int) -> Array:
    keys = _keys(name, epochs)
    try:  # twice as fast, for a curve without gaps
        return np.frombuffer(struct.pack(f"{epochs}d", *itemgetter(*keys)(by_epoch)))
    except (KeyError, TypeError, struct.error):
        return series(map(by_epoch.get, keys, repeat(math.nan)))


@lru_cache(maxsize=32)
def _keys(name: str | None, epochs: int) -> list[Any]:
    return [epoch if name is None else f"{name}@{epoch}" for epoch in range(epochs)]
