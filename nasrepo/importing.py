"""From files to the repository."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from importers.csv_table import Source
from importers.map_draft import draft_map
from importers.results_table import Reading, ResultsTable
from importers.settings import Settings
from repo_core.errors import NasrepoError
from repo_core.merging import Added
from repo_core.records import Records
from repo_core.repository import Repository


@dataclass(frozen=True)
class ImportSummary:
    source: str
    id: str
    space: str
    rows_read: int
    new_architectures: int
    twins_merged: int
    """New spellings of an architecture that already had one."""
    runs_added: int
    values_added: int
    already_imported: bool
    protocols: list[str]
    columns_read: dict[str, str]
    columns_unread: list[str]
    map_draft: str = field(repr=False)


def import_tables(
    repository: Repository,
    sources: Sequence[Source],
    lab: str,
    settings: Settings,
    replaces: Sequence[str],
    dry_run: bool,
) -> list[ImportSummary]:
    """Read and check every table before the repository is touched."""
    if not sources:
        raise NasrepoError("There is no table to import.")
    spaces, metrics = repository.known_spaces(), repository.known_metrics()
    tables = [ResultsTable(source, lab, settings, spaces, metrics) for source in sources]
    for layout in (table.layout for table in tables):
        if layout.unread and not layout.values and not dry_run:
            raise NasrepoError(
                f"{layout.table.name}: no column is named after a metric (it has "
                f"{', '.join(layout.unread)}). Name one, as in --column NAME=test_accuracy, "
                "or draft a map file with --dry-run."
            )

    # A replacement may retract a stored file that is also among the sources, so it skips none.
    stored = [None if replaces else repository.rows_if_imported(table.origin) for table in tables]
    readings = [
        table.read(repository.progress)
        if rows is None
        else Reading(Records(), {}, table.layout.unread)
        for table, rows in zip(tables, stored, strict=True)
    ]
    added: Sequence[Added | None] = [None] * len(tables)
    if None in stored:
        loads = [(table.origin, each.records) for table, each in zip(tables, readings, strict=True)]
        added = repository.load(loads, replaces, dry_run)
    return list(map(_summary, tables, readings, stored, added))


def _summary(
    table: ResultsTable, reading: Reading, stored_rows: int | None, added: Added | None
) -> ImportSummary:
    new = added or Added()
    return ImportSummary(
        source=table.layout.table.name,
        id=table.origin.digest,
        space=table.origin.space.name,
        rows_read=stored_rows or reading.records.cells.n_rows,
        new_architectures=new.architectures,
        twins_merged=new.spellings - new.architectures,
        runs_added=new.runs,
        values_added=new.values,
        already_imported=added is None,
        protocols=[protocol.name for protocol in reading.records.protocols],
        columns_read=reading.units,
        columns_unread=reading.unread,
        map_draft=draft_map(table.layout, table.settings),
    )
