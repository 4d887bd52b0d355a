"""Opening a file that a user named for output, without replacing anything by mistake."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from nasrepo.repo_core.errors import NasrepoError, require_file_name
from nasrepo.repo_core.files.atomic import atomic_file, explained_write_errors

_SQLITE = b"SQLite format 3"


@contextmanager
def new_file(path: Path, overwrite: bool) -> Iterator[IO[bytes]]:
    """The file to write. It is gzipped if its name ends in `.gz`."""
    require_file_name(path)
    with explained_write_errors(path):
        if path.exists():
            _require_replaceable(path, overwrite)
    with atomic_file(path) as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                yield cast(IO[bytes], packed)
        else:
            yield file


def _require_replaceable(path: Path, overwrite: bool) -> None:
    if not path.is_file():
        raise NasrepoError(f"{path} is a folder or a device. Name a file.")
    with path.open("rb") as file:
        if file.read(len(_SQLITE)) == _SQLITE:
            raise NasrepoError(f"{path} is a database, which no export replaces. Name a new file.")
    if not overwrite:
        raise NasrepoError(f"{path} exists. Name a new file, or add --overwrite.")
