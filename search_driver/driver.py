"""Keeping workers busy with a search's proposals until its budget is spent."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from math import isfinite, nan
from typing import Any
from uuid import UUID, uuid5

from repo_core.errors import NasrepoError, quote
from repo_core.outcomes import Outcome
from repo_core.plans import Search
from repo_core.progress import note
from search_driver.answers import read_answer
from search_driver.asking import ask, this_process
from search_driver.dispatch import WorkerDiedError, Workers
from search_driver.jobs import Job, Oracle
from search_driver.problem import Problem
from search_driver.standing import show_progress

FAILURES_IN_A_ROW = 5
_LEASE_SECONDS = 300

Step = dict[str, Any]


class Driver:
    def __init__(self, problem: Problem, search: Search, oracle: Oracle) -> None:
        self._problem, self._search, self._oracle = problem, search, oracle
        self._store, self._name = problem.repository.search_store, this_process()
        self._failed: list[tuple[Step, str]] = []

    def run(self, budget: int, workers: Workers) -> None:
        waiting: deque[Step] = deque()
        running: dict[Future[Outcome], Step] = {}
        with self._holding_claims():
            while True:
                steps = self._store.steps(self._search)
                show_progress(
                    self._problem, steps, int((steps["status"] != "pending").sum()), budget
                )
                open_steps = set(steps.filter(status="pending", worker=self._name)["step"])
                waiting = deque(step for step in waiting if step["step"] in open_steps)
                if not waiting:
                    claim, free = (
                        (self._name, time.time() + _LEASE_SECONDS),
                        workers.count - len(running),
                    )
                    given = ask(
                        self._problem,
                        self._search,
                        free,
                        budget,
                        claim,
                        staged=True,
                        busy=bool(running),
                        accepts=self._oracle.accepts,
                    )
                    waiting.extend(given.iter_rows(named=True))
                while waiting and len(running) < workers.count:
                    step = waiting.popleft()
                    running[workers.submit(self._oracle, self._job(step))] = step
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    self._finish(running.pop(future), future)
                if len(self._failed) >= FAILURES_IN_A_ROW:
                    raise self._give_up()
        steps = self._store.steps(self._search)
        if self._failed and "told" not in steps["status"]:
            raise self._give_up()
        if len(steps) < budget:
            note(
                f"No untried architecture is left, so the search ends after {len(steps):,} queries."
            )
        if elsewhere := (steps["status"] == "pending").sum():
            note(f"{elsewhere:,} proposals are still with other workers.")

    def _job(self, step: Step) -> Job:
        name = f"{step['step']}{' again' * bool(step['failure'])}"
        uuid = str(uuid5(UUID(self._search.uuid), name))
        return Job(uuid, step["step"], step["spelling"], step["key"], self._search.plan.seed)

    def _finish(self, step: Step, future: Future[Outcome]) -> None:
        problem, search, job = self._problem, self._search, self._job(step)
        try:
            outcome = self._read(future.result())
        except WorkerDiedError as error:
            outcome = Outcome(job.spelling, {"train_time": 0}, failure=str(error), uuid=job.uuid)
        assert search.plan.lab and search.protocol
        source = f"search {search.name}, step {job.step}"
        problem.repository.record(
            problem.space, search.plan.lab, search.protocol, [outcome], source
        )
        objective = search.plan.objectives[0]
        if outcome.failure or not isfinite(outcome.values.get(objective, nan)):
            cause = outcome.failure or f"the training gave no {objective}"
            self._store.fail(search, [job.step], cause)
            self._failed.append((step, cause))
            note(f"Step {job.step} failed: {cause}")
        else:
            self._failed.clear()
        self._oracle.forget(job)

    def _read(self, outcome: Outcome) -> Outcome:
        if outcome.environment.get("answer") is None:
            return outcome
        problem, plan = self._problem, self._search.plan
        metrics = problem.repository.known_metrics()
        outcome, unit = read_answer(outcome, plan.objectives[0], metrics, plan.accuracy_unit)
        if unit != plan.accuracy_unit:
            self._search = self._store.open(
                self._search.name,
                replace(plan, accuracy_unit=unit),
                problem.space,
                problem.metrics[0],
                self._search.protocol,
            )
        return outcome

    def _give_up(self) -> NasrepoError:
        """The fault is probably not the architectures', so each gets a second chance."""
        self._store.offer_again(
            self._search, [step["step"] for step, _ in self._failed if not step["failure"]]
        )
        return NasrepoError(
            f"The search {quote(self._search.name)} stopped, as {len(self._failed)} evaluations in "
            f"a row failed. The last cause: {self._failed[-1][1]}. Once that is mended, the same "
            "command resumes the search and tries them again."
        )

    @contextmanager
    def _holding_claims(self) -> Iterator[None]:
        """Renew our lease, which is how drivers on other machines know that we live."""
        ended = threading.Event()

        def renew() -> None:
            while not ended.wait(_LEASE_SECONDS / 5):
                with suppress(NasrepoError):  # the server may be back by the next time
                    self._store.renew(self._search, self._name, time.time() + _LEASE_SECONDS)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            with suppress(NasrepoError):
                self._store.renew(self._search, self._name, 0)
