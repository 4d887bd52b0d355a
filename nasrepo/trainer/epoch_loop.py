"""One network's epochs, with its checkpoints."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from uuid import uuid4

import numpy as np
import torch
from torch import Tensor, nn

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.progress import note
from nasrepo.trainer import tensor_files
from nasrepo.trainer.feeds import Feed
from nasrepo.trainer.lanes import Lane
from nasrepo.trainer.networks.cells import DropPath
from nasrepo.trainer.optimisers import Optimiser, learning_rate
from nasrepo.trainer.passes import Learning, Scoring, on_device
from nasrepo.trainer.recipes import Recipe
from nasrepo.trainer.scheduling import Steps

CHECKPOINT = "checkpoint"
COMPILED_FROM_STEPS = 100_000
"""Compiling a cell network takes minutes, so it needs hours of training to repay them."""
_WORK_PER_SAVE = 50


@dataclass
class History:
    """What a checkpoint holds besides tensors."""

    epoch: int = 0
    seconds: float = 0.0
    curves: dict[str, list[float]] = field(default_factory=dict)
    diverged: bool = False
    uuid: str = field(default_factory=lambda: str(uuid4()))


class EpochLoop:
    def __init__(
        self,
        network: nn.Module,
        feeds: Mapping[str, Feed],
        recipe: Recipe,
        lane: Lane,
        checkpoint: Path,
    ) -> None:
        self.network, self.recipe, self.lane = on_device(network, lane.device), recipe, lane
        self.checkpoint, self.history = checkpoint, History()
        self.optimiser = Optimiser((w for w in network.parameters() if w.requires_grad), recipe)
        self.learning = Learning(network, feeds["train"], lane, self.optimiser)
        self.scoring = {
            n: Scoring(network, feed, lane) for n, feed in feeds.items() if n != "train"
        }
        self._next_save = 0.0
        if checkpoint.exists():
            self._resume()

    def compile(self) -> None:
        # Networks of one class share their compiled code's slots, which are few.
        torch.compiler.reset()
        self.learning.compiled = torch.compile(self.network, dynamic=False)

    def epochs(
        self,
        seed: int,
        score: str,
        watched: str | None,
        before_step: Callable[[int], None] | None = None,
    ) -> Steps[None]:
        """Train to the end, and keep curves of the training part and the `watched` one."""
        history, recipe, feed = self.history, self.recipe, self.learning.feed
        while history.epoch < recipe.epochs and not history.diverged:
            # An epoch's randomness follows from its number, so a checkpoint needs none.
            rng = np.random.default_rng([seed, history.epoch])
            torch.default_generator.manual_seed(int(rng.integers(2**63)))
            for layer in self.network.train().modules():
                if isinstance(layer, DropPath):
                    layer.ramp(history.epoch / recipe.epochs)
            for step, ticket in enumerate(feed.tickets(rng)):
                done = history.epoch + step / len(feed)
                if before_step:
                    before_step(history.epoch * len(feed) + step)
                self.optimiser.rate.fill_(learning_rate(recipe, done))
                self.lane.run(self.learning.learn, *ticket)
                yield done / recipe.epochs
            history.epoch += 1
            passes: dict[str, Scoring] = {"train": self.learning}
            if watched:
                passes[watched] = self.scoring[watched]
                yield from (history.epoch / recipe.epochs for _ in passes[watched].steps())
            for part, each in passes.items():
                for metric, value in zip(("loss", score), each.figures(), strict=True):
                    history.curves.setdefault(f"{part}_{metric}", []).append(value)
            history.diverged = not math.isfinite(history.curves["train_loss"][-1])
            if history.epoch < recipe.epochs and time.monotonic() >= self._next_save:
                self._save()

    def _tensors(self) -> dict[str, Tensor]:
        weights = {f"network.{name}": each for name, each in self.network.state_dict().items()}
        return weights | self.optimiser.tensors()

    def _save(self) -> None:
        start, self.history.seconds = time.monotonic(), self.lane.seconds
        tensor_files.write(self.checkpoint, CHECKPOINT, self._tensors(), asdict(self.history))
        self._next_save = start + _WORK_PER_SAVE * (time.monotonic() - start)

    def _resume(self) -> None:
        ours = self._tensors()
        try:
            saved, about = tensor_files.read(self.checkpoint, CHECKPOINT)
            if not tensor_files.alike(saved, ours):
                raise NasrepoError(f"{self.checkpoint} is another network's.")
        except NasrepoError as error:
            note(f"{error} Its training starts over.")
            return
        for name, tensor in ours.items():
            tensor.copy_(saved[name])
        self.history = History(**about)
        self.lane.seconds += self.history.seconds
