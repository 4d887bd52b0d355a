"""Which rows of a table are results: not its units or totals, and only those asked for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from nasrepo.importers.formats.table import Table
from nasrepo.importers.problems import Problems
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.progress import Progress, silent

_SUMMARY = r"(?i)^((grand |sub)?totals?|sum|mean|average|avg|median|std|min|max)[.:]?$"


@dataclass
class RowChoice:
    table: Table
    spelling: Sequence[int]
    """The positions of the columns that name a cell."""
    only: Mapping[int, str]
    """The text that a row must have at these positions."""
    units_line: int = 0
    summary_lines: set[int] = field(default_factory=set)
    """Filled as they are met."""
    rows_seen: int = 0
    """How many rows had any text, chosen or not, in the latest pass of `batches`."""

    def read_units(self, positions: Sequence[int]) -> dict[int, str]:
        """The text under these headers, if the first row has neither a cell nor a number."""
        columns = {str(at): at for at in (*self.spelling, *positions)}
        batches = self.table.batches(columns, silent, 1, Problems(self.table.name))
        row = next((batch.row(0, named=True) for batch in batches if len(batch)), None)
        if row is None or any(row[str(at)] for at in self.spelling):
            return {}
        if any(character.isdigit() for name in columns for character in row[name]):
            return {}
        self.units_line = row["line"]
        return {at: row[str(at)].strip("()[] ").removeprefix("in ") for at in positions}

    def batches(
        self,
        columns: Mapping[str, int],
        progress: Progress,
        size: int,
        problems: Problems,
        carried: Mapping[str, int] | None = None,
    ) -> Iterator[pl.DataFrame]:
        """Read `columns` of the chosen rows, and `carried` ones that do not affect the choice."""
        tested = {f"at{at}": at for at in (0, *self.only) if at not in columns.values()}
        text = {at: pl.col(name) for name, at in {**columns, **tested}.items()}
        cells = [text[at] for at in self.spelling]
        is_summary = pl.any_horizontal(each.str.contains(_SUMMARY) for each in (text[0], cells[0]))
        is_summary &= pl.all_horizontal(
            (each == "") | each.str.contains(_SUMMARY) for each in cells
        )
        kept = [
            pl.col("line") != self.units_line,
            pl.any_horizontal(pl.col(name) != "" for name in columns),
            *(text[at] == wanted for at, wanted in self.only.items()),
        ]
        self.rows_seen = 0
        for batch in self.table.batches(
            {**columns, **tested, **(carried or {})}, progress, size, problems
        ):
            self.rows_seen += len(batch)
            self.summary_lines.update(batch.filter(is_summary)["line"])
            yield batch.filter(~is_summary, *kept).drop(*tested)

    def remarks(self) -> list[str]:
        lines = sorted(self.summary_lines)
        shown = ", ".join(map(str, lines[:10])) + (", ..." if len(lines) > 10 else "")
        return [f"Rows that sum up others are left out: {shown}."] if lines else []

    def no_rows(self) -> NasrepoError:
        header = self.table.header
        wanted = " and ".join(f"{header[at]} {quote(text)}" for at, text in self.only.items())
        cause = f"has no row with {wanted}" if self.only else "has a header but no rows"
        return NasrepoError(f"{self.table.name} {cause}.")
