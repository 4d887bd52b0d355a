"""A `genotypes.py` file: named DARTS or SGAS cells. It is parsed, never run."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nasrepo.importers.native.base import File, Reader, Run

MAX_SIZE = 1 << 20
_DEFINITION = re.compile(rb"^(\xef\xbb\xbf)?\w+ *= *(\w+\.)?Genotype *\(", re.MULTILINE)
_FIELDS = ("normal", "normal_concat", "reduce", "reduce_concat")


@dataclass(frozen=True)
class Definition:
    line: int
    text: str
    has_reduction: bool


def readers(file: File) -> Iterator[Reader]:
    # A results table may have the same text in its cells.
    as_text = file.path.suffix in ("", ".txt") and _DEFINITION.search(file.head)
    if not file.head or not (file.path.suffix == ".py" or as_text):
        return
    by_space: dict[str, dict[str, Definition]] = {}
    for name, definition in definitions(file, file.path).items():
        file.place = f"line {definition.line}"
        by_space.setdefault(_space(file, name, definition), {})[name] = definition
    if not by_space:
        raise file.error("no line of it reads NAME = Genotype(...)")
    for space, named in by_space.items():
        yield Reader(file, "genotypes file", space, partial(_rows, named))


def definitions(file: File, path: Path) -> dict[str, Definition]:
    """Each name's genotype. As in Python, the last assignment counts."""
    within = "" if path == file.path else f"{path}, "
    file.place = f"{within}as a whole"
    if path.stat().st_size > MAX_SIZE:
        raise file.error(f"it has {path.stat().st_size:,} bytes; the limit is {MAX_SIZE:,}")
    named: dict[str, Definition] = {}
    for statement in parse(file, path.read_bytes(), within).body:
        if not isinstance(statement, ast.Assign):
            continue
        file.place, value, found = f"{within}line {statement.lineno}", statement.value, None
        if isinstance(value, ast.Name):
            found = named.get(value.id)
        elif isinstance(value, ast.Call) and ast.unparse(value.func).split(".")[-1] == "Genotype":
            fields = dict(zip(_FIELDS, value.args, strict=False))
            fields |= {str(keyword.arg): keyword.value for keyword in value.keywords}
            text = ", ".join(f"{name}={ast.unparse(field)}" for name, field in fields.items())
            found = Definition(statement.lineno, f"Genotype({text})", "reduce" in fields)
        for name in (target.id for target in statement.targets if isinstance(target, ast.Name)):
            named.pop(name, None)
            if found:
                named[name] = found
    return named


def parse(file: File, source: bytes | str, within: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        file.place = f"{within}line {error.lineno or 1}"
        raise file.error(f"it is damaged or cut short ({error.msg})") from None
    except MemoryError:  # how the parser says that its own stack is full
        raise RecursionError from None


def _space(file: File, name: str, definition: Definition) -> str:
    if definition.has_reduction:
        return "darts"
    # The two SGAS spaces share their operations' names, but not their meaning.
    for task in ("ppi", "modelnet"):
        if task in name.lower():
            return f"sgas-{task}"
    if file.settings.space is None:
        raise file.error(
            f"{name} has one cell, and its name does not say for which task. Add --space "
            "sgas-ppi or --space sgas-modelnet"
        )
    return file.settings.space


def _rows(named: dict[str, Definition], file: File) -> Iterator[Run]:
    for name, definition in named.items():
        file.place = f"line {definition.line} ({name})"
        yield Run(definition.text, aliases={"name": name})
