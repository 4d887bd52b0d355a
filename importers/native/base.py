"""What a native format's module is given, and what it hands back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from nasrepo.importers.settings import ImportSettings
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress, silent

MAX_EPOCHS = 10_000
# How parsers, and code that walks the plain data they return, fail on a damaged file.
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, EOFError, OSError)


class StatedProtocol(NamedTuple):
    """A protocol, before its lab is known."""

    task: str
    epochs: int | None
    recipe: str | None


@dataclass
class File:
    """A file or folder, and how far its reader has come."""

    name: str
    path: Path
    settings: ImportSettings
    companions: Sequence[Path] = ()
    """The other files of the same import."""
    head: bytes = b""
    """The file's start, decompressed. A folder has none."""
    place: str = "at its start"
    remarks: list[str] = field(default_factory=list)
    progress: Progress = silent

    def error(self, cause: str) -> NasrepoError:
        return NasrepoError(f"{self.name}, {self.place}: {cause.rstrip('.')}.")

    def remark(self, remark: str) -> None:
        """Have the summary point something out, once."""
        if remark not in self.remarks:
            self.remarks.append(remark)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a reader's failure into an error that names the file and the place."""
        try:
            yield
        except KeyError as error:
            raise self.error(f"{quote(error.args[0])} is missing or unknown") from None
        except RecursionError:
            raise self.error("the data is nested too deeply") from None
        except MemoryError:
            raise self.error("it needs more memory than this machine has free") from None
        except _DAMAGE as error:
            cause = getattr(error, "strerror", None) or str(error)[:500]
            if isinstance(error, TypeError | LookupError | AttributeError | ArithmeticError):
                cause = f"the layout is not as expected ({cause})"
            raise self.error(cause) from None

    def entries(self, entries: Mapping[Any, Any]) -> Iterator[tuple[Any, Any]]:
        """A mapping's items, keeping `place` and the progress up to date."""
        for done, (key, entry) in enumerate(entries.items()):
            self.place = f"entry {quote(key)}"
            if done % 100 == 0:
                self.progress("Reading", done, len(entries))
            yield key, entry


@dataclass(frozen=True)
class Run:
    """One training. Figures are in stored units; None and NaN are gaps."""

    cell: str
    setup: StatedProtocol | None = None
    """None where the source names a cell and has no result for it."""
    values: Mapping[str, Any] = field(default_factory=dict)
    curves: Mapping[str, Array] = field(default_factory=dict)
    epochs: Sequence[int] | None = None
    """The epochs of the curves' points, unless those count from 1."""
    seed: int | None = None
    replicate: str | None = None
    """What tells the run from its like, where neither a seed nor the file's order does."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    has_failed: bool = False
    """Its results are NaN or infinite, and not just unstated."""


Shape = tuple[tuple[str, Sequence[int]], ...]
"""The metric and the epochs of each of a run's curves."""


@dataclass(frozen=True)
class Runs:
    """Many runs with the same metrics and shape, column by column."""

    numbers: Sequence[int] | Array
    """Each run's position among the file's, from 1."""
    place: Callable[[int], str]
    """Where in the file the run at an index of this batch stands."""
    cells: list[str]
    setups: Sequence[StatedProtocol | None]
    values: Mapping[str, Array]
    shape: Shape
    points: Array
    """[run, point]: the curves, end to end."""
    aliases: Mapping[str, Sequence[str]]
    seeds: Sequence[int | None] | None = None
    replicates: Sequence[str | None] | None = None
    have_failed: Sequence[bool] | None = None


@dataclass(frozen=True)
class Reader:
    """One import: a recognised file, and how to take what it says."""

    file: File
    format: str
    space: str
    rows: Callable[[File], Iterable[Run | Runs]]
    citation: str | None = None
    unread: Sequence[str] = ()
    members: Sequence[Path] = ()
    """The files that a folder's or a log's import depends on."""
    summary: str | None = None
    """The replicate of figures that are, or may be, means. Single runs take precedence."""
    n_runs: int | None = 1
    rounding: Mapping[str, float] = field(default_factory=dict)
    """By unit: half the last digit that the format prints."""
    epsilon: float = 0.0
    """The relative precision of the format's numbers, if less than a double's."""


class Format(Protocol):
    """A module of this package that reads one family of files."""

    def readers(self, file: File) -> Iterable[Reader]:
        """Yield a reader for each import that the file makes, or none if it is of another format.

        It should look at little more than `file.head`.
        """
