"""Cells written as integers. Projects number operations and edges differently, so the user names
the order, and none is ever guessed.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isqrt

from nasrepo.importers.settings import ImportSettings
from nasrepo.repo_core.errors import NasrepoError, quote, unknown
from nasrepo.repo_core.spaces import Space, nasbench101, nasbench201
from nasrepo.repo_core.spaces.base import Diagram, unknown_operation

_TUPLE = re.compile(r"[\s\[(']*-?[0-9][-0-9\s,;()\[\]]*")
_NUMBER = re.compile(r"(?:(?<![0-9])-)?[0-9]+")
_EDGE = re.compile(r"([0-9])([0-9])|([0-9]{1,3})[->]+([0-9]{1,3})")
_INDEX_HEADER = re.compile(r"(?i)index|(?<![a-z])(idx|id|no|nr|num|number|uid)(?![a-z])")
_NAME_THE_CELL = (
    "an index alone names no cell, so give each row's spelling, or its integers with all their "
    "leading zeros or with commas"
)
_GENOTYPE_CELLS, _PAIRS = ("normal", "reduce"), 8


@dataclass(frozen=True)
class TupleOrder:
    operations: Mapping[int, str]
    edges: Sequence[tuple[int, int]] = ()
    """What each place of a tuple stands for, where operations are on edges."""
    is_genotype: bool = False
    """A source and an operation for each edge of a normal and a reduction cell."""

    def spell(self, space: Space, text: str) -> str:
        """The space's own notation for a tuple; other text as it is. Raises ValueError."""
        matrix, colon, rest = text.rpartition(":")
        if not is_tuple(rest):
            return text
        numbers = _NUMBER.findall(rest)
        if len(numbers) == 1 and numbers[0].isdigit():
            # A digit a place. A spreadsheet drops the leading zeros, and the edges tell how many.
            numbers = list(numbers[0].zfill(len(self.edges)))
        if colon:
            return f"{matrix}:{','.join(self._names(numbers))}"
        if self.is_genotype:
            return self._genotype(text, numbers)
        size = isqrt(len(numbers))
        if self.edges:
            _require_length(text, numbers, len(self.edges))
            edges = zip(self.edges, self._names(numbers), strict=True)
            vertices = [None] * (max(map(max, self.edges)) + 1)
            spelling = space.spell(Diagram(vertices, [(*edge, name) for edge, name in edges]))
        elif size * size + size == len(numbers) and set(numbers[:-size]) <= {"0", "1"}:
            arcs = (divmod(at, size) for at, entry in enumerate(numbers[:-size]) if entry == "1")
            names = self._names(numbers[-size:])
            spelling = space.spell(Diagram(names, [(*arc, None) for arc in arcs]))
        else:
            spelling = None
        if spelling is None:
            raise ValueError(
                f"{quote(text)} is no {space.name} cell in the named order; where operations are "
                "on edges, --edges must list each of them once"
            )
        return spelling

    def _genotype(self, text: str, numbers: list[str]) -> str:
        _require_length(text, numbers, 2 * _PAIRS * len(_GENOTYPE_CELLS))
        pairs = list(zip(self._names(numbers[1::2]), map(int, numbers[::2]), strict=True))
        fields = (
            f"{name}={pairs[at * _PAIRS : (at + 1) * _PAIRS]}, {name}_concat=[2, 3, 4, 5]"
            for at, name in enumerate(_GENOTYPE_CELLS)
        )
        return f"Genotype({', '.join(fields)})"

    def _names(self, numbers: Sequence[str]) -> list[str]:
        for number in numbers:
            if len(number) > 9 or int(number) not in self.operations:
                known = ", ".join(f"{code}={name}" for code, name in self.operations.items())
                raise ValueError(f"{quote(number)} numbers no operation ({known})")
        return [self.operations[int(number)] for number in numbers]


def _numbered(names: str) -> dict[int, str]:
    return dict(enumerate(names.split()))


