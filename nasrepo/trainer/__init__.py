"""From a spelling to a trained network. Internal: programs import `nasrepo`.

torch is optional, and slow to import, so it is loaded only by the calls here.
"""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.spaces import Space

if TYPE_CHECKING:
    from nasrepo.trainer.from_scratch import Trainer
    from nasrepo.trainer.networks import Design
    from nasrepo.trainer.supernets import Supernet

PathLike = str | os.PathLike[str]
DEFAULT_RECIPE = "proxy"
_NEEDED = {"torch": "torch", "safetensors": "safetensors", "PIL": "pillow"}
_USUAL_TASKS = {"proxyless": "imagenet", "sgas-ppi": "ppi", "sgas-modelnet": "modelnet40"}


def has_torch() -> bool:
    return all(map(find_spec, _NEEDED))


def usual_task(space: Space) -> str:
    return _USUAL_TASKS.get(space.name, "cifar10")


def design_of(space: Space, network: Mapping[str, Any] | None) -> "Design":
    """By its `shape` and `settings`; by default the published network."""
    from nasrepo.trainer import tasks
    from nasrepo.trainer.networks import Design
    from nasrepo.trainer.recipes import Recipe
    from nasrepo.trainer.shapes import Shape

    if network is None:
        return Design(space, tasks.shape_of(usual_task(space), Recipe("", "", {})), {})
    return Design(space, Shape(*network["shape"]), network["settings"])


def require_torch() -> None:
    if missing := [package for module, package in _NEEDED.items() if find_spec(module) is None]:
        raise NasrepoError(
            f"Networks and their training need {' and '.join(missing)}. Install that with "
            f"`./run torch` in nasrepo's clone, or pip install {' '.join(missing)}."
        )


def open_trainer(
    space: Space,
    task: str,
    lab: str,
    *,
    recipe: PathLike | None = None,
    epochs: int | None = None,
    data_dir: PathLike | None = None,
    device: str | None = None,
    eager: bool = False,
    per_gpu: int | None = None,
    weights: PathLike | None = None,
    progress: Progress = silent,
) -> "Trainer":
    """Check the request, fetch the data, and return what trains spellings by it."""
    require_torch()
    from nasrepo.trainer.from_scratch import MAX_PER_GPU, Trainer
    from nasrepo.trainer.setups import Machine, Setup
    from nasrepo.trainer.tensor_files import writable_folder

    if per_gpu is not None and not 1 <= per_gpu <= MAX_PER_GPU:
        raise NasrepoError(f"From 1 to {MAX_PER_GPU} networks can share a GPU, not {per_gpu}.")
    lab, machine = checked_name("lab", lab), Machine.of(data_dir, device, eager)
    setup = Setup.of(space, task, recipe or DEFAULT_RECIPE, epochs, machine, progress)
    folder = None if weights is None else writable_folder(Path(weights))
    return Trainer(setup, lab, machine, folder, per_gpu)


def open_supernet(
    file: PathLike,
    lab: str,
    *,
    data_dir: PathLike | None = None,
    device: str | None = None,
    eager: bool = False,
    progress: Progress = silent,
) -> "Supernet":
    """What scores spellings with a supernet's weights. The file knows its space and task."""
    require_torch()
    from nasrepo.trainer.setups import Machine
    from nasrepo.trainer.supernets import Supernet

    machine, path = Machine.of(data_dir, device, eager), Path(file).expanduser().absolute()
    return Supernet.open(path, checked_name("lab", lab), machine, progress)
