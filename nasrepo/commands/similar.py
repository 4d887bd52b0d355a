"""`nasrepo similar`."""

from typing import Any

import click

from nasrepo.commands.options import prints_rows, repository, selection_options


@click.command("similar")
@click.argument("arch", metavar="ARCH|KEY")
@selection_options
@click.option("-n", "--count", "--limit", default=10, show_default=True, help="Rows to print.")
@prints_rows
def command(arch: str, **options: Any) -> Any:
    """List the stored architectures most like a cell, which itself need not be stored.

    Similarity is the share of chains of up to three operations that two graphs have in common.
    With a selection, only labelled neighbours are listed, each with its value.

    \b
    nasrepo similar 010001000:input,conv3x3-bn-relu,output --metric test_accuracy
    """
    return repository().similar(arch, **options)
