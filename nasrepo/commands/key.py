"""`nasrepo key`."""

from typing import Any

import click

from nasrepo.commands.options import prints_rows, repository, space_option


@click.command("key")
@click.argument("archs", metavar="ARCH...", nargs=-1, required=True)
@space_option
@prints_rows
def command(archs: tuple[str, ...], space: str | None) -> Any:
    """Print the canonical key of each cell. Twins share theirs.

    A spelling needs no repository; an official hash or a name is looked up in it.

    \b
    nasrepo key 010001000:input,conv3x3-bn-relu,output --space nasbench101
    """
    return repository().keys(*archs, space=space)
