"""NAS-Bench-101's network."""

import numpy as np
import torch
from torch import Tensor, nn

from nasrepo.repo_core.graph_batches import Graphs
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.spaces.nasbench101 import CONV3, MAX_VERTICES, POOL, vertex_widths
from nasrepo.trainer.networks.layers import Classifier, normalised
from nasrepo.trainer.shapes import Shape


class Network(nn.Sequential):
    """Three stacks of `cells` cells each."""

    kind = "images"

    def __init__(
        self,
        space: Space,
        spelling: str,
        shape: Shape,
        channels: int = 128,
        cells: int = 3,
        norm_momentum: float = 0.1,
    ) -> None:
        if channels < MAX_VERTICES - 2:
            raise ValueError(f"up to {MAX_VERTICES - 2} vertices share the channels")
        super().__init__(_unit(shape.channels, channels, 3))
        graph, inputs = space.parse([spelling]).graphs, channels
        for stack in range(3):
            if stack:
                self.append(nn.MaxPool2d(2, ceil_mode=True))
            for _ in range(cells):
                self.append(_Cell(graph, inputs, channels << stack))
                inputs = channels << stack
        self.append(Classifier(inputs, shape.classes))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
            elif isinstance(layer, nn.BatchNorm2d):
                layer.momentum = norm_momentum


class _Cell(nn.Module):
    def __init__(self, graph: Graphs, inputs: int, outputs: int) -> None:
        super().__init__()
        size = int(graph.n_vertices[0])
        self.widths: list[int] = vertex_widths(graph, outputs)[0, :size].tolist()
        self.sources = [np.flatnonzero(graph.adjacency[0, :, v]).tolist() for v in range(size)]
        self.operations = nn.ModuleList(
            nn.MaxPool2d(3, 1, 1)
            if code == POOL
            else _unit(width, width, 3 if code == CONV3 else 1)
            for code, width in zip(graph.operations[0, 1:], self.widths[1:-1], strict=False)
        )
        self.projections = nn.ModuleDict(
            {str(v): _unit(inputs, self.widths[v], 1) for v in range(size) if 0 in self.sources[v]}
        )

    def forward(self, x: Tensor) -> Tensor:
        states = [x]
        for vertex, width in enumerate(self.widths[1:], 1):
            terms = [states[source] for source in self.sources[vertex] if source]
            is_output = vertex > len(self.operations)
            if not is_output:
                terms = [term if term.shape[1] == width else term[:, :width] for term in terms]
            elif terms[1:]:
                terms = [torch.cat(terms, dim=1)]
            if 0 in self.sources[vertex]:
                terms.append(self.projections[str(vertex)](x))
            total = sum(terms[1:], terms[0])
            states.append(total if is_output else self.operations[vertex - 1](total))
        return states[-1]


def _unit(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(*normalised(inputs, outputs, kernel), nn.ReLU(inplace=True))
