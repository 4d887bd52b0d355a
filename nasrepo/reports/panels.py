"""The report's charts of labs, predictors and searches."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from nasrepo.predictors.base import unit_ranks
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.metrics import Metric
from nasrepo.repo_core.wording import counted
from nasrepo.reports.audit.agreement import Pair
from nasrepo.reports.charts import Axis, Chart
from nasrepo.reports.colours import ACCENT, CONTRAST, series_colour
from nasrepo.reports.number_text import difference, figure


def agreement(pair: Pair) -> Chart:
    series, other, rows = pair.series, pair.other, pair.rows
    both = rows["value", "expected"].to_numpy()
    ranks = "" if pair.spearman is None else f"Spearman {pair.spearman:.3f}, "
    chart = Chart(
        f"{series.lab} against {other.lab}",
        Axis.around(both, other.protocol, series.metric),
        Axis.around(both, series.protocol, series.metric),
        f"{series.metric.name}: {ranks}offset {difference(pair.offset, series.metric)} over "
        f"{counted(len(rows), pair.per)}.",
        width=340,
        height=290,
    )
    chart.cloud(rows["expected"], rows["value"])
    chart.diagonal()
    return chart


def predictor_quality(
    name: str, summary: pl.DataFrame, examples: Mapping[str, tuple[Array, Array]]
) -> list[Chart]:
    """From `evaluate`'s rows, and each model's true values and scores on one split."""
    sizes = sorted(set(summary["train_size"]))
    spread = pl.col("kendall_tau_std").fill_null(0)
    summary = summary.with_columns(
        low=pl.col("kendall_tau") - spread, high=pl.col("kendall_tau") + spread
    )
    least = min(float(summary["low"].to_numpy().min()), 0)
    curves = Chart(
        name,
        Axis("labels to learn from", sizes[0] / 1.2, sizes[-1] * 1.2, log=True, marks=sizes),
        Axis("Kendall's tau", least, 1),
        f"The mean and deviation of {summary['splits'][0]} splits, scored on architectures with "
        "no twin in training.",
    )
    for number, own in enumerate(summary.sort("train_size").partition_by("model")):
        titles = [
            f"{size:,} labels: tau {tau:.3f}, Spearman {rho:.3f}"
            for size, tau, rho in own["train_size", "kendall_tau", "spearman"].iter_rows()
        ]
        colour = series_colour(number)
        curves.band(own["train_size"], own["low"], own["high"], colour)
        curves.line(own["train_size"], own["kendall_tau"], colour, own["model"][0], titles)

    best = summary.filter(train_size=sizes[-1]).sort("kendall_tau").row(-1, named=True)
    truth, scores = examples[best["model"]]
    ranks = Chart(
        f"{best['model']} from {sizes[-1]:,} labels",
        Axis("true percentile", -2, 102),
        Axis("predicted percentile", -2, 102),
        f"Kendall's tau {best['kendall_tau']:.3f}, Spearman {best['spearman']:.3f}. The dots are "
        f"one split's {len(truth):,} unseen networks.",
    )
    ranks.cloud(100 * unit_ranks(truth), 100 * unit_ranks(scores))
    ranks.diagonal()
    return [curves, ranks]


def search_progress(steps: pl.DataFrame, metric: Metric) -> Chart | None:
    """From one search's rows of `search_steps`, in order."""
    told = steps.drop_nulls("value")
    if told.is_empty():
        return None
    records = told.filter(pl.col("best").is_first_distinct())
    found = records.row(-1, named=True)
    values = np.sort(told["value"].to_numpy())[:: -1 if metric.higher_is_better else 1]
    note = f"Best {figure(found['best'], metric)}, at step {found['step']:,} of {len(steps):,}."
    for status in ("pending", "failed"):
        if count := (steps["status"] == status).sum():
            note += f" {count:,} {status}."
    # The poorest queries would squeeze the part where the search makes its progress.
    shown = values[: max(int(0.8 * len(values)), 20)]
    if len(shown) < len(values):
        note += " The worst fifth is not shown."
    chart = Chart(
        found["search"],
        Axis.around(steps["step"], "step", whole=True),
        Axis.around(shown, metric.name, metric),
        note,
    )
    chart.cloud(told["step"], told["value"], ACCENT)
    line = pl.concat([records, told.tail(1)])
    line = line.filter(pl.col("best").is_between(chart.y.low, chart.y.high))
    titles = [
        f"step {step:,}, {key[:8]}: {figure(best, metric)}"
        for step, key, best in line["step", "key", "best"].head(-1).iter_rows()
    ]
    chart.line(line["step"], line["best"], CONTRAST, "best so far", titles, steps=True)
    return chart
