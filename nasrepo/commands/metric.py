"""`nasrepo metric`."""

from typing import Any

import click

from nasrepo.commands.options import prints_rows, repository
from nasrepo.commands.terminal import say


@click.group("metric")
def command() -> None:
    """List metrics, or add your own."""


@command.command("list")
@prints_rows
def list_metrics() -> Any:
    """List the metrics, with the units in which they are stored.

    \b
    nasrepo metric list
    """
    return repository().metrics()


@command.command("add")
@click.argument("name")
@click.option("--unit", required=True, help="The stored unit; `fraction` for an accuracy.")
@click.option("--better", type=click.Choice(["higher", "lower"]), required=True, help="Direction.")
@click.option("--cost", is_flag=True, help="It belongs to a spelling: never pool it over twins.")
def add(name: str, unit: str, better: str, cost: bool) -> None:
    """Define a metric of your own. Columns of its name are then read.

    A NAME that ends in @DEVICE defines one for every device, as latency@DEVICE does.

    \b
    nasrepo metric add ptq_accuracy --unit fraction --better higher
    nasrepo metric add throughput@DEVICE --unit images/s --better higher --cost
    """
    added = repository().add_metric(
        name, unit=unit, higher_is_better=better == "higher", is_cost=cost
    )
    family, _, device = added.name.partition("@")
    if device == "device":
        say(f"The metric {family}@DEVICE is defined for every device, as in {family}@pixel3.")
    else:
        say(f"The metric {added.name} is defined.")
