"""Searches and their proposals in the database. Each method is one transaction."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any
from uuid import uuid4

import polars as pl

from nasrepo.repo_core.db import catalog, tables
from nasrepo.repo_core.db.database import Database, Session, id_list, signature
from nasrepo.repo_core.errors import NasrepoError, NotAllowedError, quote, unknown
from nasrepo.repo_core.metrics import Metric
from nasrepo.repo_core.outcomes import AS_WRITTEN, Outcome
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.queries import metric_values
from nasrepo.repo_core.search_plans import Plan, Search
from nasrepo.repo_core.spaces import Space

STEP = {
    "step": pl.Int64,
    "spelling": pl.String,
    "key": pl.String,
    "value": pl.Float64,
    "score": pl.Float64,
    "status": pl.String,
    "failure": pl.String,
    "worker": pl.String,
    "expires_at": pl.Float64,
}
Offer = tuple[str, str, float | None]
"""A key, its spelling and its score."""

_SEARCHES = """
    SELECT h.id, h.uuid, h.name, h.settings, t.name AS task, p.epochs, p.recipe, l.name AS owner
    FROM nr_search h
    LEFT JOIN nr_protocol p ON p.id = h.protocol_id
    LEFT JOIN nr_task t ON t.id = p.task_id
    LEFT JOIN nr_lab l ON l.id = p.lab_id"""
_SUMMARY = """
    SELECT h.name AS search, sp.name AS space, o.name AS protocol, e.name AS metric,
           count(*) FILTER (WHERE p.status = 'told') AS told,
           count(*) FILTER (WHERE p.status = 'pending') AS pending,
           count(*) FILTER (WHERE p.status = 'failed') AS failed,
           CASE WHEN e.higher_is_better THEN max(p.value) ELSE min(p.value) END AS best
    FROM nr_search h
    JOIN nr_space sp ON sp.id = h.space_id
    JOIN nr_metric e ON e.id = h.metric_id
    LEFT JOIN nr_protocol o ON o.id = h.protocol_id
    LEFT JOIN nr_proposal p ON p.search_id = h.id
    GROUP BY 1, 2, 3, 4, e.higher_is_better ORDER BY 1"""
_PENDING_UNDER_THE_PROTOCOL = """
    SELECT p.key FROM nr_search h
    JOIN nr_search o ON o.protocol_id = h.protocol_id AND o.metric_id = h.metric_id
    JOIN nr_proposal p ON p.search_id = o.id
    WHERE h.id = :id AND p.status = 'pending'"""
_ANSWERED = """
    SELECT 1 FROM nr_search h JOIN nr_result r ON r.protocol_id = h.protocol_id
    WHERE h.id = :id AND r.key = :key AND r.metric_id = h.metric_id
      AND (r.failure IS NULL OR r.value IS NULL)"""

# The pending steps of which a table has reported a failure.
_FAILURES = """
    SELECT p.step, min(r.failure) FROM nr_proposal p CROSS JOIN nr_search h
         CROSS JOIN nr_architecture a CROSS JOIN nr_spelling s CROSS JOIN nr_run r
         CROSS JOIN nr_standing_measurement m
    WHERE p.search_id = :id AND p.status = 'pending' AND h.id = p.search_id AND a.key = p.key
      AND s.architecture_id = a.id AND r.spelling_id = s.id AND r.protocol_id = h.protocol_id
      AND m.run_id = r.id AND m.n_runs = 0
    GROUP BY 1"""

_OUTCOMES = """
    SELECT i.digest, i.source, p.step, p.spelling, r.replicate, r.seed, r.environment,
           e.name AS metric, m.value
    FROM nr_proposal p CROSS JOIN nr_architecture a CROSS JOIN nr_spelling s CROSS JOIN nr_run r
         CROSS JOIN nr_standing_measurement m CROSS JOIN nr_metric e CROSS JOIN nr_import i
    WHERE p.search_id = :id AND a.key = p.key AND s.architecture_id = a.id AND r.spelling_id = s.id
      AND r.environment LIKE :field AND m.run_id = r.id AND e.id = m.metric_id
      AND r.failure IS NULL AND i.id = m.import_id"""

_STAGED = "SELECT search_id, key FROM nr_proposal WHERE key IN (SELECT key FROM staged_cell)"


class Searches:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Search]:
        with self._database.read() as session:
            return _searches(session, "ORDER BY h.name")

    def summary(self) -> pl.DataFrame:
        with self._database.read() as session:
            return session.frame(_SUMMARY)

    def get(self, name: str) -> Search:
        found = {search.name: search for search in self.all()}
        if name.strip() not in found:
            raise unknown("search", name, found)
        return found[name.strip()]

    def open(
        self, name: str, plan: Plan, space: Space, metric: Metric, protocol: Protocol | None
    ) -> Search:
        """Create a search, or take up the one of this name if it is the same."""
        with self._database.write() as session:
            number = session.id_of(
                tables.search,
                name,
                uuid=str(uuid4()),
                space_id=catalog.space_id(session, space),
                metric_id=session.id_of(tables.metric, **asdict(metric)),
                protocol_id=protocol and catalog.protocol_id(session, protocol),
                lab_id=plan.lab and session.id_of(tables.lab, plan.lab),
                settings=json.dumps(asdict(plan)),
                **signature(),
            )
            (search,) = _searches(session, f"WHERE h.id = {number}")
            if differing := search.plan.differences(plan):
                raise NasrepoError(
                    f"The search {quote(name)} already exists, with {', '.join(differing)}. "
                    "Repeat those settings to resume it, or choose another name."
                )
            _require_own(session, search)
            unit, units = plan.accuracy_unit or search.plan.accuracy_unit, search.plan.units
            plan = replace(plan, accuracy_unit=unit, units=units | plan.units)
            search = replace(search, plan=plan)
            update = "UPDATE nr_search SET settings = :settings WHERE id = :id"
            session.execute(update, settings=json.dumps(asdict(search.plan)), id=number)
        return search

    def steps(self, search: Search) -> pl.DataFrame:
        with self._database.read() as session:
            return _steps(session, search)

    def pending_keys(self, search: Search) -> set[str]:
        """The keys that any search under the same protocol is waiting for."""
        with self._database.read() as session:
            return set(session.execute(_PENDING_UNDER_THE_PROTOCOL, id=search.id).scalars())

    def outcomes(self, search: Search) -> list[tuple[int, str, Outcome]]:
        """The step, import and outcome of each answer of its script that stands."""
        with self._database.read() as session:
            rows = session.execute(_OUTCOMES, id=search.id, field=f'%"{AS_WRITTEN}"%').all()
        found: dict[tuple[int, str], list[Any]] = {}
        for row in rows:
            if row.source == f"search {search.name}, step {row.step}":
                found.setdefault((row.step, row.digest), []).append(row)
        return [
            (
                step,
                digest,
                Outcome(
                    run.spelling,
                    {each.metric: each.value for each in (run, *others)},
                    seed=run.seed,
                    environment=json.loads(run.environment),
                    uuid=run.replicate,
                ),
            )
            for (step, digest), (run, *others) in found.items()
        ]

    def extend(self, search: Search, told: pl.DataFrame) -> pl.DataFrame:
        """Store finished steps, unless another process got there first; return all the steps."""
        with self._database.write() as session:
            if _count(session, search) + 1 == told["step"][0]:
                session.append("nr_proposal", told.with_columns(search_id=search.id))
            return _steps(session, search)

    def reclaim(
        self,
        search: Search,
        count: int | None,
        claim: tuple[str | None, float | None],
        is_dead: Callable[[str], bool],
    ) -> pl.DataFrame:
        """Close answered steps, and take over those that have expired or lost their worker."""
        with self._database.write() as session:
            _require_own(session, search)
            _settle(session, search)
            pending = _steps(session, search).filter(status="pending")
            dead = [name for name in pending["worker"].drop_nulls().unique() if is_dead(name)]
            free = pending.filter(
                pl.col("worker").is_in(dead) | (pl.col("expires_at") <= time.time())
            )[:count]
            _update(session, search, free["step"], worker=claim[0], expires_at=claim[1])
        return free

    def claim(
        self,
        search: Search,
        offers: Sequence[Offer],
        claim: tuple[str | None, float | None],
        budget: int | None,
    ) -> tuple[pl.DataFrame, bool]:
        """Store as pending the offers that nobody else has taken, and say if budget is left."""
        with self._database.write() as session:
            steps = _steps(session, search)
            taken = {
                *steps["key"],
                *session.execute(_PENDING_UNDER_THE_PROTOCOL, id=search.id).scalars(),
            }
            free = [
                offer
                for offer in offers
                if offer[0] not in taken
                and not session.execute(_ANSWERED, id=search.id, key=offer[0]).first()
            ][: budget and max(budget - len(steps), 0)]
            rows = new_steps(free, len(steps)).with_columns(
                worker=pl.lit(claim[0], pl.String), expires_at=pl.lit(claim[1], pl.Float64)
            )
            session.append("nr_proposal", rows.with_columns(search_id=search.id))
        return rows, budget is None or len(steps) + len(rows) < budget

    def renew(self, search: Search, worker: str, until: float) -> None:
        with self._database.write() as session:
            session.execute(
                """UPDATE nr_proposal SET expires_at = :until
                   WHERE search_id = :id AND worker = :worker AND status = 'pending'""",
                until=until,
                id=search.id,
                worker=worker,
            )

    def fail(self, search: Search, steps: Sequence[int], cause: str) -> None:
        with self._database.write() as session:
            _require_own(session, search)
            _update(session, search, steps, status="failed", failure=cause, worker=None)

    def offer_again(self, search: Search, steps: Sequence[int]) -> None:
        with self._database.write() as session:
            _require_own(session, search)
            _update(session, search, steps, status="pending", worker=None, expires_at=0)


def new_steps(offers: Sequence[Offer], before: int) -> pl.DataFrame:
    """Pending steps that follow `before` others."""
    rows = [
        (step, spelling, key, None, score, "pending", None, None, None)
        for step, (key, spelling, score) in enumerate(offers, before + 1)
    ]
    return pl.DataFrame(rows, STEP, orient="row")


def settle(session: Session, *, only_staged: bool = False) -> None:
    """Bring all searches in line with the stored results, or only their steps that a write has
    just staged. A search of a dataset keeps the dataset's labels."""
    keys: dict[int, list[str]] = {}
    for number, key in session.execute(_STAGED) if only_staged else ():
        keys.setdefault(number, []).append(key)
    chosen = f"h.id IN ({id_list(keys)})" if only_staged else "true"
    for search in _searches(session, f"WHERE h.protocol_id IS NOT NULL AND {chosen}"):
        _settle(session, search, keys.get(search.id))


