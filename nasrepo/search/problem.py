"""A search's plan, loaded with its pool of architectures, its objectives and its models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nasrepo.predictors.base import Predictor
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.identity import BATCH_SIZE, identify
from nasrepo.repo_core.graphs.sampling import leanest_twins
from nasrepo.repo_core.metrics import Metric
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.queries.averaging import mean_per
from nasrepo.repo_core.queries.costs import costs_differ
from nasrepo.repo_core.search_plans import Plan
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.store import Store
from nasrepo.search.pool import MAX_SCORED_WHOLE, Limit, Measure, Pool, excess
from nasrepo.search.sizes import SIZES, Built
from nasrepo.search.strategies.base import Objective, Situation


@dataclass(frozen=True)
class StoredValues:
    """A metric's stored values, as a Measure."""

    rows: pl.DataFrame

    def __call__(self, spellings: Sequence[str]) -> Array:
        asked = pl.DataFrame({"spelling": spellings}, {"spelling": pl.String})
        found = asked.join(self.rows, on="spelling", how="left", maintain_order="left")
        return found["value"].to_numpy()


@dataclass
class Problem:
    store: Store
    plan: Plan
    space: Space
    dataset: Dataset | None = None
    computed: Mapping[str, Measure] = field(default_factory=dict)
    """The sizes that can be worked out for any spelling."""
    fitted: Predictor | None = None
    borrowed: tuple[Predictor, ...] = ()

    def __post_init__(self) -> None:
        known, self.progress = self.store.known_metrics(), self.store.progress
        self.metrics = [known.get(name) for name in self.plan.objectives]
        self.signs = np.array([1 if metric.higher_is_better else -1 for metric in self.metrics])
        self._noted: set[str] = set()
        self._measures = {metric.name: self._measure(metric) for metric in self.metrics[1:]}
        self.limits = [
            Limit(name, self._required(known.get(name)), bound)
            for name, bound in self.plan.limits.items()
        ]
        if self.dataset:
            for metric in self.metrics[1:]:
                self._required(metric)
        self.pool = Pool(self.space, self._table(), self.limits)
        if self.limits and not len(self.pool.draw(1, (), np.random.default_rng(0))):
            raise self._impossible()

    def results(self) -> tuple[pl.DataFrame, set[str]]:
        """The stored labels that a search without a dataset learns from, and all labelled keys."""
        plan, asked = self.plan, (self.space, self.metrics[0], self.plan.protocols)
        rows = everything = self.store.metric_values(*asked)
        if plan.labs or plan.where:
            rows = self.store.metric_values(*asked, labs=plan.labs, where=plan.where)
        if self.pool.table is not None:
            rows = rows.update(self.pool.table, on="key")
        self._measures = {metric.name: self._measure(metric) for metric in self.metrics[1:]}
        return rows, set(everything["key"])

    def labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows, with the dataset's labels as their `value`."""
        assert self.dataset is not None
        by = "spelling" if self.dataset.per == "spelling" else "key"
        labels = self.dataset.rows.filter(pl.col(by).is_in(rows[by].to_list()))
        return rows.with_columns(value=pl.col(by).replace_strict(labels[by], labels["label"]))

    def fits(self, spelling: str) -> bool:
        """Whether a spelling's exact sizes meet the limits. Strategies use estimates of them."""
        built = [limit for limit in self.limits if isinstance(limit.measure, Built)]
        return not excess(built, [spelling])[0]

    def why_none_is_left(self) -> str | None:
        """Why no proposal is left, if a limit that needs stored values may be the cause."""
        stored = [limit.metric for limit in self.limits if isinstance(limit.measure, StoredValues)]
        if not stored or self.dataset:
            return None
        return (
            f"No untried network has a known {' and '.join(stored)} within the limit. That cannot "
            f"be computed for {self.space.name}, and is known only where it was imported"
        )

    def with_objectives(self, rows: pl.DataFrame, *, exact: bool = True) -> pl.DataFrame:
        """Add a column for each further objective to rows that have a `value`."""
        spellings, has_value = rows["spelling"].to_list(), pl.col("value").is_not_null()
        figures = {}
        for name, each in self._measures.items():
            measure = each.exact if exact and isinstance(each, Built) else each
            figures[name] = pl.Series(measure(spellings), dtype=pl.Float64)
        return rows.with_columns(
            pl.when(has_value).then(each.fill_nan(None)).alias(name)
            for name, each in figures.items()
        )

    def points(self, rows: pl.DataFrame) -> Array:
        """The objectives' values, by row and objective, signed so that higher is better."""
        figures = self.with_objectives(rows, exact=False).select("value", *self._measures)
        return figures.to_numpy().reshape(len(rows), len(self.signs)) * self.signs

    def situation(
        self, steps: pl.DataFrame, known: pl.DataFrame, taken: set[str], remaining: int | None
    ) -> Situation:
        # In a dataset, only sizes are known before they are paid for.
        objectives = [
            Objective(metric, None if self.dataset and metric.name not in SIZES else measure)
            for metric, measure in zip(self.metrics, [None, *self._measures.values()], strict=True)
        ]
        return Situation(
            self.pool,
            objectives,
            known["spelling"].to_list(),
            self.points(known),
            steps.filter(status="pending")["spelling"].to_list(),
            taken | set(steps["key"]),
            remaining,
            self.plan.model,
            self.fitted,
            self.borrowed,
            self.progress,
        )

    def _measure(self, metric: Metric) -> Measure:
        """Where a metric's values come from. Costs may come from any protocol of the task."""
        if metric.name in self.computed and not self.dataset:
            return self.computed[metric.name]
        protocols = self.plan.protocols
        if metric.is_cost and metric.name != "train_time":
            of_task = self.store.protocols_of_same_task(self.space, metric, protocols)
            protocols = [name for name in of_task if name in protocols] or of_task
        rows = self.store.metric_values(self.space, metric, protocols, pooled=False)
        if metric.is_cost and self.plan.lab and len(rows):
            rows = self._with_own_costs(metric, protocols, rows)
        if not metric.is_cost:
            rows = rows.update(mean_per(rows["key", "value"], "key"), on="key")
        return (
            StoredValues(rows) if len(rows) else self.computed.get(metric.name, StoredValues(rows))
        )

    def _with_own_costs(
        self, metric: Metric, protocols: Sequence[str], rows: pl.DataFrame
    ) -> pl.DataFrame:
        """Labs count and time in their own ways, so the searching lab's values come first."""
        labs = [str(self.plan.lab)]
        own = self.store.metric_values(self.space, metric, protocols, labs=labs, pooled=False)
        both = rows.join(own, on="spelling")
        differing = both.filter(costs_differ(metric, pl.col("value"), pl.col("value_right")))
        if len(differing) and metric.name not in self._noted:
            self._noted.add(metric.name)
            note(
                f"Other labs state another {metric.name} for {len(differing):,} spellings. The "
                f"search goes by those of {self.plan.lab}."
            )
        return rows.update(own, on="spelling")

    def _required(self, metric: Metric) -> Measure:
        measure = self._measure(metric)
        if isinstance(measure, StoredValues) and measure.rows.is_empty():
            raise NasrepoError(
                f"{metric.name} cannot be computed for {self.space.name}, and no result for the "
                f"task of {self.plan.protocols[0]} has it. Import that metric first."
            )
        return measure

    def _table(self) -> pl.DataFrame | None:
        """The cheapest twin of each allowed architecture; None if they are too many to list."""
        rows = self._spellings()
        if rows is None:
            return None
        rows = rows.filter(excess(self.limits, rows["spelling"].to_list()) == 0)
        costs = [
            (self._measures[metric.name], -sign)
            for metric, sign in zip(self.metrics[1:], self.signs[1:], strict=True)
            if metric.is_cost
        ] + [(limit.measure, 1) for limit in self.limits]
        for measure, sign in costs[:1]:
            cost = pl.Series(sign * measure(rows["spelling"].to_list())).fill_nan(np.inf)
            rows = rows.with_columns(cost=cost).filter(pl.col("cost") == pl.min("cost").over("key"))
        return leanest_twins(self.space, rows["key", "spelling"])

    def _spellings(self) -> pl.DataFrame | None:
        measures = [*self._measures.values(), *(limit.measure for limit in self.limits)]
        if self.dataset:
            rows = self.dataset.rows["key", "spelling"]
            if self.dataset.per == "spelling" or self.dataset.metric.is_cost:
                return rows
            # Its label holds for every twin, and another may cost less.
            twins = [each.rows[rows.columns] for each in measures if isinstance(each, StoredValues)]
            return pl.concat([rows, *twins]).unique().join(rows, on="key", how="semi")
        for limit in self.limits:
            if isinstance(limit.measure, StoredValues):
                return limit.measure.rows["key", "spelling"]
        if (self.space.n_architectures or np.inf) > MAX_SCORED_WHOLE:
            return None
        batches = self.space.shuffled(np.random.default_rng(0), BATCH_SIZE)
        cells = identify(self.space, [spelling for batch in batches for spelling in batch])
        return pl.DataFrame({"key": cells.keys, "spelling": cells.spellings})

    def _impossible(self) -> NasrepoError:
        listed = self._spellings()
        if listed is None:
            spellings = next(self.space.shuffled(np.random.default_rng(0), 1000))
        else:
            spellings = listed["spelling"].to_list()
        among = "of a sample " if listed is None else ""
        least = [np.fmin.reduce(each.measure(spellings)) for each in self.limits]
        figures = "; ".join(
            f"{limit.metric} at most {limit.bound:g}, where the least "
            f"{among}is {'unmeasured' if np.isnan(low) else f'{low:g}'}"
            for limit, low in zip(self.limits, least, strict=True)
        )
        return NasrepoError(f"No architecture was found that meets the limits ({figures}).")
