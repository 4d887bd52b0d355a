"""`nasrepo protocol`."""

from typing import Any

import click

from nasrepo.commands.options import prints_rows, repository


@click.group("protocol")
def command() -> None:
    """List the protocols that have results."""


@command.command("list")
@prints_rows
def list_protocols() -> Any:
    """List each protocol with its labs and metrics. The names are what --protocol takes.

    \b
    nasrepo protocol list
    """
    return repository().protocols()
