"""Spaces with an operation on every edge of a complete DAG, written `|a~0|+|b~0|c~1|`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from math import isqrt

import numpy as np

from nasrepo.repo_core.errors import SpellingError, quote
from nasrepo.repo_core.graph_batches import (
    ABSENT,
    INPUT,
    OUTPUT,
    SHARED_OPERATIONS,
    Array,
    Graphs,
    compacted,
    scattered,
)
from nasrepo.repo_core.spaces.base import Cells, Diagram, Space, read_each, unknown_operation
from nasrepo.repo_core.spaces.genes import another, shuffled_genes

MAX_NODES = 23
"""With one more, the edges would be too many to be a graph's vertices."""
_USUAL_NODES = 4
_MAX_WIRES = 255


class EdgeSpace(Space):
    """Nodes sum their edges, so a skip is a wire. Without `nodes`, any number is accepted."""

    operations_on_edges = True

    def __init__(
        self,
        name: str,
        operations: tuple[str, ...],
        nodes: int | None,
        zeros: tuple[str, ...],
        skips: tuple[str, ...],
    ) -> None:
        self.name, self.operations, self.nodes, self.zeros = name, operations, nodes, zeros
        computing = tuple(each for each in operations if each not in zeros + skips)
        self.vocabulary = SHARED_OPERATIONS + computing
        self.max_vertices = len(edges_of(nodes or _USUAL_NODES)) + 2
        self._genes = {each.lower(): gene for gene, each in enumerate(operations)}
        self._is_skip = np.isin(operations, skips)
        self._vertex_codes = np.array(
            [self.vocabulary.index(each) if each in computing else ABSENT for each in operations]
        )

    def recognises(self, text: str) -> bool:
        return "~" in text and "|" in text

    def parse(self, texts: Sequence[str]) -> Cells:
        cells, by_size, parts = read_each(self.genes, texts), defaultdict(list), []
        for row, genes in enumerate(cells):
            by_size[len(genes)].append(row)
        for size, members in by_size.items():
            rows = np.array(members)
            joined = np.frombuffer(b"".join([cells[row] for row in members]), np.uint8)
            parts.append((rows, self._vertex_form(joined.reshape(-1, size), rows)))
        graphs = scattered(parts, len(texts), self.max_vertices)
        return Cells(list(map(cache(self._print), cells)), graphs)

    def genes(self, text: str) -> bytes:
        """Each edge's index into `operations`, in the order of `edges_of`."""
        tidy = "".join(text.lower().split()).strip("'\"")
        nodes = self.nodes or min(tidy.count("|+|") + 2, MAX_NODES)
        match = _pattern(nodes).fullmatch(tidy)
        if match is None:
            form = template(self.nodes or _USUAL_NODES).replace("{}", "OP")
            sizes = "" if self.nodes else f", or likewise with up to {MAX_NODES} nodes"
            raise ValueError(f"{quote(text)} is not a {self.name} cell: write {form}{sizes}")
        for name in match.groups():
            if name not in self._genes:
                raise unknown_operation(name, self.name, self.operations)
        return bytes(map(self._genes.__getitem__, match.groups()))

    def diagram(self, spelling: str) -> Diagram:
        genes = self.genes(spelling)
        nodes = _n_nodes(len(genes))
        slots = zip(edges_of(nodes), genes, strict=True)
        return Diagram([None] * nodes, [(*edge, self.operations[gene]) for edge, gene in slots])

    def spell(self, diagram: Diagram) -> str | None:
        nodes = self.nodes or min(len(diagram.vertices), MAX_NODES)
        edges = edges_of(nodes)
        named = {(source, target): name for source, target, name in diagram.edges if name}
        if any(diagram.vertices) or len(named) < len(diagram.edges) or set(named) - set(edges):
            return None
        absent = next(iter(self.zeros), "none")
        return template(nodes).format(*(named.get(edge, absent) for edge in edges))

    def shuffled(self, rng: np.random.Generator, batch_size: int) -> Iterator[list[str]]:
        choices = [len(self.operations)] * (self.max_vertices - 2)
        return (list(map(self._print, rows)) for rows in shuffled_genes(choices, rng, batch_size))

    def mutate(self, spelling: str, rng: np.random.Generator) -> str:
        """Change one edge's operation."""
        genes = bytearray(self.genes(spelling))
        at = rng.integers(len(genes))
        genes[at] = another(genes[at], len(self.operations), rng)
        return self._print(genes)

    def crossover(self, first: str, second: str, rng: np.random.Generator) -> str:
        """Take one edge's operation from `second`."""
        genes, theirs = bytearray(self.genes(first)), self.genes(second)
        at = rng.integers(min(len(genes), len(theirs)))
        genes[at] = theirs[at]
        return self._print(genes)

    def _print(self, genes: Iterable[int]) -> str:
        names = [self.operations[gene] for gene in genes]
        return template(_n_nodes(len(names))).format(*names)

    def _vertex_form(self, genes: Array, rows: Array) -> Graphs:
        """A vertex for each edge that computes, and an arc for each chain of skips between two."""
        nodes = _n_nodes(genes.shape[1])
        edges, is_skip = edges_of(nodes), self._is_skip[genes]
        wires = np.tile(np.eye(nodes, dtype=np.int32), (len(genes), 1, 1))
        for slot, (source, target) in enumerate(edges):
            wires[:, :, target] += wires[:, :, source] * is_skip[:, slot, None]
        if crowded := rows[wires.max(axis=(1, 2)) > _MAX_WIRES].tolist():
            cause = f"more than {_MAX_WIRES} chains of skips join two nodes of the cell"
            raise SpellingError(dict.fromkeys(crowded, cause))

        writes_to = [0, *(target for _, target in edges)]
        reads_from = [*(source for source, _ in edges), nodes - 1]
        graphs = Graphs.empty(len(genes), len(edges) + 2)
        graphs.adjacency[:, :-1, 1:] = wires.astype(np.uint8)[:, writes_to][:, :, reads_from]
        graphs.operations[:, 0], graphs.operations[:, -1] = INPUT, OUTPUT
        graphs.operations[:, 1:-1] = self._vertex_codes[genes]
        return compacted(graphs.pruned())


@cache
def edges_of(nodes: int) -> tuple[tuple[int, int], ...]:
    return tuple((source, target) for target in range(nodes) for source in range(target))


@cache
def template(nodes: int) -> str:
    """A spelling with `{}` for each operation."""
    sums = ("|".join(f"{{}}~{source}" for source in range(node)) for node in range(1, nodes))
    return "+".join(f"|{terms}|" for terms in sums)


@cache
def _pattern(nodes: int) -> re.Pattern[str]:
    return re.compile(re.escape(template(nodes)).replace(re.escape("{}"), r"([^|~]*)"))


def _n_nodes(n_edges: int) -> int:
    return isqrt(2 * n_edges) + 1
