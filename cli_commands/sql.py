"""`nasrepo sql`."""

import sys
from typing import Any

import click

from cli_commands.options import prints_rows, repository


@click.command("sql")
@click.argument("query")
@prints_rows
def command(query: str) -> Any:
    """Run one read-only query; - reads it from standard input.

    The views are architectures, vertices, edges, spellings, aliases, results, curves, imports,
    datasets, dataset_rows, augmented_encodings and search_steps.

    \b
    nasrepo sql "SELECT task, metric, max(value) FROM results GROUP BY task, metric"
    """
    return repository().sql(sys.stdin.read() if query == "-" else query)
