"""Keeping workers busy with a search's proposals until its budget is spent."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from math import isfinite, nan
from typing import Any
from uuid import UUID, uuid5

from nasrepo.repo_core.errors import NasrepoError, OracleError, quote
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.search_plans import Search
from nasrepo.search.answers import PRUNED
from nasrepo.search.asking import ask, this_process
from nasrepo.search.jobs import Job, Oracle
from nasrepo.search.problem import Problem
from nasrepo.search.recorder import Recorder
from nasrepo.search.results import show_progress
from nasrepo.search.workers import WorkerDiedError, Workers, keep_busy

FAILURES_IN_A_ROW = 5
_MAX_IN_DOUBT = 3
_LEASE_SECONDS = 300
Step = dict[str, Any]


class Driver:
    def __init__(self, problem: Problem, search: Search, oracle: Oracle) -> None:
        self._problem, self._search, self._oracle = problem, search, oracle
        self._searches, self._name = problem.store.searches, this_process()
        self._failed: list[tuple[Step, str]] = []
        self._recorder = Recorder(problem, search)
        self._doubtful: dict[Job, tuple[Step, Outcome]] = {}
        self._waiting: list[Step] = []

    def run(self, budget: int, workers: Workers) -> None:
        self._recorder.follow_stated_units()
        next_steps = partial(self._next_steps, budget, workers.count)
        with self._holding_claims():
            for ended in keep_busy(workers, next_steps, partial(self._start, workers)):
                if ended is not None:
                    self._finish(*ended)
                elif len(self._failed) >= FAILURES_IN_A_ROW:
                    raise self._give_up() from self._oracle.last_error
        if self._doubtful:
            raise self._recorder.refusal()
        steps = self._searches.steps(self._search)
        if self._failed and "told" not in steps["status"]:
            raise self._give_up() from self._oracle.last_error
        if len(steps) < budget:
            cause = self._problem.why_none_is_left() or "No untried architecture is left"
            note(f"{cause}, so the search ends after {len(steps):,} queries.")
        if elsewhere := (steps["status"] == "pending").sum():
            note(f"{elsewhere:,} proposals are still with other workers.")

    def _next_steps(self, budget: int, n_workers: int, free: int) -> list[Step]:
        """Steps for the `free` workers. The rest of a strategy's stage waits for later calls."""
        steps = self._searches.steps(self._search)
        show_progress(self._problem, steps, int((steps["status"] != "pending").sum()), budget)
        ours = set(steps.filter(status="pending", worker=self._name)["step"])
        waiting = [step for step in self._waiting if step["step"] in ours]
        # The next answers may settle a doubt. If they do not, the running ones are awaited.
        if len(self._doubtful) >= _MAX_IN_DOUBT:
            waiting = []
        elif not waiting:
            waiting = ask(
                self._problem,
                self._search,
                free,
                budget,
                (self._name, time.time() + _LEASE_SECONDS),
                staged=True,
                busy=free < n_workers,
                accepts=self._oracle.accepts,
            ).to_dicts()
        self._waiting = waiting[free:]
        return waiting[:free]

    def _job(self, step: Step) -> Job:
        name = f"{step['step']}{' again' if step['failure'] else ''}"
        uuid = str(uuid5(UUID(self._search.uuid), name))
        return Job(uuid, step["step"], step["spelling"], step["key"], self._search.plan.seed)

    def _start(self, workers: Workers, step: Step) -> Future[Outcome]:
        job = self._job(step)
        if (kept := self._recorder.kept(job)) is None:
            return workers.submit(self._oracle, job)
        answered: Future[Outcome] = Future()
        answered.set_result(kept)
        return answered

    def _finish(self, step: Step, outcome: Outcome | WorkerDiedError) -> None:
        if isinstance(outcome, WorkerDiedError):
            job = self._job(step)
            outcome = Outcome(job.spelling, {"train_time": 0}, failure=str(outcome), uuid=job.uuid)
        if self._record(step, outcome):
            for step, outcome in list(self._doubtful.values()):
                self._record(step, outcome)

    def _record(self, step: Step, answered: Outcome) -> bool:
        """Store an answer, and return False if it must wait because its unit is in doubt."""
        job, objective = self._job(step), self._search.plan.objectives[0]
        if (outcome := self._recorder.record(job, answered)) is None:
            self._doubtful[job] = step, answered
            return False
        self._doubtful.pop(job, None)
        if outcome.failure or not isfinite(outcome.values.get(objective, nan)):
            cause = outcome.failure or f"the training gave no {objective}"
            self._searches.fail(self._search, [job.step], cause)
            note(f"Step {job.step} failed: {cause}")
            if not cause.startswith(PRUNED):  # a script may well prune many in a row
                self._failed.append((step, cause))
        else:
            self._failed.clear()
        self._oracle.forget(job)
        return True

    def _give_up(self) -> OracleError:
        """The error that stops the search. The failed steps get a second try when it resumes."""
        self._searches.offer_again(
            self._search, [step["step"] for step, _ in self._failed if not step["failure"]]
        )
        return OracleError(
            f"The search {quote(self._search.name)} stopped, as {len(self._failed)} evaluations in "
            f"a row failed. The last cause: {self._failed[-1][1]}. Once that is mended, the "
            "same command resumes the search and tries them again."
        )

    @contextmanager
    def _holding_claims(self) -> Iterator[None]:
        """Keep renewing our lease, which tells drivers on other machines that we still run."""
        ended = threading.Event()

        def renew() -> None:
            while not ended.wait(_LEASE_SECONDS / 5):
                with suppress(NasrepoError):  # the server may be back by the next time
                    self._searches.renew(self._search, self._name, time.time() + _LEASE_SECONDS)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            with suppress(NasrepoError):
                self._searches.renew(self._search, self._name, 0)
