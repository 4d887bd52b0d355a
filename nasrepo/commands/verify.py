"""`nasrepo verify`."""

import sys

import click

from nasrepo.commands.options import output_option, repository
from nasrepo.commands.output import print_rows
from nasrepo.commands.terminal import say
from nasrepo.repo_core.wording import counted


@click.command("verify")
@output_option
def command(output: str) -> None:
    """Recompute every key and hash, and check the repository's integrity.

    Prints a row for each problem, with who wrote the row, and then exits with status 1.

    \b
    nasrepo verify
    """
    opened = repository()
    problems = opened.verify()
    if len(problems) or output != "table":
        print_rows(problems, output)
    if len(problems):
        say(f"{opened.location} has {counted(len(problems), 'problem')}.")
        sys.exit(1)
    say(f"{opened.location} is sound: its keys, hashes and references hold.")
