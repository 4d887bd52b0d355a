"""`nasrepo top`."""

from typing import Any

import click

from cli_commands.options import pairs_option, prints_rows, repository, selection_options


@click.command("top")
@selection_options
@pairs_option("--max", "max", "METRIC=VALUE", "A limit, such as params=0.5M or latency@pixel3=8ms.")
@click.option("-n", "--count", "--limit", default=10, show_default=True, help="Rows to print.")
@prints_rows
def command(**options: Any) -> Any:
    """List the best architectures, with accuracy pooled over runs and twins.

    \b
    nasrepo top --space nasbench201 --task cifar100 --metric valid_accuracy --max params=0.5M
    """
    return repository().top(**options)
