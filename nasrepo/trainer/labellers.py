"""What turns spellings into outcomes. It needs no database, and can be sent to a worker."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, ClassVar

from nasrepo.repo_core.files.atomic import remove_drafts, write_atomically
from nasrepo.repo_core.files.cache import cache
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.spaces import Space
from nasrepo.trainer.lanes import Lane
from nasrepo.trainer.machine import Machine
from nasrepo.trainer.scheduling import Failure, Steps, interleaved
from nasrepo.trainer.setups import Setup

Run = tuple[str, int]
"""A spelling and a seed."""


@dataclass(frozen=True)
class Labeller(ABC):
    """Evaluates spellings. An outcome stays on disk until `forget`, so a crash loses nothing."""

    setup: Setup
    lab: str
    machine: Machine

    stage: ClassVar[str]
    """The work's name in a progress report."""

    @property
    def space(self) -> Space:
        return self.setup.space

    @property
    def protocol(self) -> Protocol:
        return self.setup.protocol

    @property
    def metric(self) -> str | None:
        """The validation metric. A recipe that trains on all the data has none."""
        has_one = self.setup.loaded(self.machine).data.valid is not None
        return f"valid_{self.setup.score}" if has_one else None

    @property
    def test_metric(self) -> str | None:
        return None

    @property
    def shown(self) -> list[str]:
        """The metrics that sum up a run."""
        return [name for name in (self.metric, self.test_metric) if name]

    def weights_file(self, spelling: str, seed: int) -> Path | None:
        return None

    def __call__(self, spelling: str, seed: int = 0) -> Outcome:
        return self.label([(spelling, seed)])[0]

    def label(self, runs: Sequence[Run]) -> list[Outcome]:
        """The outcomes, in the order of the runs."""
        found = dict(self.outcomes(runs))
        return [found[run] for run in runs]

    def outcomes(
        self, runs: Sequence[Run], progress: Progress = silent
    ) -> Iterator[tuple[Run, Outcome]]:
        """Each run's outcome as soon as it ends. One run's failure does not stop the others."""
        self.space.parse([spelling for spelling, _ in runs])
        pending = []
        for run in dict.fromkeys(runs):
            if kept := self._kept(run):
                yield run, kept
            else:
                pending.append(run)
        if not pending:
            return
        steps = len(self.setup.feeds(self.machine)["train"]) * self.setup.recipe.epochs
        with self.setup.lanes(self.machine, *self._load(len(pending), steps)) as lanes:
            jobs = [partial(self._steps, run) for run in pending]
            for number, result in interleaved(
                jobs, lanes, lambda done: progress(self.stage, done, len(pending))
            ):
                run = pending[number]
                if isinstance(result, Failure):
                    values, environment = (
                        {"train_time": result.seconds},
                        self._environment(lanes[0]),
                    )
                    result = Outcome(run[0], values, {}, run[1], result.cause, environment)
                else:
                    write_atomically(self._file(run, ".json"), json.dumps(asdict(result)).encode())
                    self._file(run, ".safetensors").unlink(missing_ok=True)
                yield run, result

    def forget(self, spelling: str, seed: int = 0) -> None:
        """Delete a run's files. Call it once the outcome is stored in the repository."""
        path = self._file((spelling, seed), ".json")
        path.unlink(missing_ok=True)
        remove_drafts(path)

    def refusal(self, spelling: str) -> str | None:
        """Why a valid spelling cannot be labelled, if so."""
        return None

    def fraction_done(self, run: Run) -> float:
        """How far a worker's run has come, as far as this machine's files tell."""
        return float(self._file(run, ".json").exists())

    def _tidy(self, spelling: str) -> str:
        return self.space.parse([spelling]).spellings[0]

    def _file(self, run: Run, suffix: str) -> Path:
        name = self.setup.digest(self.protocol.name, self.lab, *run)
        return cache() / "checkpoints" / f"{name}{suffix}"

    def _kept(self, run: Run) -> Outcome | None:
        with suppress(OSError, ValueError, TypeError):
            return Outcome(**json.loads(self._file(run, ".json").read_bytes()))
        return None

    def _environment(self, lane: Lane) -> dict[str, Any]:
        try:
            return lane.environment() | {"nasrepo": version("nasrepo")}
        except PackageNotFoundError:
            return lane.environment()

    @abstractmethod
    def _load(self, n_runs: int, training_steps: int) -> tuple[int, int]:
        """How many of the runs may share a GPU, and about how many steps they take in all."""

    @abstractmethod
    def _steps(self, run: Run, lane: Lane) -> Steps[Outcome]: ...
