"""The search spaces."""

from collections.abc import Iterable
from functools import lru_cache

from nasrepo.repo_core.errors import NasrepoError, quote, unknown
from nasrepo.repo_core.spaces import plug_ins
from nasrepo.repo_core.spaces.base import Notation, Space, is_valid
from nasrepo.repo_core.spaces.darts import Darts
from nasrepo.repo_core.spaces.definitions import define_space
from nasrepo.repo_core.spaces.nasbench101 import NasBench101
from nasrepo.repo_core.spaces.nasbench201 import NasBench201
from nasrepo.repo_core.spaces.proxyless import Proxyless
from nasrepo.repo_core.spaces.sgas import SgasModelNet, SgasPpi

__all__ = ["SPACES", "Notation", "Space", "Spaces", "built_in", "get_space", "restore_space"]

SPACES: dict[str, Space] = {
    space.name: space
    for space in (NasBench101(), NasBench201(), Darts(), Proxyless(), SgasPpi(), SgasModelNet())
}
_define_once = lru_cache(define_space)


class Spaces:
    """The built-in and registered spaces, and those that a repository adds."""

    def __init__(self, stored: Iterable[Space] = ()) -> None:
        self.by_name = SPACES | plug_ins.REGISTERED | {space.name: space for space in stored}

    def get(self, name: str) -> Space:
        """The space of this name; `NAS-Bench-101` is `nasbench101`."""
        space = self.find(name) or plug_ins.installed(name)
        if space is None:
            raise unknown(
                "space", name, dict.fromkeys([*self.by_name, *plug_ins.installed_names()])
            )
        return space

    def find(self, name: str) -> Space | None:
        """The space of this name, or None. Case and punctuation do not count."""
        return _find(self.by_name, name)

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


def built_in(name: str) -> Space | None:
    """The built-in space of this name, if there is one."""
    return _find(SPACES, name)


def _find(by_name: dict[str, Space], name: str) -> Space | None:
    alike = (space for known, space in by_name.items() if _plain(known) == _plain(name))
    return by_name.get(name) or next(alike, None)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def get_space(name: str) -> Space:
    """A space that needs no repository to be found."""
    return Spaces().get(name)


def restore_space(name: str, definition: str | None) -> Space:
    """The space whose `name` and `definition` a repository or a model file has kept."""
    if definition is None:
        return Spaces().get(name)
    read = plug_ins.restore if plug_ins.is_in_python(definition) else _define_once
    return read(definition, f"The space {name}")
