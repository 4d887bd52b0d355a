"""The one training loop of all torch models."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nasrepo.predictors.base import Predictor, State, Training, in_chunks, standardised
from nasrepo.predictors.one_hot import resized
from nasrepo.repo_core.errors import NasrepoError, unknown
from nasrepo.repo_core.graph_batches import Array, Graphs
from nasrepo.repo_core.graphs.augmentation import random_orders
from nasrepo.repo_core.graphs.candidates import Candidates
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.spaces import Notation


def _pairwise(penalty: Callable[[Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    """The mean penalty of the better row's lead, over a batch's pairs with unequal labels."""

    def loss(scores: Tensor, labels: Tensor) -> Tensor:
        better = labels[:, None] > labels
        return (penalty(scores[:, None] - scores) * better).sum() / better.sum().clamp(min=1)

    return loss


LOSSES = {
    "mse": functional.mse_loss,
    "hinge": _pairwise(lambda lead: functional.relu(0.1 - lead)),
    "bce": _pairwise(lambda lead: functional.softplus(-lead)),
}
SCHEDULES = ("cosine", "constant", "one-cycle")


@dataclass
class NeuralModel(Predictor):
    """The base class of the torch models. Its default schedule is that of PINAT's paper."""

    epochs: int = 300
    batch_size: int = 10
    learning_rate: float = 1e-4
    weight_decay: float = 1e-3
    schedule: str = "cosine"
    """`cosine` and `constant` use Adam's coupled decay; `one-cycle` decouples it and clips."""
    loss: str = "mse"
    augment: bool = False
    """Relabel each graph at random whenever it is drawn."""

    def __post_init__(self) -> None:
        for kind, choice, known in (
            ("loss", self.loss, LOSSES),
            ("schedule", self.schedule, SCHEDULES),
        ):
            if str(choice) not in known:
                raise unknown(kind, choice, known)

    @abstractmethod
    def network(self, space: Notation, width: int) -> nn.Module:
        """Build the module that maps `inputs` to a score for each graph."""

    def inputs(self, space: Notation, graphs: Graphs) -> list[Array]:
        """The network's input arrays, for graphs whose null vertices come before the output."""
        return [graphs.adjacency.astype(np.float32), graphs.operations.astype(np.int64)]

    def targets(self, labels: Array) -> Array:
        return standardised(labels)

    def n_epochs(self, n_labels: int) -> int:
        return self.epochs

    def fit(self, training: Training, progress: Progress) -> Self:
        width = max(training.space.max_vertices, int(training.graphs.n_vertices.max()))
        devices = range(torch.cuda.device_count())
        with torch.random.fork_rng(devices):  # leaves the caller's random state alone
            torch.manual_seed(training.seed)
            self._start(training.space, width)
            self._train(resized(training.graphs, width), training, progress)
        self._network.eval()
        if not all(weights.isfinite().all() for weights in self._network.parameters()):
            raise NasrepoError("The training diverged. Lower the model's learning_rate.")
        return self

    def predict(self, candidates: Candidates) -> Array:
        graphs = resized(candidates, self._width)
        # On the CPU, a chunk's activations should stay in the cache.
        size = 4096 if self._device.type == "cuda" else max(1024 // self._width, 16)
        with torch.inference_mode():
            return in_chunks(lambda at: self._scores(graphs[at]).cpu().numpy(), len(graphs), size)

    def state(self) -> dict[str, Array]:
        weights = {name: each.cpu().numpy() for name, each in self._network.state_dict().items()}
        return {"width": np.array(self._width), **weights}

    def restore(self, space: Notation, state: State) -> Self:
        weights = {name: torch.tensor(array) for name, array in state.items() if name != "width"}
        try:
            with torch.random.fork_rng([]):
                self._start(space, min(int(state["width"]), 256))
            self._network.load_state_dict(weights)
        except RuntimeError:
            raise ValueError("its weights do not fit its network") from None
        self._network.eval()
        return self

    def _start(self, space: Notation, width: int) -> None:
        self._space, self._width = space, width
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._network = self.network(space, width).to(self._device)

    def _scores(self, graphs: Graphs) -> Tensor:
        arrays = self.inputs(self._space, graphs)
        return self._network(*(torch.from_numpy(array).to(self._device) for array in arrays))

    def _train(self, graphs: Graphs, training: Training, progress: Progress) -> None:
        rng = np.random.default_rng(training.seed)
        targets = torch.tensor(
            self.targets(training.labels), dtype=torch.float32, device=self._device
        )
        size = min(max(self.batch_size, 2), len(graphs))
        batches, epochs = len(graphs) // size, self.n_epochs(len(graphs))
        optimiser = (torch.optim.AdamW if self.schedule == "one-cycle" else torch.optim.Adam)(
            self._network.parameters(),
            self.learning_rate,
            weight_decay=self.weight_decay,
            fused=True,
        )
        for epoch in range(epochs):
            drawn = rng.permutation(len(graphs))[: batches * size]
            for number, rows in enumerate(drawn.reshape(batches, size)):
                done = (epoch + (number + 0.5) / batches) / epochs
                optimiser.param_groups[0]["lr"] = self.learning_rate * self._rate(done)
                batch = graphs[rows]
                if self.augment:
                    batch = batch.reordered(
                        random_orders(self._space, batch.width, size + 1, rng)[1:]
                    )
                optimiser.zero_grad()
                LOSSES[self.loss](self._scores(batch), targets[rows]).backward()  # type: ignore[no-untyped-call]
                if self.schedule == "one-cycle":  # or one diverged run's label throws it off
                    nn.utils.clip_grad_norm_(self._network.parameters(), 1, foreach=True)
                optimiser.step()
                progress("Fitting", done, 1)

    def _rate(self, done: float) -> float:
        warming = min(done / 0.1, 1) if self.schedule == "one-cycle" else 1
        return 1 if self.schedule == "constant" else float(warming * (1 + np.cos(np.pi * done)) / 2)
