"""The errors that users can act on."""

import os
from collections.abc import Iterable
from difflib import get_close_matches

from nasrepo.repo_core.url_passwords import HIDDEN, holds_password, is_url_not_path
from nasrepo.repo_core.wording import worded

MAX_INTEGER = 2**63 - 1
"""The largest that the databases store."""
MISPLACED_URL = (
    "A URL with a password stands where none belongs. Name a server with --db, before the command, "
    "as in `nasrepo --db URL top`, or as the source of `pull`."
)


class NasrepoError(Exception):
    """The base of nasrepo's errors. The message says what was found, where, and what to do.

    It is raised as it is for arguments that are out of range or contradict each other.
    """

    def __str__(self) -> str:
        return worded(super().__str__())

    def __reduce__(self) -> tuple[object, ...]:
        """Errors travel back from workers, whatever arguments their constructors take."""
        return Exception.__new__, (type(self), *self.args), self.__dict__


class NotFoundError(NasrepoError):
    """A name or key stands for nothing: there is no such dataset, search, space or model."""


class NoRepositoryError(NotFoundError):
    """Nothing has been written to the repository's location yet."""


class SchemaVersionError(NasrepoError):
    """The repository's schema is older or newer than this nasrepo's."""


class NotAllowedError(NasrepoError):
    """The login or the file's permissions do not allow this write."""


class TableError(NasrepoError):
    """A table or a benchmark's file cannot be read, or some of its rows are unusable."""


class MissingPackageError(NasrepoError):
    """The call needs an optional package, such as torch or Ray, that is not installed."""


class OracleError(NasrepoError):
    """A search stopped because its oracle kept failing, or gave answers in an unknown unit."""


class SpellingError(NasrepoError):
    """One or more texts are not valid architectures of their space.

    Attributes:
        problems: The cause for each bad text, by its position among the texts.
    """

    def __init__(self, problems: dict[int, str]) -> None:
        self.problems = dict(sorted(problems.items()))
        super().__init__(next(iter(self.problems.values())) + ".")


def quote(text: object, limit: int = 120) -> str:
    """Users' text as it stands in a message: quoted, on one line, short, and with no password."""
    text = str(text)
    if holds_password(text):
        return HIDDEN
    return repr(text if len(text) <= limit else text[:limit] + "...")


def unknown(kind: str, name: str, known: Iterable[str]) -> NotFoundError:
    """The error for a name that is not among `known`."""
    names = list(known)
    close = get_close_matches(name, names, n=1, cutoff=0.75)
    hint = f" Did you mean {quote(close[0])}?" if close else ""
    return NotFoundError(
        f"There is no {kind} {quote(name)} (known: {', '.join(names) or 'none'}).{hint}"
    )


def require_at_least(least: int, **numbers: int | None) -> None:
    """Refuse counts and seeds under `least`, or too large to store."""
    require_between(least, MAX_INTEGER, **numbers)


def require_between(least: int, most: int, **numbers: int | None) -> None:
    """Refuse `numbers` outside `least` to `most`; None stands for a setting left out."""
    for name, number in numbers.items():
        if number is not None and number < least:
            raise NasrepoError(f"The {name.replace('_', ' ')} is {number}; the least is {least}.")
        if number is not None and number > most:
            raise NasrepoError(f"The {name.replace('_', ' ')} is {number:,}; the most is {most:,}.")


def require_file_name(path: str | os.PathLike[str]) -> None:
    """Refuse a URL with a password as `path`, before a message or a new file can show it."""
    if is_url_not_path(os.fspath(path)):
        raise NasrepoError(MISPLACED_URL)
