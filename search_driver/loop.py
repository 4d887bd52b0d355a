"""Propose, query and store, until the budget is spent."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from predictors import parse
from repo_core.errors import NasrepoError, quote, require_at_least, unknown
from repo_core.progress import note
from repo_core.protocols import checked_name
from repo_core.repository import Repository
from search_driver.oracles import open_oracle
from search_driver.strategies import STRATEGIES, Situation


@dataclass(frozen=True)
class SearchResult:
    """The best architecture that a search queried, and all its queries."""

    name: str
    spelling: str
    key: str
    metric: str
    value: float
    rank: int
    out_of: int
    steps: pl.DataFrame = field(repr=False)
    """step, spelling, key, value, and the predictor's score where one chose the step."""


def run_search(
    repository: Repository,
    name: str,
    *,
    oracle: str,
    budget: int,
    space: str | None,
    strategy: str,
    model: str,
    seed: int,
) -> SearchResult:
    """Each batch depends only on the seed and the stored steps, so a repeat resumes the search."""
    name = checked_name("search", name)
    require_at_least(1, budget=budget)
    require_at_least(0, seed=seed)
    if strategy not in STRATEGIES:
        raise unknown("strategy", strategy, STRATEGIES)
    parse(model)  # fail before a query is spent
    source = open_oracle(repository, oracle)
    dataset, searched = source.dataset, source.dataset.search_space
    if space is not None and repository.known_spaces().get(space).name != searched.name:
        raise NasrepoError(f"The dataset {quote(dataset.name)} holds {dataset.space}, not {space}.")

    settings = {"oracle": oracle, "strategy": strategy, "model": model, "seed": seed}
    steps, candidates = repository.search_steps(name, settings), source.candidates()
    if len(steps):
        note(f"The search {quote(name)} has made {len(steps):,} queries already; they are kept.")
    if budget > len(candidates):
        note(f"The dataset has only {len(candidates):,} architectures, so the search ends there.")
    while (remaining := min(budget, len(candidates)) - len(steps)) > 0:
        situation = Situation(
            searched,
            candidates.join(steps, on="key", how="anti", maintain_order="left"),
            steps["spelling"].to_list(),
            source.sign * steps["value"].to_numpy(),
            remaining,
            model,
            dataset.metric.is_cost,
        )
        rng = np.random.default_rng([seed, len(steps)])
        proposals = STRATEGIES[strategy](situation, rng, repository.progress)
        told = source.answer(proposals).with_row_index("step", offset=len(steps) + 1)
        steps = repository.tell(name, searched, settings, told)

    best = steps.row(int((source.sign * steps["value"].to_numpy()).argmax()), named=True)
    return SearchResult(
        name,
        best["spelling"],
        best["key"],
        dataset.metric.name,
        best["value"],
        source.rank(best["value"]),
        len(dataset.rows),
        steps,
    )
