"""`nasrepo predict`."""

from typing import Any

import click

import nasrepo
from cli_commands.options import encoding_option, pairs_option, prints_rows
from cli_commands.terminal import progress


@click.command("predict")
@click.argument("model_file")
@click.argument("table_file")
@pairs_option("--column", "columns", "SOURCE=arch", "The column that names the architectures.")
@encoding_option
@prints_rows
def command(model_file: str, table_file: str, **options: Any) -> Any:
    """Score a table's architectures, in the file's order. Higher is better.

    \b
    nasrepo predict demo.model candidates.csv --output csv
    """
    return nasrepo.load_model(model_file).predict(table_file, progress=progress, **options)
