"""Names and official hashes in a table."""

import polars as pl

from nasrepo.importers.columns.layout import Layout
from nasrepo.importers.columns.numbers import is_missing
from nasrepo.importers.problems import Problems
from nasrepo.repo_core.errors import quote
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.protocols import MAX_NAME_LENGTH
from nasrepo.repo_core.spaces.base import AliasScheme

# The official hash costs more than all else that is done with a row.
_CHECKED_FIRST, _CHECKED_LATER = 200, 10
_LONGEST_NAME = 2 * MAX_NAME_LENGTH


class Aliases:
    """Checks a table's names batch by batch, then hands over those that held."""

    def __init__(self, layout: Layout, problems: Problems) -> None:
        schemes = {"name": AliasScheme(), **layout.space.alias_schemes}
        self.schemes = {role: scheme for role, scheme in schemes.items() if role in layout.roles}
        self._problems = problems
        self._names = {role: Spool() for role in self.schemes}

    def read(self, batch: pl.DataFrame, spellings: pl.Series) -> None:
        for role, scheme in list(self.schemes.items()):
            name = pl.col(role)
            if scheme.compute is not None:
                name = name.str.to_lowercase().str.strip_suffix(".0")
            rows = batch.select("line", name=name, spelling=spellings)
            rows = rows.filter(~is_missing(pl.col("name")))
            unusable = (pl.col("name").str.len_chars() > _LONGEST_NAME) | pl.col(
                "name"
            ).str.contains("\0")
            self._problems.add_rows(
                rows.filter(unusable).with_columns(role=pl.lit(role)),
                lambda row: f"{row['role']} is not text of at most {_LONGEST_NAME} characters",
            )
            size = _CHECKED_LATER if self._names[role].n_rows else _CHECKED_FIRST
            self._check(role, scheme, rows.gather_every(max(len(rows) // size, 1)))
            self._names[role].append(rows.select("line", "name", scheme=pl.lit(role)))

    def write(self, spool: Spool) -> None:
        for role in self.schemes:
            for batch in self._names[role]:
                spool.append(batch)

    def _check(self, role: str, scheme: AliasScheme, sample: pl.DataFrame) -> None:
        for line, name, spelling in sample.iter_rows() if scheme.compute else ():
            official = scheme.compute and scheme.compute(spelling)
            if name == official:
                continue
            mismatch = f"{role} is {quote(name)}, but this cell's official one is {official}"
            if scheme.is_hash:
                self._problems.add(line, f"{mismatch}; the columns may have slipped")
            else:
                note(f"{self._problems.source}, row {line}: {mismatch}, so it is left unread.")
                del self.schemes[role]
                return
