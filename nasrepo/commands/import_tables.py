"""`nasrepo import`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from nasrepo.commands.options import (
    encoding_option,
    output_option,
    pairs_option,
    repository,
    sheet_option,
    space_option,
)
from nasrepo.commands.output import print_rows
from nasrepo.commands.terminal import printable, say

if TYPE_CHECKING:
    from nasrepo import ImportSummary

_NAMES_SHOWN = 40


@click.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--lab", metavar="L", required=True, help="Who measured the results.")
@space_option
@click.option("--task", metavar="T", help="Such as cifar10, unless a column says.")
@click.option("--epochs", type=int, metavar="N", help="The training length.")
@click.option("--recipe", metavar="R", help="With --epochs, it lets labs share a protocol.")
@pairs_option(
    "--column", "columns", "SOURCE=METRIC", "Read a column as a metric, `arch`, `seed`..."
)
@pairs_option("--unit", "units", "METRIC=UNIT", "Such as test_accuracy=percent or params=millions.")
@click.option("--map", metavar="FILE.toml", help="What each column of a wide table is.")
@click.option("--batch", metavar="NAME", help="Keep these runs apart from other files' runs.")
@click.option("--replaces", metavar="IMPORT", multiple=True, help="An import's id or file name.")
@click.option("--licence", metavar="TEXT", help="Stored with the import.")
@click.option("--citation", metavar="TEXT", help="Stored with the import.")
@pairs_option("--only", "only", "COLUMN=TEXT", "Read only such rows, as in lab=mylab.")
@sheet_option
@click.option("--tuples", metavar="ORDER", help="How integer cells count: official or naslib.")
@click.option("--operations", metavar="A,B,...", help="Or: the operations that 0, 1, ... mean.")
@click.option("--edges", metavar="01,02,...", help="And the edge that each place means.")
@encoding_option
@click.option("--dry-run", is_flag=True, help="Change nothing; print the summary and a draft map.")
@output_option
def command(files: tuple[str, ...], output: str, **options: Any) -> None:
    """Load results tables or a benchmark's own files, all or nothing.

    A table is CSV, TSV, JSON, JSON Lines, Parquet or xlsx, gzipped or not. It names its cells in
    `arch`; in `matrix` and `ops`; or in `normal` and `reduce` with their `_concat` columns. Columns
    called name, task, epochs, recipe, seed, status or after a metric need no option.

    \b
    nasrepo import results.csv --lab mylab --task cifar10 --column acc=test_accuracy
    """
    import polars as pl

    summaries = repository().import_tables(files, **options)
    dry_run = options["dry_run"]
    if output != "table":
        rows = [{name: _flat(value) for name, value in asdict(each).items()} for each in summaries]
        print_rows(pl.DataFrame(rows).drop([] if dry_run else ["map_draft"]), output)
        return
    for summary in summaries:
        # As comments, so that a dry run's output is a map file as it stands.
        lines = [
            ("# " if dry_run else "") + printable(line) for line in summary_lines(summary, dry_run)
        ]
        say("\n".join([*lines, "", summary.map_draft] if dry_run else lines), err=False)


def summary_lines(summary: "ImportSummary", dry_run: bool) -> list[str]:
    outcome = "dry run, nothing was changed" if dry_run else f"import {summary.id}"
    if summary.already_imported:
        outcome = f"already there as import {summary.id}, nothing added"
    facts = {
        "rows read": f"{summary.rows_read:,}",
        "new architectures": f"{summary.new_architectures:,}",
        "twins merged": f"{summary.twins_merged:,}",
        "runs added": f"{summary.runs_added:,}",
        "values added": f"{summary.values_added:,}",
        "failed runs": f"{summary.failed_runs:,}" if summary.failed_runs else "",
        "rows left out": f"{summary.rows_left_out:,}" if summary.rows_left_out else "",
        "protocols": _flat(summary.protocols[:_NAMES_SHOWN])
        + (", ..." if len(summary.protocols) > _NAMES_SHOWN else ""),
        "columns left unread": _flat(summary.columns_unread) or "none",
    }
    lines = [f"  {name:<21}{text}" for name, text in facts.items() if text]
    lines += [f"  read {header} as {meaning}" for header, meaning in summary.columns_read.items()]
    lines += [f"  Note: {remark}" for remark in summary.remarks]
    return [f"{summary.source} ({summary.space}): {outcome}", *lines]


def _flat(value: Any) -> Any:
    if isinstance(value, dict):
        value = [f"{header} as {meaning}" for header, meaning in value.items()]
    return ", ".join(value) if isinstance(value, list) else value
