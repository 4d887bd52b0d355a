"""Importing tables and benchmarks' own files."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from nasrepo.importers.columns.map_draft import draft_map, naming_advice
from nasrepo.importers.columns.results_table import Reading, ResultsTable
from nasrepo.importers.formats.table import Source
from nasrepo.importers.native import NativeFile, recognise
from nasrepo.importers.problems import as_table_errors
from nasrepo.importers.settings import ImportSettings, read_settings
from nasrepo.importers.summary import ImportSummary
from nasrepo.repo_core.arguments import PathLike
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.store import Store
from nasrepo.repo_core.wording import worded
from nasrepo.repo_core.writing.loading import Loaded
from nasrepo.repo_core.writing.merging import Added
from nasrepo.repo_core.writing.records import Records

Opened = ResultsTable | NativeFile


def settings_of(map_file: PathLike | None, stated: Mapping[str, Any]) -> ImportSettings:
    """A map file's settings, overridden by the keywords that were `stated`."""
    with _all_or_nothing():
        return read_settings(map_file, **stated)


def import_tables(
    store: Store,
    sources: Sequence[Source],
    lab: str,
    settings: ImportSettings,
    replaces: Sequence[str],
    dry_run: bool,
) -> list[ImportSummary]:
    """Read and check every source before the repository is touched."""
    with _all_or_nothing():
        if not sources:
            raise NasrepoError("There is no table to import.")
        opened = _open(store, sources, lab, settings)
        with as_table_errors():
            _require_results(opened, settings, dry_run)
        return _import(store, opened, replaces, dry_run)


@contextmanager
def _all_or_nothing() -> Iterator[None]:
    try:
        yield
    except NasrepoError as error:
        error.args = (f"{error.args[0]} Nothing was imported.",)
        raise


def _require_results(opened: Sequence[Opened], settings: ImportSettings, dry_run: bool) -> None:
    layouts = [each.layout for each in opened if isinstance(each, ResultsTable)]
    if not layouts and (settings.columns or settings.units):
        raise NasrepoError(
            f"{_name(opened[0])} is a benchmark's own file, whose format fixes its metrics and "
            "units. Leave out --column, --unit and --map."
        )
    for layout in layouts:
        tells_failures = settings.objective and layout.has_status
        if layout.unread and not (layout.has_values or tells_failures or dry_run):
            raise NasrepoError(
                f"{layout.table.name}: no column is named after a metric (it has "
                f"{', '.join(layout.unread)}). {naming_advice(layout)}, "
                "or draft a map file with --dry-run."
            )


def _import(
    store: Store, opened: Sequence[Opened], replaces: Sequence[str], dry_run: bool
) -> list[ImportSummary]:
    # A replacement may retract a stored file that is also among the sources, so it skips none.
    digests = [each.origin.digest for each in opened]
    stored = [None if replaces else _rows_if_imported(store, each, digests) for each in opened]
    with as_table_errors():
        readings = [
            each.read(store.progress) if rows is None else _unread(each)
            for each, rows in zip(opened, stored, strict=True)
        ]
    loaded = Loaded([None] * len(opened), [], [])
    if None in stored:
        loads = [(each.origin, read.records) for each, read in zip(opened, readings, strict=True)]
        loaded = store.load(loads, replaces, dry_run)
    first, *others = map(_summary, opened, readings, stored, loaded.added)
    first = replace(
        first, replaced=loaded.replaced, remarks=[*first.remarks, *map(worded, loaded.remarks)]
    )
    return [first, *others]


def _open(
    store: Store, sources: Sequence[Source], lab: str, settings: ImportSettings
) -> list[Opened]:
    """Whatever is no benchmark's own file or folder is taken for a results table."""
    spaces, metrics = store.known_spaces(), store.known_metrics()
    paths = [Path(each).expanduser() for each in sources if isinstance(each, str | os.PathLike)]
    earlier = store.earlier_units(lab.strip())
    opened: list[Opened] = []
    for source in sources:
        with as_table_errors():
            is_path = isinstance(source, str | os.PathLike)
            readers = recognise(os.fspath(source), settings, paths) if is_path else []  # type: ignore[arg-type]
            natives = [NativeFile(reader, lab, spaces, metrics) for reader in readers]
            opened += natives or [ResultsTable(source, lab, settings, spaces, metrics, earlier)]
    return opened


def _rows_if_imported(store: Store, source: Opened, digests: list[str]) -> int | None:
    is_file = isinstance(source, ResultsTable) and source.is_file
    return store.rows_if_imported(source.origin, digests if is_file else None)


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
        failed_runs=reading.failed_runs,
        rows_left_out=reading.rows_left_out,
        already_imported=added is None,
        replaced=[],
        protocols=[protocol.name for protocol in reading.records.protocols],
        columns_read=reading.units,
        columns_unread=reading.unread,
        remarks=list(map(worded, reading.remarks)),
        map_draft=""
        if isinstance(source, NativeFile)
        else draft_map(source.layout, source.settings),
    )
