"""The oracles that really evaluate: a lab's script, the trainer and a supernet."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.metrics import read_duration
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.protocols import Protocol, task_name
from nasrepo.repo_core.search_plans import Plan
from nasrepo.repo_core.store import Store
from nasrepo.search.jobs import Job, Oracle
from nasrepo.search.planning import Request, make_plan
from nasrepo.search.protocol_choice import stated_plan
from nasrepo.search.script_oracle import Command
from nasrepo.trainer import PathLike, open_supernet, open_trainer

if TYPE_CHECKING:
    from nasrepo.trainer.labellers import Labeller


@dataclass(frozen=True)
class Labelling(Oracle):
    labeller: "Labeller"

    def __call__(self, job: Job) -> Outcome:
        return self.labeller(job.spelling, job.seed)

    def forget(self, job: Job) -> None:
        self.labeller.forget(job.spelling, job.seed)

    def accepts(self, spelling: str) -> bool:
        return self.labeller.refusal(spelling) is None


def open_oracle(
    repository: Store,
    oracle: str,
    request: Request,
    timeout: str | float | None,
    data_dir: PathLike | None,
) -> tuple[Plan, Protocol, Oracle]:
    kind, _, rest = oracle.partition(":")
    if oracle != "train" and not (kind in ("command", "supernet") and rest):
        raise NasrepoError(
            f"{quote(oracle)} is not an oracle. "
            "Write dataset:NAME, train, supernet:FILE or command:CMD."
        )
    if not request.labs:
        raise NasrepoError("Each answer is stored as a run. Name its lab with --lab.")
    if kind == "command":
        plan, protocol = stated_plan(repository, request)
        facts = {name: getattr(protocol, name) for name in ("task", "epochs", "recipe")}
        metrics = repository.known_metrics()
        script = Command.of(rest, {"space": plan.space, **facts}, read_duration(timeout), metrics)
        return replace(plan, oracle=kind), protocol, script
    if request.protocol or timeout is not None:
        raise NasrepoError(
            f"The oracle {kind} takes no --protocol or --timeout: its recipe settles both. "
            "Borrow another protocol's labels with --also."
        )
    if kind == "train":
        labeller = _trainer(repository, request, data_dir)
        design = labeller.setup.design
        network = {"shape": list(design.shape), "settings": dict(design.settings)}
    else:
        labeller, network = _supernet(repository, rest, request, data_dir), None
    plan = replace(_labelling_plan(repository, request, labeller), oracle=oracle, network=network)
    return plan, labeller.protocol, Labelling(labeller)


def _trainer(repository: Store, request: Request, data_dir: PathLike | None) -> "Labeller":
    if request.space is None or request.task is None:
        raise NasrepoError("Say what to train, and on what, with --space and --task.")
    return open_trainer(
        repository.space(request.space),
        request.task,
        request.labs[0],
        recipe=request.recipe,
        epochs=request.epochs,
        data_dir=data_dir,
        progress=repository.progress,
    )


def _supernet(
    repository: Store, file: str, request: Request, data_dir: PathLike | None
) -> "Labeller":
    scorer = open_supernet(file, request.labs[0], data_dir=data_dir, progress=repository.progress)
    space, task = scorer.space.name, scorer.protocol.task
    asked = repository.space(request.space or space).name, task_name(request.task or task)
    if asked != (space, task) or request.recipe or request.epochs:
        raise NasrepoError(
            f"{file} is a supernet of {space} on {task}, with its own recipe. "
            "Leave out --space, --task, --recipe and --epochs."
        )
    return scorer


def _labelling_plan(repository: Store, request: Request, labeller: "Labeller") -> Plan:
    protocol = labeller.protocol.name
    if not request.named_metrics and labeller.metric is None:
        raise NasrepoError(
            f"{protocol} trains on all the data, so it has no validation figure to search by. "
            f"Choose another --recipe, or name {labeller.test_metric} with --metric."
        )
    objectives = request.named_metrics or [str(labeller.metric)]
    measured = [*labeller.shown, *["valid_loss"] * bool(labeller.metric)]
    if objectives[0] not in measured:
        raise NasrepoError(
            f"The first objective must be one that {protocol} measures "
            f"({', '.join(measured)}), not {objectives[0]}."
        )
    return make_plan(repository, request, labeller.space, [protocol], objectives)
