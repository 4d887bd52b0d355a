"""A lab's own space, from TOML."""

import re
import tomllib
from pathlib import Path
from typing import Any

from nasrepo.repo_core.errors import NasrepoError, quote, unknown
from nasrepo.repo_core.graph_batches import MAX_EDGES, MAX_VERTICES, SHARED_OPERATIONS
from nasrepo.repo_core.spaces.base import Space, is_valid
from nasrepo.repo_core.spaces.chains import MAX_LAYERS, ChainSpace
from nasrepo.repo_core.spaces.edges import MAX_NODES, EdgeSpace
from nasrepo.repo_core.spaces.vertices import VertexSpace

MAX_CHARACTERS = 65_536
MAX_OPERATIONS = 256 - len(SHARED_OPERATIONS)

_COMMON = ("name", "kind", "operations", "description")
_SETTINGS = {
    "vertices": ("max_vertices", "max_edges", "zero"),
    "edges": ("nodes", "zero", "skip"),
    "chain": ("layers", "stages", "skip", "notation"),
}
_USUAL = {"zero": ("none", "zero", "zeroize"), "skip": ("skip_connect", "skip", "identity")}
_NAME = re.compile(r"[^\W_][\w.+-]{0,63}")
_NAME_RULE = "a letter or digit, then up to 63 letters, digits and _ . + -"

Settings = dict[str, Any]


class _OwnVertices(VertexSpace):
    def recognises(self, text: str) -> bool:
        """Recognise only valid cells, since other spaces have the same notation."""
        return super().recognises(text) and is_valid(self, text)


class _OwnEdges(EdgeSpace):
    def recognises(self, text: str) -> bool:
        return super().recognises(text) and is_valid(self, text)


def read_space(path: Path) -> Space:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return define_space(file.read(MAX_CHARACTERS + 1), str(path))
    except OSError as error:
        raise NasrepoError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise NasrepoError(f"{path} is not UTF-8 text, as a TOML file must be.") from None


def define_space(definition: str, where: str) -> Space:
    """The space that a TOML text defines. Errors begin with `where`."""
    try:
        if len(definition) > MAX_CHARACTERS:
            raise ValueError(f"a space's definition may have {MAX_CHARACTERS:,} characters at most")
        space = _build(tomllib.loads(definition))
    except RecursionError:
        raise NasrepoError(f"{where}: the TOML is nested too deeply.") from None
    except (ValueError, NasrepoError) as error:
        cause = str(error) if isinstance(error, NasrepoError) else f"{error}."
        raise NasrepoError(f"{where}: {cause}") from None
    space.definition = definition
    return space


def same_rules(first: str | None, second: str | None) -> bool:
    """Whether two valid definitions differ in no more than layout, comments and description."""
    rules = [tomllib.loads(each or "") | {"description": ""} for each in (first, second)]
    return rules[0] == rules[1]


def _build(settings: Settings) -> Space:
    for key in _COMMON[:3]:
        if key not in settings:
            raise ValueError(f"{key} is missing. A space needs name, kind and operations")
    checked_name(settings)
    kind = str(settings["kind"])
    if kind not in _SETTINGS:
        raise unknown("kind", kind, _SETTINGS)
    for key in settings:
        if key not in _COMMON + _SETTINGS[kind]:
            raise unknown(f"setting of the kind {kind} called", key, _COMMON + _SETTINGS[kind])

    build = {"vertices": _vertices, "edges": _edges, "chain": _chain}[kind]
    space = build(settings, checked_operations(settings))
    if len(space.vocabulary) == len(SHARED_OPERATIONS):
        raise ValueError("no operation computes anything: each is a zero or a skip")
    space.description = str(settings.get("description", f"A lab's own space, of the kind {kind}"))
    return space


