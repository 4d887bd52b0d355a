"""`nasrepo audit`."""

import shutil
import sys
import textwrap
from typing import TYPE_CHECKING, Any

import click

from nasrepo.commands.options import given, output_option, repository, space_option
from nasrepo.commands.output import print_rows
from nasrepo.commands.terminal import progress, say
from nasrepo.repo_core.wording import counted

if TYPE_CHECKING:
    import polars as pl

_COLOURS = {"fault": "red", "warning": "yellow", "note": None}
_FOUND_FAULTS = 3


@click.command("audit")
@space_option
@click.option("--task", metavar="T", help="Only this task's results.")
@click.option("--metric", metavar="M", help="Only findings on this metric.")
@click.option("--lab", metavar="L", multiple=True, help="Only findings that involve these labs.")
@click.option("--check", metavar="NAME", multiple=True, help="Only these checks' findings.")
@click.option("--dataset", metavar="NAME", multiple=True, help="Only these datasets' overlap.")
@click.option("--rows", is_flag=True, help="Print the values behind the findings.")
@click.option("--strict", is_flag=True, help=f"Exit with status {_FOUND_FAULTS} on a fault.")
@output_option
def command(output: str, strict: bool, **options: Any) -> None:
    """Find disagreements, outliers and probable mistakes. Nothing is changed.

    The checks are unit, copied, shuffled, disagreement, cost, repeated, agreement, outlier, twins,
    diverged and overlap.

    \b
    nasrepo audit --lab mylab
    nasrepo audit --check outlier --rows --output csv
    """
    found = repository().audit(**given(options))
    if output != "table":
        print_rows(found, output)
    elif options["rows"]:
        print_rows(found.drop("level", "space", "other_protocol", "key"), output)
    else:
        _print_findings(found)
    if strict and "fault" in found["level"]:
        sys.exit(_FOUND_FAULTS)


def _print_findings(found: "pl.DataFrame") -> None:
    progress.clear()
    width = min(shutil.get_terminal_size().columns, 100)
    for (level, check), own in found.group_by("level", "check", maintain_order=True):
        click.secho(f"{level}: {check}", fg=_COLOURS[level], bold=True)
        for row in own.iter_rows(named=True):
            place = (row[name] for name in ("space", "lab", "protocol", "metric"))
            lines = textwrap.wrap(row["message"], width - 6, break_on_hyphens=False)
            say("\n      ".join([f"  {'  '.join(filter(None, place))}", *lines]), err=False)
        click.echo()
    counts = {level: (found["level"] == level).sum() for level in _COLOURS}
    totals = ", ".join(counted(int(count), level) for level, count in counts.items())
    say(f"{totals}. --rows lists the values behind them." if len(found) else f"{totals}.")
