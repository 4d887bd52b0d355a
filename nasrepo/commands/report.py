"""`nasrepo report`."""

from typing import Any

import click

from nasrepo.commands.options import MODELS, given, repository, space_option
from nasrepo.commands.terminal import say


@click.command("report")
@click.argument("out", metavar="[FILE]", default="report.html")
@space_option
@click.option("--task", metavar="T", help="Only this task's results.")
@click.option("--metric", metavar="M", help="Rank by this metric alone.")
@click.option("--lab", metavar="L", multiple=True, help="Only these labs' results.")
@click.option("--cost", metavar="M", help="The cost to plot against.  [default: params]")
@click.option("--model", metavar="M", multiple=True, help=f"{MODELS}; repeatable.")
@click.option("--no-models", is_flag=True, help="Evaluate no predictor.")
@click.option("--title", metavar="TEXT", help="The page's heading.")
@click.option("--overwrite", is_flag=True, help="Replace the file even if it is no report.")
def command(out: str, no_models: bool, **options: Any) -> None:
    """Write the repository's overview as one HTML page, by default report.html.

    It shows coverage, leaderboards with drawn cells, distributions, costs, what each operation is
    worth, lab agreement, predictor quality, searches and the audit's findings. It loads nothing.

    \b
    nasrepo report meeting.html --task cifar10 --cost latency@pixel3
    """
    options = given(options)
    if no_models:
        options["model"] = ()
    repository().report(out, **options)
    say(f"Wrote {out}.")
