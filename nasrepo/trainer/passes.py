"""Going over one part of the data: to learn from it, to score it, or to measure its statistics."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nasrepo.trainer.feeds import Feed
from nasrepo.trainer.lanes import Lane
from nasrepo.trainer.optimisers import Optimiser
from nasrepo.trainer.tasks.data import UNLABELLED

Norm = nn.modules.batchnorm._BatchNorm
_CALIBRATION_MOMENTUM = 1e-3


class Scoring:
    """A pass that scores a network. Its sums stay on the device until `figures` is called."""

    def __init__(self, network: nn.Module, feed: Feed, lane: Lane) -> None:
        self.network, self.feed, self.lane = network, feed, lane
        self._sums = torch.zeros(4, dtype=torch.float64, device=lane.device)

    def steps(self) -> Iterator[None]:
        self.network.eval()
        for ticket in self.feed.tickets(np.random.default_rng(0)):
            self.lane.run(self._score, *ticket)
            yield

    def figures(self) -> tuple[float, float]:
        """Since the last call: the mean loss, and the accuracy or, with many labels, micro-F1."""
        loss, count, hits, chances = self._sums.tolist()
        self._sums.zero_()
        return loss / count, hits / max(chances, 1)

    @torch.no_grad()
    def _score(self, *ticket: Tensor) -> None:
        inputs, labels = self.feed.batch(*ticket)
        with self.lane.mixed():
            logits = self.network(*inputs)
        self._count(logits, labels, _loss(logits, labels))

    @torch.no_grad()
    def _count(self, logits: Tensor, labels: Tensor, loss: Tensor) -> None:
        if labels.is_floating_point():
            said, true = logits > 0, labels > 0
            count, hits, chances = (
                (labels >= 0).sum(),
                2 * (said & true).sum(),
                said.sum() + true.sum(),
            )
        else:
            highest, said = logits.max(dim=1)
            count = chances = (labels != UNLABELLED).sum()
            hits = ((said == labels) & highest.isfinite()).sum()
        self._sums += torch.stack([loss * count, count, hits, chances])


class Learning(Scoring):
    def __init__(self, network: nn.Module, feed: Feed, lane: Lane, optimiser: Optimiser) -> None:
        super().__init__(network, feed, lane)
        self.optimiser, self.recipe = optimiser, optimiser.recipe
        self.compiled: Callable[..., Tensor] | None = None
        """Stands in for the network on full batches."""

    def learn(self, *ticket: Tensor) -> None:
        """Learn from one batch.

        Its shards run one after another, each with its own batch statistics, as on several GPUs.
        """
        inputs, labels = self.feed.batch(*ticket)
        is_full = len(labels) == self.recipe.batch_size
        forward = self.compiled if self.compiled and is_full else self.network
        shards = min(self.recipe.shards, len(labels) // 2) if len(inputs) == 1 else 1
        for *some, wanted in zip(
            *(each.tensor_split(shards) for each in (*inputs, labels)), strict=True
        ):
            with self.lane.mixed():
                outputs = forward(*some)
            logits, *early = (outputs,) if isinstance(outputs, Tensor) else outputs
            loss = total = _loss(logits, wanted, self.recipe.label_smoothing)
            for each in early:
                auxiliary = _loss(each, wanted, self.recipe.label_smoothing)
                total = total + self.recipe.auxiliary_weight * auxiliary
            (total if shards == 1 else total * (len(wanted) / len(labels))).backward()  # type: ignore[no-untyped-call]
            self._count(logits, wanted, loss)
        self.optimiser.step()


def calibration(network: nn.Module, feed: Feed, lane: Lane, batches: int) -> Iterator[None]:
    """Forget the batch statistics, and measure them anew on the same batches for every path."""
    norms = [each for each in network.eval().modules() if isinstance(each, Norm)]
    statistics = [
        each for norm in norms for each in (norm.running_mean, norm.running_var) if each is not None
    ]
    torch._foreach_zero_(statistics)
    for norm in norms:
        # torch's own cumulative average waits for the GPU at every layer. A slow moving average
        # from zero is all but the same, once divided by the sum of its weights.
        norm.train().momentum = _CALIBRATION_MOMENTUM

    @torch.no_grad()
    def measure(*ticket: Tensor) -> None:
        inputs, _ = feed.batch(*ticket)
        with lane.mixed():
            network(*inputs)

    batches = min(batches, len(feed))
    for ticket in islice(feed.tickets(np.random.default_rng(0)), batches):
        lane.run(measure, *ticket)
        yield
    torch._foreach_div_(statistics, 1 - (1 - _CALIBRATION_MOMENTUM) ** batches)


def on_device(network: nn.Module, device: torch.device) -> nn.Module:
    """Move a network to the device, in the channels-last layout that tensor cores prefer."""
    for layer in network.modules():
        if isinstance(layer, Norm) and layer.momentum is not None:
            # Counting batches costs each layer a kernel, and nothing reads the count.
            layer.num_batches_tracked = None
        elif isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
    return network.to(device)


def _loss(logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
    if labels.is_floating_point():
        return F.binary_cross_entropy_with_logits(logits.float(), labels)
    return F.cross_entropy(
        logits.float(), labels, ignore_index=UNLABELLED, label_smoothing=smoothing
    )
