"""From the ways in which a user names a space to the space itself."""

import os
from pathlib import Path

from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.spaces import Space, Spaces
from nasrepo.repo_core.spaces.definitions import read_space

SpaceLike = str | os.PathLike[str] | Space
"""A space's name, a lab's TOML file, or a `Space` object."""


def is_name(space: SpaceLike | None) -> bool:
    return isinstance(space, str) and not space.lower().endswith(".toml")


def resolve_space(space: SpaceLike | None, example: str = "", known: Spaces | None = None) -> Space:
    """The space that is meant; if none is given, the one that `example` is written for."""
    if space is None or is_name(space):
        return (known or Spaces()).choose(None if space is None else str(space), example)
    if isinstance(space, str | os.PathLike):
        return read_space(Path(space))
    if not hasattr(space, "parse"):
        raise NasrepoError(f"{quote(space)} is not a space, a space's name or a TOML file.")
    return space
