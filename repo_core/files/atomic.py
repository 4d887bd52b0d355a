"""Files that appear whole or not at all, even if the process is killed or the power is cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import IO
from uuid import uuid4

from nasrepo.repo_core.errors import NasrepoError


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """Open a draft beside `path`, which takes that name if the block ends without an error."""
    draft = path.with_name(f"{_draft_prefix(path)}{uuid4().hex[:12]}.part")
    try:
        with explained_write_errors(path):
            with draft.open("x+b") as file:
                yield file
            move_into_place(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def explained_write_errors(path: Path) -> Iterator[None]:
    """Turn the system's errors into one that names the user's file."""
    try:
        yield
    except OSError as error:
        raise NasrepoError(f"{path} cannot be written: {error.strerror or error}.") from None


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path`, and create its folder if need be."""
    with explained_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as file:
        file.write(content)


def remove_drafts(path: Path) -> None:
    """Delete the drafts that killed processes left of `path`, under any file ending."""
    for draft in path.parent.glob(f"{escape(_draft_prefix(path))}*.part"):
        draft.unlink(missing_ok=True)


def move_into_place(draft: Path, path: Path) -> None:
    """Rename the closed file or the folder `draft` to `path`, once all of it is on the disk."""
    for each in (*draft.rglob("*"), draft):
        if each.is_file():
            _sync(each)
    draft.replace(path)
    # This saves the new name. Some mounts cannot sync a folder, and the file is whole either way.
    with suppress(OSError):
        _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _draft_prefix(path: Path) -> str:
    """How a draft's name starts. `path`'s name is cut, since it may be at the length limit."""
    return f".{path.stem[:40]}."
