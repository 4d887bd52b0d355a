"""One evaluation, as a worker gets it. Its result waits on the worker's disk until it is stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from nasrepo.repo_core.files.cache import cache
from nasrepo.repo_core.outcomes import Outcome


@dataclass(frozen=True)
class Job:
    uuid: str
    """The same whenever this evaluation is offered again."""
    step: int
    spelling: str
    key: str
    seed: int

    def file(self, kind: str) -> Path:
        folder = cache() / "evaluations"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return folder / f"{self.uuid}.{kind}"


class Oracle(Protocol):
    """It travels to the workers."""

    def __call__(self, job: Job) -> Outcome:
        """The same job again gives the outcome that was kept, until it is forgotten."""

    def forget(self, job: Job) -> None: ...

    def accepts(self, spelling: str) -> bool:
        return True
