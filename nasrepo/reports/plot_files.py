"""Plots' files. One that nasrepo drew may be drawn again; another is replaced only on request."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.files.atomic import atomic_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARK = "Drawn by nasrepo"
_FORMATS = (".png", ".pdf", ".svg")
_BYTES_SEARCHED = 1 << 26


def checked_plot_path(path: str | os.PathLike[str], overwrite: bool) -> Path:
    path = Path(path).expanduser()
    if path.suffix.lower() not in _FORMATS:
        raise NasrepoError(f"A plot's name must end in {', '.join(_FORMATS)}, unlike {path}.")
    if not path.parent.is_dir():
        raise NasrepoError(f"{path} cannot be written: its folder does not exist.")
    if path.is_file() and not overwrite:
        with path.open("rb") as file:
            content = file.read(_BYTES_SEARCHED)
        if content and _MARK.encode() not in content:
            raise NasrepoError(
                f"{path} exists, and nasrepo did not draw it. Name a new file, or add --overwrite."
            )
    return path


def save(figure: "Figure", path: Path) -> None:
    with atomic_file(path) as file:
        figure.savefig(file, format=path.suffix.lower()[1:], dpi=150, metadata={"Creator": _MARK})
