"""`nasrepo dataset`."""

from typing import Any

import click

from cli_commands.options import prints_rows, repository, seed_option, selection_options


@click.group("dataset")
def command() -> None:
    """Freeze labels as a dataset, or list the datasets."""


@command.command("create")
@click.argument("name")
@selection_options
@click.option(
    "--per",
    type=click.Choice(["architecture", "spelling"]),
    default="architecture",
    show_default=True,
    help="One row for twins together, or one for each.",
)
@click.option("--sample", type=int, metavar="N", help="Keep only N random rows.")
@seed_option
@prints_rows
def create(name: str, **options: Any) -> Any:
    """Freeze the selected labels under a name. Later imports do not change them.

    \b
    nasrepo dataset create c100 --space nasbench201 --task cifar100 --metric valid_accuracy
    """
    opened = repository()
    created = opened.create_dataset(name, **options)
    return opened.datasets().filter(dataset=created.name).drop("n_encodings")


@command.command("list")
@prints_rows
def list_datasets() -> Any:
    """List the datasets.

    \b
    nasrepo dataset list
    """
    return repository().datasets()
