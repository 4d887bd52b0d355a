"""The repository's ways in and out. Each is imported on use, so that a query loads no reader."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.queries.selection import Selection
from nasrepo.repo_core.store import Select, Store

if TYPE_CHECKING:
    from nasrepo.importers.formats.table import Source
    from nasrepo.importers.summary import ImportSummary


class CuratedRepository(Store):
    def import_table(self, table: "Source", *, lab: str, **options: Any) -> "ImportSummary":
        """Import one file or data frame, with the options of `import_tables`."""
        return self.import_tables([table], lab=lab, **options)[0]

    def import_tables(
        self,
        tables: "Sequence[Source]",
        *,
        lab: str,
        space: str | None = None,
        task: str | None = None,
        epochs: int | None = None,
        recipe: str | None = None,
        columns: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        map: str | os.PathLike[str] | None = None,
        batch: str | None = None,
        replaces: str | Sequence[str] = (),
        licence: str | None = None,
        citation: str | None = None,
        encoding: str | None = None,
        only: Mapping[str, object] | None = None,
        sheet: str | None = None,
        tuples: str | None = None,
        operations: str | Sequence[str] | None = None,
        edges: str | Sequence[str] | None = None,
        dry_run: bool = False,
    ) -> "list[ImportSummary]":
        """Import results tables: all of them, or nothing."""
        from nasrepo.workflows.importing import import_tables

        return import_tables(
            self,
            tables,
            lab,
            replaces=replaces,
            dry_run=dry_run,
            map=map,
            columns=columns,
            units=units,
            only=only,
            space=space,
            task=task,
            epochs=epochs,
            recipe=recipe,
            batch=batch,
            licence=licence,
            citation=citation,
            encoding=encoding,
            sheet=sheet,
            tuples=tuples,
            operations=operations,
            edges=edges,
        )

    def export(
        self,
        out: str | os.PathLike[str],
        *,
        query: str | None = None,
        dataset: str | None = None,
        format: str | None = None,
        bundle: bool = False,
        overwrite: bool = False,
        **select: Unpack[Select],
    ) -> int:
        """Write a query's rows, a dataset or the selected results (by default, all) to a file.

        Its name tells the format. Returns the number of rows, or of architectures, written.
        A `bundle`, which `pull` takes in, has provenance too; its values are counted.
        """
        from nasrepo.workflows.exporting import export

        if bundle and format not in (None, "bundle"):
            raise NasrepoError("A bundle has a format of its own. Leave out --format.")
        format = "bundle" if bundle else format
        return export(self._database, out, format, query, dataset, Selection(**select), overwrite)
