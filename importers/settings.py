"""What the user says about a table: options, and the map file for wide ones."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.metrics import normal_name

MAX_EPOCHS = 1_000_000_000
_PROTOCOL_KEYS: dict[str, Any] = {"task": str, "epochs": int, "recipe": str}
_FILE_KEYS = {
    "space": str,
    **_PROTOCOL_KEYS,
    **dict.fromkeys(("licence", "citation", "sheet", "tuples"), str),
    **dict.fromkeys(("operations", "edges"), str | list),
    "columns": dict,
}
_COLUMN_KEYS = {
    "metric": str,
    "unit": str,
    **_PROTOCOL_KEYS,
    "seed": int,
    "run": int,
    "mean": bool,
    "n_runs": int,
    "best": bool,
    "curve": bool,
    "first_epoch": int,
    "missing": str | int | float | list,
}
_LEAST = {"epochs": 0, "first_epoch": 0, "run": 1, "n_runs": 1}


@dataclass(frozen=True)
class ColumnSettings:
    """What one column is: a metric, or a role such as `arch` or `seed`."""

    target: str
    unit: str | None = None
    task: str | None = None
    epochs: int | None = None
    recipe: str | None = None
    seed: int | None = None
    run: int | None = None
    mean: bool = False
    n_runs: int | None = None
    missing: tuple[str, ...] = ()
    curve: bool = False
    first_epoch: int | None = None
    error: bool = False
    """It holds one minus the metric."""


@dataclass(frozen=True)
class ImportSettings:
    space: str | None = None
    task: str | None = None
    epochs: int | None = None
    recipe: str | None = None
    batch: str | None = None
    licence: str | None = None
    citation: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    tuples: str | None = None
    operations: str | None = None
    edges: str | None = None
    only: Mapping[str, str] = field(default_factory=dict)
    """The text that a row must have in these columns, which are given by normal name."""
    columns: Mapping[str, ColumnSettings] = field(default_factory=dict)
    """By normal name."""
    units: Mapping[str, str] = field(default_factory=dict)
    """By metric."""
    objective: str | None = None
    """The metric of the search that the table answers. Its protocol is then settled, and rows
    that ended early are stored as failed, which closes their proposals."""


def read_settings(
    map_file: str | os.PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
    only: Mapping[str, object] | None = None,
    **options: Any,
) -> ImportSettings:
    """A map file's settings, overridden by the options that are not None."""
    stated = _joined({name: value for name, value in options.items() if value is not None})
    _check(stated, dict.fromkeys(stated, str) | _PROTOCOL_KEYS, "The options")
    mapped = ImportSettings() if map_file is None else _read_map(Path(map_file).expanduser())
    merged = dict(mapped.columns)
    for source, target in (columns or {}).items():
        before = merged.get(normal_name(source), ColumnSettings(""))
        merged[normal_name(source)] = replace(before, target=normal_name(target))
    units = {normal_name(metric): unit.strip() for metric, unit in (units or {}).items()}
    texts = {normal_name(source): str(text).strip() for source, text in (only or {}).items()}
    return replace(mapped, columns=merged, units=units, only=texts, **stated)


def _joined(content: dict[str, Any]) -> dict[str, Any]:
    """Operations or edges as one text with commas, whether they were given so or as a list."""
    lists = (
        name for name in ("operations", "edges") if isinstance(content.get(name), list | tuple)
    )
    return content | {name: ",".join(map(str, content[name])) for name in lists}


def _read_map(path: Path) -> ImportSettings:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise NasrepoError(f"The map file {path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise NasrepoError(f"The map file {path} is not TOML in UTF-8: {error}.") from None
    _check(content, _FILE_KEYS, str(path))
    columns = {
        normal_name(source): _column(entry, f"{path}, column {quote(source)}")
        for source, entry in content.pop("columns", {}).items()
    }
    return ImportSettings(columns=columns, **_joined(content))


def _column(entry: Any, place: str) -> ColumnSettings:
    if isinstance(entry, str):
        return ColumnSettings(normal_name(entry))
    if not isinstance(entry, dict) or "metric" not in entry:
        raise NasrepoError(f'{place}: write a name, or a table such as {{ metric = "params" }}.')
    _check(entry, _COLUMN_KEYS, place)
    mean = entry.pop("mean", "n_runs" in entry)
    if mean + ("seed" in entry) + ("run" in entry) > 1 or ("n_runs" in entry and not mean):
        raise NasrepoError(f"{place}: give only one of seed, run and mean; n_runs goes with mean.")
    if "first_epoch" in entry and not entry.get("curve"):
        raise NasrepoError(f"{place}: first_epoch goes with curve = true.")
    markers = entry.pop("missing", [])
    missing = tuple(map(str, markers if isinstance(markers, list) else [markers]))
    metric = normal_name(entry.pop("metric"))
    if entry.pop("best", False):
        metric = "best_" + metric.removeprefix("best_")
    return ColumnSettings(metric, mean=mean, missing=missing, **entry)


def _check(content: Mapping[str, Any], kinds: Mapping[str, Any], place: str) -> None:
    for name, value in content.items():
        if name not in kinds:
            raise NasrepoError(f"{place}: {quote(name)} is not a setting ({', '.join(kinds)}).")
        if not isinstance(value, kinds[name]) or isinstance(value, bool) != (kinds[name] is bool):
            wanted = {str: "text in quotes", int: "a whole number", bool: "true or false"}
            raise NasrepoError(
                f"{place}: {name} is {value!r}, but must be "
                f"{wanted.get(kinds[name], 'another type')}."
            )
        if name in _LEAST and not _LEAST[name] <= value <= MAX_EPOCHS:
            raise NasrepoError(
                f"{place}: {name} is {value}, but must be from {_LEAST[name]} to {MAX_EPOCHS:,}."
            )
