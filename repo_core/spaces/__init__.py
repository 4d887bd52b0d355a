"""The built-in search spaces."""

from repo_core.errors import NasrepoError, quote, unknown
from repo_core.spaces.base import Space
from repo_core.spaces.nasbench101 import NasBench101
from repo_core.spaces.nasbench201 import NasBench201

__all__ = ["SPACES", "Space", "get_space", "recognise_space", "space_for"]

SPACES: dict[str, Space] = {space.name: space for space in (NasBench101(), NasBench201())}


def get_space(name: str) -> Space:
    """The space of this name; `NAS-Bench-101` is `nasbench101`."""
    space = SPACES.get(name) or SPACES.get("".join(filter(str.isalnum, name.lower())))
    if space is None:
        raise unknown("space", name, SPACES)
    return space


def recognise_space(text: str) -> Space | None:
    """The space in whose notation `text` is written."""
    return next((space for space in SPACES.values() if space.recognises(text)), None)


def space_for(name: str | None, example: str) -> Space:
    """The named space, or else the one that `example` is written for."""
    space = recognise_space(example) if name is None else get_space(name)
    if space is None:
        raise NasrepoError(
            f"{quote(example)} is written in no space's notation. "
            f"Name its space with --space ({', '.join(SPACES)})."
        )
    return space
