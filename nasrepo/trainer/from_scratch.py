"""Labels from training each network from scratch."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.protocols import chance
from nasrepo.trainer import tensor_files
from nasrepo.trainer.epoch_loop import CHECKPOINT, COMPILED_FROM_STEPS, EpochLoop
from nasrepo.trainer.labellers import Labeller, Run
from nasrepo.trainer.lanes import Lane
from nasrepo.trainer.scheduling import Steps

WEIGHTS = "weights"
PER_GPU = 4
_SHARED_UP_TO_SIZE = 64


@dataclass(frozen=True)
class Trainer(Labeller):
    weights: Path | None = None
    """The folder in which the trained networks are kept."""
    stage = "Training"

    @property
    def test_metric(self) -> str:
        return f"test_{self.setup.score}"

    @property
    def shown(self) -> list[str]:
        return [*super().shown, "params", "flops", "train_time"]

    def weights_file(self, spelling: str, seed: int) -> Path | None:
        name = f"{self.setup.digest(self.lab, spelling)[:16]}-seed{seed}.safetensors"
        return self.weights and self.weights / name

    def fraction_done(self, run: Run) -> float:
        try:
            _, about = tensor_files.read(self._file(run, ".safetensors"), CHECKPOINT, tensors=False)
        except NasrepoError:
            return super().fraction_done(run)
        return about["epoch"] / self.setup.recipe.epochs

    def _compiles(self, training_steps: int) -> bool:
        return self.setup.shape.kind == "images" and training_steps >= COMPILED_FROM_STEPS

    def _load(self, n_runs: int, training_steps: int) -> tuple[int, int]:
        shape = self.setup.shape
        is_large = shape.kind == "images" and shape.size > _SHARED_UP_TO_SIZE
        # Compiling one network discards the compiled code of all others.
        sharing = (
            1
            if self._compiles(training_steps)
            else self.machine.per_gpu or (1 if is_large else PER_GPU)
        )
        return min(sharing, n_runs), n_runs * training_steps

    def _steps(self, run: Run, lane: Lane) -> Steps[Outcome]:
        (spelling, seed), setup = run, self.setup
        torch.default_generator.manual_seed(seed)
        design, feeds = setup.design, setup.feeds(self.machine)
        network = design.build(self._tidy(spelling))
        values = design.costs(network)
        training = EpochLoop(network, feeds, setup.recipe, lane, self._file(run, ".safetensors"))
        if lane.graphs and self._compiles(len(feeds["train"]) * setup.recipe.epochs):
            training.compile()
        # The last epoch is the result, so watching the test part chooses nothing.
        yield from training.epochs(seed, setup.score, "valid" if "valid" in feeds else "test")

        history = training.history
        values |= {name: curve[-1] for name, curve in history.curves.items()}
        if "valid" in feeds:
            yield from (1.0 for _ in training.scoring["test"].steps())
            values["test_loss"], values[self.test_metric] = training.scoring["test"].figures()
        if path := self.weights_file(spelling, seed):
            levels = feeds["train"].levels
            setup.save(path, WEIGHTS, network, spelling=spelling, seed=seed, levels=levels)
        environment = self._environment(lane) | {"compiled": training.learning.compiled is not None}
        values["train_time"] = lane.seconds
        outcome = Outcome(spelling, values, history.curves, seed, None, environment, history.uuid)
        if not history.diverged:
            return outcome
        # The views know a diverged run by its accuracy, where the task has a level of chance.
        cause = f"diverged: the loss was not finite in epoch {history.epoch}"
        if chance(setup.task) is None:
            return replace(outcome, failure=cause)
        values |= dict.fromkeys(super().shown, 0.0)
        return replace(outcome, environment=environment | {"stopped": cause})
