"""What each column of a table means."""

import re
from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

import polars as pl

from importers.csv_table import CsvTable, Source
from importers.settings import ColumnSettings, Settings
from repo_core.errors import NasrepoError, quote
from repo_core.metrics import Metric, Metrics, normal_name, require_unit, unit_scale
from repo_core.progress import silent
from repo_core.spaces import SPACES, Space, Spaces

# In order of preference; the commands themselves print `spelling`.
_SPELLING_COLUMNS = (("arch",), ("matrix", "ops"), ("spelling",))
_ROW_SETTINGS = ("name", "task", "epochs", "recipe", "seed", "status")
_ALIASES = tuple(scheme for space in SPACES.values() for scheme in space.alias_schemes)
ROLES = (*(name for names in _SPELLING_COLUMNS for name in names), *_ROW_SETTINGS, *_ALIASES)
IGNORE = "ignore"

_UNIT_SUFFIX = re.compile(r"(.+?)(?:_?[(\[]_?(?:in_)?(.+?)_?[)\]]|_([^_]+)|(%))")
_ROWS_TO_RECOGNISE = 200


@dataclass(frozen=True)
class ValueColumn:
    position: int
    header: str
    metric: Metric
    settings: ColumnSettings

    @property
    def name(self) -> str:
        """Its name in frames, where users' headers could be mistaken for patterns."""
        return f"column{self.position}"

    @property
    def run(self) -> tuple[Any, ...]:
        """Columns that agree on this describe the same run of a row."""
        own = self.settings
        return own.task, own.epochs, own.recipe, own.seed, own.run or 1, own.mean


@dataclass(frozen=True)
class Layout:
    table: CsvTable
    space: Space
    spelling: list[str]
    """The roles that make up the spelling."""
    roles: dict[str, int]
    values: list[ValueColumn]

    @property
    def spellings(self) -> pl.Expr:
        return pl.concat_str(self.spelling, separator=":")

    @property
    def columns(self) -> dict[str, int]:
        return self.roles | {column.name: column.position for column in self.values}

    @property
    def unread(self) -> list[str]:
        read = set(self.columns.values())
        return [name for at, name in enumerate(self.table.header) if name and at not in read]

    def describe(self) -> dict[str, Any]:
        """The mapping, as it is stored with the import."""
        described: dict[str, Any] = {self.table.header[at]: role for role, at in self.roles.items()}
        for column in self.values:
            stated = asdict(column.settings).items()
            described[column.header] = {
                name: value
                for name, value in stated
                if value is not False and value not in (None, ())
            }
        return described


def lay_out(source: Source, settings: Settings, spaces: Spaces, metrics: Metrics | None) -> Layout:
    """Open a table and give its columns their meaning. Without `metrics`, find only the cells."""

    def is_header(fields: list[str]) -> bool:
        names = [normal_name(field) for field in fields]
        targets = {settings.columns[n].target if n in settings.columns else n for n in names}
        return any(targets.issuperset(columns) for columns in _SPELLING_COLUMNS)

    table = CsvTable(source, is_header, settings.encoding)
    meanings = _meanings(table, settings, metrics)
    roles = {own.target: at for at, own in meanings.items() if own.target in ROLES}
    spelling = next((names for names in _SPELLING_COLUMNS if set(names) <= set(roles)), None)
    if spelling is None:
        raise NasrepoError(f"{table.name}: no column is left to name the architectures.")
    space = _space(table, settings, spaces, {role: roles[role] for role in spelling})
    wanted = (*spelling, *_ROW_SETTINGS, *space.alias_schemes) if metrics else spelling
    values = [
        _value_column(at, table.header[at], own, metrics.get(own.target), settings)
        for at, own in meanings.items()
        if metrics and own.target not in ROLES
    ]
    _refuse_rivals(
        table, [(at, own.target) for at, own in meanings.items() if own.target in wanted]
    )
    _refuse_rivals(table, [(each.position, (each.metric.name, each.run)) for each in values])
    for metric in set(settings.units) - {column.metric.name for column in values}:
        raise NasrepoError(f"{table.name}: --unit names {quote(metric)}, but no column holds it.")
    return Layout(table, space, list(spelling), {r: roles[r] for r in wanted if r in roles}, values)


def split_unit(header: str) -> tuple[str, str]:
    """`params_m` and `Accuracy (%)` as a name and what may be a unit."""
    match = _UNIT_SUFFIX.fullmatch(normal_name(header))
    return (match[1], match[2] or match[3] or match[4]) if match else (normal_name(header), "")


def _meanings(
    table: CsvTable, settings: Settings, metrics: Metrics | None
) -> dict[int, ColumnSettings]:
    """By position. A column that the user named displaces one that is known by its header."""
    names = [normal_name(header) for header in table.header]
    for name in settings.columns.keys() - set(names):
        raise NasrepoError(
            f"{table.name} has no column {quote(name)} (it has {', '.join(table.header)})."
        )
    claimed = {own.target for own in settings.columns.values() if own == ColumnSettings(own.target)}
    meanings = {}
    for at, name in enumerate(names):
        stem, unit = split_unit(name)
        metric = metrics and metrics.find(stem)
        target = stem if metric and unit_scale(metric, unit) else name
        if name in settings.columns:
            meanings[at] = settings.columns[name]
        elif target not in claimed and (target in ROLES or (metrics and metrics.find(target))):
            meanings[at] = ColumnSettings(target)
    return {at: own for at, own in meanings.items() if own.target != IGNORE}


def _value_column(
    position: int, header: str, own: ColumnSettings, metric: Metric, settings: Settings
) -> ValueColumn:
    suffix = split_unit(header)[1]
    unit = own.unit or settings.units.get(metric.name)
    if unit is not None:
        require_unit(metric, unit)
    elif unit_scale(metric, suffix) and normal_name(header) != metric.name:
        unit = suffix
    return ValueColumn(position, header, metric, replace(own, unit=unit))


def _space(table: CsvTable, settings: Settings, spaces: Spaces, columns: dict[str, int]) -> Space:
    if settings.space is not None:
        return spaces.get(settings.space)
    for batch in table.batches(columns, silent, _ROWS_TO_RECOGNISE):
        texts = batch.select(pl.concat_str(list(columns), separator=":")).to_series()
        for space in filter(None, map(spaces.recognise, texts)):
            return space
        if len(texts):
            raise NasrepoError(
                f"{table.name}, row {batch['line'][0]}: {quote(texts[0])} is written in no "
                f"space's notation ({', '.join(spaces.by_name)})."
            )
    raise NasrepoError(f"{table.name} has a header but no rows.")


def _refuse_rivals(table: CsvTable, claims: list[tuple[int, Any]]) -> None:
    for claim, count in Counter(claim for _, claim in claims).items():
        if count > 1:
            rivals = " and ".join(quote(table.header[at]) for at, own in claims if own == claim)
            raise NasrepoError(
                f"{table.name}: the columns {rivals} would hold the same thing. Rename one, or "
                "give each its run or protocol in a map file, which --dry-run drafts."
            )
