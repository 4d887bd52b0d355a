"""One architecture as users get it, and its picture."""

from dataclasses import dataclass
from pathlib import Path

from nasrepo.repo_core.arguments import PathLike
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.notebook import html_summary
from nasrepo.repo_core.queries.lookup import Description
from nasrepo.repo_core.queries.naming import Named
from nasrepo.repo_core.store import Store
from nasrepo.writers.new_files import new_file


@dataclass(frozen=True, repr=False)
class Architecture(Description):
    """A stored architecture, with all that is known of it. A notebook shows its drawing.

    Attributes:
        key: Its canonical key.
        space: The name of its space.
        search_space: That space itself.
        spelling: The spelling that was asked for, or else the first one stored.
        vertices: Its rows of the view `vertices`.
        edges: Its rows of the view `edges`.
        spellings: Its rows of the view `spellings`: one for each twin.
        aliases: Its rows of the view `aliases`: official hashes and names.
        results: Its rows of the view `results`.
        dead: spelling, place and operation of whatever lies on no path from input to output.
        parameters: spelling, as_written and pruned: the parameter counts of the space's standard
            network. It is empty for a space that has none.
    """

    def __repr__(self) -> str:
        return f"Architecture(key={self.key!r}, space={self.space!r}, spelling={self.spelling!r})"

    def _repr_html_(self) -> str:
        from nasrepo.reports import cell_picture, drawing

        picture = cell_picture.picture(self.search_space, self.spelling)
        facts = {"spelling": self.spelling, "space": self.space, "spellings": len(self.spellings)}
        results = self.results["spelling", "protocol", "lab", "metric", "value", "status"]
        summary = html_summary(f"Architecture {self.key}", facts, {"Results": results})
        return f"{drawing.as_svg(picture, self.spelling)}{summary}"


def show(store: Store, named: Named) -> Architecture:
    return Architecture(**vars(store.describe(named)))


def draw(named: Named, out: PathLike) -> None:
    from nasrepo.reports import cell_picture, drawing

    path = Path(out).expanduser()
    kind = path.suffix.lower()[1:]
    if kind not in ("svg", "png", "pdf"):
        raise NasrepoError(f"A drawing's name must end in .svg, .png or .pdf, unlike {path}.")
    with new_file(path, overwrite=True) as file:
        drawing.write(cell_picture.picture(named.space, named.spelling), named.spelling, file, kind)
