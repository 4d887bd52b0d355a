"""JSON and JSON Lines. A nested object's fields are columns named `outer.inner`."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from nasrepo.importers.formats.table import (
    TOO_DEEP,
    IsHeader,
    Table,
    Texts,
    Verbatim,
    cell_text,
    gathered,
    require_shallow,
)
from nasrepo.importers.formats.table_file import MAX_COLUMNS, MAX_LINE, TableFile
from nasrepo.importers.problems import Problems
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.files import json_memory

MAX_DOCUMENT = 256_000_000
# Parsed, a gzipped table takes a few hundred times the size of its file.
MAX_GROWTH_OF_PACKED = 2_000
LINES_SUFFIXES = (".jsonl", ".ndjson")

# Comments and Markdown's fences. No JSON text spans lines, so these cannot be part of one.
_ASIDE = re.compile(r"^\ufeff?[ \t]*(?://|#|```)[^\r\n]*|^\ufeff", re.MULTILINE)

Record = dict[str, Any]


class JsonTable(Table):
    """A JSON table, whose columns are the fields of all its records.

    A row's number is its line in JSON Lines, and otherwise its position.
    """

    def __init__(self, file: TableFile, is_header: IsHeader) -> None:
        self._file, self.name, self._is_header = file, file.name, is_header
        has_lines = self._has_lines()
        self._require_modest(has_lines)
        self._document = None if has_lines else self._read_document()
        names: Record = {}
        broken, self._n_rows = Problems(self.name), 0
        for line, record in self._records(broken):
            self._n_rows = line
            names |= dict.fromkeys(record)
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
        """Whether it is JSON Lines, whatever its name: more follows a first complete record."""
        with self._file.text() as text:
            start = _ASIDE.sub("", text.read(MAX_LINE)).strip()
        first, _, rest = start.replace("\r", "\n").partition("\n")
        if first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip()[:1] == "{":
            return True
        return self._file.suffix in LINES_SUFFIXES and not start.startswith("[")

    def _require_modest(self, has_lines: bool) -> None:
        """Refuse, before parsing it, a file with far more values than a table of its size has."""
        file = self._file
        if has_lines and file.size == file.stored_size:
            return  # it takes a line's memory, and time in proportion to its size
        limit = max(json_memory.ALWAYS_ALLOWED, MAX_GROWTH_OF_PACKED * file.stored_size)
        if not has_lines:
            if file.size > MAX_DOCUMENT:
                raise NasrepoError(
                    f"{self.name} has {file.size:,} bytes of JSON; the limit is "
                    f"{MAX_DOCUMENT:,}, as it is read whole. Save it as JSON Lines."
                )
            limit = min(limit, json_memory.memory_limit(file.size))
        with file.text() as text:
            chunks = iter(partial(text.read, json_memory.CHUNK), "")
            needed = json_memory.parsed_size(map(str.encode, chunks), limit)
        if needed > limit:
            raise NasrepoError(
                f"{self.name}: {json_memory.too_many_values(file.stored_size, limit)}. "
                "If it is a real table, save it as JSON Lines without gzip."
            )

    def _read_document(self) -> Iterable[Any]:
        try:
            with self._file.text() as text:
                content = _ASIDE.sub("", text.read())
            return self._rows_of(_decode(content)) if content.strip() else []
        except MemoryError:
            raise NasrepoError(
                f"{self.name} is read whole, which needs more memory than this process may use. "
                "Save it as JSON Lines."
            ) from None
        except json.JSONDecodeError as error:
            raise NasrepoError(f"{self.name}, line {error.lineno}: {_not_json(error)}.") from None
        except ValueError as error:
            raise NasrepoError(f"{self.name}: {error}.") from None
        except RecursionError:
            raise NasrepoError(f"{self.name}: {TOO_DEEP}.") from None

    def _rows_of(self, document: Any) -> Iterable[Any]:
        """Records, from any of the shapes in which people and data frames write them."""
        if not isinstance(document, dict):
            return document if isinstance(document, list) else [document]
        kinds = set(map(type, document.values()))
        if self._is_header(list(document)):
            if kinds == {list}:
                if len(set(map(len, document.values()))) > 1:
                    raise ValueError("its columns are lists of different lengths")
                return _Columns(document)
            if kinds == {dict}:
                rows: dict[str, Record] = {}
                for name, column in document.items():
                    for label, value in column.items():
                        rows.setdefault(label, {})[name] = value
                return list(rows.values())
            return [document]
        names, data = document.get("columns"), document.get("data")
        if isinstance(names, list) and _is_list_of(list, data):
            if len(names) > MAX_COLUMNS:
                raise ValueError(f"it has more than the limit of {MAX_COLUMNS:,} columns")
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


@dataclass(frozen=True)
class _Columns:
    """Records that are made as they are read: each takes far more memory than its values do."""

    lists: Mapping[str, Sequence[Any]]

    def __iter__(self) -> Iterator[Record]:
        for row in zip(*self.lists.values(), strict=True):
            yield dict(zip(self.lists, row, strict=True))


def _object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        ((name, _),) = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"an object has the field {quote(name)} twice")
    return record


_decode = json.JSONDecoder(
    parse_float=Verbatim,
    parse_int=lru_cache(1024)(Verbatim),  # a matrix's zeros and ones share two objects
    parse_constant=lru_cache(Verbatim),
    object_pairs_hook=_object,
).decode


def _not_json(error: json.JSONDecodeError) -> str:
    cause = error.msg.removesuffix(" at")
    return f"it is truncated or not JSON ({cause} at column {error.colno})"


def _flat(record: Record) -> Record:
    if dict not in map(type, record.values()):
        return record
    pairs, characters = [], 0
    for name, value in _fields(record, "", 0):
        pairs.append((name, value))
        # An outer name is repeated for each inner one, so the names can outgrow the file.
        characters += len(name)
        if characters > MAX_LINE:
            raise ValueError(f"the names of its fields have more than {MAX_LINE:,} characters")
    return _object(pairs)


def _fields(record: Record, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    require_shallow(depth)
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], kind)


def _zipped(names: list[str], rows: Any) -> _Columns:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise ValueError(f"row {number} does not have the {len(names)} values of `columns`")
    return _Columns(_object([(name, [row[at] for row in rows]) for at, name in enumerate(names)]))
