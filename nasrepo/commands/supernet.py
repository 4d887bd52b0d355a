"""`nasrepo supernet`."""

from typing import Any

import click

from nasrepo.commands.options import (
    given,
    machine_options,
    output_option,
    prints_rows,
    repository,
    seed_option,
)
from nasrepo.commands.train import (
    choice_options,
    epochs_option,
    print_runs,
    worker_options,
)


@click.group("supernet")
def command() -> None:
    """Train a supernet, or label architectures with its weights."""


@command.command("train")
@click.option("--space", metavar="S", required=True, help="Any built-in one but nasbench101.")
@click.option("--task", metavar="T", required=True, help="Such as cifar10.")
@click.option("--out", metavar="FILE", required=True, help="The supernet's file.")
@click.option("--recipe", metavar="R", help="A name or FILE.toml.  [default: supernet]")
@epochs_option
@seed_option
@machine_options
@prints_rows
def train(**options: Any) -> Any:
    """Train a space's supernet, on one uniformly random path at each step.

    The same command goes on from the checkpoint of a training that was cut short.

    \b
    nasrepo supernet train --space darts --task digits --recipe quick --out darts.supernet
    """
    return repository().train_supernet(**given(options))


@command.command("label")
@click.argument("supernet", metavar="FILE")
@click.argument("archs", nargs=-1, metavar="[ARCH|KEY]...")
@click.option("--lab", metavar="L", required=True, help="Who scores them.")
@choice_options
@machine_options
@worker_options
@output_option
def label(supernet: str, archs: tuple[str, ...], output: str, **options: Any) -> None:
    """Score architectures with a supernet's weights, after recalibrating batch norm.

    The validation scores are stored under a protocol of that supernet's own.

    \b
    nasrepo supernet label darts.supernet --sample 1000 --lab mylab
    """
    print_runs(repository().label_with_supernet(supernet, *archs, **given(options)), output)
