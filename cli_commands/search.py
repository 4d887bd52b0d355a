"""`nasrepo search`."""

from typing import Any

import click

from cli_commands.options import (
    given,
    model_option,
    output_option,
    repository,
    seed_option,
    space_option,
)
from cli_commands.output import print_rows
from cli_commands.terminal import say


@click.group("search")
def command() -> None:
    """Search for the best architecture."""


@command.command("run")
@click.argument("name")
@space_option
@click.option("--budget", type=int, metavar="N", required=True, help="Queries, random ones too.")
@click.option(
    "--oracle", metavar="dataset:NAME", required=True, help="Where true values come from."
)
@click.option("--strategy", metavar="X", help="giaug (the default) or random.")
@model_option
@seed_option
@output_option
def run(name: str, output: str, **options: Any) -> None:
    """Run a search and print a row for each query. The same command again resumes it.

    \b
    nasrepo search run try1 --space nasbench201 --budget 100 --oracle dataset:demo-all
    """
    found = repository().search(name, **given(options))
    print_rows(found.steps, output)
    say(
        f"\nBest: {found.spelling}\nkey {found.key}, {found.metric} {found.value:.6g}, "
        f"rank {found.rank:,} of {found.out_of:,}",
        err=output != "table",
    )
