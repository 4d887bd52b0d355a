"""`nasrepo predict`."""

from typing import Any

import click

import nasrepo
from nasrepo.commands.options import encoding_option, pairs_option, prints_rows, seed_option
from nasrepo.commands.terminal import progress


@click.command("predict")
@click.argument("model_file")
@click.argument("table_file", required=False)
@click.option(
    "--top", type=int, metavar="K", help="Only the K best; without a table, of the space."
)
@click.option(
    "--sample", type=int, metavar="N", help="With --top: rank N random cells of the space."
)
@click.option("--keep", is_flag=True, help="Print the table's own columns too.")
@seed_option
@pairs_option("--column", "columns", "SOURCE=arch", "The column that names the architectures.")
@encoding_option
@prints_rows
def command(
    model_file: str,
    table_file: str | None,
    top: int | None,
    sample: int | None,
    keep: bool,
    seed: int,
    **options: Any,
) -> Any:
    """Score a table's architectures, in the file's order, or find the best of a space.

    A higher score is better. The uncertainty is the score's standard deviation, and the estimate
    is the score in the metric's own unit.

    \b
    nasrepo predict demo.model candidates.csv --output csv
    nasrepo predict demo.model --top 10
    """
    if top is None and (table_file is None or sample is not None):
        raise click.UsageError("Give a TABLE_FILE to score, or --top K to rank the space.")
    if keep and top is not None:
        raise click.UsageError("--keep goes with a whole table's scores, not with --top.")
    model = nasrepo.load_model(model_file)
    if top is None:
        return model.stream(table_file, keep=keep, progress=progress, **options)
    return model.top(top, table_file, sample=sample, seed=seed, progress=progress, **options)
