"""Spaces written as genotypes: cells with two inputs, whose nodes each sum two operations."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from nasrepo.repo_core.errors import quote
from nasrepo.repo_core.graph_batches import (
    ABSENT,
    INPUT,
    MAX_VERTICES,
    OUTPUT,
    SHARED_OPERATIONS,
    Array,
    Graphs,
    compacted,
    reachable,
    scattered,
)
from nasrepo.repo_core.spaces.base import Cells, Diagram, Space, read_each, unknown_operation
from nasrepo.repo_core.spaces.genes import shuffled_genes
from nasrepo.repo_core.spaces.genotype_text import read_fields, spell_fields

ZERO = "none"
_LOOKS_LIKE_ONE = re.compile(r"""genotype\s*\(|\{\s*["'](normal|reduce)""", re.IGNORECASE)


class Cell(NamedTuple):
    edges: list[tuple[str, int]]
    """Operation and source. Edges 2i and 2i + 1 feed state i + 2."""
    concat: list[int]


class GenotypeSpace(Space):
    """A space of genotypes. In the graph, the cells lie side by side from input to output."""

    n_inputs = 2
    zeros = (ZERO,)
    n_nodes: int
    """Of a standard cell."""
    first_concatenated: int
    """A standard cell concatenates the states from this one on."""
    sampled: tuple[str, ...]
    """The operations of a standard cell."""

    def __init__(self) -> None:
        computing = [name for name in self.operations if name != ZERO]
        ends = [end for cell in self.cell_names for end in _ends(cell)]
        self.vocabulary = (*SHARED_OPERATIONS, *computing, "sum", *ends)
        self.max_vertices = _width([self.n_nodes] * len(self.cell_names))
        self.code = {ZERO: ABSENT} | {name: at for at, name in enumerate(self.vocabulary)}

    @property
    def cell_width(self) -> int:
        return 2 * self.n_nodes + 3

    def recognises(self, text: str) -> bool:
        has_two = "reduce" in text or "_3x3" in text
        return bool(_LOOKS_LIKE_ONE.search(text)) and has_two == (len(self.cell_names) == 2)

    def parse(self, texts: Sequence[str]) -> Cells:
        genotypes = read_each(self.read, texts)
        parts = [(rows, compacted(graphs.pruned())) for rows, graphs, _ in self._drawn(genotypes)]
        graphs = scattered(parts, len(texts), self.max_vertices)
        return Cells(list(map(self._print, genotypes)), graphs)

    def read(self, text: str) -> list[Cell]:
        """The checked cells of a genotype."""
        fields = read_fields(text)
        for field in fields:
            if field.removesuffix("_concat") not in self.cell_names:
                raise ValueError(f"the genotype has {field}, but {self.name} has only normal")
        cells = [self._cell(name, fields) for name in self.cell_names]
        if (width := _width([len(cell.edges) // 2 for cell in cells])) > MAX_VERTICES:
            raise ValueError(f"the genotype has {width} vertices; the limit is {MAX_VERTICES}")
        return cells

    def diagram(self, spelling: str) -> Diagram:
        ((_, graphs, _),) = self._drawn([self.read(spelling)])
        names = [self.vocabulary[code] if code else ZERO for code in graphs.operations[0]]
        return Diagram(names, [(*arc, None) for arc in graphs.arcs(0)])

    def spell(self, diagram: Diagram) -> str | None:
        names, feeders = diagram.vertices, defaultdict(list)
        for source, target, _ in diagram.edges:
            feeders[target].append(source)
        owner: dict[int, str] = {}
        states = {cell: dict[int, int]() for cell in self.cell_names}
        cells = {cell: Cell([], []) for cell in self.cell_names}
        roles = {end: (cell, at) for cell in cells for at, end in enumerate(_ends(cell))}
        try:
            for vertex, name in enumerate(names):
                if name in roles:
                    cell, role = roles[name]
                    if role == 2:
                        cells[cell].concat.extend(states[cell][each] for each in feeders[vertex])
                    else:
                        owner[vertex], states[cell][vertex] = cell, role
                elif name == "sum":
                    terms = [(names[each], feeders[each][0]) for each in feeders[vertex]]
                    cell = owner[vertex] = owner[terms[0][1]]
                    edges = [(str(term), states[cell][source]) for term, source in terms]
                    states[cell][vertex] = 2 + len(cells[cell].edges) // 2
                    cells[cell].edges.extend([*edges, (ZERO, 0)][:2])
        except LookupError:
            return None
        if not any(cell.concat for cell in cells.values()) and len(names) > 2:
            return None
        return self._print([_completed(cell) for cell in cells.values()])

    def split(self, canonical: Graphs) -> list[Graphs]:
        """Each cell's two inputs, its operations and its output. Sums become arcs."""
        cells = []
        for name, member in zip(self.cell_names, self._members(canonical), strict=True):
            codes = canonical.operations * member
            is_sum, arcs = codes == self.code["sum"], canonical.adjacency > 0
            # A sum has only operations before it, so one step passes through it.
            arcs |= (arcs * is_sum[:, None]).astype(np.float32) @ arcs.astype(np.float32) > 0
            computes = (codes > OUTPUT) & (codes < self.code["sum"])
            width = max(self.cell_width, int(computes.sum(axis=1).max(initial=0)) + 3)
            older, newer, end = (codes == self.code[end] for end in _ends(name))
            place = np.select(
                [older, newer, computes, end], [0, 1, computes.cumsum(axis=1) + 1, width - 1], -1
            )
            cell = Graphs.empty(len(canonical), width)
            kept = place >= 0
            rows, sources, targets = np.nonzero(arcs & kept[:, :, None] & kept[:, None])
            cell.adjacency[rows, place[rows, sources], place[rows, targets]] = 1
            cell.operations[np.nonzero(computes)[0], place[computes]] = codes[computes]
            cell.operations[:, :2], cell.operations[:, -1] = INPUT, OUTPUT
            cells.append(cell)
        return cells

    def parameters(self, spellings: Sequence[str]) -> Array:
        counts = np.zeros(len(spellings), np.int64)
        for rows, graphs, members in self._drawn(read_each(self.read, spellings)):
            counts[rows] = self.network_costs(self._tallies(graphs, members))[:, 0]
        return counts

    def costs(self, canonical: Graphs) -> Array:
        return self.network_costs(self._tallies(canonical, self._members(canonical)))

    def network_costs(self, cells: Sequence["Tally"]) -> Array:
        """[graph, kind]: the costs of the space's network, parameters first."""
        raise NotImplementedError

    def shuffled(self, rng: np.random.Generator, batch_size: int) -> Iterator[list[str]]:
        sources = [list(combinations(range(node + 2), 2)) for node in range(self.n_nodes)]
        names = self.sampled
        choices = [count for pairs in sources for count in (len(pairs), len(names), len(names))]
        concat = list(range(self.first_concatenated, self.n_nodes + 2))

        def cell(genes: Iterator[int]) -> Cell:
            chosen = (source for pairs in sources for source in pairs[next(genes)])
            return Cell([(names[next(genes)], source) for source in chosen], concat)

        for batch in shuffled_genes(choices * len(self.cell_names), rng, batch_size):
            yield [self._print([cell(row) for _ in self.cell_names]) for row in map(iter, batch)]

    def mutate(self, spelling: str, rng: np.random.Generator) -> str:
        """Change one edge's operation, or move its source to a state that the node lacks."""
        cells = self.read(spelling)
        edges = cells[rng.integers(len(cells))].edges
        at = int(rng.integers(len(edges)))
        name, source = edges[at]
        free = sorted(set(range(at // 2 + 2)) - {source, edges[at ^ 1][1]})
        if free and rng.random() < 0.5:
            edges[at] = name, free[rng.integers(len(free))]
        else:
            others = [other for other in self.sampled if other != name]
            edges[at] = others[rng.integers(len(others))], source
        return self._print(cells)

    def crossover(self, first: str, second: str, rng: np.random.Generator) -> str:
        """Take each node, with both of its edges, from either parent."""
        cells = self.read(first)
        for ours, theirs in zip(cells, self.read(second), strict=True):
            for at in range(0, min(len(ours.edges), len(theirs.edges)), 2):
                if rng.random() < 0.5:
                    ours.edges[at : at + 2] = theirs.edges[at : at + 2]
        return self._print(cells)

    def _print(self, cells: Sequence[Cell]) -> str:
        fields: dict[str, Any] = {}
        for name, cell in zip(self.cell_names, cells, strict=True):
            fields[name], fields[f"{name}_concat"] = cell
        return spell_fields(fields)

    def _cell(self, name: str, fields: dict[str, Any]) -> Cell:
        pairs = fields.get(name)
        if pairs is None:
            raise ValueError(f"the genotype has no {name}, which {self.name} needs")
        if not isinstance(pairs, list) or not pairs or len(pairs) % 2:
            raise ValueError(f"the genotype's {name} must list two (operation, source) a node")
        edges = []
        for at, pair in enumerate(pairs):
            match pair:
                case [str(operation), int(source)]:
                    edges.append((operation.strip().lower(), source))
                case _:
                    raise ValueError(f"item {at + 1} of {name} is no ('OPERATION', SOURCE) pair")
            if edges[-1][0] not in self.operations:
                raise unknown_operation(operation, self.name, self.operations)
            if source > at // 2 + 1:
                raise ValueError(
                    f"item {at + 1} of {name}, {quote(operation)}, feeds state {at // 2 + 2}, "
                    f"so its source must be from 0 to {at // 2 + 1}"
                )
        last = len(edges) // 2 + 1
        concat = fields.get(f"{name}_concat", list(range(self.first_concatenated, last + 1)))
        listed = isinstance(concat, list) and 0 < len(concat) < MAX_VERTICES
        if not listed or not all(isinstance(state, int) and state <= last for state in concat):
            raise ValueError(f"the genotype's {name}_concat must list states from 0 to {last}")
        return Cell(edges, concat)

    def _drawn(self, genotypes: Sequence[list[Cell]]) -> Iterator[tuple[Array, Graphs, Array]]:
        """For each shape of genotype: its rows, their whole graphs, and each cell's vertices."""
        shapes = defaultdict(list)
        for row, cells in enumerate(genotypes):
            shapes[tuple(len(cell.edges) // 2 for cell in cells)].append(row)
        for shape, rows in shapes.items():
            graphs = Graphs.empty(len(rows), _width(shape))
            graphs.operations[:, 0], graphs.operations[:, -1] = INPUT, OUTPUT
            members, start = np.zeros((len(shape), 1, graphs.width), bool), 1
            for at, name in enumerate(self.cell_names):
                end = self._draw(graphs, start, name, [genotypes[row][at] for row in rows])
                members[at, :, start : end + 1], start = True, end + 1
            yield np.array(rows), graphs, members

    def _draw(self, graphs: Graphs, start: int, name: str, cells: list[Cell]) -> int:
        """Lay out two inputs, (operation, operation, sum) a node, and the concatenation."""
        sums: Array = start + 4 + 3 * np.arange(len(cells[0].edges) // 2)
        slots, states = (sums[:, None] + [-2, -1]).ravel(), np.array([start, start + 1, *sums])
        end, rows = int(sums[-1]) + 1, np.arange(len(cells))
        graphs.operations[:, [start, start + 1, end]] = [self.code[each] for each in _ends(name)]
        graphs.operations[:, sums] = self.code["sum"]
        graphs.operations[:, slots] = [[self.code[op] for op, _ in cell.edges] for cell in cells]
        sources = states[[[source for _, source in cell.edges] for cell in cells]]
        graphs.adjacency[rows[:, None], sources, slots] = 1
        graphs.adjacency[:, [0, 0, end, *slots], [start, start + 1, -1, *sums.repeat(2)]] = 1
        joined = states[[state for cell in cells for state in cell.concat]]
        owners = rows.repeat([len(cell.concat) for cell in cells])
        np.add.at(graphs.adjacency[:, :, end], (owners, joined), 1)
        return end

    def _members(self, pruned: Graphs) -> Array:
        """Which vertices belong to which cell, indexed by cell, graph and vertex."""
        starts = ([self.code[end] for end in _ends(name)] for name in self.cell_names)
        return np.array([reachable(pruned, np.isin(pruned.operations, each)) for each in starts])

    def _tallies(self, graphs: Graphs, members: Array) -> list["Tally"]:
        tallies, size = [], len(self.vocabulary)
        for name, member in zip(self.cell_names, members, strict=True):
            codes = graphs.operations * member
            older, newer, end = (codes == self.code[end] for end in _ends(name))
            on_input = (graphs.adjacency * (older | newer)[:, :, None]).any(axis=1)
            bins = (2 * np.arange(len(graphs))[:, None] + on_input) * size + codes
            counts = np.bincount(bins.ravel(), minlength=2 * size * len(graphs)).reshape(
                -1, 2, size
            )
            width = (graphs.adjacency * end[:, None]).sum(axis=(1, 2), dtype=np.int64)
            tallies.append(
                Tally(counts[:, 1], counts[:, 0], older.any(axis=1), newer.any(axis=1), width)
            )
        return tallies


class Tally(NamedTuple):
    """What a cell's cost depends on, for each graph of a batch."""

    on_inputs: Array
    """[graph, code]: how many of each operation read an input."""
    on_nodes: Array
    reads_older: Array
    reads_newer: Array
    concatenated: Array


def _ends(cell: str) -> tuple[str, str, str]:
    return f"{cell}_input_0", f"{cell}_input_1", f"{cell}_concat"


def _width(n_nodes: Sequence[int]) -> int:
    return 2 + sum(3 + 3 * count for count in n_nodes)


def _completed(cell: Cell) -> Cell:
    """Add a node or an output if pruning left none, since a genotype needs both."""
    edges = cell.edges if cell.edges and cell.concat else [*cell.edges, (ZERO, 0), (ZERO, 1)]
    return Cell(edges, cell.concat or [len(edges) // 2 + 1])
