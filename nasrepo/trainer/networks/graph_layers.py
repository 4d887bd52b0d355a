"""SGAS's graph convolutions. Weights are applied to nodes, before their messages fan out."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasrepo.trainer.networks.message_passing import Linked, Nearest, Neighbours

SLOPE = 0.2


class Norm(nn.BatchNorm1d):
    """Batch normalisation over the last dimension."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, -2)).view(input.shape)


class Unit(nn.Module):
    """Linear, ReLU, then batch normalisation. On its own it is `conv_1x1`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(inputs, outputs, bias=False), Norm(outputs)

    def forward(self, x: Tensor, neighbours: Neighbours | None = None) -> Tensor:
        return self.norm(self.linear(x).relu())


class EdgeConv(Unit):
    def forward(self, x: Tensor, neighbours: Neighbours) -> Tensor:  # type: ignore[override]
        own, relative = self.linear.weight.chunk(2, dim=1)
        messages = neighbours.sources(F.linear(x, relative))
        messages = messages + neighbours.targets(F.linear(x, own - relative))
        return neighbours.max(self.norm(messages.relu()))


class MaxRelative(Unit):
    def forward(self, x: Tensor, neighbours: Neighbours) -> Tensor:  # type: ignore[override]
        farthest = neighbours.max(neighbours.sources(x) - neighbours.targets(x))
        return super().forward(torch.cat([x, farthest], dim=-1))


class Gin(Unit):
    def forward(self, x: Tensor, neighbours: Neighbours) -> Tensor:  # type: ignore[override]
        return super().forward(x + neighbours.sum(neighbours.sources(x)))


class SemiGcn(Unit):
    """On graphs the ReLU and the normalisation follow the mixing; on points they precede it."""

    def forward(self, x: Tensor, neighbours: Neighbours) -> Tensor:  # type: ignore[override]
        if isinstance(neighbours, Nearest):
            return self.mix(super().forward(x), neighbours.with_self)
        return self.norm(self.mix(self.linear(x), neighbours.with_self).relu())

    def mix(self, x: Tensor, neighbours: Neighbours) -> Tensor:
        if not isinstance(neighbours, Linked):
            return neighbours.sources(x).mean(dim=2)
        scale = neighbours.degrees.rsqrt()
        return neighbours.sum(neighbours.sources(x * scale)) * scale


class Gat(SemiGcn):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        bound = (6 / (1 + 2 * outputs)) ** 0.5
        self.attention = nn.Parameter(torch.empty(2, outputs).uniform_(-bound, bound))

    def mix(self, x: Tensor, neighbours: Neighbours) -> Tensor:
        own, theirs = F.linear(x, self.attention).chunk(2, dim=-1)
        scores = F.leaky_relu(neighbours.targets(own) + neighbours.sources(theirs), SLOPE)
        weights = (scores - neighbours.targets(neighbours.max(scores.detach()))).exp()
        return neighbours.sum(weights * neighbours.sources(x)) / neighbours.sum(weights)


class GraphSage(nn.Module):
    def __init__(self, channels: int, relative: bool) -> None:
        super().__init__()
        self.relative = relative
        self.message = nn.Linear(channels, channels, bias=False)
        self.update = Unit(2 * channels, channels)

    def forward(self, x: Tensor, neighbours: Linked) -> Tensor:
        looped = neighbours.with_self
        mean = looped.sum(looped.sources(x)) / looped.degrees
        gathered = self.message(mean - x if self.relative else mean)
        return F.normalize(self.update(torch.cat([x, gathered], dim=-1)), dim=-1)


class PointSage(nn.Module):
    def __init__(self, channels: int, relative: bool) -> None:
        super().__init__()
        self.relative = relative
        self.message = nn.Linear(channels, channels, bias=False)
        self.update = nn.Linear(2 * channels, channels, bias=False)

    def forward(self, x: Tensor, neighbours: Nearest) -> Tensor:
        looped, sent = neighbours.with_self, self.message(x)
        largest = looped.max(looped.sources(sent))
        gathered = (largest - sent if self.relative else largest).relu()
        return F.normalize(self.update(torch.cat([x, gathered], dim=-1)).relu(), dim=-1)


def operation(name: str, channels: int, on_points: bool) -> nn.Module:
    if name == "skip_connect":
        return nn.Identity()
    if name in ("sage", "rel_sage"):
        return (PointSage if on_points else GraphSage)(channels, name == "rel_sage")
    kind, inputs = {
        "conv_1x1": (Unit, 1),
        "edge_conv": (EdgeConv, 2),
        "mr_conv": (MaxRelative, 2),
        "gin": (Gin, 1),
        "semi_gcn": (SemiGcn, 1),
        "gat": (Gat, 1),
    }[name]
    return kind(inputs * channels, channels)
