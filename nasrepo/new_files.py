"""Files that appear whole or not at all."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast
from uuid import uuid4

from repo_core.durable_files import move_into_place
from repo_core.errors import NasrepoError, require_file_name

_SQLITE = b"SQLite format 3"


@contextmanager
def new_file(path: Path, overwrite: bool) -> Iterator[IO[bytes]]:
    """The file to write. It is gzipped if its name ends in `.gz`."""
    require_file_name(path)
    partial_path = path.with_name(f".{uuid4().hex}.part")
    try:
        if path.exists():
            _require_replaceable(path, overwrite)
        with partial_path.open("x+b") as file:
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                    yield cast(IO[bytes], packed)
            else:
                yield file
        move_into_place(partial_path, path)
    except OSError as error:
        raise NasrepoError(f"{path} cannot be written: {error.strerror or error}.") from None
    finally:
        if partial_path.exists():
            partial_path.unlink()


def _require_replaceable(path: Path, overwrite: bool) -> None:
    if not path.is_file():
        raise NasrepoError(f"{path} is a folder or a device. Name a file.")
    with path.open("rb") as file:
        if file.read(len(_SQLITE)) == _SQLITE:
            raise NasrepoError(f"{path} is a database, which no export replaces. Name a new file.")
    if not overwrite:
        raise NasrepoError(f"{path} exists. Name a new file, or add --overwrite.")
