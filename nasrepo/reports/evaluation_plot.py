"""Learning curves, and true against predicted rank."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl
from matplotlib import rc_context
from matplotlib.figure import Figure

from nasrepo.predictors.base import unit_ranks
from nasrepo.repo_core.graph_batches import Array
from nasrepo.reports.plot_files import save
from nasrepo.reports.plot_style import STYLE

_COLUMNS = 4


@rc_context(STYLE)
def plot_evaluation(
    summary: pl.DataFrame, examples: Mapping[str, tuple[Array, Array]], title: str, path: Path
) -> None:
    """`examples` has each model's true values and scores on one split."""
    columns = min(max(len(examples), 2), _COLUMNS)
    rows = -(-len(examples) // columns)
    figure = Figure(figsize=(3.2 * columns, 3.8 + 3.2 * rows), layout="constrained")
    grid = figure.add_gridspec(1 + rows, columns, height_ratios=[1.2] + [1] * rows)
    curves, sizes = figure.add_subplot(grid[0, :]), summary["train_size"].unique().sort()
    for number, (model, (truth, scores)) in enumerate(examples.items()):
        own = summary.filter(model=model).sort("train_size")
        spread = own["kendall_tau_se"].fill_null(0)
        style = {"color": f"C{number}", "marker": "os^"[number // 10 % 3], "capsize": 3}
        curves.errorbar(own["train_size"], own["kendall_tau"], spread, label=model, **style)  # type: ignore[arg-type]

        ranks = figure.add_subplot(grid[1 + number // columns, number % columns], aspect="equal")
        ranks.scatter(
            100 * unit_ranks(truth), 100 * unit_ranks(scores), 3, f"C{number}", alpha=0.35, lw=0
        )
        ranks.plot([0, 100], [0, 100], color="0.3", lw=0.6)
        ranks.set(
            xlabel="true percentile", ylabel="predicted percentile", xlim=(0, 100), ylim=(0, 100)
        )
        ranks.set_title(f"{model}, {sizes[-1]:,} labels", fontsize=9)
    curves.set(title=title, xscale="log", xlabel="labels", ylabel="Kendall's tau ± standard error")
    curves.set_xticks(sizes, [f"{size:,}" for size in sizes])
    curves.minorticks_off()
    curves.legend()
    save(figure, path)
