"""Handing out proposals, to any number of processes at once."""

import os
import socket
from collections.abc import Callable
from hashlib import sha256
from itertools import islice

import numpy as np
import polars as pl
import psutil

from nasrepo.repo_core.search_plans import Search
from nasrepo.search.problem import Problem
from nasrepo.search.strategies import proposals
from nasrepo.search.strategy_registry import find_strategy

Claim = tuple[str | None, float | None]
"""The process that holds a proposal, and the time at which its claim expires."""


def ask(
    problem: Problem,
    search: Search,
    count: int,
    budget: int | None,
    claim: Claim,
    *,
    staged: bool = False,
    busy: bool = False,
    accepts: Callable[[str], bool] = lambda _: True,
) -> pl.DataFrame:
    """Mark up to `count` steps as pending and return them: abandoned ones first, then new ones.

    If `staged`, a strategy that works in stages gives a whole stage at once, or nothing while the
    asker is still `busy` with the last.
    """
    searches = problem.store.searches
    given = searches.reclaim(search, count, claim, _is_dead)
    steps = searches.steps(search)
    remaining = None if budget is None else budget - len(steps)
    if len(given) == count or (remaining is not None and remaining <= 0):
        return given

    known, labelled = problem.results()
    known = known.join(steps["key", "step"], on="key", how="left").sort("step", "key")
    situation = problem.situation(steps, known, labelled | searches.pending_keys(search), remaining)
    strategy = find_strategy(problem.plan.strategy)
    if staged and (stage := strategy.stage(situation)):
        if busy or len(given):
            return given
        count = stage
    # The strategy runs without the write lock. A proposal that another asker took meanwhile is
    # pending, just as the strategy's later proposals assume.
    offers = proposals(strategy, situation, np.random.default_rng([problem.plan.seed, len(steps)]))
    offers = (each for each in offers if problem.fits(each.spelling) and accepts(each.spelling))
    while batch := list(islice(offers, min(count - len(given), remaining or count))):
        new, has_budget = searches.claim(search, batch, claim, budget)
        given = pl.concat([given, new])
        if not has_budget:
            break
    return given


def this_process() -> str:
    return _name(os.getpid())


def _name(pid: int) -> str:
    """A name that is unique although containers share host names and process ids are reused."""
    try:
        namespace = os.stat("/proc/self/ns/pid").st_ino  # noqa: PTH116
    except OSError:
        namespace = 0
    # Every lab on a server can read this name.
    machine = sha256(f"{socket.gethostname()}/{namespace}".encode()).hexdigest()[:16]
    return f"{machine} {pid} {psutil.Process(pid).create_time():.0f}"


def _is_dead(worker: str) -> bool:
    """Whether a process on this machine has ended. For others, only their lease can tell."""
    machine, pid, started = worker.rsplit(" ", 2)
    if machine != this_process().rsplit(" ", 2)[0]:
        return False
    try:
        process = psutil.Process(int(pid))
        is_another = abs(process.create_time() - int(started)) > 5
        return is_another or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
