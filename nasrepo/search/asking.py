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
"""Which process has a proposal, and until when."""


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
    """Up to `count` steps, now pending: abandoned ones first, then new ones.

    If `staged`, a strategy that works in stages gives a whole one, unless the asker is `busy`.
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
    # The strategy thinks without the lock. What another asker took meanwhile is pending, which
    # is just what the strategy's later proposals assume.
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
    """Containers may share a host name, and a process number is used again."""
    try:
        namespace = os.stat("/proc/self/ns/pid").st_ino  # noqa: PTH116
    except OSError:
        namespace = 0
    # Every lab on a server can read this name.
    machine = sha256(f"{socket.gethostname()}/{namespace}".encode()).hexdigest()[:16]
    return f"{machine} {pid} {psutil.Process(pid).create_time():.0f}"


def _is_dead(worker: str) -> bool:
    """Known at once for a process on this machine. Elsewhere its lease must run out."""
    machine, pid, started = worker.rsplit(" ", 2)
    if machine != this_process().rsplit(" ", 2)[0]:
        return False
    try:
        process = psutil.Process(int(pid))
        is_another = abs(process.create_time() - int(started)) > 5
        return is_another or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
