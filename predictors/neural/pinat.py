"""PINAT, and TNASP, the Transformer that it extends."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from nasrepo.predictors.neural.loop import NeuralModel
from nasrepo.predictors.neural.pinat_network import PinatNetwork
from nasrepo.repo_core.graph_batches import Array, Graphs, sorted_by
from nasrepo.repo_core.spaces import Notation

_MIN_ROWS, _MAX_ROWS = 15_000, 1_000_000


@dataclass
class Pinat(NeuralModel):
    """PINAT's Transformer, on a shorter schedule than the paper's and with a pairwise loss."""

    epochs: int = 0
    """0 chooses them from the number of labels."""
    batch_size: int = 32
    learning_rate: float = 1e-3
    weight_decay: float = 0.1
    schedule: str = "one-cycle"
    loss: str = "bce"
    augment: bool = True
    pite: bool = True
    pisa: bool = True
    positional: bool = True
    pine: bool = False

    def network(self, space: Notation, width: int) -> nn.Module:
        parts = {name: getattr(self, name) for name in ("pite", "pisa", "positional", "pine")}
        return PinatNetwork(len(space.vocabulary), width, **parts)

    def inputs(self, space: Notation, graphs: Graphs) -> list[Array]:
        """The inputs, padded after the output as in the paper unless they are augmented."""
        return super().inputs(space, graphs if self.augment else sorted_by(graphs, np.zeros(1)))

    def n_epochs(self, n_labels: int) -> int:
        rows = min(max(60 * n_labels, _MIN_ROWS), _MAX_ROWS)
        return self.epochs or min(max(rows // n_labels, 1), 300)


@dataclass
class Tnasp(NeuralModel):
    """TNASP, taken to be PINAT without its PIMs."""

    def network(self, space: Notation, width: int) -> nn.Module:
        parts = {"pite": False, "pisa": False, "positional": True, "pine": False}
        return PinatNetwork(len(space.vocabulary), width, **parts)
