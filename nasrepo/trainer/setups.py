"""A space, a task and a recipe, checked against each other, and the data that they train on."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from nasrepo.repo_core.arguments import PathLike
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.files.cache import cache
from nasrepo.repo_core.progress import Progress, note, silent
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.spaces import Space, restore_space
from nasrepo.trainer import tasks, tensor_files
from nasrepo.trainer.feeds import Feed, feeds_of
from nasrepo.trainer.lanes import Lane, find_device, open_lanes
from nasrepo.trainer.machine import Machine
from nasrepo.trainer.networks import Design
from nasrepo.trainer.recipes import Recipe, checked_setting, read_recipe, restore_recipe
from nasrepo.trainer.shapes import Shape

_TUNED_FROM_STEPS = 20_000


@dataclass
class _Held:
    """The last data that this process used, since a worker gets one job after another."""

    identity: str = ""
    loaded: tasks.TaskData | None = None
    feeds: dict[torch.device, dict[str, Feed]] = field(default_factory=dict)


_held = _Held()


@dataclass(frozen=True)
class Setup:
    """A space, a task and a recipe as plain data, which can be sent to workers and saved."""

    space_name: str
    space_definition: str | None
    task: str
    recipe: Recipe
    shape: Shape
    fingerprint: str | None

    @classmethod
    def of(
        cls,
        space: Space,
        task: str,
        recipe: PathLike,
        epochs: int | None,
        machine: Machine,
        progress: Progress,
    ) -> Self:
        task = tasks.known_name(task)
        chosen = read_recipe(recipe, space.name, tasks.tags(task))
        if epochs is not None:
            chosen = replace(chosen, epochs=checked_setting("epochs", epochs))
        if task in tasks.TASKS:  # before any download
            Design(space, tasks.shape_of(task, chosen), chosen.network)
        loaded = tasks.load(task, chosen, machine.data_dir, progress)
        Design(space, loaded.shape, chosen.network)
        made = cls(space.name, space.definition, task, chosen, loaded.shape, loaded.fingerprint)
        made._hold(loaded, machine)
        if loaded.fingerprint and task in tasks.TASKS:
            note(f"These are not {task}'s official files, so results go to {made.protocol.name}.")
        return made

    @property
    def space(self) -> Space:
        return restore_space(self.space_name, self.space_definition)

    @property
    def design(self) -> Design:
        return Design(self.space, self.shape, self.recipe.network)

    @property
    def score(self) -> str:
        return tasks.TASKS[self.task].score if self.task in tasks.TASKS else "accuracy"

    @property
    def protocol(self) -> Protocol:
        name = self.recipe.name + (f"+data-{self.fingerprint[:8]}" if self.fingerprint else "")
        return Protocol(self.task, self.recipe.epochs, name, None, self.recipe.definition)

    def digest(self, *more: object) -> str:
        identity = [self.about(), *more]
        return sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:24]

    def loaded(self, machine: Machine, progress: Progress = silent) -> tasks.TaskData:
        if _held.loaded is None or _held.identity != self.digest(str(machine.data_dir)):
            loaded = tasks.load(self.task, self.recipe, machine.data_dir, progress)
            if (loaded.fingerprint, loaded.shape) != (self.fingerprint, self.shape):
                raise NasrepoError(
                    f"The {self.task} data in {machine.data_dir or cache() / 'data'} is not "
                    f"what {self.protocol.name} was trained on. Name its folder with --data-dir."
                )
            return self._hold(loaded, machine)
        return _held.loaded

    def _hold(self, loaded: tasks.TaskData, machine: Machine) -> tasks.TaskData:
        _held.identity, _held.loaded, _held.feeds = self.digest(str(machine.data_dir)), loaded, {}
        return loaded

    def feeds(self, machine: Machine) -> dict[str, Feed]:
        data, device = self.loaded(machine).data, find_device(machine.device)
        if device not in _held.feeds:
            try:
                _held.feeds[device] = feeds_of(data, self.recipe, device)
            except torch.OutOfMemoryError:
                raise NasrepoError(f"{device} has no room for {self.task}'s data.") from None
        return _held.feeds[device]

    @contextmanager
    def lanes(self, machine: Machine, count: int, steps: int) -> Iterator[list[Lane]]:
        """Open `count` lanes. For many `steps` it pays to let cuDNN time its algorithms."""
        before = torch.backends.cudnn.benchmark
        torch.backends.cudnn.benchmark = before or (
            steps >= _TUNED_FROM_STEPS and not machine.eager
        )
        try:
            yield open_lanes(find_device(machine.device), machine.eager, count)
        finally:
            torch.backends.cudnn.benchmark = before

    def about(self) -> dict[str, Any]:
        return {
            "space": self.space_name,
            "space_definition": self.space_definition,
            "task": self.task,
            "recipe": self.recipe.name,
            "recipe_definition": self.recipe.definition,
            "epochs": self.recipe.epochs,
            "shape": self.shape._asdict(),
            "fingerprint": self.fingerprint,
        }

    def save(self, path: Path, kind: str, network: nn.Module, **more: Any) -> None:
        tensor_files.write(path, kind, _weights(network), self.about() | more)


def restored(path: Path, kind: str) -> tuple[Setup, nn.Module, dict[str, Any]]:
    """What `Setup.save` wrote: the set-up, the network and the file's description."""
    tensors, about = tensor_files.read(path, kind)
    try:
        recipe = restore_recipe(about["recipe"], about["recipe_definition"], about["space"])
        setup = Setup(
            about["space"],
            about["space_definition"],
            tasks.known_name(about["task"]),
            replace(recipe, epochs=checked_setting("epochs", about["epochs"])),
            Shape(**about["shape"]),
            about["fingerprint"],
        )
        spelling = about.get("spelling") and setup.space.parse([about["spelling"]]).spellings[0]
        # First without memory, so that a description cannot ask for more than the file holds.
        with torch.device("meta"):
            if not tensor_files.alike(tensors, _weights(setup.design.build(spelling))):
                raise ValueError("its weights are not those of the network that it describes")
    except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
        raise NasrepoError(f"{path} is damaged: {error}.") from None
    with torch.random.fork_rng(devices=[]):
        network = setup.design.build(spelling)
    network.load_state_dict(tensors, strict=False)
    return setup, network.eval(), about


def _weights(network: nn.Module) -> Mapping[str, Tensor]:
    named = network.state_dict().items()
    return {name: each for name, each in named if not name.endswith(".num_batches_tracked")}
