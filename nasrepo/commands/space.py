"""`nasrepo space`."""

from typing import Any

import click

from nasrepo.commands.options import prints_rows, repository, seed_option, space_option


@click.group("space")
def command() -> None:
    """List search spaces, add a lab's own, or sample from one."""


@command.command("add")
@click.argument("file", metavar="FILE.toml")
@prints_rows
def add(file: str) -> Any:
    """Store a lab's own space in the repository.

    The file gives name, kind (vertices, edges or chain) and operations; and for vertices,
    max_vertices.

    \b
    nasrepo space add macro.toml
    """
    repo = repository()
    name = repo.add_space(file).name
    return repo.spaces().filter(space=name)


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
    return repository().sample(str(chosen.pop()), count, seed=seed)
