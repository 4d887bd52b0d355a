"""The ways into the trainer. torch is optional and slow to import, so only these calls load it."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nasrepo.repo_core.arguments import PathLike
from nasrepo.repo_core.errors import MissingPackageError
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.spaces import Space
from nasrepo.trainer.machine import Machine

if TYPE_CHECKING:
    from nasrepo.trainer.from_scratch import Trainer
    from nasrepo.trainer.networks import Design
    from nasrepo.trainer.supernets import Supernet

DEFAULT_RECIPE = "proxy"
_NEEDED = {"torch": "torch", "safetensors": "safetensors", "PIL": "pillow"}
_USUAL_TASKS = {"proxyless": "imagenet", "sgas-ppi": "ppi", "sgas-modelnet": "modelnet40"}


def has_torch() -> bool:
    return all(map(find_spec, _NEEDED))


def usual_task(space: Space) -> str:
    return _USUAL_TASKS.get(space.name, "cifar10")


def design_of(space: Space, network: Mapping[str, Any] | None) -> "Design":
    """The design with a search's stored `shape` and `settings`; by default the published one."""
    from nasrepo.trainer import tasks
    from nasrepo.trainer.networks import Design
    from nasrepo.trainer.recipes import Recipe
    from nasrepo.trainer.shapes import Shape

    if network is None:
        return Design(space, tasks.shape_of(usual_task(space), Recipe("", "", {})), {})
    return Design(space, Shape(*network["shape"]), network["settings"])


def require_torch() -> None:
    if missing := [package for module, package in _NEEDED.items() if find_spec(module) is None]:
        raise MissingPackageError(
            f"Networks and their training need {' and '.join(missing)}. Install that with "
            f"`./run torch` in nasrepo's clone, or pip install {' '.join(missing)}."
        )


def open_trainer(
    space: Space,
    task: str,
    lab: str,
    machine: Machine,
    *,
    recipe: PathLike | None = None,
    epochs: int | None = None,
    weights: PathLike | None = None,
    progress: Progress = silent,
) -> "Trainer":
    """Check the request, fetch the data, and return what trains spellings by it."""
    require_device(machine)
    from nasrepo.trainer.from_scratch import Trainer
    from nasrepo.trainer.setups import Setup
    from nasrepo.trainer.tensor_files import writable_folder

    lab = checked_name("lab", lab)
    setup = Setup.of(space, task, recipe or DEFAULT_RECIPE, epochs, machine, progress)
    return Trainer(setup, lab, machine, None if weights is None else writable_folder(Path(weights)))


def open_supernet(
    file: PathLike, lab: str, machine: Machine, progress: Progress = silent
) -> "Supernet":
    """Open a supernet's file, to score spellings with it. The file knows its space and task."""
    require_device(machine)
    from nasrepo.trainer.supernets import Supernet

    path = Path(file).expanduser().absolute()
    return Supernet.open(path, checked_name("lab", lab), machine, progress)


def require_device(machine: Machine) -> None:
    """Refuse to go on without torch, or without the device that the user named."""
    require_torch()
    if machine.device is not None:
        from nasrepo.trainer.lanes import find_device

        find_device(machine.device)
