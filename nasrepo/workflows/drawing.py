"""From a cell to a picture file."""

import os
from pathlib import Path

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.spaces import Space
from nasrepo.reports import drawing
from nasrepo.reports.cell_picture import picture
from nasrepo.writers.new_files import new_file


def draw(space: Space, spelling: str, out: str | os.PathLike[str]) -> None:
    path = Path(out).expanduser()
    kind = path.suffix.lower()[1:]
    if kind not in ("svg", "png", "pdf"):
        raise NasrepoError(f"A drawing's name must end in .svg, .png or .pdf, unlike {path}.")
    with new_file(path, overwrite=True) as file:
        drawing.write(picture(space, spelling), spelling, file, kind)
