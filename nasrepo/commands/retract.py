"""`nasrepo retract`."""

from typing import Any

import click

from nasrepo.commands.options import prints_rows, repository


@click.command("retract")
@click.argument("targets", metavar="IMPORT|RUN...", nargs=-1, required=True)
@click.option("--reason", metavar="TEXT", required=True, help="Why. It is kept, and travels.")
@click.option("--undo", is_flag=True, help="Let them stand again.")
@prints_rows
def command(targets: tuple[str, ...], reason: str, undo: bool) -> Any:
    """Withdraw runs or imports from the views, or undo that. Nothing is deleted.

    Name an import by its id (see `nasrepo log`) or its file, and a run as the column `run` of the
    view `results` does. Datasets stay as they were, and say that they hold retracted rows.

    \b
    nasrepo retract results.csv --reason "evaluated on the training set"
    nasrepo retract results.csv --undo --reason "it was the right split after all"
    """
    return repository().retract(targets, reason=reason, undo=undo)
