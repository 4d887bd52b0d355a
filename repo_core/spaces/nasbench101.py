"""NAS-Bench-101: operations on vertices, written `MATRIX:OPS`."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from repo_core.errors import SpellingError, quote
from repo_core.graphs import ABSENT, INPUT, OUTPUT, SHARED_OPERATIONS, Array, Graphs
from repo_core.spaces.base import AliasScheme, Cells, Diagram, Space, unknown_operation

NAME = "nasbench101"
OPERATIONS = ("conv1x1-bn-relu", "conv3x3-bn-relu", "maxpool3x3")
VOCABULARY = SHARED_OPERATIONS + OPERATIONS
CONV1, CONV3, POOL = 3, 4, 5
MAX_VERTICES, MAX_EDGES = 7, 9
MAX_SPELLED_VERTICES = 256

_LIST_PUNCTUATION = re.compile(r"""[\s,;\[\]()'"]+""")
_SPREADSHEET_DIGITS = 15
_UPPER = np.triu_indices(MAX_VERTICES, 1)


class NasBench101(Space):
    name = NAME
    description = "NAS-Bench-101 cells: at most 7 vertices and 9 edges"
    definition: str | None = None
    operations: tuple[str, ...] = OPERATIONS
    vocabulary: tuple[str, ...] = VOCABULARY
    max_vertices = MAX_VERTICES
    n_architectures = 423_624

    def __init__(self) -> None:
        self.alias_schemes: Mapping[str, AliasScheme] = {
            "module_hash": AliasScheme(self.official_hash, is_hash=True)
        }

    def recognises(self, text: str) -> bool:
        return ":" in text and "input" in text.lower()

    def parse(self, texts: Sequence[str]) -> Cells:
        read_matrix, read_operations = cache(_read_matrix), cache(_read_operations)
        spellings, problems = [], {}
        # Flat lists: a tuple kept for each row would keep the garbage collector busy.
        by_size: defaultdict[int, list[Any]] = defaultdict(list)
        for row, text in enumerate(texts):
            matrix, colon, names = text.partition(":")
            try:
                if not colon:
                    raise ValueError(
                        f"{quote(text)} is not a {NAME} cell: write MATRIX:OPS, "
                        "as in 010001000:input,conv3x3-bn-relu,output"
                    )
                names, codes = read_operations(names)
                matrix = read_matrix(matrix, len(codes))
            except ValueError as problem:
                problems[row] = str(problem)
                continue
            spellings.append(f"{matrix}:{names}")
            by_size[len(codes)] += row, matrix, codes

        graphs = Graphs.empty(len(texts), MAX_VERTICES)
        for size, members in by_size.items():
            rows, matrices, operations = members[0::3], members[1::3], members[2::3]
            pruned, faults = _prune(_spelled_graphs(matrices, operations, size))
            problems.update({rows[member]: fault for member, fault in faults.items()})
            kept, where = min(size, MAX_VERTICES), np.array(rows)
            graphs.adjacency[where, :kept, :kept] = pruned.adjacency[:, :kept, :kept]
            graphs.operations[where, :kept] = pruned.operations[:, :kept]
        if problems:
            raise SpellingError(problems)
        return Cells(spellings, graphs)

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

    def parameters(self, spellings: Sequence[str]) -> Array:
        return self.costs(self.parse(spellings).graphs)[:, 0]

    def costs(self, canonical: Graphs) -> Array:
        """Parameters, and about the multiply-adds of the cells."""
        from_input, operations = canonical.adjacency[:, 0], canonical.operations
        kernel_area = np.select([operations == CONV1, operations == CONV3], [1, 9])
        stem, classifier = 3 * 9 * 128 + 2 * 128, 512 * 10 + 10
        total = np.tile([stem + classifier, 0], (len(canonical), 1))
        for first_input, channels, side in ((128, 128, 32), (128, 256, 16), (256, 512, 8)):
            width = _channels(canonical, channels)
            convolutions = (kernel_area * width + 2 * (kernel_area > 0)) * width
            projections = from_input * width * (first_input + 2 * channels + 3 * 2)
            stack = (3 * convolutions + projections).sum(axis=1, keepdims=True)
            total += stack * [1, side * side]
        return total

    def official_hash(self, spelling: str) -> str:
        """The benchmark's `module_hash`."""

        def digest(text: object) -> str:
            return hashlib.md5(str(text).encode(), usedforsecurity=False).hexdigest()

        graph = self.parse([spelling]).graphs
        size = int(graph.n_vertices[0])
        before = [np.flatnonzero(graph.adjacency[0, :, v]).tolist() for v in range(size)]
        after = [np.flatnonzero(graph.adjacency[0, v]).tolist() for v in range(size)]
        labels = {INPUT: -1, OUTPUT: -2, CONV3: 0, CONV1: 1, POOL: 2}
        state = [
            digest((len(after[v]), len(before[v]), labels[graph.operations[0, v]]))
            for v in range(size)
        ]
        for _ in range(size):
            state = [
                digest("|".join("".join(sorted(state[u] for u in side)) for side in sides))
                for sides in ((before[v], after[v], [v]) for v in range(size))
            ]
        return digest(sorted(state))

    def shuffled(self, rng: np.random.Generator, batch_size: int) -> Iterator[list[str]]:
        matrices = _live_matrices()
        labellings = np.array([len(OPERATIONS) ** (size - 2) for _, size in matrices])
        starts = np.cumsum(labellings) - labellings
        order = rng.permutation(int(labellings.sum()))
        for at in range(0, len(order), batch_size):
            drawn = order[at : at + batch_size]
            chosen = np.searchsorted(starts, drawn, side="right") - 1
            numbers = (drawn - starts[chosen]).tolist()
            yield [
                f"{matrices[index][0]}:{_labelling(matrices[index][1], number)}"
                for index, number in zip(chosen.tolist(), numbers, strict=True)
            ]

    def mutate(self, spelling: str, rng: np.random.Generator) -> str:
        """Flip one edge and change one operation."""
        edges, operations = self._genes(spelling, rng)
        edges[rng.integers(len(edges))] ^= 1
        at = rng.integers(len(operations))
        operations[at] = (operations[at] + rng.integers(1, len(OPERATIONS))) % len(OPERATIONS)
        return _spell_genes(edges, operations)

    def crossover(self, first: str, second: str, rng: np.random.Generator) -> str:
        """One-point crossover, of the edges and of the operations separately."""
        children = []
        for ours, theirs in zip(self._genes(first, rng), self._genes(second, rng), strict=True):
            cut = rng.integers(1, len(ours))
            children.append(np.concatenate([ours[:cut], theirs[cut:]]))
        return _spell_genes(*children)

    def _genes(self, spelling: str, rng: np.random.Generator) -> tuple[Array, Array]:
        """21 edge bits and 5 operations; unused vertices get random ones."""
        graph = self.parse([spelling]).graphs
        graph = graph.reordered(np.argsort(graph.operations == OUTPUT, axis=1, kind="stable"))
        codes = graph.operations[0, 1:-1].astype(int)
        spare = rng.integers(len(OPERATIONS), size=len(codes))
        return graph.adjacency[0][_UPPER], np.where(codes == ABSENT, spare, codes - CONV1)


def _read_operations(text: str) -> tuple[str, bytes]:
    names = _LIST_PUNCTUATION.sub(" ", text.lower()).split()
    if len(names) > MAX_SPELLED_VERTICES:
        raise ValueError(
            f"the cell lists {len(names):,} vertices; at most {MAX_SPELLED_VERTICES} are read"
        )
    for name in names:
        if name not in VOCABULARY:
            raise unknown_operation(name, NAME, ("input", *OPERATIONS, "output"))
    if names.count("input") != 1 or names.count("output") != 1:
        raise ValueError(f"the operations {quote(text)} must hold one input and one output")
    return ",".join(names), bytes(map(VOCABULARY.index, names))


def _read_matrix(text: str, size: int) -> str:
    digits = _LIST_PUNCTUATION.sub("", text)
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


def _prune(spelled: Graphs) -> tuple[Graphs, dict[int, str]]:
    """Pruned graphs of one size, and the rule that each bad one breaks."""
    pruned = spelled.pruned()
    # Channels are handed out by position, so an order that is already topological must stay.
    depths = np.zeros(spelled.operations.shape, np.int16)
    relabelled = np.flatnonzero(np.tril(spelled.adjacency).any(axis=(1, 2)))
    depths[relabelled] = spelled[relabelled].depths()
    padding = spelled.operations == ABSENT
    wired = (
        spelled.adjacency.any(axis=1) | spelled.adjacency.any(axis=2) if padding.any() else False
    )

    vertices, edges = pruned.n_vertices, pruned.n_edges
    allows = f"after pruning; {NAME} allows"
    faults = {}
    for broken, message in (
        (edges > MAX_EDGES, f"the cell has {{edges}} edges {allows} {MAX_EDGES}"),
        (vertices > MAX_VERTICES, f"the cell has {{vertices}} vertices {allows} {MAX_VERTICES}"),
        (edges == 0, "the cell has no path from input to output (matrix rows are sources)"),
        ((padding & wired).any(axis=1), "the cell has an edge at a null vertex"),
        (depths.max(axis=1) >= spelled.width, "the cell has a cycle"),
    ):
        for row in np.flatnonzero(broken).tolist():
            faults[row] = message.format(edges=edges[row], vertices=vertices[row])
    return pruned.sorted_by(depths), faults


def _channels(graphs: Graphs, total: int) -> Array:
    """Each vertex's width in a cell with `total` output channels."""
    is_output = graphs.operations == OUTPUT
    feeds = (graphs.adjacency * is_output[:, None]).any(axis=2) & (graphs.operations != INPUT)
    share, spare = np.divmod(total, np.maximum(feeds.sum(axis=1, keepdims=True), 1))
    width = feeds * (share + (feeds.cumsum(axis=1) <= spare))
    for vertex in range(graphs.width - 2, 0, -1):
        widest = (graphs.adjacency[:, vertex] * width).max(axis=1)
        width[:, vertex] = np.where(feeds[:, vertex], width[:, vertex], widest)
    return width + is_output * total


@cache
def _live_matrices() -> list[tuple[str, int]]:
    """Every triangular matrix within the limits that has no dead vertex, with its size."""
    found = []
    for size in range(2, MAX_VERTICES + 1):
        pairs = list(combinations(range(size), 2))
        masks = np.arange(2 ** len(pairs), dtype=np.uint32)
        masks = masks[np.bitwise_count(masks) <= MAX_EDGES]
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
def _labelling(size: int, number: int) -> str:
    base = len(OPERATIONS)
    return ",".join(
        [
            "input",
            *(OPERATIONS[number // base**place % base] for place in range(size - 2)),
            "output",
        ]
    )


def _spell_genes(edges: Array, operations: Array) -> str:
    matrix = np.zeros((MAX_VERTICES, MAX_VERTICES), int)
    matrix[_UPPER] = edges
    names = ",".join(OPERATIONS[operation] for operation in operations)
    return f"{''.join(map(str, matrix.flat))}:input,{names},output"
