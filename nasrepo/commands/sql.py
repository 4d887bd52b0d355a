"""`nasrepo sql`."""

import sys
from typing import Any

import click

from nasrepo.commands.options import prints_rows, repository


@click.command("sql")
@click.argument("query")
@prints_rows
def command(query: str) -> Any:
    """Run one read-only query; - reads it from standard input.

    The views are results, curves, labels, lab_labels, leaderboard, lab_agreement, architectures,
    structures, operation_counts, vertices, edges, spellings, aliases, imports, retractions, events,
    writers, datasets, dataset_rows, augmented_encodings and search_steps.

    \b
    nasrepo sql "SELECT task, metric, max(value) FROM results GROUP BY task, metric"
    """
    return repository().sql(sys.stdin.read() if query == "-" else query)
