"""`nasrepo export`."""

from typing import Any

import click

from nasrepo.commands.options import given, repository, selection_options
from nasrepo.commands.terminal import say


@click.command("export")
@click.argument("out", metavar="FILE")
@click.option("--query", metavar="SQL", help="Export this query's rows.")
@click.option("--dataset", metavar="NAME", help="Export this dataset.")
@selection_options
@click.option("--format", metavar="F", help="If the file's name does not tell it.")
@click.option("--bundle", is_flag=True, help="One checksummed file for `nasrepo pull`.")
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
def command(out: str, **options: Any) -> None:
    """Write the selected results (by default, all), a query or a dataset to a file.

    Rows go to csv, tsv, json, jsonl, parquet or xlsx; results so written import again. Their
    architectures go to txt (spellings), official, genotypes (.py) or graphml. Add .gz to pack.
    A bundle has curves, provenance and retractions too, for another repository to pull.

    \b
    nasrepo export results.parquet --lab mylab
    nasrepo export best.graphml --metric valid_accuracy --where "value > 0.91"
    nasrepo export --bundle mylab.bundle --lab mylab
    """
    say(f"Exported {repository().export(out, **given(options)):,} to {out}.")
