"""`nasrepo pull`."""

import sys
from typing import Any

import click

from nasrepo.commands.options import output_option, repository
from nasrepo.commands.output import print_rows
from nasrepo.commands.terminal import say


@click.command("pull")
@click.argument("source")
@click.option("--lab", metavar="L", multiple=True, help="Only these labs' results.")
@click.option(
    "--skip",
    metavar="NAME",
    multiple=True,
    help="Leave out an import, dataset, space, metric or protocol, with what depends on it.",
)
@click.option(
    "--accept",
    metavar="ID|all",
    multiple=True,
    help="Take in a retraction that was held back, because its results were imported here.",
)
@click.option("--dry-run", is_flag=True, help="Change nothing; print the summary and conflicts.")
@output_option
def command(source: str, output: str, **options: Any) -> None:
    """Take in what another repository or a bundle has and this one lacks: all of it, or nothing.

    SOURCE is a SQLite file, a postgresql:// URL or a file from `export --bundle`. Keys are
    recomputed. A conflict stops the pull, and is shown with both sides.

    \b
    nasrepo pull theirs.db --dry-run
    nasrepo pull postgresql://me@server/nas --lab dong
    """
    import polars as pl

    pulled = repository().pull(source, **options)
    if output != "table":
        row = {"source": pulled.source, **pulled.counts, "conflicts": len(pulled.conflicts)}
        row["held_back"] = len(pulled.held_back)
        print_rows(pl.DataFrame([row]), output)
    else:
        say(
            f"{'Would pull' if options['dry_run'] else 'Pulled'} from {pulled.source}: {pulled}.",
            err=False,
        )
    if len(pulled.conflicts):
        say(pulled.refusal)
        sys.exit(1)
