"""Nodes that sum operations on earlier nodes: the cell of NAS-Bench-201, DARTS and SGAS."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from nasrepo.repo_core.spaces.genotypes import ZERO, Cell, GenotypeSpace
from nasrepo.trainer.networks.layers import Rectified


class Edge(NamedTuple):
    target: int
    source: int
    operation: str
    copy: int = 0
    """A node may apply one operation to one source twice, with two sets of weights."""

    @property
    def name(self) -> str:
        return f"{self.source}_{self.target}_{self.operation}" + ("_again" if self.copy else "")


class Wiring(NamedTuple):
    edges: Sequence[Edge]
    """In the order of their targets, and without those that give nothing."""
    outputs: Sequence[int]


def genotype_wiring(cell: Cell) -> Wiring:
    edges = [
        Edge(at // 2 + 2, source, name, int(at % 2 and cell.edges[at - 1] == (name, source)))
        for at, (name, source) in enumerate(cell.edges)
        if name != ZERO
    ]
    return Wiring(edges, cell.concat)


def every_edge(n_inputs: int, n_states: int, operations: Iterable[str]) -> list[Edge]:
    slots = [(target, source) for target in range(n_inputs, n_states) for source in range(target)]
    return [Edge(*slot, name) for slot, name in product(slots, operations) if name != ZERO]


def supernet_wiring(space: GenotypeSpace) -> Wiring:
    last = space.n_nodes + 2
    return Wiring(every_edge(2, last, space.sampled), range(space.first_concatenated, last))


class DropPath(nn.Module):
    """Draws which examples keep which edges. Training raises the rate from 0 towards `rate`."""

    keep: Tensor

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        # A tensor, since a CUDA graph would freeze a number.
        self.register_buffer("keep", torch.tensor(1 - rate), persistent=False)

    def ramp(self, fraction: float) -> None:
        self.keep.fill_(1 - self.rate * fraction)

    def forward(self, n_edges: int, like: Tensor) -> Tensor:
        size = (n_edges, len(like), *[1] * (like.dim() - 1))
        return ((torch.rand(size, device=like.device) < self.keep) / self.keep).to(like.dtype)


class Nodes(nn.Module):
    """Holds weights for every edge of its first wiring, and runs those that reach an output."""

    def __init__(
        self, wiring: Wiring, make: Callable[[Edge], nn.Module], drop_path: float = 0.0
    ) -> None:
        super().__init__()
        self.operations = nn.ModuleDict({edge.name: make(edge) for edge in wiring.edges})
        self.drop_path = DropPath(drop_path) if drop_path else None
        self.outputs = list(wiring.outputs)
        self.rewire(wiring)

    def rewire(self, wiring: Wiring) -> None:
        if list(wiring.outputs) != self.outputs:
            raise ValueError(f"the supernet concatenates the states {self.outputs}")
        needed, live = set(self.outputs), []
        for edge in reversed(wiring.edges):
            if edge.target in needed:
                if edge.name not in self.operations:
                    raise ValueError(
                        f"the supernet has no {'second ' if edge.copy else ''}{edge.operation} "
                        f"from state {edge.source} to {edge.target}"
                    )
                needed.add(edge.source)
                live.append((edge.name, edge.source, edge.target))
        self.live = live[::-1]

    def forward(self, inputs: list[Tensor], *context: Any, stride: int = 1) -> Tensor:
        states, rectified = dict(enumerate(inputs)), {}
        shrunk = inputs if stride == 1 else [x[:, :, ::stride, ::stride] for x in inputs]
        masks = None
        if self.training and self.drop_path is not None:
            masks = self.drop_path(len(self.live), inputs[0])

        for at, (name, source, target) in enumerate(self.live):
            if source not in states:
                states[source] = torch.zeros_like(shrunk[0])
            operation, x = self.operations[name], states[source]
            if isinstance(operation, nn.Identity):
                states[target] = states[target] + x if target in states else x
                continue
            if isinstance(operation, Rectified):
                if source not in rectified:
                    rectified[source] = x.relu()
                x = rectified[source]
            term = operation(x, *context)
            if masks is not None:
                term = term * masks[at]
            states[target] = states[target] + term if target in states else term

        states.update(enumerate(shrunk))
        parts = [states[at] if at in states else torch.zeros_like(shrunk[0]) for at in self.outputs]
        return torch.cat(parts, dim=1 if parts[0].dim() == 4 else -1) if parts[1:] else parts[0]
