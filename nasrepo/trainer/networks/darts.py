"""DARTS's networks for CIFAR and for ImageNet."""

from functools import partial

from torch import Tensor, nn

from nasrepo.repo_core.spaces.genotypes import GenotypeSpace
from nasrepo.trainer.networks.cells import Edge, Nodes, Wiring, genotype_wiring, supernet_wiring
from nasrepo.trainer.networks.layers import (
    AveragePool,
    Classifier,
    Rectified,
    convolution,
    factorised_reduce,
    normalised,
)
from nasrepo.trainer.shapes import Shape

_LARGE_IMAGE = 96


class Network(nn.Module):
    """DARTS's network. Images over 96 pixels get ImageNet's stem, and by default its size."""

    kind = "images"

    def __init__(
        self,
        space: GenotypeSpace,
        spelling: str | None,
        shape: Shape,
        channels: int | None = None,
        cells: int | None = None,
        auxiliary: bool = False,
        drop_path: float = 0.0,
    ) -> None:
        super().__init__()
        large, side = shape.size > _LARGE_IMAGE, shape.size
        channels, cells = channels or (48 if large else 36), cells or (14 if large else 20)
        if channels < 2 or cells < 3:
            raise ValueError("it needs 2 channels and 3 cells")
        wirings = _wirings(space, spelling) if spelling else [supernet_wiring(space)] * 2
        self.second_stem = None
        if large:
            self.stem = nn.Sequential(
                *normalised(shape.channels, channels // 2, 3, stride=2),
                nn.ReLU(inplace=True),
                *normalised(channels // 2, channels, 3, stride=2),
            )
            self.second_stem = Rectified(*normalised(channels, channels, 3, stride=2))
            side = -(-side // 8)
        else:
            self.stem = nn.Sequential(*normalised(shape.channels, 3 * channels, 3))

        older = newer = channels if large else 3 * channels
        self.cells, reduced, self.auxiliary_after = nn.ModuleList(), large, 2 * cells // 3
        for number in range(cells):
            reduces = number in (cells // 3, self.auxiliary_after)
            channels *= 1 + reduces
            wiring = wirings[reduces]
            self.cells.append(_Cell(wiring, older, newer, channels, reduced, reduces, drop_path))
            older, newer, reduced = newer, len(wiring.outputs) * channels, reduces
        self.classifier = Classifier(newer, shape.classes)
        self.auxiliary = None
        if auxiliary:
            width = len(wirings[1].outputs) * channels
            self.auxiliary = _auxiliary_head(width, -(-side // 4), shape.classes, large)

    def choose(self, space: GenotypeSpace, spelling: str) -> None:
        wirings = _wirings(space, spelling)
        for cell in self.cells:
            assert isinstance(cell, _Cell)
            cell.nodes.rewire(wirings[cell.reduces])

    def forward(self, images: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        # Whatever reads a cell's output starts with a ReLU, but for the classifier.
        older = newer = self.stem(images).relu()
        if self.second_stem is not None:
            newer = self.second_stem(older).relu()
        early = None
        for number, cell in enumerate(self.cells):
            output = cell(older, newer)
            older, newer = newer, output.relu()
            if number == self.auxiliary_after and self.training and self.auxiliary is not None:
                early = self.auxiliary(newer)
        logits = self.classifier(output)
        return logits if early is None else (logits, early)


class _Cell(nn.Module):
    def __init__(
        self,
        wiring: Wiring,
        older: int,
        newer: int,
        channels: int,
        reduced: bool,
        reduces: bool,
        drop_path: float,
    ) -> None:
        super().__init__()
        self.reduces = reduces
        self.older = (
            factorised_reduce(older, channels)
            if reduced
            else Rectified(*normalised(older, channels))
        )
        self.newer = Rectified(*normalised(newer, channels))
        self.nodes = Nodes(wiring, partial(_operation, channels, reduces), drop_path)

    def forward(self, older: Tensor, newer: Tensor) -> Tensor:
        return self.nodes([self.older(older), self.newer(newer)], stride=1 + self.reduces)


def _wirings(space: GenotypeSpace, spelling: str) -> list[Wiring]:
    return list(map(genotype_wiring, space.read(spelling)))


def _operation(channels: int, reduces: bool, edge: Edge) -> nn.Module:
    stride = 2 if reduces and edge.source < 2 else 1
    if edge.operation == "skip_connect":
        return nn.Identity() if stride == 1 else factorised_reduce(channels, channels)
    family, _, size = edge.operation.rpartition("_")
    kernel = int(size[-1])

    def separable(stride: int, dilation: int) -> list[nn.Module]:
        depthwise = convolution(channels, channels, kernel, stride, dilation, groups=channels)
        return [depthwise, *normalised(channels, channels)]

    match family:
        case "avg_pool":
            return AveragePool(stride)
        case "max_pool":
            return nn.MaxPool2d(kernel, stride, kernel // 2)
        case "dil_conv":
            return Rectified(*separable(stride, 2))
        case "sep_conv" | "dil_sep_conv":
            dilation = 1 if family == "sep_conv" else 2
            return Rectified(
                *separable(stride, dilation), nn.ReLU(inplace=True), *separable(1, dilation)
            )
        case "conv":
            return Rectified(*normalised(channels, channels, kernel, stride))
    return Rectified(  # conv_3x1_1x3 and conv_7x1_1x7
        nn.Conv2d(channels, channels, (1, kernel), (1, stride), (0, kernel // 2), bias=False),
        nn.Conv2d(channels, channels, (kernel, 1), (stride, 1), (kernel // 2, 0), bias=False),
        nn.BatchNorm2d(channels),
    )


def _auxiliary_head(channels: int, side: int, classes: int, large: bool) -> Rectified:
    """The auxiliary classifier. Its pooling is adaptive except at the published sizes."""
    return Rectified(
        nn.AvgPool2d(5, side - 5) if side in (7, 8) else nn.AdaptiveAvgPool2d(2),
        *normalised(channels, 128),
        nn.ReLU(inplace=True),
        nn.Conv2d(128, 768, 2, bias=False),
        nn.Identity() if large else nn.BatchNorm2d(768),
        nn.ReLU(inplace=True),
        Classifier(768, classes),
    )
