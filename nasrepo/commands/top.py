"""`nasrepo top`."""

from typing import Any

import click

from nasrepo.commands.options import pairs_option, prints_rows, repository, selection_options


@click.command("top")
@selection_options
@pairs_option("--max", "max", "METRIC=VALUE", "A limit, such as params=0.5M or latency@pixel3=8ms.")
@click.option(
    "--contains",
    metavar="PATTERN",
    multiple=True,
    help="A chain of operations, such as 'input > conv* > ... > maxpool3x3'; repeatable.",
)
@click.option("-n", "--count", "--limit", default=10, show_default=True, help="Rows to print.")
@prints_rows
def command(**options: Any) -> Any:
    """List the best architectures, with accuracy pooled over runs and twins.

    \b
    nasrepo top --space nasbench201 --task cifar100 --metric valid_accuracy --max params=0.5M
    nasrepo top --metric test_accuracy --contains 'conv1x1* > conv3x3* > output'
    """
    return repository().top(**options)
