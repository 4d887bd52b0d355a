"""`nasrepo search`."""

from typing import TYPE_CHECKING, Any

import click

from nasrepo.commands.import_tables import summary_lines
from nasrepo.commands.options import (
    encoding_option,
    given,
    machine_options,
    output_option,
    overwrite_picture_option,
    pairs_option,
    prints_rows,
    repository,
    seed_option,
    selection_options,
    sheet_option,
    stacked,
)
from nasrepo.commands.output import print_rows
from nasrepo.commands.terminal import printable, say

if TYPE_CHECKING:
    from nasrepo import SearchResult

_STRATEGIES = "bayes, giaug, pinat, evolution or random."

strategy_option = click.option("--strategy", metavar="X", help=f"{_STRATEGIES}  [default: bayes]")
budget_option = click.option(
    "--budget", type=int, metavar="N", required=True, help="Queries, random ones too."
)
plot_option = click.option("--plot", metavar="FILE", help="Draw it: .png, .pdf or .svg.")
expire_option = click.option(
    "--expire", metavar="TIME", help="Offer a proposal again after this long, such as 12h."
)


aim_options = stacked(
    selection_options,
    click.option("--objective", metavar="METRIC", multiple=True, help="Repeat it for a front."),
    pairs_option("--max", "max", "METRIC=VALUE", "A limit, such as params=0.5M."),
    click.option("--model", metavar="M", help="The predictor; by default the strategy's own."),
    click.option("--model-file", metavar="FILE", help="A predictor that `fit` wrote."),
    click.option("--also", metavar="DATASET", multiple=True, help="Borrow these labels."),
    seed_option,
)


@click.group("search")
def command() -> None:
    """Search for the best architecture: `run` does it all, `ask` and `tell` leave you the training.

    \b
    nasrepo search run try1 --budget 100 --oracle dataset:demo-all
    """


@command.command("run")
@click.argument("name")
@budget_option
@click.option(
    "--oracle",
    required=True,
    help="Where true values come from: dataset:NAME, train, supernet:FILE or command:CMD.",
)
@strategy_option
@aim_options
@click.option("--workers", type=int, metavar="N", help="Evaluations at once.")
@click.option("--ray", metavar="ADDRESS", help="Evaluate on a Ray cluster, such as auto.")
@click.option("--timeout", metavar="TIME", help="For one call of a command.  [default: 168h]")
@machine_options
@pairs_option("--unit", "units", "METRIC=UNIT", "Of a command's answers: valid_accuracy=percent.")
@plot_option
@overwrite_picture_option
@output_option
def run(name: str, output: str, **options: Any) -> None:
    """Run a search and print a row for each query. The same command again resumes it.

    \b
    nasrepo search run try1 --space nasbench201 --budget 100 --oracle dataset:demo-all
    nasrepo search run mine --space darts --budget 50 --oracle 'command:python train.py' \\
        --lab mylab --task cifar10 --max params=3.5M --workers 4
    """
    _report(repository().search(name, **given(options)), output)


@command.command("compare")
@budget_option
@click.option("--oracle", metavar="dataset:NAME", required=True, help="The labels to search.")
@click.option("--strategy", metavar="X", multiple=True, help=f"Repeat it. {_STRATEGIES}")
@click.option("--seeds", type=int, metavar="N", help="Searches of each strategy.  [default: 10]")
@aim_options
@click.option("--workers", type=int, metavar="N", help="Propose this many at a time.")
@click.option("--per-query", is_flag=True, help="A row for every query of every search.")
@plot_option
@overwrite_picture_option
@prints_rows
def compare(**options: Any) -> Any:
    """Compare strategies over many seeds; by default bayes, evolution and random.

    \b
    nasrepo search compare --oracle dataset:demo-all --budget 100 --plot regret.png
    """
    return repository().compare_searches(**given(options))


