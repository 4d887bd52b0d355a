"""The architectures that a model is asked to score, and the columns that the user keeps."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from nasrepo.importers.columns.layout import lay_out
from nasrepo.importers.columns.row_architectures import identified
from nasrepo.importers.formats.frame_table import FIRST_ROW, with_named_index
from nasrepo.importers.formats.table import Source
from nasrepo.importers.problems import Problems, as_table_errors
from nasrepo.importers.settings import read_settings
from nasrepo.repo_core.arguments import Arch, arch_text, arch_texts, is_genotype, is_several
from nasrepo.repo_core.graphs.identity import Architectures
from nasrepo.repo_core.progress import Progress, note
from nasrepo.repo_core.spaces import Space, Spaces
from nasrepo.repo_core.wording import counted


class ScoredTable:
    """A file or a data frame. One architecture, or a list of them, is made into a frame."""

    def __init__(
        self,
        space: Space,
        table: Source | Arch | Sequence[Arch],
        columns: Mapping[str, str] | None,
        encoding: str | None,
        keep: bool,
    ) -> None:
        if _is_one_architecture(space, table):
            table = space.parse([arch_text(table)]).spellings  # type: ignore[arg-type]
        if isinstance(table, pl.LazyFrame):
            table = table.collect()
        elif is_several(table):
            # A gap stays a blank row, as in a file.
            texts = ["" if each is None else each for each in table]  # type: ignore[union-attr]
            table, keep = pl.DataFrame({"arch": arch_texts(texts)}, {"arch": pl.String}), False
        settings = read_settings(None, columns, space=space.name, encoding=encoding)
        with as_table_errors():
            self._layout = lay_out(table, settings, Spaces([space]), None)
        is_file = isinstance(table, str | os.PathLike)
        self._frame = _as_polars(table) if keep and not is_file else None
        self._header = _distinct(self._layout.table.header) if keep and is_file else []

    def batches(self, progress: Progress) -> Iterator[tuple[pl.DataFrame, Architectures]]:
        """The kept columns of each batch of rows, if there are any, and its architectures."""
        carried = {f"kept{at}": at for at in range(len(self._header))}
        problems = Problems(self._layout.table.name)
        scored = 0
        with as_table_errors():
            for batch, cells in identified(self._layout, problems, progress, carried):
                scored += len(batch)
                if self._frame is not None:
                    yield self._frame[batch["line"] - FIRST_ROW], cells
                else:
                    texts = [batch[name].replace("", None) for name in carried]
                    yield pl.DataFrame(dict(zip(self._header, texts, strict=True))), cells
        total = self._layout.rows.rows_seen if self._frame is None else len(self._frame)
        if total > scored:
            note(f"Left out {counted(total - scored, 'row')} without an architecture.")

    def no_rows(self) -> pl.DataFrame:
        """The kept columns, empty."""
        if self._frame is not None:
            return self._frame.clear()
        return pl.DataFrame(schema=dict.fromkeys(self._header, pl.String))


def beside(own: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
    """The user's columns, then the model's. None of the user's is changed or renamed."""
    if not own.width:
        return scores
    scores = scores.drop(name for name in ("spelling", "key") if name in own)
    return own.hstack([each.alias(_free(each.name, own.columns)) for each in scores])


def _is_one_architecture(space: Space, given: Any) -> bool:
    """Text is a path unless no such file exists and it is written in a space's notation."""
    if isinstance(given, str):
        spaces = Spaces([space]).by_name.values()
        is_file = os.path.exists(given)  # noqa: PTH110 (Path.exists raises for a long spelling)
        return not is_file and any(each.recognises(given) for each in spaces)
    return is_genotype(given) or (hasattr(given, "spelling") and not hasattr(given, "columns"))


def _as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    frame = with_named_index(frame)
    columns = [
        # Arrow, through which polars converts, has no type for a Genotype or for mixed values.
        pl.Series(column.tolist(), dtype=pl.Object)
        if column.dtype == object and not all(isinstance(each, str) for each in column.dropna())
        else pl.from_pandas(column)
        for _, column in frame.items()
    ]
    return pl.DataFrame(dict(zip(_distinct(list(map(str, frame.columns))), columns, strict=True)))


def _distinct(header: Sequence[str]) -> list[str]:
    """A name for each column. An empty or repeated one gets the column's number."""
    names: dict[str, None] = {}
    for number, name in enumerate(header, 1):
        while not name or name in names:
            name = f"{name or 'column'}_{number}"
        names[name] = None
    return list(names)


def _free(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name = f"model_{name}"
    return name
