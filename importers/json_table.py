"""JSON and JSON Lines. A nested object's fields are columns named `outer.inner`."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from importers.problems import Problems
from importers.table import (
    TOO_DEEP,
    IsHeader,
    Table,
    Texts,
    Verbatim,
    cell_text,
    gathered,
    require_shallow,
)
from importers.table_file import MAX_COLUMNS, MAX_LINE, TableFile
from repo_core.errors import NasrepoError, quote

MAX_DOCUMENT = 256_000_000
LINES_SUFFIXES = (".jsonl", ".ndjson")

# Comments and Markdown's fences. No JSON text spans lines, so these cannot be part of one.
_ASIDE = re.compile(r"^\ufeff?[ \t]*(?://|#|```)[^\r\n]*|^\ufeff", re.MULTILINE)

Record = dict[str, Any]


class JsonTable(Table):
    """Its columns are the fields of all records. A row's number is its line, or else its place."""

    def __init__(self, file: TableFile, is_header: IsHeader) -> None:
        self._file, self.name, self._is_header = file, file.name, is_header
        self._document = None if self._has_lines() else self._read_document()
        names: Record = {}
        broken, self._n_rows = Problems(self.name), 0
        for line, record in self._records(broken):
            self._n_rows = line
            names |= record
            if len(names) > MAX_COLUMNS:
                break
        self._keys, self.header = list(names), [cell_text(name).strip() for name in names]
        if not is_header(self.header):
            broken.raise_if_any()
        self._require_header(is_header)

    def sha256(self) -> str:
        return self._file.sha256()

    def _texts(self, columns: Mapping[str, int], size: int, problems: Problems) -> Texts:
        keys = [self._keys[at] for at in columns.values()]

        def rows() -> Iterator[tuple[int, list[str]]]:
            for line, record in self._records(problems):
                try:
                    yield line, [cell_text(record.get(key)) for key in keys]
                except RecursionError:
                    problems.add(line, TOO_DEEP)

        for batch in gathered(rows(), columns, size):
            yield batch, batch["line"][-1] / self._n_rows

    def _records(self, problems: Problems) -> Iterator[tuple[int, Record]]:
        for line, row in self._lines() if self._document is None else enumerate(self._document, 1):
            try:
                record = _decode(row) if self._document is None else row
                if not isinstance(record, dict):
                    raise ValueError('it is no object such as {"arch": ...}')
                yield line, _flat(record)
            except json.JSONDecodeError as error:
                problems.add(line, _not_json(error))
            except ValueError as error:
                problems.add(line, str(error))
            except RecursionError:
                problems.add(line, TOO_DEEP)
            if problems.is_full:
                return

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self._file.text() as text:
            for number, line in enumerate(self._file.lines(text), 1):
                if line := (line if line[0] == "{" else _ASIDE.sub("", line)).strip(" \t\r\n,"):
                    yield number, line

    def _has_lines(self) -> bool:
        """Whatever its name, a file has a record a line if more follows a first complete one."""
        with self._file.text() as text:
            start = _ASIDE.sub("", text.read(MAX_LINE)).strip()
        first, _, rest = start.replace("\r", "\n").partition("\n")
        if first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip()[:1] == "{":
            return True
        return self._file.suffix in LINES_SUFFIXES and not start.startswith("[")

    def _read_document(self) -> list[Any]:
        if self._file.size > MAX_DOCUMENT:
            raise NasrepoError(
                f"{self.name} has {self._file.size:,} bytes of JSON; the limit is "
                f"{MAX_DOCUMENT:,}, as it is read whole. Save it as JSON Lines."
            )
        with self._file.text() as text:
            content = _ASIDE.sub("", text.read())
        try:
            return self._rows_of(_decode(content)) if content.strip() else []
        except json.JSONDecodeError as error:
            raise NasrepoError(f"{self.name}, line {error.lineno}: {_not_json(error)}.") from None
        except ValueError as error:
            raise NasrepoError(f"{self.name}: {error}.") from None
        except RecursionError:
            raise NasrepoError(f"{self.name}: {TOO_DEEP}.") from None

    def _rows_of(self, document: Any) -> list[Any]:
        """Records, from any of the shapes in which people and data frames write them."""
        if not isinstance(document, dict):
            return document if isinstance(document, list) else [document]
        kinds = set(map(type, document.values()))
        if self._is_header(list(document)):
            if kinds == {list}:
                if len(set(map(len, document.values()))) > 1:
                    raise ValueError("its columns are lists of different lengths")
                return _zipped(list(document), zip(*document.values(), strict=True))
            if kinds == {dict}:
                rows: dict[str, Record] = {}
                for name, column in document.items():
                    for label, value in column.items():
                        rows.setdefault(label, {})[name] = value
                return list(rows.values())
            return [document]
        names, data = document.get("columns"), document.get("data")
        if isinstance(names, list) and _is_list_of(list, data):
            return _zipped(list(map(cell_text, names)), data)
        lists = [name for name, value in document.items() if _is_list_of(dict, value)]
        tables = [name for name in lists if self._is_header(list(_flat(document[name][0])))]
        if len(tables) > 1:
            raise ValueError(f"it holds several tables ({quote(', '.join(tables))}); split it")
        if tables or len(lists) == 1:
            return document[(tables or lists)[0]]
        if kinds == {dict}:
            if self._is_header(list(_flat(next(iter(document.values()))))):
                return list(document.values())
            return [{"arch": arch, **record} for arch, record in document.items()]
        return [document]


def _object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"an object has the field {quote(name)} twice")
    return record


_decode = json.JSONDecoder(
    parse_float=Verbatim, parse_int=Verbatim, parse_constant=Verbatim, object_pairs_hook=_object
).decode


def _not_json(error: json.JSONDecodeError) -> str:
    cause = error.msg.removesuffix(" at")
    return f"it is truncated or not JSON ({cause} at column {error.colno})"


def _flat(record: Record, depth: int = 0) -> Record:
    if dict not in map(type, record.values()):
        return record
    require_shallow(depth + 1)
    pairs = []
    for name, value in record.items():
        if isinstance(value, dict):
            pairs += [(f"{name}.{key}", each) for key, each in _flat(value, depth + 1).items()]
        else:
            pairs.append((name, value))
    return _object(pairs)


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], kind)


def _zipped(names: list[str], rows: Any) -> list[Record]:
    records = []
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple) or len(row) != len(names):
            raise ValueError(f"row {number} does not have the {len(names)} values of `columns`")
        records.append(_object(list(zip(names, row, strict=True))))
    return records
