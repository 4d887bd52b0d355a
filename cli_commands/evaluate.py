"""`nasrepo evaluate`."""

from typing import Any

import click

from cli_commands.options import MODELS, given, output_option, repository, seed_option
from cli_commands.output import print_rows


@click.command("evaluate")
@click.argument("dataset")
@click.option(
    "--train-size", type=int, metavar="N", multiple=True, required=True, help="Labels; repeatable."
)
@click.option("--model", metavar="M", multiple=True, help=f"{MODELS}; repeatable.")
@click.option("--splits", default=10, show_default=True, help="Random splits.")
@seed_option
@click.option("--score-on", metavar="DATASET", help="Take the true values from this dataset.")
@click.option(
    "--holdout",
    type=click.Choice(["twin-free", "rest", "all"]),
    default="twin-free",
    show_default=True,
    help="Score on the rows with no twin in training, on all other rows, or on every row.",
)
@click.option("--test-size", type=int, metavar="N", help="Score on only N of those rows.")
@click.option("--per-split", is_flag=True, help="Print each split, not the mean and deviation.")
@output_option
def command(dataset: str, output: str, **options: Any) -> None:
    """Measure Kendall's tau, Spearman, N@5 and N@10 over random splits.

    \b
    nasrepo evaluate demo-all --train-size 100 --model giaug-boost --model giaug-forest
    """
    import polars as pl

    rows = repository().evaluate(dataset, **given(options))
    if output == "table":
        for name in [name.removesuffix("_std") for name in rows.columns if name.endswith("_std")]:
            digits = 1 if name.startswith("n_at") else 3
            texts = [
                f"{mean:.{digits}f}" + ("" if std is None else f" ± {std:.{digits}f}")
                for mean, std in rows[name, f"{name}_std"].iter_rows()
            ]
            rows = rows.with_columns(pl.Series(name, texts)).drop(f"{name}_std")
        rows = rows.with_columns(pl.col("fit_seconds", "predict_seconds").round(2))
    print_rows(rows, output)
