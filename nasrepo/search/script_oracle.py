"""A lab's own training script as an oracle: JSON on its standard input, JSON on its output."""

import fcntl
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.metrics import Metrics, normal_name
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.search.answers import is_answer_field
from nasrepo.search.jobs import Job, Oracle
from nasrepo.search.script_output import last_answer

DEFAULT_TIMEOUT = 7 * 24 * 3600.0
_ANSWER_BYTES, _ERROR_BYTES = 1 << 22, 2000
# An argument that may be a token: a long word, or a shorter one with letters and digits.
_SECRET = re.compile(r"(?!-)(.{12,}|(?=.*\d)(?=.*[A-Za-z]).{6,})")


@dataclass(frozen=True)
class Command(Oracle):
    """Its outcomes carry the script's `answer` in their environment, still to be read."""

    arguments: list[str]
    folder: Path
    facts: Mapping[str, Any]
    """What the script is told besides the job."""
    timeout: float
    metrics: Metrics

    @classmethod
    def of(
        cls, line: str, facts: Mapping[str, Any], timeout: float | None, metrics: Metrics
    ) -> "Command":
        """Parse a command line. No message repeats it, as its arguments may hold a token."""
        try:
            arguments = [os.path.expanduser(each) for each in shlex.split(line)]  # noqa: PTH111
        except ValueError as error:
            raise NasrepoError(f"The command cannot be read: {error}.") from None
        if not arguments or shutil.which(arguments[0]) is None:
            program = "".join(arguments[:1]).partition("=")[0]
            raise NasrepoError(
                f"The command {quote(program)} names no program that can be run here. "
                "Write it as in command:'python train.py'; no shell is involved."
            )
        return cls(arguments, Path.cwd(), facts, timeout or DEFAULT_TIMEOUT, metrics)

    def __call__(self, job: Job) -> Outcome:
        ending = job.file("end")
        with job.file("lock").open("w") as lock:
            # A script that outlived its driver holds the lock, and its answer is as good as any.
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not ending.exists():
                self._run(job, lock.fileno())
        failure, seconds = json.loads(ending.read_text()) if ending.exists() else ("was killed", 0)
        answer, said = None, ""
        try:
            if not failure:
                output = _tail(job.file("out"), _ANSWER_BYTES)
                answer = last_answer(output, partial(is_answer_field, self.metrics))
        except ValueError as error:
            failure, said = "printed an answer that is not JSON", str(error)
        if answer is None:
            said = (
                said or _tail(job.file("err"), _ERROR_BYTES) or _tail(job.file("out"), _ERROR_BYTES)
            )
            last = f": {quote(self._without_private(said.splitlines()[-1]), 300)}" if said else ""
            failure = f"the command {failure or 'printed no JSON answer'}{last}"
        environment = {
            "answer": answer and json.loads(json.dumps(answer), object_hook=self._public)
        }
        return Outcome(
            job.spelling, {"train_time": seconds}, {}, job.seed, failure, environment, job.uuid
        )

    def _public(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields without secrets: a script may echo its arguments, and other labs read them."""
        return {
            name: each if self.metrics.find(normal_name(name)) else self._without_private(each)
            for name, each in fields.items()
        }

    def _without_private(self, said: Any) -> Any:
        if isinstance(said, list):
            return list(map(self._without_private, said))
        if not isinstance(said, str):
            return said
        words = {word for each in self.arguments[1:] for word in re.split(r"[\s=]", each)}
        secrets = [
            each
            for each in words
            if _SECRET.fullmatch(each) and not os.path.exists(self.folder / each)  # noqa: PTH110 (a name may be too long)
        ]
        for each in sorted([*secrets, socket.gethostname()], key=len, reverse=True):
            said = re.sub(rf"(?<![\w]){re.escape(each)}(?![\w])", "...", said)
        return said

    def forget(self, job: Job) -> None:
        for path in job.file("").parent.glob(f"{job.uuid}.*"):
            path.unlink(missing_ok=True)

    def _run(self, job: Job, lock: int) -> None:
        question = {"spelling": job.spelling, "key": job.key, "step": job.step, "seed": job.seed}
        job.file("in").write_text(json.dumps({**question, **self.facts}) + "\n")
        supervisor = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))]
        with (
            job.file("in").open() as stdin,
            job.file("out").open("w") as stdout,
            job.file("err").open("w") as stderr,
        ):
            process = subprocess.Popen(
                [*supervisor, str(job.file("end")), str(self.timeout), *self.arguments],
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=self.folder,
                pass_fds=[lock],
                start_new_session=True,
            )
        try:
            process.wait()
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise


def _tail(path: Path, size: int) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - size, 0))
        return file.read().decode(errors="replace").strip()
