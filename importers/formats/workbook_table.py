"""A sheet of an xlsx workbook."""

import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import openpyxl
from defusedxml.ElementTree import iterparse
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from nasrepo.importers.formats.table import TITLE_LINES, IsHeader, Table, Texts, cell_text, gathered
from nasrepo.importers.formats.table_file import TableFile
from nasrepo.importers.problems import Problems
from nasrepo.repo_core.errors import NasrepoError, quote, unknown

SHEET_ROWS = 1_048_576
Place = tuple[int, int]
"""A cell's row, counted from 1, and its position in the row."""


class WorkbookTable(Table):
    """The named sheet, or else the only visible one that has a header."""

    def __init__(self, file: TableFile, is_header: IsHeader, sheet: str | None) -> None:
        self._file, self.name = file, file.name
        self._place = "in its list of contents"
        with file.binary() as raw, self._explained(), zipfile.ZipFile(raw) as archive:
            # zipfile reads no more than a member says it holds.
            file.require_modest(sum(member.file_size for member in archive.infolist()))
            if "[Content_Types].xml" not in archive.namelist():
                raise NasrepoError(
                    f"{self.name} is a zip archive, but no xlsx workbook. Unpack it, or save it "
                    "as xlsx or CSV."
                )
            for member in archive.infolist():
                self._place = f"in {quote(member.filename)}"
                with archive.open(member) as content:
                    while content.read(1 << 20):  # to its checksum
                        pass
        self._place = "in its workbook or styles"
        with self._workbook() as book:
            if sheet is not None and sheet not in book.sheetnames:
                raise unknown(f"sheet of {self.name} called", sheet, book.sheetnames)
            starts = {
                each.title: self._start(each)
                for each in book.worksheets
                if each.title == sheet or (sheet is None and each.sheet_state == "visible")
            }
        headers = {
            title: [(at, row) for at, row in enumerate(rows, 1) if is_header(row)]
            for title, rows in starts.items()
        }
        titles = [title for title, found in headers.items() if found]
        if len(titles) > 1:
            raise NasrepoError(
                f"{self.name} has tables on several sheets ({', '.join(titles)}). "
                "Choose one with --sheet."
            )
        if not titles:
            rows = (", ".join(filter(None, row)) for rows in starts.values() for row in rows)
            raise self._no_header(next(filter(None, rows), ""))
        self._title, (self._skipped, self.header) = titles[0], headers[titles[0]][0]

    def sha256(self) -> str:
        return self._file.sha256()

    def _texts(self, columns: Mapping[str, int], size: int, problems: Problems) -> Texts:
        n_rows = self._survey[0]
        unpacked = 0
        for batch in gathered(self._rows(list(columns.values()), problems), columns, size):
            unpacked += int(batch.estimated_size())  # rows may share one long text
            self._file.require_modest(unpacked)
            yield batch, min(batch["line"][-1] / n_rows, 1)

    def _rows(self, positions: list[int], problems: Problems) -> Iterator[tuple[int, list[str]]]:
        _, merged, uncalculated = self._survey
        spans: dict[int, tuple[int, str]] = {}
        with self._workbook() as book:
            rows = _cells(book[self._title], max(positions) + 1)
            for line, row in islice(enumerate(rows, 1), self._skipped, None):
                self._place = f"after row {line} of the sheet {quote(self._title)}"
                texts = []
                for at in positions:
                    text = _text(row[at])
                    if (line, at) in uncalculated:
                        problems.add(
                            line,
                            f"{self.header[at]} is a formula that was never calculated; open the "
                            "workbook in a spreadsheet program and save it",
                        )
                    if (line, at) in merged:
                        spans[at] = merged[line, at], text
                    last, shown = spans.get(at, (0, ""))
                    texts.append(shown if line <= last else text)
                yield line, texts

    @cached_property
    def _survey(self) -> tuple[int, dict[Place, int], set[Place]]:
        """Find what openpyxl's streaming hides: row count, merged cells, unevaluated formulas."""
        n_rows, merged, uncalculated = 1, {}, set()
        self._place = f"in the sheet {quote(self._title)}"
        with self._workbook() as book, book[self._title]._get_source() as source:
            for _, element in iterparse(source):
                tag = element.tag.rpartition("}")[2]
                if tag == "f":
                    element.tag = "formula"
                elif tag == "c" and element.find("formula") is not None:
                    if not element.findtext("{*}v") and element.get("t") != "str":
                        row, column = coordinate_to_tuple(element.get("r", "A1"))
                        uncalculated.add((row, column - 1))
                elif tag == "row":
                    n_rows = max(n_rows, int(element.get("r", n_rows + 1)))
                    element.clear()
                elif tag == "mergeCell":
                    bounds: Any = range_boundaries(element.get("ref", ""))
                    merged[bounds[1], bounds[0] - 1] = int(bounds[3])
                if n_rows > SHEET_ROWS + 1:
                    raise ValueError(f"a sheet has at most {SHEET_ROWS:,} rows")
        return n_rows, merged, uncalculated

    def _start(self, sheet: Any) -> list[list[str]]:
        self._place = f"at the start of the sheet {quote(sheet.title)}"
        rows = islice(_cells(sheet), TITLE_LINES)
        return [[_text(cell).strip() for cell in row] for row in rows]

    @contextmanager
    def _workbook(self) -> Iterator[Any]:
        with self._file.binary() as raw, self._explained():
            with warnings.catch_warnings(action="ignore"):  # of styles and extensions it drops
                book = openpyxl.load_workbook(raw, read_only=True, data_only=True, keep_links=False)
            with closing(book):
                yield book

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except NasrepoError:
            raise
        except Exception as error:  # openpyxl lets any error of its parts through
            raise self._file.damaged(self._place, error) from None


def _cells(sheet: Any, width: int | None = None) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs state them wrongly
    return sheet.iter_rows(max_col=width)


def _text(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float) and _is_percent(cell.number_format):
        return f"{Decimal(repr(value)).scaleb(2):f}%"
    return cell_text(value)


@lru_cache(maxsize=256)
def _is_percent(number_format: str) -> bool:
    """Whether a number format multiplies by 100. A quoted or escaped `%` is only displayed."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].', "", number_format)
