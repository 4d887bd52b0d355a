"""What each column of a table means."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import polars as pl

from nasrepo.importers import error_rates
from nasrepo.importers.columns import tuples
from nasrepo.importers.columns.row_choice import RowChoice
from nasrepo.importers.formats.reader_choice import open_table
from nasrepo.importers.formats.table import MISSING, Source, Table
from nasrepo.importers.problems import Problems
from nasrepo.importers.protocol_fields import OTHER_EPOCHS_NAMES, OTHER_TASK_NAMES
from nasrepo.importers.settings import ColumnSettings, ImportSettings
from nasrepo.importers.statuses import STATUS_FIELDS
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.graphs.identity import BATCH_SIZE
from nasrepo.repo_core.metrics import (
    FRACTION,
    Metric,
    Metrics,
    normal_name,
    require_unit,
    unit_scale,
)
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.repo_core.spaces import SPACES, Space, Spaces

# In order of preference; the commands themselves print `spelling`.
_SPELLING_COLUMNS = (
    ("arch",),
    ("matrix", "ops"),
    ("normal", "normal_concat", "reduce", "reduce_concat"),
    ("normal", "normal_concat"),
    *((name,) for name in ("spelling", "genotype", "arch_str", "architecture")),
)
_ROW_SETTINGS = ("name", "task", "epochs", "recipe", "seed", *STATUS_FIELDS, "lab")
# What people also call those. Each is read where neither an option nor another column says it.
USUAL_NAMES = {
    **dict.fromkeys(OTHER_TASK_NAMES, "task"),
    **dict.fromkeys(OTHER_EPOCHS_NAMES, "epochs"),
    "random_seed": "seed",
    **dict.fromkeys(("finished", "completed"), "state"),
    **{f"{of}_{name}": "state" for of in ("run", "trial", "job") for name in ("status", "state")},
}
# Read only in a table with a row for each value, which has the first two.
_LONG_ROLES = ("metric", "value", "unit", "run", "is_mean", "n_runs")
_ALIASES = tuple(scheme for space in SPACES.values() for scheme in space.alias_schemes)
_SPELLING_ROLES = tuple(name for names in _SPELLING_COLUMNS for name in names)
ROLES = (*_SPELLING_ROLES, "space", *_ROW_SETTINGS, *_LONG_ROLES, *_ALIASES)
IGNORE = "ignore"

_UNIT_SUFFIX = re.compile(r"(.+?)(?:_?[(\[]_?(?:in_)?(.+?)_?[)\]]|_([^_]+)|(%))")
_ROWS_TO_RECOGNISE = 200


@dataclass(frozen=True)
class ValueColumn:
    position: int
    header: str
    metric: Metric
    settings: ColumnSettings
    kind: int | None = None
    """Which rows are its own, where one column holds several metrics."""
    has_headed_unit: bool = False
    """Its unit stands in the table's header, which may have been copied from another table."""

    @property
    def name(self) -> str:
        """Its name in frames, where users' headers could be mistaken for patterns."""
        return f"column{self.position}"

    @property
    def unit_names(self) -> list[str]:
        """The names by which `--unit` may refer to it."""
        if not self.settings.error:
            return [self.metric.name]
        as_error = error_rates.error_name(self.metric.name)
        return [self.metric.name, normal_name(self.header), as_error, split_unit(self.header)[0]]

    @property
    def run(self) -> tuple[Any, ...]:
        """Its run's settings. Columns in which these are equal describe the same run of a row."""
        own = self.settings
        return own.task, own.epochs, own.recipe, own.seed, own.run or 1, own.mean


