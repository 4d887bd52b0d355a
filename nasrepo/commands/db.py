"""`nasrepo db`."""

import click

from nasrepo.commands.options import repository
from nasrepo.commands.terminal import say


@click.group("db")
def command() -> None:
    """Create or upgrade the schema."""


@command.command("upgrade")
def upgrade() -> None:
    """Bring the repository to this nasrepo's schema, all or nothing. A file is copied first.

    \b
    nasrepo --db lab.db db upgrade
    """
    opened = repository()
    done = opened.upgrade()
    if done.before is None:
        say(f"Created {opened.location} at schema version {done.after}.")
    elif done.before == done.after:
        say(f"{opened.location} is up to date, at schema version {done.after}.")
    else:
        copy = f" The old one is kept as {done.backup}." if done.backup else ""
        say(f"Upgraded {opened.location} from schema version {done.before} to {done.after}.{copy}")
