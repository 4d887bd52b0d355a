"""SGAS's networks: for the nodes of a graph, and for point clouds."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from nasrepo.repo_core.spaces.genotypes import GenotypeSpace
from nasrepo.trainer.networks.cells import Nodes, Wiring, genotype_wiring, supernet_wiring
from nasrepo.trainer.networks.graph_layers import SLOPE, Norm, Unit, operation
from nasrepo.trainer.networks.message_passing import Linked, Nearest, Neighbours
from nasrepo.trainer.shapes import Shape


class _Stack(nn.Module):
    """The stem and the cells."""

    def __init__(
        self,
        space: GenotypeSpace,
        spelling: str | None,
        shape: Shape,
        channels: int,
        cells: int,
        drop_path: float,
    ) -> None:
        super().__init__()
        wiring = genotype_wiring(*space.read(spelling)) if spelling else supernet_wiring(space)
        self.widths = [3 * channels] * 2 + [len(wiring.outputs) * channels] * cells
        self.stem = nn.Sequential(
            nn.Linear(shape.channels, 3 * channels, bias=False), Norm(3 * channels)
        )
        self.cells = nn.ModuleList(
            _Cell(wiring, older, newer, channels, shape.kind == "points", drop_path)
            for older, newer in pairwise(self.widths[:-1])
        )

    def choose(self, space: GenotypeSpace, spelling: str) -> None:
        wiring = genotype_wiring(*space.read(spelling))
        for cell in self.cells:
            assert isinstance(cell, _Cell)
            cell.nodes.rewire(wiring)


class GraphNetwork(_Stack):
    kind = "graphs"

    def __init__(
        self,
        space: GenotypeSpace,
        spelling: str | None,
        shape: Shape,
        channels: int = 512,
        cells: int = 5,
        drop_path: float = 0.0,
    ) -> None:
        super().__init__(space, spelling, shape, channels, cells, drop_path)
        self.classifier = nn.Linear(self.widths[-1] + 1, shape.classes)

    def forward(self, features: Tensor, edges: Tensor) -> Tensor:
        neighbours = Linked(edges, len(features))
        older = newer = self.stem(features)
        for cell in self.cells:
            older, newer = newer, cell(older, newer, neighbours)
        return self.classifier(torch.cat([newer.mean(dim=1, keepdim=True), newer], dim=1))


class PointNetwork(_Stack):
    kind = "points"

    def __init__(
        self,
        space: GenotypeSpace,
        spelling: str | None,
        shape: Shape,
        channels: int = 128,
        cells: int = 3,
        neighbours: int = 9,
        embedding: int = 1024,
        dropout: float = 0.5,
        drop_path: float = 0.0,
    ) -> None:
        if neighbours < 2 or embedding < 4 or neighbours * cells > shape.size:
            raise ValueError(
                "it needs 2 neighbours, an embedding of 4, and as many points as neighbours x cells"
            )
        super().__init__(space, spelling, shape, channels, cells, drop_path)
        self.neighbours = neighbours
        self.fusion = nn.Sequential(*_hidden(sum(self.widths[1:]), embedding, bias=False))
        self.classifier = nn.Sequential(
            *_hidden(2 * embedding, embedding // 2),
            nn.Dropout(dropout),
            *_hidden(embedding // 2, embedding // 4),
            nn.Dropout(dropout),
            nn.Linear(embedding // 4, shape.classes),
        )

    def forward(self, points: Tensor) -> Tensor:
        states = [self.stem(points)] * 2
        for dilation, cell in enumerate(self.cells, 1):
            states.append(cell(*states[-2:], Nearest.of(states[-2], self.neighbours, dilation)))
        fused = self.fusion(torch.cat(states[1:], dim=2))
        return self.classifier(torch.cat([fused.max(dim=1).values, fused.mean(dim=1)], dim=1))


class _Cell(nn.Module):
    def __init__(
        self,
        wiring: Wiring,
        older: int,
        newer: int,
        channels: int,
        on_points: bool,
        drop_path: float,
    ) -> None:
        super().__init__()
        self.older, self.newer = Unit(older, channels), Unit(newer, channels)
        self.nodes = Nodes(
            wiring, lambda edge: operation(edge.operation, channels, on_points), drop_path
        )

    def forward(self, older: Tensor, newer: Tensor, neighbours: Neighbours) -> Tensor:
        return self.nodes([self.older(older), self.newer(newer)], neighbours)


def _hidden(inputs: int, outputs: int, bias: bool = True) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs, bias), nn.LeakyReLU(SLOPE), Norm(outputs)]
