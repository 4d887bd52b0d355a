"""`nasrepo demo`."""

import shlex
import shutil
import sys
import textwrap
import time
from pathlib import Path

import click

from nasrepo import NasrepoError
from nasrepo.commands.options import repository
from nasrepo.commands.output import print_rows
from nasrepo.commands.terminal import progress, say

_MODEL_FILE = Path("demo.model")
_NEXT = (
    "top --task cifar10 --metric valid_accuracy --lab nasbench201 --max params=0.5M",
    'sql "SELECT operation, count(*) AS uses FROM vertices GROUP BY operation"',
    "space sample nasbench201 --count 20 --output csv > candidates.csv",
    f"predict {_MODEL_FILE} candidates.csv",
    f"predict {_MODEL_FILE} --top 5",
    "evaluate demo-all --train-size 25 --train-size 100 --splits 3 --plot curves.png",
    "search run again --space nasbench201 --budget 100 --oracle dataset:demo-all --seed 1",
    "import --help",
)


@click.command("demo")
@click.pass_context
def command(context: click.Context) -> None:
    """Import NAS-Bench-201, augment it, fit a predictor and search. Nothing is downloaded.

    It leaves a repository to explore, and demo.model in the current folder.

    \b
    nasrepo --db demo.db demo
    """
    from nasrepo.commands import demo_steps

    opened, named = repository(), context.find_root().params["db"] is not None
    if not named and demo_steps.holds_other_work(opened):
        raise NasrepoError(
            f"{opened.location} holds your own imports, so the demo stays out of it. "
            "Run: nasrepo --db demo.db demo"
        )
    start = time.monotonic()
    for number, step in enumerate(demo_steps.run(opened, _MODEL_FILE), 1):
        progress.clear()
        click.echo(
            click.style(f"{number}. {step.title}", bold=True)
            + f" ({time.monotonic() - start:.1f} s)"
        )
        for line in step.report.split("\n"):
            say(textwrap.indent(textwrap.fill(line, 96, break_long_words=False), "   "), err=False)
        if step.rows is not None:
            print_rows(step.rows, "table")
        click.echo()
        start = time.monotonic()

    prefix = _program() + (f" --db {shlex.quote(opened.location)}" if named else "")
    click.secho("Try next:", bold=True)
    say("\n".join(f"  {prefix} {arguments}" for arguments in _NEXT), err=False)


def _program() -> str:
    """As the user can type it, also where the environment is not activated."""
    found, running = shutil.which("nasrepo"), Path(sys.argv[0])
    if running.name != "nasrepo" or (found and Path(found).resolve() == running.resolve()):
        return "nasrepo"
    inside = running.is_relative_to(Path.cwd())
    return shlex.quote(str(running.relative_to(Path.cwd()) if inside else running))
