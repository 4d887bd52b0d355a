"""`nasrepo evaluate`."""

from typing import Any

import click

from nasrepo.commands.options import (
    MODELS,
    given,
    output_option,
    overwrite_picture_option,
    repository,
    seed_option,
)
from nasrepo.commands.output import print_rows


@click.command("evaluate")
@click.argument("dataset")
@click.option(
    "--train-size",
    type=float,
    metavar="N",
    multiple=True,
    help="A number of labels, or a share of them; repeatable.",
)
@click.option("--model", metavar="M", multiple=True, help=f"{MODELS}; repeatable.")
@click.option("--splits", default=10, show_default=True, help="Random splits.")
@click.option("--split", metavar="FILE", help="Fixed splits in JSON, instead of random ones.")
@seed_option
@click.option(
    "--also", metavar="DATASET", multiple=True, help="Other labels that auto learns from too."
)
@click.option("--score-on", metavar="DATASET", help="Take the true values from this dataset.")
@click.option(
    "--holdout",
    type=click.Choice(["twin-free", "rest", "all"]),
    default="twin-free",
    show_default=True,
    help="Score on the rows with no twin in training, on all other rows, or on every row.",
)
@click.option(
    "--test-size",
    type=float,
    metavar="N",
    help="Score on only N of those rows, or on a share of all.",
)
@click.option("--per-split", is_flag=True, help="Print each split, not the mean and deviation.")
@click.option("--plot", metavar="FILE", help="Draw learning curves and ranks: .png, .pdf or .svg.")
@overwrite_picture_option
@output_option
def command(dataset: str, output: str, **options: Any) -> None:
    """Measure Kendall's tau, Spearman, N@5 and N@10: the mean and deviation over splits.

    Several models get the same splits, and each one's tau is set against the first's with a paired
    95% interval.

    \b
    nasrepo evaluate demo-all --train-size 100 --model auto --model giaug-forest
    """
    import polars as pl

    rows = repository().evaluate(dataset, **given(options))
    if output == "table" and not options["per_split"]:
        rows = pl.DataFrame([_readable(row) for row in rows.iter_rows(named=True)])
    print_rows(rows, output)


def _readable(row: dict[str, Any]) -> dict[str, Any]:
    shown = {name: row[name] for name in ("model", "train_size", "test_size", "splits")}
    for name, digits in (("kendall_tau", 3), ("spearman", 3), ("n_at_5", 0), ("n_at_10", 0)):
        spread = row[f"{name}_std"]
        shown[name] = f"{row[name]:.{digits}f}" + (
            "" if spread is None else f" ± {spread:.{digits}f}"
        )
    if "tau_difference" in row:
        low, high = row["tau_difference_low"], row["tau_difference_high"]
        interval = "" if low is None else f" [{low:+.3f}, {high:+.3f}]"
        shown["tau_difference"] = (
            f"{row['tau_difference']:+.3f}{interval}"
            if low or high or row["tau_difference"]
            else ""
        )
    return shown | {name: round(row[name], 2) for name in ("fit_seconds", "predict_seconds")}
