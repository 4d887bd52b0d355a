"""`nasrepo log`."""

from typing import Any

import click

from nasrepo.commands.options import prints_rows, repository


@click.command("log")
@click.option("--count", "-n", type=int, metavar="N", help="Only the latest N.")
@click.option("--lab", metavar="L", multiple=True, help="Only what concerns these labs.")
@prints_rows
def command(count: int | None, lab: tuple[str, ...]) -> Any:
    """Show who did what, newest first: imports, retractions, pulls, datasets and more.

    \b
    nasrepo log --lab mylab -n 20
    """
    return repository().log(count, lab=lab)
