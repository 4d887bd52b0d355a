"""The oracles that really evaluate, and the sizes that need no evaluation."""

import os

from repo_core.errors import NasrepoError, quote
from repo_core.metrics import read_duration
from repo_core.plans import Plan
from repo_core.protocols import Protocol
from repo_core.repository import Repository
from repo_core.spaces import Space
from search_driver.command import Command
from search_driver.jobs import Evaluate
from search_driver.planning import Request
from search_driver.pool import Measure
from search_driver.protocol_choice import stated_plan


def open_oracle(
    repository: Repository,
    oracle: str,
    request: Request,
    timeout: str | float | None,
    data_dir: str | os.PathLike[str] | None,
) -> tuple[Plan, Protocol, Evaluate]:
    kind, _, rest = oracle.partition(":")
    if kind == "command":
        plan, protocol = stated_plan(repository, request)
        facts = {
            "space": plan.space,
            "task": protocol.task,
            "epochs": protocol.epochs,
            "recipe": protocol.recipe,
        }
        return plan, protocol, Command.of(rest, facts, read_duration(timeout))
    raise NasrepoError(
        f"{quote(oracle)} is not an oracle. Write dataset:NAME, train, supernet:FILE or command:CMD."
    )


def computed_sizes(space: Space, plan: Plan) -> dict[str, Measure]:
    import numpy as np

    return (
        {"params": space.parameters}
        if space.parameters(next(space.shuffled(np.random.default_rng(0), 1))).any()
        else {}
    )
