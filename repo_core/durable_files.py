"""Giving a finished file its name, so that a power cut cannot leave that name on a torn file."""

import os
from contextlib import suppress
from pathlib import Path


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
