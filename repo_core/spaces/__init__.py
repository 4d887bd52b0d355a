"""The search spaces."""

from collections.abc import Iterable

from repo_core.errors import NasrepoError, quote, unknown
from repo_core.spaces.base import Space
from repo_core.spaces.nasbench101 import NasBench101
from repo_core.spaces.nasbench201 import NasBench201

__all__ = ["SPACES", "Space", "Spaces", "get_space", "restore_space"]

SPACES: dict[str, Space] = {space.name: space for space in (NasBench101(), NasBench201())}


class Spaces:
    """The built-in spaces and those that a repository adds."""

    def __init__(self, stored: Iterable[Space] = ()) -> None:
        self.by_name = SPACES | {space.name: space for space in stored}

    def get(self, name: str) -> Space:
        """The space of this name; `NAS-Bench-101` is `nasbench101`."""
        space = self.by_name.get(name) or SPACES.get("".join(filter(str.isalnum, name.lower())))
        if space is None:
            raise unknown("space", name, self.by_name)
        return space

    def recognise(self, text: str) -> Space | None:
        """The space in whose notation `text` is written."""
        return next((space for space in self.by_name.values() if space.recognises(text)), None)

    def choose(self, name: str | None, example: str) -> Space:
        """The named space, or else the one that `example` is written for."""
        space = self.recognise(example) if name is None else self.get(name)
        if space is None:
            raise NasrepoError(
                f"{quote(example)} is written in no space's notation. "
                f"Name its space with --space ({', '.join(self.by_name)})."
            )
        return space


def get_space(name: str) -> Space:
    """A built-in space."""
    return Spaces().get(name)


def restore_space(name: str, definition: str | None) -> Space:
    """The space whose `name` and `definition` a repository or a model file has kept."""
    return get_space(name)
