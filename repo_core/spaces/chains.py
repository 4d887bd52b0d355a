"""Spaces with one operation a layer, written as a list of names or as one digit a layer."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from nasrepo.repo_core.errors import quote
from nasrepo.repo_core.graph_batches import (
    ABSENT,
    INPUT,
    MAX_VERTICES,
    OUTPUT,
    SHARED_OPERATIONS,
    Graphs,
)
from nasrepo.repo_core.spaces.base import (
    LIST_PUNCTUATION,
    Cells,
    Diagram,
    Space,
    read_each,
    unknown_operation,
)
from nasrepo.repo_core.spaces.genes import another, shuffled_genes

MAX_LAYERS = MAX_VERTICES - 2
_USUAL_LAYERS = 8
_SEPARATORS = re.compile(rf"{LIST_PUNCTUATION.pattern}|[/|]")


class Chain(NamedTuple):
    genes: list[int]
    """Each layer's index into `operations`."""
    in_digits: bool


class ChainSpace(Space):
    """Without `layers`, any number is accepted.

    With `stages` (their lengths), a vertex's name tells its stage and whether it opens it. An
    opening layer changes the tensor's shape. The others are alike, so a skip among them is dropped.
    """

    opens_with_skip = True
    numbered = True
    """Whether the order of `operations` is public, so that numbers may stand for them."""

    def __init__(
        self,
        name: str,
        operations: tuple[str, ...],
        layers: int | None,
        stages: tuple[int, ...] = (),
        skips: tuple[str, ...] = (),
        in_digits: bool = False,
    ) -> None:
        self.name, self.operations, self.layers, self.stages = name, operations, layers, stages
        self.skips, self.in_digits = skips, in_digits
        self.max_vertices = (layers or _USUAL_LAYERS) + 2
        self.numbered = self.numbered and not any(map(str.isdigit, operations))
        self.has_digits = self.numbered and len(operations) <= 10
        self.gene_of = {each.lower(): gene for gene, each in enumerate(operations)}
        if self.numbered:
            self.gene_of |= {str(gene): gene for gene in range(len(operations))}

        # Each layer's vertex for each gene that it allows; None where the layer drops out.
        self._vertices: list[dict[int, str | None]] = [
            self._layer(f"@stage{stage}", at == 0)
            for stage, length in enumerate(stages, 1)
            for at in range(length)
        ] or [dict(enumerate(operations))] * (layers or MAX_LAYERS)
        names = (name for layer in self._vertices for name in layer.values() if name)
        self.vocabulary = SHARED_OPERATIONS + tuple(dict.fromkeys(names))
        self._codes = {None: ABSENT} | {name: code for code, name in enumerate(self.vocabulary)}
        if layers and (count := self._count(layers)) <= np.iinfo(np.int64).max:
            self.n_architectures = count

    def recognises(self, text: str) -> bool:
        try:
            self.read(text, zeros_kept=True)
        except ValueError:
            return False
        return True

    def parse(self, texts: Sequence[str]) -> Cells:
        zeros_kept = any(re.match(r"\s*0[0-9]", text) for text in texts)
        chains = read_each(partial(self.read, zeros_kept=zeros_kept), texts)
        rows = [self._path(chain.genes) for chain in chains]
        width = max([self.max_vertices, *map(len, rows)])
        graphs, along = Graphs.empty(len(rows), width), np.arange(width - 1)
        codes = b"".join(row.ljust(width, bytes([ABSENT])) for row in rows)
        graphs.operations[:] = np.frombuffer(codes, np.uint8).reshape(-1, width)
        graphs.adjacency[:, along, along + 1] = graphs.operations[:, 1:] != ABSENT
        return Cells(list(map(self._print, chains)), graphs)

    def read(self, text: str, zeros_kept: bool = True) -> Chain:
        """Read a spelling. Unless `zeros_kept`, too few digits get leading zeros back."""
        words = _SEPARATORS.sub(" ", text.lower()).split()
        in_digits = self.has_digits and all(map(str.isdigit, words))
        if in_digits and len(words) == 1:
            as_number = not zeros_kept and (self.layers or 0) <= 15
            words = list(words[0].zfill(self.layers or 0) if as_number else words[0])
        if not 0 < len(words) <= MAX_LAYERS or len(words) != (self.layers or len(words)):
            raise ValueError(
                f"{quote(text)} is not a {self.name} network: it lists {len(words):,} layers, "
                f"not {self.layers or f'1 to {MAX_LAYERS}'}"
            )
        for layer, (word, allowed) in enumerate(zip(words, self._vertices, strict=False), 1):
            if word not in self.gene_of:
                named = (f"{gene} {name}" for gene, name in enumerate(self.operations))
                known = list(named) if in_digits else self.operations
                raise unknown_operation(word, self.name, known)
            if self.gene_of[word] not in allowed:
                raise ValueError(f"layer {layer} opens a stage, so it cannot be {quote(word)}")
        return Chain([self.gene_of[word] for word in words], in_digits)

    def diagram(self, spelling: str) -> Diagram:
        names = ["input", *(self.operations[gene] for gene in self.read(spelling).genes), "output"]
        return Diagram(names, [(*arc, None) for arc in pairwise(range(len(names)))])

    def spell(self, diagram: Diagram) -> str | None:
        names, arcs = list(map(str, diagram.vertices)), sorted(edge[:2] for edge in diagram.edges)
        if arcs != list(pairwise(range(len(names)))) or (names[0], names[-1]) != (
            "input",
            "output",
        ):
            return None
        names = names[1:-1]
        if any("@" in name for name in names):
            stages = [
                [name.partition("@")[0] for name in names if re.search(f"@stage{at}(_|$)", name)]
                for at in range(1, len(self.stages) + 1)
            ]
            names = [
                name
                for stage, length in zip(stages, self.stages, strict=True)
                for name in (*stage, *self.skips[:1] * (length - len(stage)))
            ]
        if self.in_digits and set(names) <= set(self.operations):
            return self._print(Chain(list(map(self.operations.index, names)), True))
        return ",".join(names)

    def shuffled(self, rng: np.random.Generator, batch_size: int) -> Iterator[list[str]]:
        allowed = [list(layer) for layer in self._vertices[: self.max_vertices - 2]]
        for batch in shuffled_genes(list(map(len, allowed)), rng, batch_size):
            rows = ([genes[at] for genes, at in zip(allowed, row, strict=True)] for row in batch)
            yield [self._print(Chain(genes, self.in_digits)) for genes in rows]

    def mutate(self, spelling: str, rng: np.random.Generator) -> str:
        """Change one layer's operation."""
        chain = self.read(spelling)
        at = rng.integers(len(chain.genes))
        allowed = list(self._vertices[at])
        chain.genes[at] = allowed[another(allowed.index(chain.genes[at]), len(allowed), rng)]
        return self._print(chain)

    def crossover(self, first: str, second: str, rng: np.random.Generator) -> str:
        """Take each layer from either parent."""
        chain, theirs = self.read(first), self.read(second).genes
        for at in np.flatnonzero(rng.random(min(len(chain.genes), len(theirs))) < 0.5):
            chain.genes[at] = theirs[at]
        return self._print(chain)

    def _print(self, chain: Chain) -> str:
        if chain.in_digits:
            return "".join(map(str, chain.genes))
        return ",".join(self.operations[gene] for gene in chain.genes)

    def _path(self, genes: list[int]) -> bytes:
        names = (layer[gene] for layer, gene in zip(self._vertices, genes, strict=False))
        return bytes([INPUT, *(self._codes[name] for name in names if name), OUTPUT])

    def _layer(self, stage: str, opens: bool) -> dict[int, str | None]:
        return {
            gene: f"{name}{stage}_first" if opens else None if name in self.skips else name + stage
            for gene, name in enumerate(self.operations)
            if self.opens_with_skip or not (opens and name in self.skips)
        }

    def _count(self, layers: int) -> int:
        if not self.stages or not self.skips:
            return len(self.operations) ** layers
        opening, later = len(self._vertices[0]), len(self.operations) - len(self.skips)
        return prod(opening * sum(later**kept for kept in range(each)) for each in self.stages)
