"""`nasrepo model`."""

from typing import Any

import click

import nasrepo
from nasrepo.commands.options import prints_rows


@click.group("model")
def command() -> None:
    """List the predictors and their settings."""


@command.command("list")
@prints_rows
def list_models() -> Any:
    """List the models. Change a setting as in --model pinat:loss=mse,pisa=false.

    \b
    nasrepo model list
    """
    return nasrepo.list_models()
