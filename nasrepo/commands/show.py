"""`nasrepo show`."""

from typing import TYPE_CHECKING

import click

from nasrepo.commands.options import output_option, repository, space_option
from nasrepo.commands.output import print_rows
from nasrepo.commands.terminal import say

if TYPE_CHECKING:
    from nasrepo import Architecture

_TWINS_SHOWN = 5


@click.command("show")
@click.argument("arch", metavar="ARCH|KEY")
@space_option
@click.option("--draw", metavar="FILE", help="Draw the cell instead: .svg, .png or .pdf.")
@output_option
def command(arch: str, space: str | None, draw: str | None, output: str) -> None:
    """Show an architecture's graph, and each spelling's dead operations, size and results.

    Name it by a spelling, an official hash, a name, or at least 8 digits of its key. CSV and JSON
    hold its rows of the `results` view.

    \b
    nasrepo show 010001000:input,conv3x3-bn-relu,output
    nasrepo show 010001000:input,conv3x3-bn-relu,output --draw cell.svg
    """
    if draw is not None:
        repository().draw(arch, draw, space=space)
        say(f"Wrote {draw}.")
        return
    found = repository().show(arch, space)
    if output != "table":
        print_rows(found.results, output)
        return

    say(f"{found.key}  ({found.space})\n", err=False)
    for _, position, operation in found.vertices.iter_rows():
        arcs = found.edges.filter(source=position)["target", "multiplicity"].iter_rows()
        targets = ", ".join(f"{to} (x{count})" if count > 1 else str(to) for to, count in arcs)
        say(f"  {position} {operation}{' -> ' if targets else ''}{targets}", err=False)
    if found.edges.is_empty():
        say("  There is no path from input to output.", err=False)

    spellings = found.spellings["spelling"].to_list()
    if found.spelling not in spellings:
        say(f"\nThe spelling asked for is not stored: {found.spelling}", err=False)
        _say_structure(found, found.spelling)
    spellings.sort(key=lambda spelling: spelling != found.spelling)
    for number, spelling in enumerate(spellings[:_TWINS_SHOWN], 1):
        say(f"\nSpelling {number} of {len(spellings)}: {spelling}", err=False)
        for scheme, alias in found.aliases.filter(spelling=spelling)["scheme", "alias"].iter_rows():
            say(f"{scheme}: {alias}", err=False)
        _say_structure(found, spelling)
        results = found.results.filter(spelling=spelling)
        if len(results):
            results = results.with_columns(results["run"].str.split("/").list.last())
            print_rows(
                results["protocol", "lab", "run", "status", "metric", "value", "unit"], output
            )
    if len(spellings) > _TWINS_SHOWN:
        say(
            f"\n--output csv has the other {len(spellings) - _TWINS_SHOWN} spellings too.",
            err=False,
        )


def _say_structure(found: "Architecture", spelling: str) -> None:
    dead = found.dead.filter(spelling=spelling)["operation", "place"].iter_rows()
    if named := ", ".join(f"{operation} at {place}" for operation, place in dead):
        say(f"dead, on no path from input to output: {named}", err=False)
    for _, written, pruned in found.parameters.filter(spelling=spelling).iter_rows():
        say(f"computed parameters: {written:,} as written, {pruned:,} pruned", err=False)
