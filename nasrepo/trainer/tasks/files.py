"""Finding, fetching, checking and unpacking a task's files."""

import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.files.atomic import move_into_place
from nasrepo.repo_core.files.fetching import Checksum, fetch_checked, file_checksum
from nasrepo.repo_core.files.pickles import PickledArray, unpickle
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress

# How readers fail on a damaged file.
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, EOFError, OSError)


@dataclass(frozen=True)
class OfficialFiles:
    folder: str
    """Under the data folder."""
    marker: str
    """A file in it."""
    address: str
    downloads: Mapping[str, str | None]
    """The files at that address, each with its MD5 if one is published. None: a page to visit."""


def located(source: OfficialFiles, root: Path, progress: Progress) -> Path:
    """The task's folder: `root` itself or one in it, fetched if need be."""
    folder = root / source.folder
    for place in (folder, root):
        if (place / source.marker).exists():
            return place
    if not source.downloads:
        raise NasrepoError(
            f"{folder} has no {source.marker}. Its host needs a browser: save the files from "
            f"{source.address} there, or name their folder with --data-dir."
        )
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / f".{source.folder}.lock"):
        if not (folder / source.marker).exists():
            _install(source, root, progress)
    return folder


def _install(source: OfficialFiles, root: Path, progress: Progress) -> None:
    """Download and unpack a task's files. The folder gets its name only once it is complete."""
    paths = [_fetched(source, name, root, progress) for name in source.downloads]
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        made = Path(scratch, "made")
        made.mkdir()
        for path in paths:
            progress(f"Unpacking {path.name}", 0, 1)
            with reading(path):
                _unpack(path, made)
        found = next(made.rglob(source.marker), None)
        if found is None:
            raise NasrepoError(f"{paths[0]} holds no {source.marker}. Delete it, and try again.")
        folder = root / source.folder
        if folder.exists() and any(folder.iterdir()):
            raise NasrepoError(f"{folder} has no {source.marker}. Move it away, and try again.")
        move_into_place(found.parent, folder)


def _unpack(path: Path, folder: Path) -> None:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder, [n for n in archive.namelist() if "__MACOSX" not in n])
    elif path.name.endswith(".tar.gz"):
        _unpack_tar(path, folder)
    else:
        shutil.copy(path, folder)


def _unpack_tar(path: Path, folder: Path) -> None:
    """Only plain files, inside `folder`. Before Python 3.11.4, `extractall` cannot ensure that."""
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isdir():
                continue
            name = Path(member.name)
            content = archive.extractfile(member) if member.isfile() else None
            if content is None or name.is_absolute() or ".." in name.parts:
                raise ValueError(f"{quote(member.name)} is no plain file inside the archive")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with content, (folder / name).open("wb") as file:
                shutil.copyfileobj(content, file)


def _fetched(source: OfficialFiles, name: str, root: Path, progress: Progress) -> Path:
    """Download one of the task's files into `root` unless it is there, and check it."""
    published = source.downloads[name]
    with reading(root / name) as path:
        fetch_checked(
            source.address + name,
            path,
            Checksum("MD5", published) if published else None,
            progress,
            if_unreachable=(
                f"save the file in {root} yourself, or name the folder that has it with --data-dir"
            ),
            if_wrong="Delete it, and try again.",
        )
    return path


def md5(path: Path) -> str:
    with reading(path):
        return file_checksum(path, "MD5")


def read_pickle(path: Path) -> Any:
    """Read a pickle of plain data, whose arrays come as `PickledArray`. Nothing in it is run."""
    try:
        return unpickle(path.read_bytes(), keep_arrays=True)[0]
    except MemoryError:
        raise ValueError("it needs more memory than this machine has free") from None


def as_array(pickled: PickledArray | list[int]) -> Array:
    """A pickled array, or a pickled list of integers, as a NumPy array."""
    if isinstance(pickled, PickledArray):
        return pickled.values
    # Nested lists may all be one list, which would make a huge array of a small file.
    return np.fromiter(pickled, np.int64)


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Name the file in whatever goes wrong."""
    try:
        yield path
    except (*_DAMAGE, tarfile.TarError, zipfile.BadZipFile, zlib.error, RecursionError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        if isinstance(error, KeyError):
            cause = f"it has no {cause}"
        raise NasrepoError(f"{path} cannot be read: {cause}.") from None
