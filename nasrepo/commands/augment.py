"""`nasrepo augment`."""

from dataclasses import asdict
from typing import Any

import click

from nasrepo.commands.options import prints_rows, repository


@click.command("augment")
@click.argument("dataset")
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    metavar="K",
    help="For the sample that stands in for too many permutations.  [default: 0]",
)
@prints_rows
def command(dataset: str, seed: int | None) -> Any:
    """Materialize a dataset's permuted encodings in the view augmented_encodings.

    \b
    nasrepo augment demo-sample
    """
    import polars as pl

    return pl.DataFrame([asdict(repository().augment(dataset, seed=seed))])
