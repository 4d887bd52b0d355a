"""Bad rows, reported together."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from nasrepo.repo_core.errors import MissingPackageError, NasrepoError, NotFoundError, TableError

_SHOWN = 20


class Problems:
    def __init__(self, source: str) -> None:
        self.source = source
        self._found: list[tuple[int, str]] = []
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def is_full(self) -> bool:
        """Whether the report has all the rows that it can show, so that reading may stop."""
        return self._count > _SHOWN

    def add(self, line: int, cause: str) -> None:
        self._count += 1
        self._found = sorted([*self._found, (line, cause)])[:_SHOWN]

    def add_rows(self, rows: pl.DataFrame, cause: Callable[[dict[str, Any]], str]) -> None:
        """Add each of `rows`, which have a `line`."""
        for row in rows.head(_SHOWN).iter_rows(named=True):
            self.add(row["line"], cause(row))
        self._count += max(len(rows) - _SHOWN, 0)

    def raise_if_any(self) -> None:
        lines = [f"{self.source}, row {line}: {cause}." for line, cause in self._found]
        if self._count > len(lines):
            lines.append(f"At least {self._count - len(lines):,} more are like these.")
        if lines:
            raise NasrepoError("\n".join(lines))


@contextmanager
def as_table_errors() -> Iterator[None]:
    """Whatever goes wrong while a source is read is a TableError, for a program to catch."""
    try:
        yield
    except (TableError, NotFoundError, MissingPackageError):
        raise
    except NasrepoError as error:
        raise TableError(error.args[0]) from None