_CONV1, _CONV3, _POOL = nasbench101.OPERATIONS
ORDERS = {
    "nasbench101": {
        "official": TupleOrder({-1: "input", -2: "output", 0: _CONV3, 1: _CONV1, 2: _POOL}),
        "naslib": TupleOrder(_numbered(f"input output {_POOL} {_CONV1} {_CONV3}")),
    },
    "nasbench201": {
        "official": TupleOrder(dict(enumerate(nasbench201.OPERATIONS)), nasbench201.EDGES),
        "naslib": TupleOrder(
            _numbered("skip_connect none nor_conv_3x3 nor_conv_1x1 avg_pool_3x3"),
            sorted(nasbench201.EDGES),
        ),
    },
    "darts": {
        "naslib": TupleOrder(
            _numbered(
                "max_pool_3x3 avg_pool_3x3 skip_connect sep_conv_3x3 sep_conv_5x5 dil_conv_3x3 "
                "dil_conv_5x5"
            ),
            is_genotype=True,
        )
    },
}


def hinted(cause: str, text: str, header: str) -> str:
    """Add advice on reading tuples to the reason why `text` is not a cell."""
    if not is_tuple(text.rpartition(":")[2]):
        return cause
    if text.isdigit() and _INDEX_HEADER.search(header):
        return f"{cause}; {_NAME_THE_CELL}"
    return (
        f"{cause}; integers are read only under a named order: give --space with --tuples "
        "official or naslib, or with --operations and --edges"
    )


class Indexes:
    """Tells a benchmark's indexes from cells of a digit a place that lost their leading zeros.

    Both are bare numbers. They are cells if some of the column's numbers have every digit, or if
    the column is called `spelling`, as in nasrepo's own output.
    """

    def __init__(self, header: str, places: int) -> None:
        self._header, self._places = header, places
        self._holds_cells = not places or header.lower() == "spelling"

    def causes(self, texts: Sequence[str]) -> dict[int, str]:
        """Why each text that may be an index is not read as a cell, by position in the batch."""
        if self._holds_cells:
            return {}
        bare = {at: text for at, text in enumerate(texts) if text.isdigit()}
        if _INDEX_HEADER.search(self._header):  # an index may be padded with zeros
            bare = {at: text.lstrip("0") for at, text in bare.items()}
        self._holds_cells = any(len(text) >= self._places for text in bare.values())
        cause = f"may be an index, and not a digit for each place; {_NAME_THE_CELL}"
        return {} if self._holds_cells else {at: f"{quote(texts[at])} {cause}" for at in bare}


def is_tuple(text: str) -> bool:
    return _TUPLE.fullmatch(text) is not None


def tuple_order(space: Space, settings: ImportSettings) -> TupleOrder | None:
    """The order that the user named, if any."""
    if settings.tuples is not None:
        if settings.operations or settings.edges:
            raise NasrepoError("Give either --tuples, or --operations and --edges.")
        orders = ORDERS.get(space.name, {})
        if settings.tuples.lower() not in orders:
            raise unknown(f"{space.name} tuple order", settings.tuples, orders)
        return orders[settings.tuples.lower()]
    if settings.operations is None:
        if settings.edges is not None:
            raise NasrepoError("--edges needs --operations, which names the numbers.")
        return None
    edges = [_edge(each) for each in _items(settings.edges or "")]
    if len(set(edges)) < len(edges):
        raise NasrepoError(f"--edges {quote(settings.edges)} lists an edge twice.")
    return TupleOrder(_operations(space, settings.operations), edges)


def _operations(space: Space, text: str) -> dict[int, str]:
    """`a,b` counts from 0; `1=a,b` from 1."""
    known = {name.lower(): name for name in ("input", "output", *space.operations)}
    operations, code = {}, -1
    for item in _items(text):
        numbered = re.fullmatch(r"(-?[0-9]{1,9})=(.*)", item)
        code, name = (int(numbered[1]), numbered[2]) if numbered else (code + 1, item)
        if name.lower() not in known:
            error = unknown_operation(name, space.name, space.operations)
            raise NasrepoError(f"--operations: {error}.")
        if code in operations:
            raise NasrepoError(f"--operations gives the number {code} twice.")
        operations[code] = known[name.lower()]
    return operations


def _edge(text: str) -> tuple[int, int]:
    match = _EDGE.fullmatch(text)
    if match is None:
        raise NasrepoError(
            f"--edges: {quote(text)} is no edge. Write 01 or 0-1 for one from 0 to 1."
        )
    source, target = (int(end) for end in match.groups() if end)
    return source, target


def _items(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _require_length(text: str, numbers: list[str], length: int) -> None:
    if len(numbers) != length:
        raise ValueError(f"{quote(text)} has {len(numbers)} numbers, but a cell has {length}")
