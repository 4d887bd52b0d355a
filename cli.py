"""The `nasrepo` command. A subcommand's module is loaded only when it runs."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click

# name: (module in nasrepo.commands, its line in --help)
COMMANDS = {
    "demo": ("demo", "Do the whole job once, on real NAS-Bench-201 results."),
    "download": ("download", "Fetch a benchmark's official file."),
    "import": ("import_tables", "Load results tables or benchmark files, all or nothing."),
    "export": ("export", "Write results, a query, a dataset or architectures to a file."),
    "pull": ("pull", "Take in another repository's results, or a bundle's."),
    "retract": ("retract", "Withdraw a run or an import, or undo that."),
    "log": ("log", "Show who did what."),
    "audit": ("audit", "Find disagreements, outliers and probable mistakes."),
    "verify": ("verify", "Recompute keys and hashes, and check integrity."),
    "key": ("key", "Print the canonical keys of cells."),
    "sql": ("sql", "Run a read-only query."),
    "show": ("show", "Show all that is known of an architecture."),
    "top": ("top", "List the best architectures."),
    "similar": ("similar", "List an architecture's nearest neighbours."),
    "report": ("report", "Write the repository's overview as one HTML page."),
    "space": ("space", "List search spaces, add one or sample from one."),
    "protocol": ("protocol", "List the protocols that have results."),
    "metric": ("metric", "List metrics, or add your own."),
    "dataset": ("dataset", "Freeze labels as a dataset; list, compare or split them."),
    "augment": ("augment", "Materialize a dataset's permuted encodings."),
    "fit": ("fit", "Fit a predictor to a dataset."),
    "predict": ("predict", "Score a table's architectures with a model file."),
    "evaluate": ("evaluate", "Measure how well models rank."),
    "model": ("model", "List the predictors and their settings."),
    "train": ("train", "Train architectures, and store the results."),
    "supernet": ("supernet", "Train a supernet, or label architectures with one."),
    "search": ("search", "Search for the best architecture."),
    "lab": ("lab", "Give labs their logins on a shared server."),
    "db": ("db", "Create or upgrade the schema."),
}
_ARGUMENTS = "nasrepo.arguments"


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"nasrepo.commands.{COMMANDS[cmd_name][0]}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in COMMANDS.items()])

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """The start of the program. Tests and other programs that embed it call `main.main`."""
        from nasrepo.commands.text_encoding import prepare_process

        prepare_process()
        return super().__call__(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from nasrepo.commands.misplaced_urls import MISPLACED_URL, has_misplaced_url

        if has_misplaced_url(args) and not ctx.resilient_parsing:
            raise click.ClickException(MISPLACED_URL)
        ctx.meta[_ARGUMENTS] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        from nasrepo.commands.misplaced_urls import MISPLACED_URL, repeats_password
        from nasrepo.commands.terminal import reporting
        from nasrepo.repo_core.wording import command_line_wording

        try:
            with command_line_wording(), reporting():
                return super().invoke(ctx)
        except click.UsageError as error:
            if repeats_password(error.format_message(), ctx.meta[_ARGUMENTS]):
                raise click.ClickException(MISPLACED_URL) from None
            raise


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--db",
    metavar="PATH|URL",
    help="A SQLite file or a postgresql:// URL.  [default: $NASREPO_DB, else nasrepo.db]",
)
@click.version_option(package_name="nasrepo")
def main(db: str | None) -> None:
    """A SQL repository of neural architectures, with predictors and search.

    New here? Run: nasrepo demo
    """
    atexit.register(gc.freeze)  # or Python's exit searches all the libraries' objects for garbage


if __name__ == "__main__":
    main()