@command.command("create")
@click.argument("name")
@strategy_option
@aim_options
@click.option("--budget", type=int, metavar="N", help="The most proposals that it gives.")
@expire_option
def create(name: str, **options: Any) -> None:
    """Start a search whose proposals you train yourself.

    \b
    nasrepo search create next --space darts --task cifar10 --lab mylab
    """
    repository().create_search(name, **given(options))


@command.command("ask")
@click.argument("name")
@click.option("-n", "--count", default=1, show_default=True, help="Proposals to give.")
@expire_option
@prints_rows
def ask(name: str, count: int, expire: str | None) -> Any:
    """Print the architectures to train next. Nobody else is given them.

    \b
    nasrepo search ask next --count 10 --output csv > batch.csv
    """
    return repository().ask(name, count, expire=expire)


@command.command("tell")
@click.argument("name")
@click.argument("file")
@click.option("--lab", metavar="L", help="Who measured, if not the search's lab.")
@pairs_option("--column", "columns", "SOURCE=METRIC", "Read a column under another name.")
@pairs_option("--unit", "units", "METRIC=UNIT", "Such as valid_accuracy=percent.")
@click.option("--batch", metavar="NAME", help="Keep these runs apart from other files' runs.")
@click.option("--replaces", metavar="IMPORT", multiple=True, help="The file that it corrects.")
@encoding_option
@sheet_option
def tell(name: str, file: str, **options: Any) -> None:
    """Import a results table under the search's protocol, which closes what it answers.

    \b
    nasrepo search tell next batch.csv
    """
    found = repository().tell(name, file, **given(options))
    assert found.imported is not None
    say("\n".join([*map(printable, summary_lines(found.imported, dry_run=False)), _summary(found)]))


@command.command("status")
@click.argument("name", required=False)
@click.option("--front", is_flag=True, help="Print the Pareto front instead of the steps.")
@plot_option
@overwrite_picture_option
@output_option
def status(name: str | None, front: bool, plot: str | None, overwrite: bool, output: str) -> None:
    """Print a search's steps and its best architecture; without a name, a row for each search.

    \b
    nasrepo search status next --plot progress.png
    """
    if name is None and (front or plot):
        raise click.UsageError("--front and --plot need a search's name.")
    if name is None:
        print_rows(repository().searches(), output)
    elif front:
        print_rows(repository().search_status(name, plot=plot, overwrite=overwrite).front, output)
    else:
        _report(repository().search_status(name, plot=plot, overwrite=overwrite), output)


@command.command("cancel")
@click.argument("name")
@click.argument("steps", nargs=-1, type=int, metavar="[STEP]...")
@click.option("--again", is_flag=True, help="Offer them to the next asker, instead of to nobody.")
@prints_rows
def cancel(name: str, steps: tuple[int, ...], again: bool) -> Any:
    """Withdraw pending proposals, by default all, and print them.

    \b
    nasrepo search cancel next 7 9
    """
    return repository().cancel(name, steps, again=again)


def _report(found: "SearchResult", output: str) -> None:
    steps = found.steps
    if output == "table" and (steps["status"] == "told").all():
        steps = steps.drop("status", "failure")
    print_rows(steps, output)
    if output == "table" and len(found.front) > 1:
        say("\nThe Pareto front:", err=False)
        print_rows(found.front, output)
    say("\n" + _summary(found), err=output != "table")


def _summary(found: "SearchResult") -> str:
    counts = (
        f"{(found.steps['status'] == each).sum():,} {each}"
        for each in ("told", "pending", "failed")
    )
    lines = [f"Steps: {', '.join(counts)}"]
    if found.spelling is not None:
        rank = f", rank {found.rank:,} of {found.out_of:,}" if found.rank else ""
        lines += [
            f"Best: {found.spelling}",
            f"key {found.key}, {found.metric} {found.value:.6g}{rank}",
        ]
    if found.test_value is not None:
        test = found.metric.replace("valid", "test")
        lines.append(f"Its {test} is {found.test_value:.6g} under {found.test_protocol}")
    return "\n".join(lines)
