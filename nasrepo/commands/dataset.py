"""`nasrepo dataset`."""

from typing import Any

import click

from nasrepo.commands.options import (
    given,
    output_option,
    prints_rows,
    repository,
    seed_option,
    selection_options,
)
from nasrepo.commands.output import print_rows
from nasrepo.commands.terminal import say

_overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")


@click.group("dataset")
def command() -> None:
    """Freeze labels as a dataset, list the datasets, compare them or split one."""


@command.command("create")
@click.argument("name")
@selection_options
@click.option(
    "--per",
    type=click.Choice(["architecture", "spelling"]),
    default="architecture",
    show_default=True,
    help="One row for twins together, or one for each.",
)
@click.option("--sample", type=int, metavar="N", help="Keep only N random rows.")
@seed_option
@prints_rows
def create(name: str, **options: Any) -> Any:
    """Freeze the selected labels under a name. Later imports do not change them.

    \b
    nasrepo dataset create c100 --space nasbench201 --task cifar100 --metric valid_accuracy
    """
    opened = repository()
    created = opened.create_dataset(name, **options)
    return opened.datasets().filter(dataset=created.name).drop("n_retracted", "n_encodings")


@command.command("list")
@prints_rows
def list_datasets() -> Any:
    """List the datasets.

    \b
    nasrepo dataset list
    """
    return repository().datasets()


@command.command("show")
@click.argument("name")
@click.option("--card", metavar="FILE", help="Write all this as a card: .md or .json.")
@_overwrite_option
@output_option
def show(name: str, card: str | None, overwrite: bool, output: str) -> None:
    """Show a dataset's hash, selection, sources, licences and citations.

    CSV and JSON have a row for each source.

    \b
    nasrepo dataset show c100 --card c100.md
    """
    found = repository().dataset_card(name)
    if card is not None:
        found.save(card, overwrite=overwrite)
        say(f"Wrote {card}.")
    elif output != "table":
        print_rows(found.rows(), output)
    else:
        terms = {"licences": found.licences, "citations": found.citations}
        facts = found.readable_facts() | {kind: "; ".join(each) for kind, each in terms.items()}
        for fact, value in facts.items():
            say(f"{fact:<17} {' '.join(value.split())}".rstrip(), err=False)
        say("", err=False)
        print_rows(found.grouped_sources(), output)


@command.command("diff")
@click.argument("first")
@click.argument("second")
@prints_rows
def diff(first: str, second: str) -> Any:
    """List the rows that the second dataset adds, changes or lacks.

    \b
    nasrepo dataset diff c100-march c100-june
    """
    rows = repository().diff_datasets(first, second)
    changes = ("added", "changed", "removed", "same")
    say(", ".join(f"{(rows['change'] == each).sum():,} {each}" for each in changes) + ".")
    return rows.filter(rows["change"] != "same")


@command.command("split")
@click.argument("name")
@click.option("--out", metavar="FILE", help="Write them as JSON, for `evaluate --split`.")
@click.option(
    "--train", type=float, metavar="SIZE", help="A share or a number.  [default: the rest]"
)
@click.option("--test", type=float, metavar="SIZE", help="Likewise.  [default: the rest, or 0.2]")
@click.option("--folds", type=int, metavar="K", help="Cross-validate instead.")
@click.option("--splits", type=int, metavar="N", help="Repeat it with N shuffles.")
@seed_option
@_overwrite_option
@prints_rows
def split(name: str, **options: Any) -> Any:
    """Split a dataset so that twins stay on one side. Sizes count architectures.

    It prints every row with its part; with --out, the parts' sizes.

    \b
    nasrepo dataset split c100 --train 200 --splits 10 --out splits.json
    """
    import polars as pl

    rows = repository().split_dataset(name, **given(options))
    if options["out"] is None:
        return rows
    say(f"Wrote {options['out']}.")
    parts = rows.group_by("split", "part", maintain_order=True)
    return parts.agg(architectures=pl.n_unique("key"), rows=pl.len())
