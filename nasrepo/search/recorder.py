"""Storing a search's outcomes. An answer whose unit is in doubt waits on disk until it is not."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from nasrepo.importers.units import UnitError
from nasrepo.repo_core.errors import OracleError, quote
from nasrepo.repo_core.outcomes import AS_WRITTEN, Outcome
from nasrepo.repo_core.progress import inform, note
from nasrepo.repo_core.search_plans import Search
from nasrepo.search.answers import AnswerReader
from nasrepo.search.jobs import Job
from nasrepo.search.problem import Problem

_KEPT = "kept"


class Recorder:
    def __init__(self, problem: Problem, search: Search) -> None:
        self._problem, self._store, self._search = problem, problem.store, search
        self._doubts: dict[Job, str] = {}
        """The jobs whose answers wait, and why."""
        self._units: dict[str, str] = {}
        """By metric: how the script's accuracies were read."""

    @staticmethod
    def kept(job: Job) -> Outcome | None:
        """The job's answer from an earlier try, even if another machine gave it."""
        return job.kept(_KEPT)

    def record(self, job: Job, outcome: Outcome) -> Outcome | None:
        """Store an outcome and return it as stored, or return None if its unit is in doubt."""
        unit = None
        if outcome.environment.get("answer") is not None:
            try:
                read = self._reader().read(outcome)
            except UnitError as error:
                job.keep(_KEPT, outcome)
                self._doubts[job] = str(error)
                return None
            outcome, unit = read.outcome, read.unit
        self._save(outcome, job.step)
        if unit and self._search.plan.accuracy_unit is None:
            self._remember(unit)
        for metric in outcome.written_in.keys() - self._units.keys():
            oracle, written = self._search.plan.oracle, outcome.written_in[metric]
            inform(f"The {oracle}'s {metric} is read as {written}.")
        self._units |= outcome.written_in
        self._doubts.pop(job, None)
        job.file(_KEPT).unlink(missing_ok=True)
        return outcome

    def follow_stated_units(self) -> None:
        """Read the search's stored answers again in the units that the user has now stated."""
        if not self._search.plan.units:
            return
        reader, corrected = replace(self._reader(), is_rereading=True), 0
        searches = self._store.searches
        outcomes = searches.outcomes(self._search)
        for step, digest, stored in outcomes:
            answer = stored.environment["answer"] | stored.environment[AS_WRITTEN]
            with suppress(UnitError):  # what was certain then stays
                read = reader.read(replace(stored, environment={"answer": answer})).outcome
                if not read.failure and read.values != stored.values:
                    self._save(read, step, [digest])
                    corrected += 1
        if corrected:
            note(f"The stated units correct {corrected:,} of the earlier answers.")
        if reader.stated_unit not in (None, self._search.plan.accuracy_unit):
            if others := len(searches.steps(self._search).filter(status="told")) - len(outcomes):
                note(
                    f"{others:,} of its results were imported, or stored by version 0.1.0, and "
                    "stay as they are. If they are in the wrong unit, retract them."
                )
            self._remember(str(reader.stated_unit))

    def refusal(self) -> OracleError:
        name = self._search.name
        causes = "".join(f"\n  step {job.step}: {cause}" for job, cause in self._doubts.items())
        return OracleError(
            f"The search {quote(name)} failed to tell the unit of an answer, and stopped:{causes}\n"
            "The answers are kept. Run the same command with --unit, and nothing is trained again; "
            "it then holds for the search's earlier answers too. To drop an answer instead, run "
            f"`nasrepo search cancel {name} STEP`."
        )

    def _reader(self) -> AnswerReader:
        plan, protocol = self._search.plan, self._search.protocol
        assert plan.lab and protocol
        return AnswerReader(
            self._problem.space,
            protocol,
            plan.objectives[0],
            self._store.known_metrics(),
            plan.units,
            plan.accuracy_unit,
            self._store.earlier_units(plan.lab),
            oracle=str(plan.oracle),
        )

    def _save(self, outcome: Outcome, step: int, replaces: Sequence[str] = ()) -> None:
        search = self._search
        assert search.plan.lab and search.protocol
        source = f"search {search.name}, step {step}"
        self._store.record(
            self._problem.space, search.plan.lab, search.protocol, [outcome], source, replaces
        )

    def _remember(self, unit: str) -> None:
        search, problem = self._search, self._problem
        self._search = self._store.searches.open(
            search.name,
            replace(search.plan, accuracy_unit=unit),
            problem.space,
            problem.metrics[0],
            search.protocol,
        )
