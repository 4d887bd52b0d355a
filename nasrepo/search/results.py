"""The result of a search: its steps, its best architecture and its Pareto front."""

from dataclasses import dataclass, field

import polars as pl

from nasrepo.importers.summary import ImportSummary
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.notebook import html_summary
from nasrepo.repo_core.search_plans import Search
from nasrepo.search.pareto import front
from nasrepo.search.pool import excess
from nasrepo.search.problem import Problem


@dataclass(frozen=True)
class SearchResult:
    """A search's steps, and the best architecture that it knows.

    Attributes:
        name: The search's name.
        metric: Its first objective.
        steps: step, spelling, key, value, any further objectives, score, status and failure.
        front: The architectures that no other beats in every objective.
        spelling: The best architecture, or None while there is no result.
        key: Its key.
        value: Its value of `metric`.
        test_value: Its test result, if one is stored. That had no part in the choice.
        test_protocol: The protocol of `test_value`.
        rank: Its rank in the dataset, where the oracle is one.
        out_of: The number of rows in that dataset.
        imported: After `tell`, how the results were read and what was left out or replaced.
    """

    name: str
    metric: str
    steps: pl.DataFrame = field(repr=False)
    front: pl.DataFrame = field(repr=False)
    spelling: str | None = None
    key: str | None = None
    value: float | None = None
    test_value: float | None = None
    test_protocol: str | None = None
    rank: int | None = None
    out_of: int | None = None
    imported: ImportSummary | None = field(default=None, repr=False)

    def _repr_html_(self) -> str:
        counts = self.steps["status"].value_counts(sort=True).rows()
        facts = {
            "steps": ", ".join(f"{count:,} {status}" for status, count in counts) or "none yet",
            "best": self.spelling,
            "key": self.key,
            self.metric: self.value,
            "rank": self.rank and f"{self.rank:,} of {self.out_of:,}",
            f"test result under {self.test_protocol}": self.test_value,
        }
        tables = {"Pareto front": self.front} if len(self.front) > 1 else {}
        return html_summary(
            f"Search {self.name}", facts, tables | {"Latest steps": self.steps[::-1]}
        )


def search_result(problem: Problem, search: Search, steps: pl.DataFrame) -> SearchResult:
    known = steps if problem.dataset else problem.results()[0]
    known = known.select("spelling", "key", "value")
    known = known.filter(excess(problem.limits, known["spelling"].to_list()) == 0)
    points = problem.points(known)
    while over := _over_limits(problem, known, points):
        known = known.filter(~pl.col("spelling").is_in(over))
        points = problem.points(known)
    shown = problem.with_objectives(steps["step", "spelling", "key", "value"])
    shown = shown.hstack(steps["score", "status", "failure"])
    best = problem.with_objectives(known[front(points)])
    if known.is_empty():
        return SearchResult(search.name, problem.metrics[0].name, shown, best)

    spelling, key, value = (best if len(best) else known[int(points[:, 0].argmax())]).row(0)[:3]
    rank = out_of = None
    if problem.dataset:
        out_of = len(problem.dataset.rows)
        rank = 1 + int((problem.dataset.signed_labels > problem.signs[0] * value).sum())
    test = _test_result(problem, key)
    return SearchResult(
        search.name, problem.metrics[0].name, shown, best, spelling, key, value, *test, rank, out_of
    )


def _over_limits(problem: Problem, known: pl.DataFrame, points: Array) -> list[str]:
    """The spellings on the front whose exact size is over a limit."""
    return [each for each in known[front(points)]["spelling"] if not problem.fits(each)]


def show_progress(problem: Problem, steps: pl.DataFrame, done: int, budget: int) -> None:
    values = steps["value"].drop_nulls().to_numpy() * problem.signs[0]
    best = (
        f", best {problem.metrics[0].name} {values.max() * problem.signs[0]:.5g}"
        if len(values)
        else ""
    )
    problem.progress(f"Searching: {done:,} of {budget:,} done{best}", done, budget)


def _test_result(problem: Problem, key: str) -> tuple[float | None, str | None]:
    """A test result and its protocol, which may not be the search's, as in NAS-Bench-201."""
    store, name = problem.store, problem.metrics[0].name
    metric = store.known_metrics().find(name.replace("valid", "test"))
    if metric and metric.name != name:
        for protocol in store.protocols_of_same_task(problem.space, metric, problem.plan.protocols):
            rows = store.metric_values(problem.space, metric, [protocol], keys=[key])
            if len(rows):
                return rows["value"][0], protocol
    return None, None
