"""The oracles that really evaluate: a lab's function or script, the trainer and a supernet."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.metrics import read_duration
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.protocols import Protocol, task_name
from nasrepo.repo_core.search_plans import Plan
from nasrepo.repo_core.store import Store
from nasrepo.search.function_oracle import Function, OracleFunction
from nasrepo.search.jobs import Job, Oracle
from nasrepo.search.planning import make_plan
from nasrepo.search.protocol_choice import stated_plan
from nasrepo.search.request import Request
from nasrepo.search.script_oracle import Command
from nasrepo.trainer.machine import Machine
from nasrepo.trainer.opening import open_supernet, open_trainer

if TYPE_CHECKING:
    from nasrepo.trainer.labellers import Labeller


@dataclass(frozen=True)
class TrainerOracle(Oracle):
    labeller: "Labeller"

    def __call__(self, job: Job) -> Outcome:
        return self.labeller(job.spelling, job.seed)

    def forget(self, job: Job) -> None:
        self.labeller.forget(job.spelling, job.seed)

    def accepts(self, spelling: str) -> bool:
        return self.labeller.refusal(spelling) is None


def open_oracle(
    store: Store,
    oracle: str | OracleFunction,
    request: Request,
    timeout: str | float | None,
    machine: Machine,
) -> tuple[Plan, Protocol, Oracle]:
    kind, _, rest = oracle.partition(":") if isinstance(oracle, str) else ("", "", "")
    if not (callable(oracle) or oracle == "train" or (kind in ("command", "supernet") and rest)):
        raise NasrepoError(
            f"{quote(oracle)} is not an oracle. "
            "Write dataset:NAME, train, supernet:FILE or command:CMD; in Python, a function too."
        )
    if not request.labs:
        raise NasrepoError("Each answer is stored as a run. Name its lab with --lab.")
    if kind not in ("train", "supernet") and (machine.device or machine.eager):
        raise NasrepoError(
            "Your own code chooses its device and precision. Leave out --device and --eager."
        )
    if not isinstance(oracle, str):
        return _function_oracle(store, oracle, request, timeout, machine)
    if kind == "command":
        plan, protocol = stated_plan(store, request)
        facts = {name: getattr(protocol, name) for name in ("task", "epochs", "recipe")}
        metrics = store.known_metrics()
        script = Command.of(rest, {"space": plan.space, **facts}, read_duration(timeout), metrics)
        return replace(plan, oracle=kind), protocol, script
    if request.selection.protocol or timeout is not None:
        raise NasrepoError(
            f"The oracle {kind} takes no --protocol or --timeout: its recipe settles both. "
            "Borrow another protocol's labels with --also."
        )
    if kind == "train":
        labeller = _trainer(store, request, machine)
        design = labeller.setup.design
        network = {"shape": list(design.shape), "settings": dict(design.settings)}
    else:
        labeller, network = _supernet(store, rest, request, machine), None
    plan = replace(_trainer_plan(store, request, labeller), oracle=oracle, network=network)
    return plan, labeller.protocol, TrainerOracle(labeller)


def _function_oracle(
    store: Store,
    function: OracleFunction,
    request: Request,
    timeout: str | float | None,
    machine: Machine,
) -> tuple[Plan, Protocol, Oracle]:
    if timeout is not None:
        raise NasrepoError("A function cannot be stopped from outside. Leave out --timeout.")
    plan, protocol = stated_plan(store, request)
    oracle = Function(function, plan.space, protocol)
    if machine.ray or (machine.workers or 1) > 1:
        oracle.require_sendable()
    return replace(plan, oracle="function"), protocol, oracle


def _trainer(store: Store, request: Request, machine: Machine) -> "Labeller":
    if request.selection.space is None or request.selection.task is None:
        raise NasrepoError("Say what to train, and on what, with --space and --task.")
    return open_trainer(
        store.space(request.selection.space),
        request.selection.task,
        request.labs[0],
        machine,
        recipe=request.selection.recipe,
        epochs=request.selection.epochs,
        progress=store.progress,
    )


def _supernet(store: Store, file: str, request: Request, machine: Machine) -> "Labeller":
    scorer = open_supernet(file, request.labs[0], machine, store.progress)
    space, task = scorer.space.name, scorer.protocol.task
    asked = (
        store.space(request.selection.space or space).name,
        task_name(request.selection.task or task),
    )
    if asked != (space, task) or request.selection.recipe or request.selection.epochs:
        raise NasrepoError(
            f"{file} is a supernet of {space} on {task}, with its own recipe. "
            "Leave out --space, --task, --recipe and --epochs."
        )
    return scorer


def _trainer_plan(store: Store, request: Request, labeller: "Labeller") -> Plan:
    protocol = labeller.protocol.name
    if not request.named_metrics and labeller.metric is None:
        raise NasrepoError(
            f"{protocol} trains on all the data, so it has no validation figure to search by. "
            f"Choose another --recipe, or name {labeller.test_metric} with --metric."
        )
    objectives = request.named_metrics or [str(labeller.metric)]
    measured = [*labeller.shown, "valid_loss"] if labeller.metric else labeller.shown
    if objectives[0] not in measured:
        raise NasrepoError(
            f"The first objective must be one that {protocol} measures "
            f"({', '.join(measured)}), not {objectives[0]}."
        )
    return make_plan(store, request, labeller.space, [protocol], objectives)
