"""`nasrepo train`."""

from typing import Any

import click

from nasrepo.commands.options import (
    given,
    machine_options,
    output_option,
    repository,
    seed_option,
    space_option,
    stacked,
)
from nasrepo.commands.output import print_rows
from nasrepo.commands.terminal import say

choice_options = stacked(
    click.option("--sample", type=int, metavar="N", help="N random architectures of the space."),
    seed_option,
    click.option("--file", metavar="TABLE", help="Those of a table, as `import` reads it."),
    click.option("--dataset", metavar="NAME", help="Those of a dataset."),
    click.option("--top", type=int, metavar="N", help="The N best stored ones."),
    click.option("--metric", metavar="M", help="Select stored ones by this metric."),
    click.option("--protocol", metavar="P", multiple=True, help="Select under this protocol."),
    click.option("--where", metavar="SQL", help="Select by a condition on `results`."),
)
worker_options = stacked(
    click.option("--workers", type=int, metavar="N", help="Processes.  [default: one a GPU]"),
    click.option("--ray", metavar="ADDRESS", help="Work on this Ray cluster."),
)
epochs_option = click.option("--epochs", type=int, metavar="N", help="Instead of the recipe's.")


def print_runs(rows: Any, output: str) -> None:
    """The exit status is 1 if a run failed."""
    failed = (rows["status"] == "failed").sum()
    print_rows(rows if failed or output != "table" else rows.drop("failure"), output)
    if failed:
        say(f"{failed:,} of {len(rows):,} runs failed. The same command tries them again.")
        raise SystemExit(1)


def _read_seeds(_context: click.Context, _option: click.Parameter, text: str) -> int | list[int]:
    try:
        return [int(each) for each in text.rstrip(", ").split(",")] if "," in text else int(text)
    except ValueError:
        raise click.BadParameter(
            f"write a count such as 3, or a list such as 5,6, not {text!r}."
        ) from None


@click.command("train")
@click.argument("archs", nargs=-1, metavar="[ARCH|KEY]...")
@click.option("--lab", metavar="L", help="Who trains them.  [required]")
@space_option
@click.option("--task", metavar="T", help="Such as cifar10, or an image folder's name.  [required]")
@click.option("--recipe", metavar="R", help="A name or FILE.toml.  [default: proxy]")
@epochs_option
@click.option(
    "--seeds",
    default="1",
    metavar="N|LIST",
    callback=_read_seeds,
    help="How many seeds, from 0; or which, as in 5,6 or 7,  [default: 1]",
)
@choice_options
@click.option("--weights", metavar="DIR", help="Keep the trained networks here, as safetensors.")
@machine_options
@click.option("--per-gpu", type=int, metavar="N", help="Networks that share a GPU.  [default: 4]")
@worker_options
@click.option("--list-recipes", is_flag=True, help="List the built-in recipes.")
@click.option("--show-recipe", is_flag=True, help="Print --recipe's settings as TOML.")
@output_option
def command(
    archs: tuple[str, ...], list_recipes: bool, show_recipe: bool, output: str, **options: Any
) -> None:
    """Train architectures, and store their results.

    Runs that are stored already are skipped, and one that was cut short goes on from its
    checkpoint: after any interruption, run the same command again.

    \b
    nasrepo train --sample 3 --lab mylab --space nasbench201 --task digits --recipe quick
    nasrepo train --file candidates.csv --lab mylab --task cifar10 --seeds 3
    """
    from nasrepo.workflows import networks

    if list_recipes:
        print_rows(networks.list_recipes(), output)
        return
    for name in ("recipe", "space", "task") if show_recipe else ("lab", "task"):
        if options[name] is None:
            raise click.UsageError(f"Missing option '--{name}'.")
    if show_recipe:
        space = repository().space(options["space"])
        click.echo(networks.recipe_text(options["recipe"], space, options["task"]), nl=False)
    else:
        print_runs(repository().train(*archs, **given(options)), output)
