"""One evaluation, as a worker gets it. Its result waits on the worker's disk until it is stored."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

from nasrepo.repo_core.files.atomic import write_atomically
from nasrepo.repo_core.files.cache import cache
from nasrepo.repo_core.outcomes import Outcome


@dataclass(frozen=True)
class Job:
    uuid: str
    """It stays the same when this evaluation is offered again after a crash."""
    step: int
    spelling: str
    key: str
    seed: int

    def file(self, kind: str) -> Path:
        folder = cache() / "evaluations"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return folder / f"{self.uuid}.{kind}"

    def keep(self, kind: str, outcome: Outcome) -> Outcome:
        write_atomically(self.file(kind), json.dumps(asdict(outcome)).encode())
        return outcome

    def kept(self, kind: str) -> Outcome | None:
        file = self.file(kind)
        return Outcome(**json.loads(file.read_text())) if file.exists() else None


class Oracle(Protocol):
    """What gives a search its true values. It travels to the workers."""

    last_error: Exception | None = None
    """What the user's code last raised in this process."""

    def __call__(self, job: Job) -> Outcome:
        """Evaluate a job. Until `forget`, the same job again gives the outcome kept on disk."""

    def forget(self, job: Job) -> None: ...

    def accepts(self, spelling: str) -> bool:
        return True
