"""Spaces that users write in Python: passed, registered, or installed with a package.

A repository or a model file never holds their code. It keeps a short TOML text of the facts that
keys depend on, by which the class is recognised when a program supplies it again.
"""

import json
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from nasrepo.repo_core.errors import MissingPackageError, NasrepoError, quote
from nasrepo.repo_core.graph_batches import MAX_VERTICES
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.spaces.base import Cells, Diagram, Space
from nasrepo.repo_core.spaces.definitions import (
    checked_name,
    checked_number,
    checked_operations,
    same_rules,
)

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINTS = "nasrepo.spaces"
REGISTERED: dict[str, Space] = {}
"""The spaces that `register_space` has given a name to."""
_SUPPLIED: dict[str, Space] = {}
"""The latest space of each name that this program has passed, registered or loaded."""
_FIRST_LINE = 'kind = "python"\n'
_FACTS = ("name", "description", "operations", "zeros", "vocabulary", "max_vertices")


def is_in_python(definition: str | None) -> bool:
    """Whether a space's stored text stands for a class, instead of defining the space itself."""
    return definition is not None and definition.startswith(_FIRST_LINE)


def supply(space: Space) -> Space:
    """Check a user's space, set its `definition`, and remember it for reading stored rows."""
    kind = type(space)
    for name in ("name", "operations", "max_vertices"):
        if not hasattr(space, name):
            raise NasrepoError(f"The space {kind.__name__} must set `{name}`.")
    if kind.diagram is Space.diagram:
        raise NasrepoError(f"The space {kind.__name__} must define `diagram`.")
    if space.operations_on_edges and kind.parse is Space.parse:
        raise NasrepoError(
            f"The space {kind.__name__} has its operations on edges, so it must define `parse`."
        )
    facts = {name: getattr(space, name) for name in _FACTS}
    lines = [f"{name} = {json.dumps(fact, ensure_ascii=False)}\n" for name, fact in facts.items()]
    definition = "".join([_FIRST_LINE, *lines])
    _read_facts(definition, f"The space {kind.__name__}")
    object.__setattr__(space, "definition", definition)  # the class may be a frozen dataclass
    _SUPPLIED[space.name] = space
    return space


def installed_names() -> list[str]:
    """The names that installed packages offer, without loading their code."""
    return list(_entry_points())


def installed(name: str) -> Space | None:
    """The space that an installed package offers under this name."""
    if name not in _entry_points():
        return None
    space = instance_of(_entry_points()[name].load())
    if getattr(space, "name", name) != name:
        raise NasrepoError(f"The entry point {name} must have its space's name, {space.name}.")
    return supply(space)


def instance_of(given: Any) -> Space:
    """The object itself, or an instance if it is a class."""
    space = given() if isinstance(given, type) and Space in given.__mro__ else given
    if Space not in type(space).__mro__:
        raise NasrepoError(f"{quote(given)} is not a nasrepo.Space, a space's name or a TOML file.")
    return space


def restore(definition: str, where: str) -> Space:
    """The class that a stored text stands for; or, if the program lacks it, a stand-in."""
    facts = _read_facts(definition, where)
    space = _SUPPLIED.get(facts["name"]) or installed(facts["name"])
    if space is not None and same_rules(space.definition, definition):
        return space
    return WithoutCode(facts, definition, has_changed=space is not None)


class WithoutCode(Space):
    """A stored space whose class is not at hand. Its rows can be queried, but not parsed."""

    def __init__(self, facts: dict[str, Any], definition: str, has_changed: bool) -> None:
        self.name, self.description = facts["name"], str(facts["description"])
        self.operations, self.zeros = tuple(facts["operations"]), tuple(facts["zeros"])
        self.vocabulary, self.max_vertices = tuple(facts["vocabulary"]), facts["max_vertices"]
        self.definition = definition
        self.error = _changed(self.name) if has_changed else _missing(self.name)

    def recognises(self, text: str) -> bool:
        return False

    def diagram(self, spelling: str) -> Diagram:
        raise self.error

    def parse(self, texts: Sequence[str]) -> Cells:
        raise self.error

    def shuffled(self, rng: np.random.Generator, batch_size: int) -> Iterator[list[str]]:
        raise self.error


def is_left_out(space: Space, what: str) -> bool:
    """Whether work on a whole repository must skip this space. If so, a note says why."""
    if isinstance(space, WithoutCode):
        note(f"The {what} of {space.name} are left out. {space.error}")
    return isinstance(space, WithoutCode)


def _changed(name: str) -> NasrepoError:
    return NasrepoError(
        f"The class of the space {name} has other operations or another size than when it was "
        "stored. Restore them, or give the changed space another name."
    )


def _missing(name: str) -> MissingPackageError:
    return MissingPackageError(
        f"The space {name} is written in Python, and this program lacks its class. Install the "
        "package that offers it, or call nasrepo.register_space first."
    )


def _read_facts(definition: str, where: str) -> dict[str, Any]:
    try:
        facts = tomllib.loads(definition)
        if set(facts) != {"kind", *_FACTS}:
            raise ValueError(f"it must state exactly {', '.join(_FACTS)}")
        checked_name(facts)
        checked_operations(facts)
        checked_number(facts, "max_vertices", 2, MAX_VERTICES)
        for name in ("zeros", "vocabulary"):
            if not isinstance(facts[name], list) or set(map(type, facts[name])) - {str}:
                raise ValueError(f"{name} must list names")
    except (ValueError, RecursionError) as error:
        raise NasrepoError(f"{where}: {error}.") from None
    return facts


@cache
def _entry_points() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points  # slow to import, and seldom needed

    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}
