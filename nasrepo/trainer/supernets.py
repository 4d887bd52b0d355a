"""Supernets: trained one uniformly random path a step, then scoring paths with those weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from hashlib import sha256
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from nasrepo.repo_core.arguments import PathLike
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.files.cache import cache
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.spaces import Space
from nasrepo.trainer import tensor_files
from nasrepo.trainer.epoch_loop import EpochLoop, History
from nasrepo.trainer.labellers import Labeller, Run
from nasrepo.trainer.lanes import Lane
from nasrepo.trainer.machine import Machine
from nasrepo.trainer.networks import builder
from nasrepo.trainer.passes import Scoring, calibration, on_device
from nasrepo.trainer.scheduling import Failure, Steps, interleaved
from nasrepo.trainer.setups import Setup, restored

SUPERNET = "supernet"


def make_supernet(
    space: Space,
    task: str,
    recipe: PathLike | None,
    epochs: int | None,
    seed: int,
    machine: Machine,
    out: Path,
    progress: Progress,
) -> dict[str, Any]:
    """Write the file, and return a row about it. A file that is this very supernet stays."""
    if not hasattr(builder(space), "choose"):
        raise NasrepoError(f"{space.name} has no supernet. Label its cells with `nasrepo train`.")
    tensor_files.writable_folder(out.parent)
    setup = Setup.of(space, task, recipe or SUPERNET, epochs, machine, progress)
    if not out.exists():
        _train(setup, machine, out, seed, progress)
    try:
        _, about = tensor_files.read(out, SUPERNET, tensors=False)
    except NasrepoError:
        about = {}
    if not (setup.about() | {"seed": seed}).items() <= about.items():
        raise NasrepoError(f"{out} exists, and is not this supernet. Choose another --out.")
    protocol = Supernet.open(out.absolute(), "", machine, progress).protocol.name
    return {"file": str(out), "space": space.name, "protocol": protocol, **about["figures"]}


def _train(setup: Setup, machine: Machine, out: Path, seed: int, progress: Progress) -> None:
    feeds, space = setup.feeds(machine), setup.space
    if "valid" not in feeds:
        raise NasrepoError(f"The recipe {setup.recipe.name} leaves no data to score paths on.")
    checkpoint = cache() / "checkpoints" / f"{setup.digest(SUPERNET, seed)}.safetensors"
    per_epoch = len(feeds["train"])

    @lru_cache(1)
    def paths(epoch: int) -> list[str]:
        rng = np.random.default_rng([seed, epoch, 1])
        batches = chain.from_iterable(space.shuffled(rng, per_epoch) for _ in count())
        return list(islice(chain.from_iterable(batches), per_epoch))

    def steps(lane: Lane) -> Steps[History]:
        lane.graphs = False  # every step runs other layers
        torch.default_generator.manual_seed(seed)
        network: Any = setup.design.build(None)
        training = EpochLoop(network, feeds, setup.recipe, lane, checkpoint)

        def choose(step: int) -> None:
            network.choose(space, paths(step // per_epoch)[step % per_epoch])

        yield from training.epochs(seed, setup.score, None, choose)
        if not training.history.diverged:
            figures = {name: curve[-1] for name, curve in training.history.curves.items()}
            figures["train_time"] = lane.seconds
            setup.save(out, SUPERNET, network, seed=seed, figures=figures)
        return training.history

    with setup.lanes(machine, 1, per_epoch * setup.recipe.epochs) as lanes:
        ((_, result),) = interleaved([steps], lanes, lambda done: progress("Training", done, 1))
    if isinstance(result, Failure):
        raise NasrepoError(f"The supernet's training failed: {result.cause}.")
    checkpoint.unlink(missing_ok=True)
    if result.diverged:
        raise NasrepoError(f"The supernet diverged in epoch {result.epoch}. Lower learning_rate.")


@dataclass(frozen=True)
class Supernet(Labeller):
    path: Path
    weights_digest: str

    stage = "Scoring"

    @classmethod
    def open(cls, path: Path, lab: str, machine: Machine, progress: Progress) -> Self:
        setup, network, digest = _read(path, machine.device)
        if not hasattr(network, "choose") or setup.loaded(machine, progress).data.valid is None:
            raise NasrepoError(f"{path} is damaged: it describes no supernet.")
        return cls(setup, lab, machine, path, digest)

    @property
    def protocol(self) -> Protocol:
        """The protocol, named after the weights, as two supernets' scores are not comparable."""
        return replace(self.setup.protocol, recipe=f"{SUPERNET}-{self.weights_digest[:8]}")

    def refusal(self, spelling: str) -> str | None:
        try:
            self._network().choose(self.space, self._tidy(spelling))
        except ValueError as error:
            return str(error)
        return None

    def _network(self) -> Any:
        _, network, digest = _read(self.path, self.machine.device)
        if digest != self.weights_digest:
            raise NasrepoError(f"{self.path} has changed since it was opened.")
        return network

    def _load(self, n_runs: int, training_steps: int) -> tuple[int, int]:
        return 1, n_runs * self.setup.recipe.calibration_batches

    def _steps(self, run: Run, lane: Lane) -> Steps[Outcome]:
        (spelling, seed), feeds = run, self.setup.feeds(self.machine)
        if cause := self.refusal(spelling):
            return Outcome(spelling, {"train_time": 0.0}, seed=seed, failure=cause)
        network = on_device(self._network(), lane.device)
        scoring = Scoring(network, feeds["valid"], lane)
        batches = self.setup.recipe.calibration_batches
        steps: Iterator[None] = chain(
            calibration(network, feeds["train"], lane, batches), scoring.steps()
        )
        yield from (0.0 for _ in steps)
        values = dict(zip(("valid_loss", str(self.metric)), scoring.figures(), strict=True))
        values["train_time"] = lane.seconds
        return Outcome(spelling, values, seed=seed, environment=self._environment(lane))


def _read(path: Path, device: str | None) -> tuple[Setup, torch.nn.Module, str]:
    """The set-up, the network and its weights' digest. Cached, as a worker needs them often."""
    status = path.stat() if path.is_file() else None
    return _read_once(path, device, status and (status.st_ino, status.st_mtime_ns))


@lru_cache(1)
def _read_once(path: Path, *edition: object) -> tuple[Setup, torch.nn.Module, str]:
    setup, network, _ = restored(path, SUPERNET)
    digest = sha256(setup.digest().encode())
    for weights in network.parameters():
        digest.update(weights.detach().numpy().data)
    return setup, network, digest.hexdigest()
