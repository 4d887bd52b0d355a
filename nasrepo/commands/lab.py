"""`nasrepo lab`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from nasrepo.commands.options import prints_rows, repository, stacked
from nasrepo.commands.terminal import say

if TYPE_CHECKING:
    from nasrepo.workflows.logins import Issued


def _ask(_context: click.Context, _option: click.Parameter, asked: bool) -> str | None:
    if not asked:
        return None
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)


# No option takes the password itself, which the shell's history would keep.
_password_options = stacked(
    click.option(
        "--password-file", metavar="FILE", help="For the drawn one.  [default: LOGIN.pgpass]"
    ),
    click.option(
        "--ask-password", "password", is_flag=True, callback=_ask, help="Type or pipe in your own."
    ),
)


def _report(issued: "Issued", outcome: str) -> None:
    say(f"The login {issued.login} {outcome}: nasrepo --db {issued.url}")
    if issued.password_file:
        say(f"Hand over {issued.password_file} in private. Its line belongs in their ~/.pgpass.")


@click.group("lab")
def command() -> None:
    """Give labs their logins on a shared server."""


@command.command("add")
@click.argument("name")
@click.option("--login", metavar="NAME", help="If not the lab's name. A lab may have several.")
@click.option("--read-only", is_flag=True, help="It reads everything, and writes nothing.")
@click.option("--curator", is_flag=True, help="It imports, pulls and retracts for any lab.")
@_password_options
@click.option("--existing", is_flag=True, help="Let in a role that the server already has.")
def add(name: str, read_only: bool, curator: bool, **options: Any) -> None:
    """Make a PostgreSQL login that reads everything and writes only the lab NAME's rows.

    Its password is drawn and written to a private file, never printed.

    \b
    nasrepo --db postgresql://admin@server/nas lab add vision
    nasrepo --db postgresql://admin@server/nas lab add guest --read-only
    """
    if read_only and curator:
        raise click.UsageError("Give --read-only or --curator, not both.")
    role = "reader" if read_only else "curator" if curator else "lab"
    _report(repository().add_lab(name, role=role, **options), "is ready")


@command.command("list")
@prints_rows
def list_logins() -> Any:
    """List the logins, with the role and lab of each.

    \b
    nasrepo lab list
    """
    return repository().logins()


@command.command("password")
@click.argument("login")
@_password_options
def password(login: str, **options: Any) -> None:
    """Give a login a new password.

    \b
    nasrepo lab password vision --password-file vision-new.pgpass
    """
    _report(repository().change_password(login, **options), "has its new password")


@command.command("remove")
@click.argument("login")
def remove(login: str) -> None:
    """Take every right from a login. What it wrote stays.

    \b
    nasrepo lab remove guest
    """
    repository().remove_login(login)
    say(f"The login {login} can no longer read or write this repository.")
