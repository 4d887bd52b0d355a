"""Keeping a URL's password out of messages and file names when it is typed in the wrong place."""

from collections.abc import Sequence
from itertools import pairwise

from nasrepo.repo_core.errors import MISPLACED_URL
from nasrepo.repo_core.url_passwords import holds_password, is_url_not_path

__all__ = ["MISPLACED_URL", "has_misplaced_url", "repeats_password"]

# An oracle's name may look like a URL, as `dataset:latency@gpu/a100` does.
_TAKE_URLS = ("--db", "--oracle")


def has_misplaced_url(arguments: Sequence[str]) -> bool:
    """Whether the command line `arguments` have a password where no command expects one."""
    for at, (before, argument) in enumerate(pairwise(["", *arguments])):
        option, value = _split(argument) if argument.startswith("-") else (before, argument)
        follows_option = option.startswith("-") and option not in ("--", "--dry-run")
        has_value = option == before and "=" in before
        is_source = "pull" in arguments[:at] and (has_value or not follows_option)
        is_expected = option in _TAKE_URLS or is_source
        if not is_expected and is_url_not_path(value):
            return True
    return False


def repeats_password(message: str, arguments: Sequence[str]) -> bool:
    """Whether `message` quotes one of the command line's `arguments` that may hold a password."""
    values = (_split(each)[1] if each.startswith("-") else each for each in arguments)
    return any(
        holds_password(value) and (value in message or repr(value)[1:-1] in message)
        for value in values
    )


def _split(argument: str) -> tuple[str, str]:
    """The option and the value of `--db=URL`, or of a `--db URL` that is all one argument."""
    option, equals, value = argument.partition("=")
    if equals and ":" not in option:
        return option, value
    return "-", argument.lstrip("-").removeprefix("db ")