@dataclass(frozen=True)
class Layout:
    table: Table
    space: Space
    spelling: list[str]
    """The roles that make up the spelling."""
    roles: dict[str, int]
    values: list[ValueColumn]
    rows: RowChoice
    order: tuples.TupleOrder | None

    @property
    def spellings(self) -> pl.Expr:
        return _spellings(self.spelling)

    @property
    def spelling_header(self) -> str:
        return self.table.header[self.roles[self.spelling[0]]]

    @property
    def is_long(self) -> bool:
        return "value" in self.roles

    @property
    def has_status(self) -> bool:
        return any(name in self.roles for name in STATUS_FIELDS)

    @property
    def has_values(self) -> bool:
        return bool(self.values) or self.is_long

    def batches(
        self, progress: Progress, problems: Problems, carried: Mapping[str, int] | None = None
    ) -> Iterator[pl.DataFrame]:
        return self.rows.batches(self.columns, progress, BATCH_SIZE, problems, carried)

    @property
    def columns(self) -> dict[str, int]:
        return self.roles | {column.name: column.position for column in self.values}

    @property
    def unread_positions(self) -> list[int]:
        read = {*self.columns.values(), *self.rows.only}
        return [at for at, name in enumerate(self.table.header) if name and at not in read]

    @property
    def unread(self) -> list[str]:
        return [self.table.header[at] for at in self.unread_positions]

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


def lay_out(
    source: Source, settings: ImportSettings, spaces: Spaces, metrics: Metrics | None
) -> Layout:
    """Open a table and give its columns their meaning. Without `metrics`, find only the cells."""

    def is_header(fields: list[str]) -> bool:
        names = [normal_name(field) for field in fields]
        targets = {settings.columns[n].target if n in settings.columns else n for n in names}
        return any(targets.issuperset(columns) for columns in _SPELLING_COLUMNS)

    table = open_table(source, is_header, settings.encoding, settings.sheet)
    names = [normal_name(header) for header in table.header]
    for name in (settings.columns.keys() | settings.only.keys()) - set(names):
        raise NasrepoError(
            f"{table.name} has no column {quote(name)} (it has {', '.join(table.header)})."
        )
    only = {names.index(name): text for name, text in settings.only.items()}
    meanings = _meanings(table, settings, metrics)
    roles = {own.target: at for at, own in meanings.items() if own.target in ROLES}
    spelling = next((names for names in _SPELLING_COLUMNS if set(names) <= set(roles)), None)
    if spelling is None:
        raise NasrepoError(f"{table.name}: no column is left to name the architectures.")
    rows = RowChoice(table, [roles[role] for role in spelling], only)
    units = rows.read_units(list(meanings))
    named = settings.space
    space = _space(rows, spaces, spelling, roles) if named is None else spaces.get(named)
    is_long = {"metric", "value"} <= set(roles)
    wanted = (*spelling, "space", *_ROW_SETTINGS, *space.alias_schemes, *_LONG_ROLES * is_long)
    wanted = wanted if metrics else spelling
    values = [
        _value_column(at, table, own, metrics.get(own.target), settings, units.get(at, ""))
        for at, own in meanings.items()
        if metrics and own.target not in ROLES
    ]
    _refuse_rivals(
        table, [(at, own.target) for at, own in meanings.items() if own.target in wanted]
    )
    _refuse_rivals(table, [(v.position, (v.metric.name, v.run, v.settings.curve)) for v in values])
    for unused in set(settings.units) - {name for column in values for name in column.unit_names}:
        if not (is_long and metrics and metrics.find(unused)):
            raise NasrepoError(
                f"{table.name}: --unit names {quote(unused)}, but no column holds it."
            )
    roles = {role: roles[role] for role in wanted if role in roles}
    order = tuples.tuple_order(space, settings)
    return Layout(table, space, list(spelling), roles, values, rows, order)


def split_unit(header: str) -> tuple[str, str]:
    """`params_m` and `Accuracy (%)` as a name and what may be a unit."""
    match = _UNIT_SUFFIX.fullmatch(normal_name(header))
    return (match[1], match[2] or match[3] or match[4]) if match else (normal_name(header), "")


def _meanings(
    table: Table, settings: ImportSettings, metrics: Metrics | None
) -> dict[int, ColumnSettings]:
    """Each column's meaning, by position. The user's naming overrides a recognised header."""
    names = [normal_name(header) for header in table.header]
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
    if metrics:
        meanings = {at: _as_error(own, table.header[at], metrics) for at, own in meanings.items()}
        for at, header in enumerate(table.header):
            if at not in meanings and (own := _by_usual_name(header, meanings, settings, metrics)):
                meanings[at] = own
    return {at: own for at, own in sorted(meanings.items()) if own.target != IGNORE}


