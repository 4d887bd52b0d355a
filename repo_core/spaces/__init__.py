"""The search spaces."""

from collections.abc import Iterable
from functools import lru_cache

from nasrepo.repo_core.errors import NasrepoError, quote, unknown
from nasrepo.repo_core.spaces.base import Space, is_valid
from nasrepo.repo_core.spaces.darts import Darts
from nasrepo.repo_core.spaces.definitions import define_space
from nasrepo.repo_core.spaces.nasbench101 import NasBench101
from nasrepo.repo_core.spaces.nasbench201 import NasBench201
from nasrepo.repo_core.spaces.proxyless import Proxyless
from nasrepo.repo_core.spaces.sgas import SgasModelNet, SgasPpi

__all__ = ["SPACES", "Space", "Spaces", "get_space", "restore_space"]

SPACES: dict[str, Space] = {
    space.name: space
    for space in (NasBench101(), NasBench201(), Darts(), Proxyless(), SgasPpi(), SgasModelNet())
}


class Spaces:
    """The built-in spaces and those that a repository adds."""

    def __init__(self, stored: Iterable[Space] = ()) -> None:
        self.by_name = SPACES | {space.name: space for space in stored}

    def get(self, name: str) -> Space:
        """The space of this name; `NAS-Bench-101` is `nasbench101`."""
        space = self.find(name)
        if space is None:
            raise unknown("space", name, self.by_name)
        return space

    def find(self, name: str) -> Space | None:
        """Case and punctuation do not count."""
        named = (space for known, space in self.by_name.items() if _plain(known) == _plain(name))
        return self.by_name.get(name) or next(named, None)

    def recognise(self, text: str) -> Space | None:
        """The space in whose notation `text` is written. One that is valid in two is refused."""
        alike = [space for space in self.by_name.values() if space.recognises(text)]
        fitting = [space for space in alike if is_valid(space, text)] if len(alike) > 1 else []
        if len(fitting) > 1:
            raise NasrepoError(
                f"{quote(text)} is a cell of {' and of '.join(space.name for space in fitting)}. "
                "Name its space with --space."
            )
        return next(iter(fitting or alike), None)

    def choose(self, name: str | None, example: str) -> Space:
        """The named space, or else the one that `example` is written for."""
        space = self.recognise(example) if name is None else self.get(name)
        if space is None:
            raise NasrepoError(
                f"{quote(example)} is written in no space's notation. "
                f"Name its space with --space ({', '.join(self.by_name)})."
            )
        return space


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def get_space(name: str) -> Space:
    """A built-in space."""
    return Spaces().get(name)


@lru_cache
def restore_space(name: str, definition: str | None) -> Space:
    """The space whose `name` and `definition` a repository or a model file has kept."""
    return get_space(name) if definition is None else define_space(definition, f"The space {name}")
