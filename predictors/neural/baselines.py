"""The neural baselines of both papers."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nasrepo.predictors.base import unit_ranks
from nasrepo.predictors.neural.loop import NeuralModel
from nasrepo.repo_core.graph_batches import ABSENT, INPUT, OUTPUT, Array, Graphs
from nasrepo.repo_core.spaces import Notation


def _perceptron(*sizes: int) -> list[nn.Module]:
    """Linear layers with ReLU between them, down to one score."""
    layers: list[nn.Module] = []
    for inputs, outputs in zip(sizes, (*sizes[1:], 1), strict=True):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return [*layers[:-1], nn.Flatten(0)]


class _DirectedConvolutions(nn.Module):
    def __init__(self, n_codes: int) -> None:
        super().__init__()
        self.n_codes = n_codes
        self.layers = nn.ModuleList(
            nn.Linear(size, 2 * 144, bias=False) for size in (n_codes - 1, 144, 144)
        )
        for weight in self.layers.parameters():
            for half in weight.chunk(2):
                nn.init.xavier_uniform_(half.detach())
        self.drop = nn.Dropout(0.1)
        self.head = nn.Sequential(
            nn.Linear(144, 128, bias=False), self.drop, nn.Linear(128, 1, bias=False)
        )

    def forward(self, adjacency: Tensor, codes: Tensor) -> Tensor:
        forwards = functional.normalize(
            adjacency + torch.eye(codes.shape[1], device=codes.device), 1, 2
        )
        backwards = functional.normalize(forwards.mT, 1, 2)
        x = functional.one_hot(codes, self.n_codes)[..., 1:].float()
        for layer in self.layers:
            first, second = layer(x).chunk(2, -1)
            x = self.drop(((forwards @ first).relu() + (backwards @ second).relu()) / 2)
        return self.head(x.sum(1) / (codes != ABSENT).sum(1, keepdim=True))[:, 0]


@dataclass
class Npnas(NeuralModel):
    """Neural Predictor: graph convolutions along and against the arcs."""

    def network(self, space: Notation, width: int) -> nn.Module:
        return _DirectedConvolutions(len(space.vocabulary))


class _LayerReader(nn.Module):
    def __init__(self, n_codes: int) -> None:
        super().__init__()
        self.embedding, self.lstm = nn.Embedding(n_codes, 40), nn.LSTM(40, 160, batch_first=True)
        self.head = nn.Sequential(*_perceptron(160, 200, 200))

    def forward(self, _adjacency: Tensor, codes: Tensor) -> Tensor:
        return self.head(self.lstm(self.embedding(codes))[0][:, -1])


@dataclass
class Peephole(NeuralModel):
    """Peephole: an LSTM over the operations in order. It does not see the edges."""

    epochs: int = 100
    batch_size: int = 32
    learning_rate: float = 1e-3

    def network(self, space: Notation, width: int) -> nn.Module:
        return _LayerReader(len(space.vocabulary))


@dataclass
class AlphaX(NeuralModel):
    """AlphaX's perceptron on the flattened adjacency and operations."""

    epochs: int = 20
    batch_size: int = 128
    learning_rate: float = 2e-4
    weight_decay: float = 0.0
    schedule: str = "constant"
    one_hot: bool = False

    def network(self, space: Notation, width: int) -> nn.Module:
        inputs = self.inputs(space, Graphs.empty(1, width))[0].shape[1]
        return nn.Sequential(*_perceptron(inputs, 512, 2048, 2048, 512), nn.Sigmoid())

    def inputs(self, space: Notation, graphs: Graphs) -> list[Array]:
        codes: Array = graphs.operations
        if self.one_hot:
            codes = codes[..., None] == np.arange(len(space.vocabulary))
        parts = [part.reshape(len(graphs), -1) for part in (graphs.adjacency, codes)]
        return [np.hstack(parts, dtype=np.float32)]

    def targets(self, labels: Array) -> Array:
        """Labels from 0 to 1, as the sigmoid needs. Accuracies are used as they are."""
        return labels if labels.min() >= 0 and labels.max() <= 1 else unit_ranks(labels)


@dataclass
class Renas(NeuralModel):
    """ReNAS: convolutions over the adjacency, weighted by each vertex's type and costs."""

    epochs: int = 200
    batch_size: int = 1024
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    schedule: str = "constant"
    loss: str = "bce"

    def network(self, space: Notation, width: int) -> nn.Module:
        channels = len(_vertex_values(space).T)
        layers: list[nn.Module] = [nn.BatchNorm2d(channels, affine=False)]
        for inputs, outputs in ((channels, 38), (38, 128)):
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
        side = min(width, 8)  # so that the first dense layer stays small for wide graphs
        pooled = [nn.AdaptiveAvgPool2d(side)] if side < width else []
        return nn.Sequential(*layers, *pooled, nn.Flatten(), *_perceptron(128 * side**2, 120, 84))

    def inputs(self, space: Notation, graphs: Graphs) -> list[Array]:
        values = _vertex_values(space)[graphs.operations].transpose(0, 2, 1)
        return [(graphs.adjacency[:, None] * values[:, :, None]).astype(np.float32)]


def _vertex_values(space: Notation) -> Array:
    """[code, channel]: an operation's number, and the costs of a cell that holds it alone."""
    count = len(space.vocabulary)
    alone = Graphs.empty(count, 3)
    alone.adjacency[:, [0, 1], [1, 2]] = 1
    alone.operations[:] = [INPUT, ABSENT, OUTPUT]
    alone.operations[:, 1] = np.maximum(np.arange(count), OUTPUT + 1)
    costs = space.costs(alone) * (np.arange(count) > OUTPUT)[:, None]
    return np.column_stack([np.arange(count), costs / costs.max(axis=0, initial=1)])
