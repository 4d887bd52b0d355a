"""From files to the repository."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from importers.map_draft import draft_map
from importers.native import NativeFile, recognise
from importers.results_table import Reading, ResultsTable
from importers.settings import Settings
from importers.table import Source
from repo_core.errors import NasrepoError
from repo_core.merging import Added
from repo_core.records import Records
from repo_core.repository import Repository

Opened = ResultsTable | NativeFile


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
    remarks: list[str]
    """What the source holds that its curator should know, a sentence each."""
    map_draft: str = field(repr=False)
    """Empty for a benchmark's own file, which needs no map."""


def import_tables(
    repository: Repository,
    sources: Sequence[Source],
    lab: str,
    settings: Settings,
    replaces: Sequence[str],
    dry_run: bool,
) -> list[ImportSummary]:
    """Read and check every source before the repository is touched."""
    if not sources:
        raise NasrepoError("There is no table to import.")
    opened = _open(repository, sources, lab, settings)
    layouts = [each.layout for each in opened if isinstance(each, ResultsTable)]
    if not layouts and (settings.columns or settings.units):
        raise NasrepoError(
            f"{_name(opened[0])} is a benchmark's own file, whose format fixes its metrics and "
            "units. Leave out --column, --unit and --map."
        )
    for layout in layouts:
        if layout.unread and not layout.has_values and not dry_run:
            raise NasrepoError(
                f"{layout.table.name}: no column is named after a metric (it has "
                f"{', '.join(layout.unread)}). Name one, as in --column NAME=test_accuracy, "
                "or draft a map file with --dry-run."
            )

    # A replacement may retract a stored file that is also among the sources, so it skips none.
    stored = [None if replaces else repository.rows_if_imported(each.origin) for each in opened]
    readings = [
        each.read(repository.progress) if rows is None else _unread(each)
        for each, rows in zip(opened, stored, strict=True)
    ]
    added: Sequence[Added | None] = [None] * len(opened)
    if None in stored:
        loads = [(each.origin, read.records) for each, read in zip(opened, readings, strict=True)]
        added = repository.load(loads, replaces, dry_run)
    return list(map(_summary, opened, readings, stored, added))


def _open(
    repository: Repository, sources: Sequence[Source], lab: str, settings: Settings
) -> list[Opened]:
    """Whatever is no benchmark's own file or folder is taken for a results table."""
    spaces, metrics = repository.known_spaces(), repository.known_metrics()
    paths = [Path(each).expanduser() for each in sources if isinstance(each, str | os.PathLike)]
    opened: list[Opened] = []
    for source in sources:
        readers = []
        if isinstance(source, str | os.PathLike):
            readers = recognise(os.fspath(source), settings, paths)
        natives = [NativeFile(reader, lab, spaces, metrics) for reader in readers]
        opened += natives or [ResultsTable(source, lab, settings, spaces, metrics)]
    return opened


def _name(source: Opened) -> str:
    return source.name if isinstance(source, NativeFile) else source.layout.table.name


def _unread(source: Opened) -> Reading:
    return Reading(Records(), {}, [] if isinstance(source, NativeFile) else source.layout.unread)


def _summary(
    source: Opened, reading: Reading, stored_rows: int | None, added: Added | None
) -> ImportSummary:
    new = added or Added()
    return ImportSummary(
        source=_name(source),
        id=source.origin.digest,
        space=source.origin.space.name,
        rows_read=stored_rows or reading.records.n_rows,
        new_architectures=new.architectures,
        twins_merged=new.spellings - new.architectures,
        runs_added=new.runs,
        values_added=new.values,
        already_imported=added is None,
        protocols=[protocol.name for protocol in reading.records.protocols],
        columns_read=reading.units,
        columns_unread=reading.unread,
        remarks=reading.remarks,
        map_draft=""
        if isinstance(source, NativeFile)
        else draft_map(source.layout, source.settings),
    )
