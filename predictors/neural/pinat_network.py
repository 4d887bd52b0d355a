"""PINAT's network: a Transformer with modules that aggregate each vertex's predecessors."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nasrepo.repo_core.graph_batches import ABSENT, OUTPUT

_WIDTH, _HEAD, _HIDDEN, _SET_WIDTH = 80, 64, 512, 16
_DROPOUT, _SLOPE = 0.1, 0.2


def _uniform(fan: int, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-1, 1) * (6 / fan) ** 0.5)


class SetLayer(nn.Module):
    """PINE's function of a set: [graph, vertex, inputs] to [graph, vertex, head, outputs]."""

    def __init__(self, inputs: int, outputs: int, heads: int) -> None:
        super().__init__()
        self.project = _uniform(inputs + outputs * heads, heads, outputs, inputs)
        self.scale, self.shift = _uniform(2, outputs), nn.Parameter(torch.zeros(outputs))
        self.mix = _uniform(1 + heads, heads, heads, outputs)
        self.bias = nn.Parameter(torch.zeros(heads, outputs))
        self.gain = _uniform(outputs + heads, heads, outputs)

    def forward(self, x: Tensor, members: Tensor) -> Tensor:
        """`members[g, i, j]` is how often vertex j is in vertex i's set."""
        heads = len(self.mix)
        weight = (self.project * self.scale[:, None]).flatten(0, 1)
        each = functional.leaky_relu_(
            functional.linear(x, weight, self.shift.repeat(heads)), _SLOPE
        )
        sums = torch.unflatten(members @ each, -1, (heads, 1, -1)).unbind(2)
        mix, mixed = self.mix.to(each.dtype), self.bias.to(each.dtype)
        for head, total in enumerate(sums):
            mixed = torch.addcmul(mixed, total, mix[head])
        return functional.leaky_relu_(mixed, _SLOPE) * self.gain.to(each.dtype)


class Pim(nn.Module):
    """The permutation invariance module: three set layers, each with a linear shortcut."""

    def __init__(self, inputs: int, outputs: int, heads: int) -> None:
        super().__init__()
        inner = _SET_WIDTH * heads
        sizes = ((inputs, _SET_WIDTH, inner), (inner, _SET_WIDTH, inner), (inner, outputs, outputs))
        self.layers = nn.ModuleList(SetLayer(size, out, heads) for size, out, _ in sizes)
        self.shortcuts = nn.ModuleList(nn.Linear(size, out) for size, _, out in sizes)

    def forward(self, x: Tensor, members: Tensor) -> Tensor:
        for layer, shortcut in zip(self.layers[:2], self.shortcuts[:2], strict=True):
            x = functional.elu(layer(x, members).flatten(2) + shortcut(x))
        return sum(self.layers[2](x, members).unbind(2), self.shortcuts[2](x))


class Pine(SetLayer):
    """The plain module that PIM was derived from."""

    def forward(self, x: Tensor, members: Tensor) -> Tensor:
        return super().forward(x, members).sum(2)


class Block(nn.Module):
    def __init__(self, heads: int, pisa: nn.Module | None) -> None:
        super().__init__()
        self.heads, self.pisa = heads, pisa
        self.attend = nn.Linear(_WIDTH, 3 * heads * _HEAD, bias=False)
        self.join = nn.Linear((heads + 2 * (pisa is not None)) * _HEAD, _WIDTH, bias=False)
        self.feed = nn.Sequential(
            nn.Linear(_WIDTH, _HIDDEN), nn.ReLU(True), nn.Linear(_HIDDEN, _WIDTH)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH, 1e-6) for _ in range(2))
        self.drop = nn.Dropout(_DROPOUT)

    def forward(self, x: Tensor, members: Tensor) -> Tensor:
        projected = self.attend(x).unflatten(-1, (3, self.heads, _HEAD))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4).contiguous()
        weights = self.drop((queries @ keys.mT / _HEAD**0.5).softmax(-1))
        gathered = (weights @ values).transpose(1, 2).flatten(2)
        if self.pisa is not None:
            gathered = torch.cat([self.pisa(x, members), gathered], -1)
        x = self.norms[0](x + self.drop(self.join(gathered)))
        return self.norms[1](x + self.drop(self.feed(x)))


class PinatNetwork(nn.Module):
    def __init__(
        self, n_codes: int, width: int, *, pite: bool, pisa: bool, positional: bool, pine: bool
    ) -> None:
        super().__init__()
        module = Pine if pine else Pim
        self.embedding = nn.Embedding(n_codes - 1, _WIDTH)
        self.position = nn.Linear(width, _WIDTH) if positional else None
        self.pite = module(n_codes - 1, _WIDTH, 6) if pite else None
        self.norm, self.drop = nn.LayerNorm(_WIDTH, 1e-6), nn.Dropout(_DROPOUT)
        # Without PISA, self-attention takes its two heads.
        self.blocks = nn.ModuleList(
            Block(2, module(_WIDTH, 2 * _HEAD, 2)) if pisa else Block(4, None) for _ in range(3)
        )
        self.regressor = nn.Sequential(
            nn.Linear(_WIDTH, 96, bias=False), nn.Dropout(_DROPOUT), nn.Linear(96, 1, bias=False)
        )

    def forward(self, adjacency: Tensor, codes: Tensor) -> Tensor:
        # Padding is never masked: it has the output's embedding, and a one-hot of zeros.
        x = self.embedding(torch.where(codes == ABSENT, OUTPUT, codes) - 1)
        if self.position is not None:
            x = x + self.position(torch.diag_embed(adjacency.sum(2)) - adjacency)
        x = self.drop(x)
        members = adjacency.mT + torch.eye(codes.shape[1], device=codes.device)
        if self.pite is not None:
            one_hot = functional.one_hot(codes, self.embedding.num_embeddings + 1)[..., 1:]
            x = x + self.drop(self.pite(one_hot.to(x.dtype), members))
        x = self.norm(x)
        for block in self.blocks:
            x = block(x, members)
        with torch.autocast(codes.device.type, enabled=False):  # half precision would tie scores
            return self.regressor(x.float().mean(1))[:, 0]
