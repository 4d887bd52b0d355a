"""`nasrepo fit`."""

from typing import Any

import click

from nasrepo.commands.options import given, model_option, prints_rows, repository, seed_option


@click.command("fit")
@click.argument("dataset")
@click.option("--out", metavar="MODEL_FILE", required=True, help="Where to save the model.")
@model_option
@click.option(
    "--also", metavar="DATASET", multiple=True, help="Learn from these labels too; repeatable."
)
@seed_option
@prints_rows
def command(dataset: str, **options: Any) -> Any:
    """Fit a predictor to a dataset. GIAug's models augment it first, if need be.

    \b
    nasrepo fit demo-sample --out auto.model
    nasrepo fit demo-sample --model pinat:loss=mse --out pinat.model
    """
    import polars as pl

    model = repository().fit(dataset, **given(options))
    row = {"model": model.name, "dataset": model.dataset, "labels": model.n_labels}
    return pl.DataFrame(
        [{**row, "space": model.space, "metric": model.metric, "file": options["out"]}]
    )
