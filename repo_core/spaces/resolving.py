"""From the ways in which a user names a space to the space itself."""

import os
from pathlib import Path

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.spaces import SPACES, Space, Spaces, built_in, plug_ins
from nasrepo.repo_core.spaces.definitions import read_space

SpaceLike = str | os.PathLike[str] | Space | type[Space]
"""A space's name, a lab's TOML file, or a `Space`."""


def is_name(space: SpaceLike | None) -> bool:
    return isinstance(space, str) and not space.lower().endswith(".toml")


def resolve_space(space: SpaceLike | None, example: str = "", known: Spaces | None = None) -> Space:
    """The space that is meant; if none is given, the one that `example` is written for."""
    if space is None or is_name(space):
        return (known or Spaces()).choose(None if space is None else str(space), example)
    if isinstance(space, str | os.PathLike):
        return read_space(Path(space))
    given = plug_ins.instance_of(space)
    is_from_toml = given.definition is not None and not plug_ins.is_in_python(given.definition)
    if is_from_toml or isinstance(given, plug_ins.WithoutCode) or given in SPACES.values():
        return given
    require_free_name(getattr(given, "name", ""))
    return plug_ins.supply(given)


def require_free_name(name: str, where: str = "") -> None:
    """Refuse a built-in space's name for a lab's own. The message begins with `where`."""
    if taken := built_in(str(name)):
        raise NasrepoError(f"{where}{taken.name} is a built-in space. Pick another name.")
