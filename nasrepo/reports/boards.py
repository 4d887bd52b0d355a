"""One metric under one protocol: its leaders, and how it varies with cost and structure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.metrics import Metric
from nasrepo.repo_core.queries import labels
from nasrepo.repo_core.queries.averaging import mean_per
from nasrepo.repo_core.queries.costs import own_first
from nasrepo.repo_core.queries.selection import Scope
from nasrepo.repo_core.queries.survey import Series
from nasrepo.repo_core.wording import counted
from nasrepo.reports.cell_picture import picture
from nasrepo.reports.charts import Axis, Chart
from nasrepo.reports.colours import ACCENT, CONTRAST, operation_colour
from nasrepo.reports.drawing import as_svg
from nasrepo.reports.number_text import figure

LEADERS = 20
_BINS = 48
_MAX_LINES, _MAX_MARKERS = 10, 60
_MAX_ARCS_DRAWN = 80


@dataclass(frozen=True)
class Board:
    series: list[Series]
    """One for each lab."""
    cost: Metric
    costs: list[Series]
    """Those that may say what its networks cost, the most fitting first."""

    @property
    def first(self) -> Series:
        return self.series[0]

    @property
    def size(self) -> int:
        return pl.concat(each.architectures["architecture_id"] for each in self.series).n_unique()

    @cached_property
    def rows(self) -> pl.DataFrame:
        """A row for each architecture, the best first: its label, spread, depth and cost."""
        return self._labels.with_columns(cost=self._prices[0])

    @cached_property
    def _labels(self) -> pl.DataFrame:
        stored, metric = self.first.stored, self.first.metric
        values = pl.concat(each.runs for each in self.series)
        values = values.with_columns(stored.at(values)["key", "spelling"])
        spread = values.group_by("key").agg(spread=pl.std("value"))
        spellings = labels.per_spelling(values.select(*labels.COLUMNS))
        rows = labels.per_architecture(Scope(stored.space, metric, pl.DataFrame()), spellings)
        rows = rows.with_columns(stored.at(rows)["depth"]).join(spread, on="key")
        return rows.sort("value", "key", descending=[metric.higher_is_better, False])

    @cached_property
    def _prices(self) -> tuple[pl.Series, str]:
        """Each label's cost, and a phrase that names where the costs come from.

        All come from one protocol, since protocols build networks of different sizes.
        """
        rows, offers = self._labels.select("spelling_id"), []
        labs = {each.lab for each in self.series}  # their own costs come before other labs'
        for protocol in dict.fromkeys(each.protocol for each in self.costs):
            series = [each for each in self.costs if each.protocol == protocol]
            figures = pl.concat(s.spellings.with_columns(is_own=s.lab in labs) for s in series)
            stated = mean_per(own_first(figures)["spelling_id", "value"], "spelling_id")
            stated = rows.join(stated, on="spelling_id", how="left", maintain_order="left")
            offers.append((stated["value"], f"as stated under {protocol}"))
        for offer in offers:
            if offer[0].count() >= len(rows) / 2:
                return offer
        if self.cost.name == "params":
            computed = self.first.stored.parameters(rows).replace(0, None)
            offers.append((computed, "computed for the space's standard network"))
        nothing = pl.Series([None] * len(rows), dtype=pl.Float64), ""
        return max(offers, key=lambda offer: offer[0].count(), default=nothing)

    def leaders(self) -> Iterator[dict[str, Any]]:
        best = self.rows.head(LEADERS)
        rank = pl.col("value").rank("min", descending=self.first.metric.higher_is_better)
        for row in best.with_columns(rank=rank).iter_rows(named=True):
            yield row | {"drawing": self._drawing(row["spelling"])}

    def charts(self) -> list[Chart]:
        found = (self._distribution(), self._against_cost(), self._operations(), self._depth())
        return [each for each in found if each]

    def _drawing(self, spelling: str) -> Markup | str:
        if len(self.first.space.diagram(spelling).edges) > _MAX_ARCS_DRAWN:
            return "too large to draw here"
        return as_svg(picture(self.first.space, spelling, compact=True), spelling)

    def _axis(self, values: Any) -> Axis:
        return Axis.around(values, self.first.metric.name, self.first.metric)

    @cached_property
    def _bulk(self) -> tuple[pl.DataFrame, str]:
        """The rows to plot, without a long tail of poor networks; and a caption that says so."""
        values, metric = self.rows["value"].to_numpy(), self.first.metric
        distance = abs(values - values[0])
        reach = 2 * np.quantile(distance, 0.85)
        if len(values) < 50 or not reach or distance[-1] <= reach:
            return self.rows, ""
        kept = self.rows.filter(distance <= reach)
        left, edge = len(values) - len(kept), figure(kept["value"][-1], metric)
        return kept, f" {left:,} worse than {edge} {'is' if left == 1 else 'are'} not shown."

    def _distribution(self) -> Chart:
        (rows, tail), metric = self._bulk, self.first.metric
        axis = self._axis(rows["value"])
        edges = (np.geomspace if axis.log else np.linspace)(
            axis.low, axis.high, int(np.clip(2 * len(rows) ** 0.5, 8, _BINS)) + 1
        )
        heights = np.histogram(rows["value"].to_numpy(), edges)[0]
        median = figure(float(np.median(self.rows["value"].to_numpy())), metric)
        note = f"Median {median}, best {figure(rows['value'][0], metric)}.{tail}"
        counts = Axis("architectures", 0, 1.05 * heights.max(), whole=True)
        chart = Chart("Distribution", axis, counts, note)
        titles = [
            f"{height:,} from {figure(low, metric)} to {figure(high, metric)}"
            for height, low, high in zip(heights, edges, edges[1:], strict=False)
        ]
        chart.bars(edges, heights, titles)
        return chart

    def _against_cost(self) -> Chart | None:
        (bulk, tail), metric = self._bulk, self.first.metric
        rows = bulk.drop_nulls("cost")
        if rows.is_empty() or metric == self.cost:
            return None
        cost = Axis.around(rows["cost"], self.cost.name, self.cost)
        note = f"With {self.cost.name} {self._prices[1]}.{tail}"
        chart = Chart(
            f"{metric.name} against {self.cost.name}", cost, self._axis(rows["value"]), note
        )
        chart.cloud(rows["cost"], rows["value"])
        cheapest = pl.col("cost").cum_min()
        front = rows.filter(cheapest.is_first_distinct())
        front = front.gather_every(-(-len(front) // _MAX_MARKERS)).reverse()
        titles = [
            f"{key[:8]}: {figure(value, metric)} at {figure(price, self.cost)}"
            for key, value, price in front["key", "value", "cost"].iter_rows()
        ]
        across, up = [*front["cost"], cost.high], [*front["value"], front["value"][-1]]
        chart.line(across, up, CONTRAST, "Pareto front", titles, steps=True)
        return chart

    def _operations(self) -> Chart | None:
        counts = self.first.stored.operation_counts(self.rows)
        used = sorted(counts.columns, key=lambda name: -counts[name].sum())[:_MAX_LINES]
        lines = {name: self._by(counts[name]) for name in counts.columns if name in used}
        lines = {name: line for name, line in lines.items() if len(line) > 1}
        if not lines:
            return None
        whole = pl.concat(lines.values())
        chart = Chart(
            "Operation effects",
            Axis.around(whole["by"], "uses of the operation", whole=True),
            self._axis(whole["median"]),
            "The median of the architectures with so many live copies of an operation.",
        )
        for name, line in lines.items():
            colour, titles = operation_colour(self.first.space, name), self._titles(line, name)
            chart.line(line["by"], line["median"], colour, name, titles)
        return chart

    def _depth(self) -> Chart | None:
        line = self._by(self.rows["depth"].replace(0, None))
        if len(line) < 2:
            return None
        chart = Chart(
            "Depth",
            Axis.around(line["by"], "arcs on the longest path", whole=True),
            self._axis(line["low", "high"].to_numpy()),
            "The median at each depth. The band holds the middle half.",
        )
        chart.band(line["by"], line["low"], line["high"], ACCENT)
        chart.line(line["by"], line["median"], ACCENT, titles=self._titles(line, "depth"))
        return chart

    def _by(self, column: pl.Series) -> pl.DataFrame:
        """The labels' quartiles for each value of a column that is not too rare."""
        value = pl.col("value")
        groups = self.rows.select(value, by=column).drop_nulls().group_by("by")
        quartiles = groups.agg(
            size=pl.len(),
            low=value.quantile(0.25, "linear"),
            median=value.median(),
            high=value.quantile(0.75, "linear"),
        )
        return quartiles.filter(pl.col("size") >= min(10, len(self.rows) // 10)).sort("by")

    def _titles(self, line: pl.DataFrame, name: str) -> list[str]:
        return [
            f"{name} {by}: {figure(median, self.first.metric)}, {counted(size, 'architecture')}"
            for by, median, size in line["by", "median", "size"].iter_rows()
        ]


def boards(everything: Sequence[Series], metric: str | None, cost: Metric) -> list[Board]:
    """The leaderboards of one metric or of all but costs, the largest and longest trained first."""
    groups = defaultdict(list)
    for each in everything:
        if each.metric.name == metric or (metric is None and not each.metric.is_cost):
            groups[each.stored, each.protocol, each.metric].append(each)
    found = [Board(own, cost, _costs(everything, own[0], cost)) for own in groups.values()]
    if cost.name != "params" and not any(each.costs for each in found):
        raise NasrepoError(f"None of these results has {cost.name} to be plotted against.")
    return sorted(
        found,
        key=lambda board: (
            -board.size,
            -(board.first.epochs or 0),
            board.first.protocol,
            board.first.metric.name,
        ),
    )


def _costs(everything: Sequence[Series], ranked: Series, cost: Metric) -> list[Series]:
    """The series that may supply costs: those of the task, or for times only of the protocol."""
    same = [
        s for s in everything if (s.stored, s.task, s.metric) == (ranked.stored, ranked.task, cost)
    ]
    own = [each for each in same if each.protocol == ranked.protocol]
    return own if cost.name == "train_time" else own + [each for each in same if each not in own]
