"""NAS-Bench-201's network."""

from functools import partial

from torch import Tensor, nn

from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.spaces.nasbench201 import N_NODES
from nasrepo.trainer.networks.cells import Edge, Nodes, Wiring, every_edge
from nasrepo.trainer.networks.layers import (
    AveragePool,
    Classifier,
    Rectified,
    convolution,
    normalised,
)
from nasrepo.trainer.shapes import Shape

_KERNELS = {"nor_conv_1x1": 1, "nor_conv_3x3": 3}


class Network(nn.Module):
    """Three stages of `cells` cells each."""

    kind = "images"

    def __init__(
        self, space: Space, spelling: str | None, shape: Shape, channels: int = 16, cells: int = 5
    ) -> None:
        super().__init__()
        if spelling is None:
            wiring = Wiring(every_edge(1, N_NODES, space.operations), [N_NODES - 1])
        else:
            wiring = _wiring(space, spelling)
        self.stem = nn.Sequential(*normalised(shape.channels, channels, 3))
        self.body = nn.ModuleList()
        for stage in range(3):
            if stage:
                self.body.append(_Reduction(channels))
                channels *= 2
            self.body.extend(Nodes(wiring, partial(_operation, channels)) for _ in range(cells))
        self.head = nn.Sequential(
            nn.BatchNorm2d(channels), nn.ReLU(inplace=True), Classifier(channels, shape.classes)
        )

    def choose(self, space: Space, spelling: str) -> None:
        wiring = _wiring(space, spelling)
        for block in self.body:
            if isinstance(block, Nodes):
                block.rewire(wiring)

    def forward(self, images: Tensor) -> Tensor:
        x = self.stem(images)
        for block in self.body:
            x = block([x] if isinstance(block, Nodes) else x)
        return self.head(x)


class _Reduction(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        wide = 2 * channels
        self.residual = nn.Sequential(
            nn.ReLU(),
            *normalised(channels, wide, 3, stride=2),
            nn.ReLU(inplace=True),
            *normalised(wide, wide, 3),
        )
        self.shortcut = nn.Sequential(nn.AvgPool2d(2, ceil_mode=True), convolution(channels, wide))

    def forward(self, x: Tensor) -> Tensor:
        return self.residual(x) + self.shortcut(x)


def _wiring(space: Space, spelling: str) -> Wiring:
    edges = [
        Edge(target, source, str(name))
        for source, target, name in space.diagram(spelling).edges
        if name not in space.zeros
    ]
    return Wiring(edges, [N_NODES - 1])


def _operation(channels: int, edge: Edge) -> nn.Module:
    if edge.operation in _KERNELS:
        return Rectified(*normalised(channels, channels, _KERNELS[edge.operation]))
    return AveragePool() if edge.operation == "avg_pool_3x3" else nn.Identity()
