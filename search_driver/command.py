"""A lab's own training script as an oracle: JSON on its standard input, JSON on its output."""

import fcntl
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repo_core.errors import NasrepoError, quote
from repo_core.outcomes import Outcome
from search_driver.jobs import Job, Oracle

DEFAULT_TIMEOUT = 7 * 24 * 3600.0
_ANSWER_BYTES, _ERROR_BYTES = 1 << 22, 2000


@dataclass(frozen=True)
class Command(Oracle):
    """Its outcomes carry the script's `answer` in their environment, still to be read."""

    arguments: list[str]
    folder: Path
    facts: Mapping[str, Any]
    """What the script is told besides the job."""
    timeout: float

    @classmethod
    def of(cls, line: str, facts: Mapping[str, Any], timeout: float | None) -> "Command":
        try:
            arguments = [os.path.expanduser(each) for each in shlex.split(line)]  # noqa: PTH111
        except ValueError as error:
            raise NasrepoError(f"The command {quote(line)} cannot be read: {error}.") from None
        if not arguments or shutil.which(arguments[0]) is None:
            raise NasrepoError(
                f"The command {quote(line)} names no program that can be run here. "
                "Write it as in command:'python train.py'; no shell is involved."
            )
        return cls(arguments, Path.cwd(), facts, timeout or DEFAULT_TIMEOUT)

    def __call__(self, job: Job) -> Outcome:
        ending = job.file("end")
        with job.file("lock").open("w") as lock:
            # A script that outlived its driver holds the lock, and its answer is as good as any.
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not ending.exists():
                self._run(job, lock.fileno())
        failure, seconds = json.loads(ending.read_text()) if ending.exists() else ("was killed", 0)
        answer = None if failure else _last_json(_tail(job.file("out"), _ANSWER_BYTES))
        if answer is None:
            said = _tail(job.file("err"), _ERROR_BYTES) or _tail(job.file("out"), _ERROR_BYTES)
            last = f": {quote(said.splitlines()[-1], 300)}" if said else ""
            failure = f"the command {failure or 'printed no JSON answer'}{last}"
        environment = {"command": self.arguments, "host": socket.gethostname(), "answer": answer}
        return Outcome(
            job.spelling, {"train_time": seconds}, {}, job.seed, failure, environment, job.uuid
        )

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


def _last_json(text: str) -> Any:
    """The last object that starts a line, or else a number that is the last line."""
    lines = f"\n{text}"
    with suppress(ValueError, RecursionError):
        if "\n{" in lines:
            return json.JSONDecoder().raw_decode(lines, lines.rindex("\n{") + 1)[0]
        return {"value": float(lines.rpartition("\n")[2])}
    return None
