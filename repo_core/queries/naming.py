"""Which architecture a spelling, an alias or a key names."""

import re
from collections.abc import Callable
from typing import NamedTuple

from nasrepo.repo_core.errors import NotFoundError, quote
from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.spaces import Space, Spaces


class Named(NamedTuple):
    space: Space
    spelling: str
    key: str


FindStored = Callable[[str, str | None], tuple[str, str, str] | None]
"""Takes an alias or key and a space's name, and gives the stored key, space and spelling."""


def name_architecture(
    arch: str, space: str | None, spaces: Spaces, find: FindStored, location: str
) -> Named:
    """Find the architecture that a text names. Only keys and aliases need the repository."""
    given = None if space is None else spaces.get(space)
    if not any(each.recognises(arch) for each in ([given] if given else spaces.by_name.values())):
        if found := find(arch, given.name if given else None):
            key, name, spelling = found
            return Named(spaces.get(name), spelling, key)
        # A lab's chain may be written in digits, and its own error then says more.
        is_hash = re.fullmatch(r"[0-9a-fA-F]+", arch.strip())
        if given is None or (is_hash and not (given.definition and arch.strip().isdigit())):
            raise NotFoundError(
                f"{quote(arch)} is not a spelling, and {location} holds no such key, "
                "official hash or name. Hashes and names are known once they are imported."
            )
    chosen = spaces.choose(space, arch)
    cell = identify(chosen, [arch])
    return Named(chosen, cell.spellings[0], cell.keys[0])
