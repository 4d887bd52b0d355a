"""ProxylessNAS's network."""

from collections.abc import Sequence

from torch import Tensor, nn

from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.spaces.proxyless import BLOCKS, STAGES
from nasrepo.trainer.networks.layers import Classifier, normalised
from nasrepo.trainer.shapes import Shape

# The stem, the fixed block, the six stages and the last convolution.
_WIDTHS = (32, 16, 24, 40, 80, 96, 192, 320, 1280)
_STRIDED = (0, 2, 3, 4, 6)


class Network(nn.Module):
    """For small images, only the last `halvings` of the five strided layers keep their stride."""

    kind = "images"

    def __init__(
        self,
        space: Space,
        spelling: str | None,
        shape: Shape,
        widths: Sequence[int] = _WIDTHS,
        halvings: int = 5,
    ) -> None:
        super().__init__()
        if len(widths) != len(_WIDTHS):
            raise ValueError(f"widths must list {len(_WIDTHS)} numbers, such as {list(_WIDTHS)}")
        strides = [1 + (at in _STRIDED[-halvings:]) for at in range(len(widths))]
        self.stem = nn.Sequential(
            *normalised(shape.channels, widths[0], 3, strides[0]),
            nn.ReLU6(inplace=True),
            _block(widths[0], widths[1], 3, 1, 1),
        )
        self.path = _path(space, spelling) if spelling else []
        self.layers, self.opens = nn.ModuleList(), []
        for stage, length in enumerate(STAGES, 2):
            for at in range(length):
                inputs, stride = (widths[stage], 1) if at else (widths[stage - 1], strides[stage])
                blocks = {
                    name: _block(inputs, widths[stage], kernel, ratio, stride)
                    for name, (kernel, ratio) in BLOCKS.items()
                    if spelling is None or name == self.path[len(self.layers)]
                }
                self.layers.append(nn.ModuleDict(blocks))
                self.opens.append(at == 0)
        self.head = nn.Sequential(
            *normalised(widths[-2], widths[-1]),
            nn.ReLU6(inplace=True),
            Classifier(widths[-1], shape.classes),
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")

    def choose(self, space: Space, spelling: str) -> None:
        self.path = _path(space, spelling)

    def forward(self, images: Tensor) -> Tensor:
        x = self.stem(images)
        for blocks, name, opens in zip(self.layers, self.path, self.opens, strict=True):
            if name in BLOCKS:
                output = blocks.get_submodule(name)(x)
                x = output if opens else x + output
        return self.head(x)


def _path(space: Space, spelling: str) -> list[str]:
    return list(map(str, space.diagram(spelling).vertices[1:-1]))


def _block(inputs: int, outputs: int, kernel: int, ratio: int, stride: int) -> nn.Sequential:
    hidden = inputs * ratio
    expansion = [*normalised(inputs, hidden), nn.ReLU6(inplace=True)] if ratio > 1 else []
    return nn.Sequential(
        *expansion,
        *normalised(hidden, hidden, kernel, stride, groups=hidden),
        nn.ReLU6(inplace=True),
        *normalised(hidden, outputs),
    )
