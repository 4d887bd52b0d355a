"""The `lab` and `space` columns. An import has one of each, so rows must not say otherwise."""

import polars as pl

from nasrepo.importers.columns.layout import Layout
from nasrepo.importers.problems import Problems
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.spaces import Spaces

_SHOWN = 10


class RowOwners:
    def __init__(self, layout: Layout, spaces: Spaces, problems: Problems) -> None:
        self._layout, self._spaces, self._problems = layout, spaces, problems
        self._labs: set[str] = set()

    def check(self, batch: pl.DataFrame) -> None:
        source, space = self._problems.source, self._layout.space.name
        if "lab" in self._layout.roles:
            self._labs |= set(batch["lab"].unique()) - {""}
        if len(self._labs) > 1:
            labs = ", ".join(map(quote, sorted(self._labs)[:_SHOWN]))
            raise NasrepoError(
                f"{source} holds the rows of several labs ({labs}). Import each one's with "
                "--lab L --only lab=L, or give them all to one lab with --column lab=ignore."
            )
        if "space" in self._layout.roles:
            for line, name in batch["line", "space"].unique("space", keep="first").rows():
                other = self._spaces.find(name)
                if other is not None and other.name != space:
                    raise NasrepoError(
                        f"{source}, row {line}: its space is {other.name}, but the import's is "
                        f"{space}. Import each space's rows with --only space=S."
                    )

    def remarks(self, lab: str) -> list[str]:
        return [
            f"The rows name the lab {quote(other)}, but are stored as {quote(lab)}'s."
            for other in self._labs - {lab}
        ]
