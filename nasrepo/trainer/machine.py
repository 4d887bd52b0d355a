"""Where and how trainings run. None of it changes the protocol of their results."""

import os
from dataclasses import dataclass
from pathlib import Path

from nasrepo.repo_core.errors import NasrepoError, require_at_least

MAX_PER_GPU = 16


@dataclass(frozen=True)
class Machine:
    """The hardware settings of a call that trains or evaluates. It travels to the workers."""

    data_dir: Path | None = None
    """The folder with the task's data; by default the cache."""
    device: str | None = None
    """A torch device; by default a GPU if there is one."""
    eager: bool = False
    """Whether to train without CUDA graphs and compilation."""
    per_gpu: int | None = None
    """How many networks share a GPU."""
    workers: int | None = None
    """How many jobs run at once."""
    ray: str | None = None
    """The address of the Ray cluster that runs them."""

    def __post_init__(self) -> None:
        require_at_least(1, number_of_workers=self.workers)
        if self.per_gpu is not None and not 1 <= self.per_gpu <= MAX_PER_GPU:
            raise NasrepoError(
                f"From 1 to {MAX_PER_GPU} networks can share a GPU, not {self.per_gpu}."
            )


def absolute_folder(folder: str | os.PathLike[str] | None) -> Path | None:
    """A user's folder as a path that a worker finds, whatever its working directory."""
    return None if folder is None else Path(folder).expanduser().absolute()
