"""The errors that users can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class NasrepoError(Exception):
    """Bad input or an unusable repository. The message says what, where and what to do."""


class SpellingError(NasrepoError):
    """Some texts of a batch are no cells of their space; `problems` maps index to cause."""

    def __init__(self, problems: dict[int, str]) -> None:
        self.problems = dict(sorted(problems.items()))
        super().__init__(next(iter(self.problems.values())) + ".")


def quote(text: object, limit: int = 120) -> str:
    """Users' text as it stands in a message: quoted, on one line and not too long."""
    text = str(text)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def unknown(kind: str, name: str, known: Iterable[str]) -> NasrepoError:
    """The error for a name that is not among `known`."""
    names = list(known)
    close = get_close_matches(name, names, n=1, cutoff=0.75)
    hint = f" Did you mean {quote(close[0])}?" if close else ""
    return NasrepoError(
        f"There is no {kind} {quote(name)} (known: {', '.join(names) or 'none'}).{hint}"
    )


def require_at_least(least: int, **numbers: int | None) -> None:
    """Refuse counts and seeds under `least`; None stands for a setting left out."""
    for name, number in numbers.items():
        if number is not None and number < least:
            raise NasrepoError(f"The {name.replace('_', ' ')} is {number}; the least is {least}.")
