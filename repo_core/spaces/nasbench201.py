"""NAS-Bench-201: operations on six edges, written `|a~0|+|b~0|c~1|+|d~0|e~1|f~2|`."""

import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product

import numpy as np

from repo_core.errors import SpellingError, quote
from repo_core.graphs import ABSENT, INPUT, OUTPUT, SHARED_OPERATIONS, Array, Graphs
from repo_core.spaces.base import AliasScheme, Cells, Diagram, Space, unknown_operation

NAME = "nasbench201"
OPERATIONS = ("none", "skip_connect", "nor_conv_1x1", "nor_conv_3x3", "avg_pool_3x3")
SKIP = OPERATIONS.index("skip_connect")
EDGES = ((0, 1), (0, 2), (1, 2), (0, 3), (1, 3), (2, 3))
N_NODES = 4

_TEMPLATE = "|{}~0|+|{}~0|{}~1|+|{}~0|{}~1|{}~2|"
_PATTERN = re.compile(re.escape(_TEMPLATE).replace(re.escape("{}"), r"([^|~]*)"))
_VERTEX_CODES = np.array([ABSENT, ABSENT, 3, 4, 5], np.uint8)
_EDGE_PARAMETERS = np.array([0, 0, 28_000, 243_040, 0])
_SKELETON_PARAMETERS = 73_306


class NasBench201(Space):
    name = NAME
    description = "NAS-Bench-201 and NATS-Bench topology cells: 4 nodes, 6 edges"
    definition: str | None = None
    operations: tuple[str, ...] = OPERATIONS
    vocabulary: tuple[str, ...] = SHARED_OPERATIONS + OPERATIONS[SKIP + 1 :]
    max_vertices = len(EDGES) + 2
    n_architectures = 5_425

    def __init__(self) -> None:
        self.alias_schemes: Mapping[str, AliasScheme] = {
            "arch_index": AliasScheme(lambda spelling: str(_official_indexes()[spelling])),
            "unique_str": AliasScheme(),
        }

    def recognises(self, text: str) -> bool:
        return "~" in text and "|" in text

    def parse(self, texts: Sequence[str]) -> Cells:
        spellings, genes = _read_all(texts)
        graphs = _vertex_form(genes).pruned()
        return Cells(spellings, graphs.sorted_by(np.zeros_like(graphs.operations)))

    def diagram(self, spelling: str) -> Diagram:
        slots = zip(EDGES, _read(spelling)[1], strict=True)
        return Diagram([None] * N_NODES, [(*edge, OPERATIONS[gene]) for edge, gene in slots])

    def spell(self, diagram: Diagram) -> str | None:
        named = {(source, target): name for source, target, name in diagram.edges if name}
        if any(diagram.vertices) or len(named) < len(diagram.edges) or set(named) - set(EDGES):
            return None
        return _TEMPLATE.format(*(named.get(edge, "none") for edge in EDGES))

    def parameters(self, spellings: Sequence[str]) -> Array:
        return _SKELETON_PARAMETERS + _EDGE_PARAMETERS[_read_all(spellings)[1]].sum(axis=1)

    def costs(self, canonical: Graphs) -> Array:
        """Parameters. FLOPs are all but proportional to them."""
        by_code = np.append([0] * len(SHARED_OPERATIONS), _EDGE_PARAMETERS[SKIP + 1 :])
        return _SKELETON_PARAMETERS + by_code[canonical.operations].sum(axis=1, keepdims=True)

    def shuffled(self, rng: np.random.Generator, batch_size: int) -> Iterator[list[str]]:
        spellings = list(_official_indexes())
        order = rng.permutation(len(spellings)).tolist()
        for at in range(0, len(order), batch_size):
            yield [spellings[index] for index in order[at : at + batch_size]]

    def mutate(self, spelling: str, rng: np.random.Generator) -> str:
        """Change one edge's operation."""
        genes, at = bytearray(_read(spelling)[1]), rng.integers(len(EDGES))
        genes[at] = (genes[at] + rng.integers(1, len(OPERATIONS))) % len(OPERATIONS)
        return spell_genes(genes)

    def crossover(self, first: str, second: str, rng: np.random.Generator) -> str:
        """Take one edge's operation from `second`."""
        genes, at = bytearray(_read(first)[1]), rng.integers(len(EDGES))
        genes[at] = _read(second)[1][at]
        return spell_genes(genes)


def spell_genes(genes: Iterable[int]) -> str:
    """The spelling of six indexes into OPERATIONS, in the order of EDGES."""
    return _TEMPLATE.format(*(OPERATIONS[gene] for gene in genes))


def _read(text: str) -> tuple[str, bytes]:
    spelling = "".join(text.lower().split()).strip("'\"")
    match = _PATTERN.fullmatch(spelling)
    if match is None:
        raise ValueError(
            f"{quote(text)} is not a {NAME} cell: write {_TEMPLATE.format(*['OP'] * len(EDGES))}"
        )
    for name in match.groups():
        if name not in OPERATIONS:
            raise unknown_operation(name, NAME, OPERATIONS)
    return spelling, bytes(map(OPERATIONS.index, match.groups()))


def _read_all(texts: Sequence[str]) -> tuple[list[str], Array]:
    read, cells, problems = cache(_read), [], {}
    for row, text in enumerate(texts):
        try:
            cells.append(read(text))
        except ValueError as problem:
            problems[row] = str(problem)
    if problems:
        raise SpellingError(problems)
    genes = np.frombuffer(b"".join(genes for _, genes in cells), np.uint8)
    return [spelling for spelling, _ in cells], genes.reshape(-1, len(EDGES))


def _vertex_form(genes: Array) -> Graphs:
    """Make a vertex of each edge that computes, and an arc of each chain of skips between two."""
    wires = np.tile(np.eye(N_NODES, dtype=np.uint8), (len(genes), 1, 1))
    for slot, (source, target) in enumerate(EDGES):
        wires[:, :, target] += wires[:, :, source] * (genes[:, slot, None] == SKIP)

    writes_to = [0, *(target for _, target in EDGES)]
    reads_from = [*(source for source, _ in EDGES), N_NODES - 1]
    graphs = Graphs.empty(len(genes), len(EDGES) + 2)
    graphs.adjacency[:, :-1, 1:] = wires[:, writes_to][:, :, reads_from]
    graphs.operations[:, 0], graphs.operations[:, -1] = INPUT, OUTPUT
    graphs.operations[:, 1:-1] = _VERTEX_CODES[genes]
    return graphs


@cache
def _official_indexes() -> dict[str, int]:
    """The authors numbered their cells by shuffling them with this seed."""
    spellings = [_TEMPLATE.format(*names) for names in product(OPERATIONS, repeat=len(EDGES))]
    random.Random(88).shuffle(spellings)
    return {spelling: index for index, spelling in enumerate(spellings)}
