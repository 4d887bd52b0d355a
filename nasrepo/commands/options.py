"""Options that several commands share."""

from collections.abc import Callable, Iterable
from functools import reduce, wraps
from typing import TYPE_CHECKING, Any

import click

import nasrepo
from nasrepo.commands.output import FORMATS, print_rows
from nasrepo.commands.terminal import progress

if TYPE_CHECKING:
    import polars as pl

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

MODELS = "auto (the default), pinat, giaug-boost, giaug-forest and more: see `nasrepo model list`"

output_option = click.option(
    "--output", type=click.Choice(FORMATS), default="table", show_default=True, help="Row format."
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=0,
    metavar="K",
    help="Random seed.  [default: 0]",
)
space_option = click.option("--space", metavar="S", help="See `nasrepo space list`.")
model_option = click.option("--model", metavar="M", help=f"{MODELS}.")
encoding_option = click.option("--encoding", metavar="NAME", help="The file's, if not UTF-8.")
overwrite_picture_option = click.option(
    "--overwrite", is_flag=True, help="Let the picture replace a file that nasrepo did not draw."
)
sheet_option = click.option(
    "--sheet", metavar="NAME", help="The workbook's, if several are tables."
)


def repository() -> "nasrepo.Repository":
    return nasrepo.open(click.get_current_context().find_root().params["db"], progress=progress)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Without those left out, so that the API's defaults are the only ones."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def prints_rows(
    function: "Callable[..., pl.DataFrame | Iterable[pl.DataFrame]]",
) -> Callable[..., None]:
    """Give a command `--output`, and print the rows that it returns."""

    @output_option
    @wraps(function)
    def printing(output: str, **options: Any) -> None:
        print_rows(function(**options), output)

    return printing


def pairs_option(flag: str, name: str, metavar: str, help: str) -> Decorator:
    """A repeatable NAME=VALUE option that arrives as a dict."""

    def to_dict(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> Any:
        found: dict[str, str] = {}
        for pair in pairs:
            left, _, right = (part.strip() for part in pair.rpartition("="))
            if not left or not right:
                raise click.BadParameter(f"write {metavar}, not {pair!r}.")
            if found.setdefault(left, right) != right:
                raise click.BadParameter(f"{left!r} is given twice.")
        return found

    return click.option(flag, name, metavar=metavar, multiple=True, callback=to_dict, help=help)


def stacked(*options: Decorator) -> Decorator:
    """Several options as one decorator. They keep their order in `--help`."""
    return lambda function: reduce(lambda inner, option: option(inner), reversed(options), function)


selection_options = stacked(
    space_option,
    click.option("--task", metavar="T", help="Such as cifar10."),
    click.option("--metric", metavar="M", help="Such as valid_accuracy."),
    click.option("--epochs", type=int, metavar="N", help="Only this training length."),
    click.option("--recipe", metavar="R", help="Only this recipe."),
    click.option("--protocol", metavar="P", multiple=True, help="Repeat it to pool protocols."),
    click.option("--lab", metavar="L", multiple=True, help="Only these labs' results."),
    click.option(
        "--where",
        metavar="SQL",
        help="A condition on the columns of `results` and `architectures`.",
    ),
)
machine_options = stacked(
    click.option("--data-dir", metavar="DIR", help="The task's files.  [default: the cache]"),
    click.option("--device", metavar="D", help="cpu or cuda:N.  [default: every GPU, else cpu]"),
    click.option("--eager", is_flag=True, help="32 bits, no CUDA graphs, one network at a time."),
)
