"""One evaluation, as a worker gets it. Its result waits on the worker's disk until it is stored."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from platformdirs import user_state_path

from repo_core.outcomes import Outcome


@dataclass(frozen=True)
class Job:
    uuid: str
    """The same whenever this evaluation is offered again."""
    step: int
    spelling: str
    key: str
    seed: int

    def file(self, kind: str) -> Path:
        folder = user_state_path("nasrepo", ensure_exists=True) / "evaluations"
        folder.mkdir(exist_ok=True, mode=0o700)
        return folder / f"{self.uuid}.{kind}"

    def tidy(self) -> None:
        for path in self.file("").parent.glob(f"{self.uuid}.*"):
            path.unlink(missing_ok=True)


Evaluate = Callable[[Job], Outcome]


@dataclass(frozen=True)
class Kept:
    """A training whose outcome survives the driver's death."""

    train: Callable[[str, int], Outcome]

    def __call__(self, job: Job) -> Outcome:
        receipt = job.file("json")
        with suppress(FileNotFoundError, json.JSONDecodeError):  # it may have been cut short
            return Outcome(**json.loads(receipt.read_text()))
        outcome = self.train(job.spelling, job.seed)
        receipt.write_text(json.dumps(asdict(outcome)))
        return outcome