def _vertices(settings: Settings, operations: tuple[str, ...]) -> Space:
    max_vertices = checked_number(settings, "max_vertices", 3, MAX_VERTICES)
    if max_vertices is None:
        raise ValueError("max_vertices is missing. It counts the input and the output too")
    max_edges = checked_number(settings, "max_edges", 2, MAX_EDGES) or MAX_EDGES
    zeros = _role(settings, "zero", operations)
    return _OwnVertices(settings["name"], operations, max_vertices, max_edges, zeros)


def _edges(settings: Settings, operations: tuple[str, ...]) -> Space:
    zeros, skips = _role(settings, "zero", operations), _role(settings, "skip", operations)
    for both in set(zeros) & set(skips):
        raise ValueError(f"{quote(both)} cannot be both a zero and a skip")
    nodes = checked_number(settings, "nodes", 2, MAX_NODES)
    return _OwnEdges(settings["name"], operations, nodes, zeros, skips)


def _chain(settings: Settings, operations: tuple[str, ...]) -> Space:
    layers, stages = checked_number(settings, "layers", 1, MAX_LAYERS), settings.get("stages", [])
    if not isinstance(stages, list) or not all(type(each) is int and each > 0 for each in stages):
        raise ValueError("stages must list each stage's number of layers, as in [2, 3, 3]")
    if stages and (sum(stages) > MAX_LAYERS or layers not in (None, sum(stages))):
        raise ValueError(
            f"the stages have {sum(stages):,} layers, not {layers or f'1 to {MAX_LAYERS}'}"
        )
    if settings.get("skip") and not stages:
        raise ValueError("skip needs stages, which say where a skipped layer's place is immaterial")
    notation = str(settings.get("notation", "names"))
    if notation not in ("names", "digits"):
        raise unknown("notation", notation, ("names", "digits"))

    skips = _role(settings, "skip", operations) if stages else ()
    space = ChainSpace(
        settings["name"],
        operations,
        sum(stages) or layers,
        tuple(stages),
        skips,
        notation == "digits",
    )
    if space.in_digits and not space.has_digits:
        raise ValueError("the notation digits needs at most 10 operations, none named by a number")
    if (count := len(space.vocabulary) - len(SHARED_OPERATIONS)) > MAX_OPERATIONS:
        raise ValueError(
            f"operations and stages make {count:,} kinds of layer; the limit is {MAX_OPERATIONS}"
        )
    return space


def checked_name(settings: Settings) -> str:
    name = settings["name"]
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise ValueError(f"the name {quote(name)} must be text: {_NAME_RULE}")
    return name


def checked_operations(settings: Settings) -> tuple[str, ...]:
    names, seen = settings["operations"], set()
    if not isinstance(names, list) or not 0 < len(names) <= MAX_OPERATIONS:
        raise ValueError(
            f'operations must list 1 to {MAX_OPERATIONS} names, as in ["conv", "pool"]'
        )
    for name in names:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise ValueError(f"the operation {quote(name)} must be text: {_NAME_RULE}")
        if name.lower() in SHARED_OPERATIONS:
            raise ValueError(f"{quote(name)} is implied in every space: leave it out of operations")
        if name.lower() in seen:
            raise ValueError(f"the operation {quote(name)} is listed twice (case does not count)")
        seen.add(name.lower())
    return tuple(names)


def _role(settings: Settings, key: str, operations: tuple[str, ...]) -> tuple[str, ...]:
    """The operations that are zeros, or skips: those listed, or else those with a usual name."""
    listed = settings.get(key, [name for name in operations if name.lower() in _USUAL[key]])
    names = listed if isinstance(listed, list) else [listed]
    for name in names:
        if name not in operations:
            raise ValueError(f"{key} names {quote(name)}, which is not among the operations")
    return tuple(dict.fromkeys(names))


def checked_number(settings: Settings, key: str, least: int, most: int) -> int | None:
    value = settings.get(key)
    if value is not None and (type(value) is not int or not least <= value <= most):
        raise ValueError(f"{key} is {quote(value)}; write a whole number from {least} to {most:,}")
    return value