def _settle(session: Session, search: Search, keys: Sequence[str] | None = None) -> None:
    """Close what is answered or has failed, and follow corrections and retractions."""
    plan, steps = search.plan, _steps(session, search)
    if keys is not None:
        steps = steps.filter(pl.col("key").is_in(keys))
    space = catalog.stored_spaces(session).get(plan.space)
    metric = catalog.stored_metrics(session).get(plan.objectives[0])
    found = metric_values.read(session, space, metric, plan.protocols, keys=steps["key"].to_list())
    values = dict(found["key", "value"].iter_rows())
    for step, key, stored in steps["step", "key", "value"].iter_rows():
        if (value := values.get(key)) != stored:
            told = {"status": "told", "failure": None, "worker": None, "expires_at": None}
            gone = {"status": "failed", "failure": "its result was retracted"}
            change = ", ".join(f"{name} = :{name}" for name in (gone if value is None else told))
            session.execute(
                f"UPDATE nr_proposal SET value = :value, {change} "
                f"WHERE search_id = {search.id} AND step = {step}",
                value=value,
                **(gone if value is None else told),
            )
    for step, cause in session.execute(_FAILURES, id=search.id).all():
        _update(session, search, [step], status="failed", failure=cause, worker=None)


def _require_own(session: Session, search: Search) -> None:
    """Refuse to change another lab's search, since a server would silently ignore that."""
    if not session.execute("SELECT 1 FROM nr_own_search WHERE id = :id", id=search.id).first():
        raise NotAllowedError(
            f"The search {quote(search.name)} is another lab's. Only that lab or a curator can "
            "change it."
        )


def _update(session: Session, search: Search, steps: Any, **values: Any) -> None:
    """Set columns of these steps, except for steps that already have a result."""
    change = ", ".join(f"{name} = :{name}" for name in values)
    session.execute(
        f"UPDATE nr_proposal SET {change} "
        f"WHERE search_id = {search.id} AND step IN ({id_list(steps)}) AND status <> 'told'",
        **values,
    )


def _searches(session: Session, tail: str) -> list[Search]:
    return [
        Search(number, uuid, name, Plan(**json.loads(settings)), task and Protocol(task, *rest))
        for number, uuid, name, settings, task, *rest in session.execute(f"{_SEARCHES} {tail}")
    ]


def _steps(session: Session, search: Search) -> pl.DataFrame:
    query = f"SELECT {', '.join(STEP)} FROM nr_proposal WHERE search_id = {search.id} ORDER BY step"
    return session.frame(query, STEP)


def _count(session: Session, search: Search) -> int:
    query = f"SELECT count(*) FROM nr_proposal WHERE search_id = {search.id}"
    return session.execute(query).scalar_one()
