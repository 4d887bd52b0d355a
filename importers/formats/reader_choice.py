"""Which reader a table needs."""

import os
import re

from nasrepo.importers.formats.csv_table import CsvTable
from nasrepo.importers.formats.frame_table import FrameTable
from nasrepo.importers.formats.json_table import LINES_SUFFIXES, JsonTable
from nasrepo.importers.formats.table import IsHeader, Source, Table
from nasrepo.importers.formats.table_file import TableFile
from nasrepo.repo_core.errors import NasrepoError

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')
_OTHER_FORMATS = {
    b"SQLite format 3": "a SQLite database",
    b"\xd0\xcf\x11\xe0": "an xls or a password-protected workbook",
    b"ARROW1": "an Arrow file",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with zstd",
    b"\x1f\x8b": "gzipped twice",
}


def open_table(
    source: Source, is_header: IsHeader, encoding: str | None = None, sheet: str | None = None
) -> Table:
    """Open a table with the reader for its content. The file's name decides only in doubt."""
    if not isinstance(source, str | os.PathLike):
        return FrameTable(source, is_header)
    file = TableFile(source, encoding)
    start = file.start(1024)
    if start.startswith(b"PK\x03\x04"):
        from nasrepo.importers.formats.workbook_table import WorkbookTable

        return WorkbookTable(file, is_header, sheet)
    if sheet is not None:
        raise NasrepoError(f"{file.name} is no workbook, so it has no sheet to choose.")
    if start.startswith(b"PAR1"):
        from nasrepo.importers.formats.parquet_table import ParquetTable

        return ParquetTable(file, is_header)
    for magic, kind in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise NasrepoError(
                f"{file.name} is {kind}. Save it as CSV, JSON, JSON Lines, Parquet or xlsx."
            )
    if start and file.suffix in (".xlsx", ".parquet"):
        raise file.damaged("at byte 0", f"it does not start as {file.suffix} files do")
    if file.suffix in (".json", *LINES_SUFFIXES) or _JSON.match(start):
        return JsonTable(file, is_header)
    return CsvTable(file, is_header)
