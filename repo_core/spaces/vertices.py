"""Spaces with operations on vertices, written `MATRIX:OPS`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from nasrepo.repo_core.errors import SpellingError, quote
from nasrepo.repo_core.graph_batches import (
    ABSENT,
    MAX_VERTICES,
    OUTPUT,
    SHARED_OPERATIONS,
    Array,
    Graphs,
    compacted,
    narrowed,
    scattered,
    sorted_by,
)
from nasrepo.repo_core.spaces.base import LIST_PUNCTUATION, Cells, Diagram, Space, unknown_operation
from nasrepo.repo_core.spaces.edits import Edits
from nasrepo.repo_core.spaces.genes import MAX_ENUMERATED, another

_SPREADSHEET_DIGITS = 15
_MAX_ENUMERATED_VERTICES = 7
_ALWAYS_PADDED_TO = 32
_FIRST = len(SHARED_OPERATIONS)


class VertexSpace(Space):
    def __init__(
        self,
        name: str,
        operations: tuple[str, ...],
        max_vertices: int,
        max_edges: int,
        zeros: tuple[str, ...] = (),
    ) -> None:
        self.name, self.operations, self.zeros = name, operations, zeros
        self.max_vertices, self.max_edges = max_vertices, max_edges
        self._computing = tuple(each for each in operations if each not in zeros)
        self.vocabulary = SHARED_OPERATIONS + self._computing
        self._names = self.vocabulary + zeros
        self._codes = {each.lower(): code for code, each in enumerate(self._names)}
        self._upper = np.triu_indices(max_vertices, 1)

    def recognises(self, text: str) -> bool:
        return ":" in text and "input" in text.lower()

    def parse(self, texts: Sequence[str]) -> Cells:
        read_matrix, read_operations = cache(_read_matrix), cache(self._read_operations)
        spellings, problems = [], {}
        # Flat lists: a tuple kept for each row would keep the garbage collector busy.
        by_size: defaultdict[int, list[Any]] = defaultdict(list)
        for row, text in enumerate(texts):
            matrix, colon, names = text.partition(":")
            try:
                if not colon:
                    raise ValueError(
                        f"{quote(text)} is not a {self.name} cell: write MATRIX:OPS, "
                        f"as in 010001000:input,{self._computing[-1]},output"
                    )
                names, codes = read_operations(names)
                matrix = read_matrix(matrix, len(codes))
            except ValueError as problem:
                problems[row] = str(problem)
                continue
            spellings.append(f"{matrix}:{names}")
            by_size[len(codes)] += row, matrix, codes

        parts = []
        for size, members in by_size.items():
            rows, matrices, operations = members[0::3], members[1::3], members[2::3]
            pruned, faults = self._prune(_spelled_graphs(matrices, operations, size))
            problems.update({rows[member]: fault for member, fault in faults.items()})
            parts.append((np.array(rows), narrowed(pruned, self.max_vertices)))
        if problems:
            raise SpellingError(problems)
        width = min(self.max_vertices, _ALWAYS_PADDED_TO)
        return Cells(spellings, scattered(parts, len(texts), width))

    def diagram(self, spelling: str) -> Diagram:
        matrix, names = spelling.split(":")
        vertices = names.split(",")
        arcs = (divmod(at, len(vertices)) for at, digit in enumerate(matrix) if digit == "1")
        return Diagram(vertices, [(source, target, None) for source, target in arcs])

    def spell(self, diagram: Diagram) -> str | None:
        if None in diagram.vertices:
            return None
        size = len(diagram.vertices)
        matrix = np.zeros((size, size), int)
        for source, target, _ in diagram.edges:
            matrix[source, target] += 1
        return f"{''.join(map(str, matrix.flat))}:{','.join(map(str, diagram.vertices))}"

    def shuffled(self, rng: np.random.Generator, batch_size: int) -> Iterator[list[str]]:
        if self.max_vertices <= _MAX_ENUMERATED_VERTICES:
            matrices = _live_matrices(self.max_vertices, self.max_edges)
            labellings = np.array([len(self._computing) ** (size - 2) for _, size in matrices])
            if labellings.sum() <= MAX_ENUMERATED:
                yield from self._every(matrices, labellings, rng, batch_size)
                return
        while True:
            yield [self._random(rng) for _ in range(batch_size)]

    def mutate(self, spelling: str, rng: np.random.Generator) -> str:
        """Flip one edge and change one operation."""
        edges, operations = self._genes(spelling, rng)
        edges[rng.integers(len(edges))] ^= 1
        at = rng.integers(len(operations))
        operations[at] = another(operations[at], len(self._computing), rng)
        return self._spell_genes(edges, operations)

    def crossover(self, first: str, second: str, rng: np.random.Generator) -> str:
        """One-point crossover, of the edges and of the operations separately."""
        children = []
        for ours, theirs in zip(self._genes(first, rng), self._genes(second, rng), strict=True):
            cut = rng.integers(1, max(len(ours), 2))
            children.append(np.concatenate([ours[:cut], theirs[cut:]]))
        return self._spell_genes(*children)

    def neighbours(self, spelling: str, count: int, rng: np.random.Generator) -> list[str]:
        """Make single edits. `mutate` makes two at once and never adds a vertex."""
        graph = compacted(self.parse([spelling]).graphs)
        matrix, operations = graph.adjacency[0], (graph.operations[0, 1:-1] - _FIRST).tolist()
        edits = Edits(matrix, operations, len(self._computing), self.max_vertices)
        return [self._print(*edits.draw(rng)) for _ in range(count)]

    def _genes(self, spelling: str, rng: np.random.Generator) -> tuple[Array, Array]:
        """A bit for each possible edge, and the operations; unused vertices get random ones."""
        graph = self.parse([spelling]).graphs.widened(self.max_vertices)
        graph = graph.reordered(np.argsort(graph.operations == OUTPUT, axis=1, kind="stable"))
        codes = graph.operations[0, 1:-1].astype(int)
        spare = rng.integers(len(self._computing), size=len(codes))
        return graph.adjacency[0][self._upper], np.where(codes == ABSENT, spare, codes - _FIRST)

    def _spell_genes(self, edges: Array, operations: Array) -> str:
        matrix = np.zeros((self.max_vertices, self.max_vertices), np.uint8)
        matrix[self._upper] = edges
        return self._print(matrix, operations)

    def _print(self, matrix: Array, operations: Array | list[int]) -> str:
        names = ",".join(["input", *(self._computing[each] for each in operations), "output"])
        return f"{(matrix + np.uint8(ord('0'))).tobytes().decode()}:{names}"

    def _every(
        self,
        matrices: list[tuple[str, int]],
        labellings: Array,
        rng: np.random.Generator,
        batch_size: int,
    ) -> Iterator[list[str]]:
        starts = np.cumsum(labellings) - labellings
        order = rng.permutation(int(labellings.sum()))
        for at in range(0, len(order), batch_size):
            drawn = order[at : at + batch_size]
            chosen = np.searchsorted(starts, drawn, side="right") - 1
            numbers = (drawn - starts[chosen]).tolist()
            yield [
                f"{matrices[index][0]}:{_labelling(self._computing, matrices[index][1], number)}"
                for index, number in zip(chosen.tolist(), numbers, strict=True)
            ]

    def _random(self, rng: np.random.Generator) -> str:
        """A cell within the limits that has no dead vertex. Large ones are the likeliest."""
        largest = min(self.max_vertices, self.max_edges + 1)
        size = int(rng.integers(2, largest + 1, size=4).max())
        most = min(self.max_edges, size * (size - 1) // 2, 3 * size)
        n_edges = int(rng.integers(size - 1, most + 1, size=2).max())
        # Start from a chain. Each vertex that branches off earlier costs at most one more edge.
        sources, targets = np.arange(size - 1), np.arange(1, size)
        branching = rng.permutation(size - 1)[: n_edges - (size - 1)]
        sources[branching] = rng.integers(targets[branching])
        matrix = np.zeros((size, size), np.uint8)
        matrix[sources, targets] = 1
        ends = np.flatnonzero(~matrix[:-1].any(axis=1))
        matrix[ends, rng.integers(ends + 1, size)] = 1
        free = np.flatnonzero(np.triu(1 - matrix, 1))
        matrix.flat[rng.choice(free, n_edges - int(matrix.sum()), replace=False)] = 1
        return self._print(matrix, rng.integers(len(self._computing), size=size - 2))

    def _read_operations(self, text: str) -> tuple[str, bytes]:
        names = LIST_PUNCTUATION.sub(" ", text.lower()).split()
        if len(names) > MAX_VERTICES:
            raise ValueError(
                f"the cell lists {len(names):,} vertices; at most {MAX_VERTICES} are read"
            )
        for name in names:
            if name not in self._codes:
                raise unknown_operation(name, self.name, ("input", *self.operations, "output"))
        if names.count("input") != 1 or names.count("output") != 1:
            raise ValueError(f"the operations {quote(text)} must hold one input and one output")
        codes = bytes(map(self._codes.__getitem__, names))
        return ",".join(self._names[code] for code in codes), codes

    def _prune(self, spelled: Graphs) -> tuple[Graphs, dict[int, str]]:
        """Pruned graphs of one size, and the rule that each bad one breaks."""
        computing = spelled.operations * (spelled.operations < len(self.vocabulary))
        pruned = Graphs(spelled.adjacency, computing).pruned()
        # Channels are handed out by position, so an order that is already topological must stay.
        depths = np.zeros(spelled.operations.shape, np.int16)
        relabelled = np.flatnonzero(np.tril(spelled.adjacency).any(axis=(1, 2)))
        depths[relabelled] = spelled[relabelled].depths()
        padding = spelled.operations == ABSENT
        wired = (
            spelled.adjacency.any(axis=1) | spelled.adjacency.any(axis=2)
            if padding.any()
            else False
        )

        vertices, edges = pruned.n_vertices, pruned.n_edges
        allows = f"after pruning; {self.name} allows"
        faults = {}
        for broken, message in (
            (edges > self.max_edges, f"the cell has {{edges}} edges {allows} {self.max_edges}"),
            (
                vertices > self.max_vertices,
                f"the cell has {{vertices}} vertices {allows} {self.max_vertices}",
            ),
            (edges == 0, "the cell has no path from input to output (matrix rows are sources)"),
            ((padding & wired).any(axis=1), "the cell has an edge at a null vertex"),
            (depths.max(axis=1) >= spelled.width, "the cell has a cycle"),
        ):
            for row in np.flatnonzero(broken).tolist():
                faults[row] = message.format(edges=edges[row], vertices=vertices[row])
        return sorted_by(pruned, depths), faults


def _read_matrix(text: str, size: int) -> str:
    digits = LIST_PUNCTUATION.sub("", text)
    # A spreadsheet that takes the matrix for a number drops its leading zeros and keeps 15 digits.
    as_number = digits.startswith("1") and len(digits) < size * size
    rounded = len(digits) > _SPREADSHEET_DIGITS and not digits[_SPREADSHEET_DIGITS:].strip("0")
    if as_number and (rounded or "e+" in digits.lower()):
        raise ValueError(
            f"the matrix {quote(text)} was rounded as a number, probably by a spreadsheet; "
            "export it again from the original, with that column as text"
        )
    if digits.strip("01"):
        raise ValueError(f"the matrix {quote(text)} may hold only 0 and 1")
    if len(digits) != size * size and not as_number:
        raise ValueError(
            f"the matrix has {len(digits)} entries, but {size} operations need {size * size}"
        )
    return digits.zfill(size * size)


def _spelled_graphs(matrices: Sequence[str], operations: Sequence[bytes], size: int) -> Graphs:
    digits = np.frombuffer("".join(matrices).encode(), np.uint8)
    codes = np.frombuffer(b"".join(operations), np.uint8)
    return Graphs((digits - np.uint8(ord("0"))).reshape(-1, size, size), codes.reshape(-1, size))


@cache
def _live_matrices(max_vertices: int, max_edges: int) -> list[tuple[str, int]]:
    """Every triangular matrix within the limits that has no dead vertex, with its size."""
    found = []
    for size in range(2, max_vertices + 1):
        pairs = list(combinations(range(size), 2))
        masks = np.arange(2 ** len(pairs), dtype=np.uint32)
        masks = masks[np.bitwise_count(masks) <= max_edges]
        for end, vertices in ((0, range(size - 1)), (1, range(1, size))):
            for vertex in vertices:
                touching = sum(1 << bit for bit, pair in enumerate(pairs) if pair[end] == vertex)
                masks = masks[masks & touching != 0]
        digits = np.full((len(masks), size, size), ord("0"), np.uint8)
        for bit, (source, target) in enumerate(pairs):
            digits[:, source, target] += (masks >> bit & 1).astype(np.uint8)
        found += [(matrix.tobytes().decode(), size) for matrix in digits]
    return found


@cache
def _labelling(operations: tuple[str, ...], size: int, number: int) -> str:
    base = len(operations)
    inner = (operations[number // base**place % base] for place in range(size - 2))
    return ",".join(["input", *inner, "output"])
