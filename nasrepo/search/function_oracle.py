"""A user's Python function as an oracle."""

import inspect
import json
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.protocols import Protocol
from nasrepo.search.jobs import Job, Oracle

_ANSWERED = "answered"


@dataclass(frozen=True)
class Trial:
    """One architecture that a search asks your function to train.

    Attributes:
        spelling: The architecture, written in its space's notation.
        key: Its canonical key.
        seed: The seed to train with, which is the search's.
        epochs: How long to train, or None if the search was given no `epochs`.
        choices: The architecture's named choices. It is empty in a space of cells.
        space: The name of the space.
        task: The name of the task.
        step: Its number in the search, from 1.
    """

    spelling: str
    key: str
    seed: int
    epochs: int | None
    choices: Mapping[str, Any]
    space: str
    task: str
    step: int


OracleFunction = Callable[[Trial], float | Mapping[str, Any]]


@dataclass
class Function(Oracle):
    """Its outcomes carry the function's `answer` in their environment, still to be read."""

    function: OracleFunction
    space: str
    protocol: Protocol
    last_error: Exception | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if inspect.isgeneratorfunction(self.function):
            raise NasrepoError(
                "The oracle yields. Have it return one number or dict at the end, with a list for "
                "a value after each epoch."
            )
        try:
            inspect.signature(self.function).bind("trial")
        except TypeError as error:
            raise NasrepoError(f"The oracle must take one argument, a Trial ({error}).") from None
        except ValueError:
            pass  # compiled functions may have no signature

    def __call__(self, job: Job) -> Outcome:
        return job.kept(_ANSWERED) or job.keep(_ANSWERED, self._evaluate(job))

    def forget(self, job: Job) -> None:
        job.file(_ANSWERED).unlink(missing_ok=True)

    def require_sendable(self) -> None:
        """Refuse a function that cannot be copied to other processes, before any is started."""
        import cloudpickle

        try:
            cloudpickle.dumps(self.function)
        except Exception as error:
            raise NasrepoError(
                f"The oracle cannot be sent to workers ({error}). Open files, locks and "
                "connections inside the function, or search with one worker."
            ) from None

    def _evaluate(self, job: Job) -> Outcome:
        task, epochs = self.protocol.task, self.protocol.epochs
        trial = Trial(job.spelling, job.key, job.seed, epochs, {}, self.space, task, job.step)
        answer, failure, start = None, None, time.monotonic()
        try:
            returned = self.function(trial)
        except Exception as error:
            self.last_error, failure = error, f"the function raised {_described(error)}"
        else:
            if (answer := _answer(returned)) is None:
                failure = f"the function returned {quote(returned)}, not a number or a dict"
        values = {"train_time": time.monotonic() - start}
        return Outcome(job.spelling, values, {}, job.seed, failure, {"answer": answer}, job.uuid)


def _answer(returned: Any) -> dict[str, Any] | None:
    """The returned value as the JSON object that a script would print."""
    fields = returned if isinstance(returned, Mapping) else {"value": returned}
    answer = json.loads(json.dumps(dict(fields), default=_plain, skipkeys=True))
    return (
        answer if isinstance(returned, Mapping) or type(answer["value"]) in (int, float) else None
    )


def _plain(value: Any) -> Any:
    """Tensors and arrays become numbers and lists. Of other objects only the type is stored."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Real):
        return float(value)
    return list(value) if isinstance(value, Sequence) else f"<{type(value).__name__}>"


def _described(error: Exception) -> str:
    """Without the file's folder, since every lab on a server reads what is stored."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    return f"{type(error).__name__} ({place}): {quote(error, 300)}"