def _as_error(own: ColumnSettings, header: str, metrics: Metrics) -> ColumnSettings:
    """Mark a column as an error rate if its header or the user's name for it says so."""
    if accuracy := error_rates.mirrored_accuracy(own.target, metrics):
        return replace(own, target=accuracy, error=True)
    metric = metrics.find(own.target)
    is_accuracy = metric is not None and metric.unit == FRACTION and metric.higher_is_better
    is_own_name = error_rates.is_error_rate(own.target)
    return replace(own, error=is_accuracy and not is_own_name and error_rates.is_error_rate(header))


def _by_usual_name(
    header: str, meanings: dict[int, ColumnSettings], settings: ImportSettings, metrics: Metrics
) -> ColumnSettings | None:
    """The meaning of a column that no other has, if its header is a usual one for it."""
    taken = {own.target for own in meanings.values()}
    if role := USUAL_NAMES.get(normal_name(header).replace(".", "_")):
        is_settled = role in ("task", "epochs") and (
            settings.objective is not None or getattr(settings, role) is not None
        )
        return None if is_settled or role in taken else ColumnSettings(role)
    stem, unit = split_unit(header)
    name = stem if unit_scale(metrics.get("test_accuracy"), unit) else header
    accuracy = error_rates.accuracy_of(name)
    if accuracy is None or metrics.find(accuracy) is None:
        return None
    # `Top-1 Err` beside an accuracy may be that very figure.
    rivals = {own.target for own in meanings.values() if not own.error}
    if not error_rates.names_split(name) and any(each.endswith("accuracy") for each in rivals):
        return None
    return None if accuracy in rivals else ColumnSettings(accuracy, error=True)


def _value_column(
    position: int,
    table: Table,
    own: ColumnSettings,
    metric: Metric,
    settings: ImportSettings,
    below: str,
) -> ValueColumn:
    """`below` is the unit that the table states under the header, if any."""
    header = table.header[position]
    suffix = split_unit(header)[1]
    column = ValueColumn(position, header, metric, own)
    unit = own.unit or next(filter(None, map(settings.units.get, column.unit_names)), None)
    column = replace(column, has_headed_unit=unit is None)
    if unit is not None:
        require_unit(metric, unit)
    elif unit_scale(metric, suffix) and normal_name(header) != metric.name:
        unit = suffix
    elif unit_scale(metric, below):
        unit = below
    elif below.lower() not in MISSING:
        raise NasrepoError(
            f"{table.name}: {quote(below)}, under the header {quote(header)}, is not a unit of "
            f"{metric.name}. State the unit with --unit."
        )
    return replace(column, settings=replace(own, unit=unit))


def _spellings(roles: Sequence[str]) -> pl.Expr:
    if "normal" not in roles:
        return pl.concat_str(roles, separator=":")
    return pl.format(f"Genotype({', '.join(f'{role}={{}}' for role in roles)})", *roles)


def _space(
    rows: RowChoice, spaces: Spaces, spelling: Sequence[str], roles: dict[str, int]
) -> Space:
    """The space that the first row names, or else the one whose notation the first rows use."""
    columns = {role: roles[role] for role in (*spelling, "space") if role in roles}
    broken = Problems(rows.table.name)
    for batch in rows.batches(columns, silent, _ROWS_TO_RECOGNISE, broken):
        if batch.is_empty():
            continue
        if "space" in columns and (named := spaces.find(batch["space"][0])):
            return named
        texts = batch.select(_spellings(spelling)).to_series()
        for space in filter(None, map(spaces.recognise, texts)):
            return space
        cause = f"{quote(texts[0])} is written in no space's notation ({', '.join(spaces.by_name)})"
        header = rows.table.header[roles[spelling[0]]]
        broken.add(batch["line"][0], tuples.hinted(cause, texts[0], header))
        break
    broken.raise_if_any()
    raise rows.no_rows()


def _refuse_rivals(table: Table, claims: list[tuple[int, Any]]) -> None:
    for claim, count in Counter(claim for _, claim in claims).items():
        if count > 1:
            rivals = " and ".join(quote(table.header[at]) for at, own in claims if own == claim)
            raise NasrepoError(
                f"{table.name}: the columns {rivals} would hold the same thing. Rename one, or "
                "give each its run or protocol in a map file, which --dry-run drafts."
            )
