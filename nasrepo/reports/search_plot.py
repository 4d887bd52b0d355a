"""A search's progress and front, and the regrets of several strategies."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.figure import Figure

from nasrepo.repo_core.metrics import Metric
from nasrepo.reports.plot_files import save
from nasrepo.reports.plot_style import STYLE

_MANY, _CUT = 20, 0.15


@rc_context(STYLE)
def plot_search(
    name: str,
    steps: pl.DataFrame,
    front: pl.DataFrame,
    metrics: Sequence[Metric],
    optimum: float | None,
    path: Path,
) -> None:
    figure = Figure(figsize=(5.5 * len(metrics) + 1, 4.2), layout="constrained")
    progress, *panels = figure.subplots(1, len(metrics), squeeze=False)[0]
    told, first = steps.drop_nulls("value"), metrics[0]
    best = told["value"].cum_max() if first.higher_is_better else told["value"].cum_min()
    progress.scatter(told["step"], told["value"], 12, "0.6", lw=0, label="queries")
    progress.step(told["step"], best, where="post", label="best so far")
    if optimum is not None:
        progress.axhline(optimum, color="C1", ls="--", lw=1, label="the dataset's best")
    progress.set(title=name, xlabel="queries", ylabel=_label(first))
    progress.legend()
    if len(told) >= _MANY:  # a few very poor queries would flatten all others
        edge = told["value"].quantile(_CUT if first.higher_is_better else 1 - _CUT)
        shown = np.array([edge, best[-1] if optimum is None else optimum])
        if margin := np.ptp(shown) / 10:
            progress.set_ylim(shown.min() - margin, shown.max() + margin)
    for panel, metric in zip(panels, metrics[1:], strict=True):
        ordered = front.sort(metric.name)
        panel.scatter(told[metric.name], told["value"], 12, "0.6", lw=0, label="queries")
        line = "-" if len(metrics) == 2 else ""
        panel.plot(ordered[metric.name], ordered["value"], f"o{line}", ms=4, label="Pareto front")
        panel.set(xlabel=_label(metric), ylabel=_label(first))
        panel.legend()
    save(figure, path)


@rc_context(STYLE)
def plot_regrets(name: str, means: pl.DataFrame, metrics: Sequence[Metric], path: Path) -> None:
    figure = Figure(figsize=(6.5, 4.2), layout="constrained")
    axes = figure.add_subplot()
    for (strategy,), rows in means.group_by("strategy", maintain_order=True):
        regret, error = rows["regret"], rows["best_se"].fill_null(0)
        axes.plot(rows["queries"], regret, label=strategy)
        axes.fill_between(rows["queries"], regret - error, regret + error, alpha=0.2, lw=0)
    gaps = means.filter(pl.col("regret") > 1e-12)["regret"]
    # Logarithmic, but for a linear foot on which a regret of zero can stand.
    axes.set_yscale("symlog", linthresh=gaps.min() or 1, linscale=0.3)
    measure = _label(metrics[0]) if len(metrics) == 1 else "share of the hypervolume"
    axes.set(title=name, xlabel="queries", ylabel=f"mean regret: {measure}", ylim=(0, None))
    axes.legend()
    save(figure, path)


def _label(metric: Metric) -> str:
    return f"{metric.name} ({metric.unit})"
