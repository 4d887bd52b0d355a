"""`nasrepo space`."""

from typing import Any

import click

import nasrepo
from cli_commands.options import prints_rows, repository, seed_option, space_option


@click.group("space")
def command() -> None:
    """List search spaces, or sample from one."""


@command.command("list")
@prints_rows
def list_spaces() -> Any:
    """List the spaces, with their operations and sizes.

    \b
    nasrepo space list
    """
    return repository().spaces()


@command.command("sample")
@click.argument("name", metavar="[SPACE]", required=False)
@space_option
@click.option("-n", "--count", default=10, show_default=True, help="Architectures to draw.")
@seed_option
@prints_rows
def sample(name: str | None, space: str | None, count: int, seed: int) -> Any:
    """Draw random architectures, no two of them twins.

    \b
    nasrepo space sample nasbench201 --count 1000 --output csv > candidates.csv
    """
    chosen = {name, space} - {None}
    if len(chosen) != 1:
        raise click.UsageError("Name one space, as in: nasrepo space sample nasbench201")
    return nasrepo.sample(str(chosen.pop()), count, seed=seed)
