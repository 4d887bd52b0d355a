"""`nasrepo download`."""

import shlex
from typing import Any

import click

from nasrepo.commands.options import given, output_option
from nasrepo.commands.output import print_rows
from nasrepo.commands.terminal import progress, say


@click.command("download")
@click.argument("name", required=False)
@click.option("--to", metavar="FOLDER", help="Where the file goes.  [default: here]")
@click.option("--mirror", metavar="URL", help="A web folder that has the file under its own name.")
@output_option
def command(name: str | None, output: str, **options: Any) -> None:
    """Fetch a benchmark's official file and check it; without NAME, list the files.

    The same command again resumes. Where the host needs a browser, it prints the address.

    \b
    nasrepo download nasbench101-108 --to data
    """
    from nasrepo.workflows.downloading import download, downloads

    if name is None:
        print_rows(downloads(), output)
        return
    found = download(name, progress=progress, **given(options))
    if found.is_there:
        state = f"{found.path} is here, and {found.check}."
    else:
        state = f"This host needs a browser. Open {found.address}\nand save {found.path}."
    following = ["nasrepo", "import", str(found.path), "--lab", found.lab]
    following += ["--licence", found.licence, "--citation", found.citation]
    lines = [state, f"Licence: {found.licence}", f"Cite: {found.citation}"]
    say("\n".join([*lines, "Then run:", f"  {shlex.join(following)}"]), err=False)
