"""A column of numbers as people write them: its notation, its unit and its precision.

All three belong to the whole column, so it is surveyed before any value is converted.
"""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

import polars as pl

from nasrepo.importers import units
from nasrepo.importers.columns.layout import ValueColumn
from nasrepo.importers.formats.table import MISSING
from nasrepo.importers.problems import Problems
from nasrepo.importers.units import PERCENT, Accuracies, UnitError
from nasrepo.repo_core.errors import quote
from nasrepo.repo_core.metrics import COUNT, FRACTION, require_unit
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.queries.earlier_units import EarlierUnits
from nasrepo.repo_core.spaces import Space

_NOT_VALUES = ("nan", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity", "-nan")

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?$".replace(r"\d", "[0-9]")
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+({point}\d*)?$"
_EITHER = r"^[-+]?[1-9]\d{{0,2}}[{marks}]\d{{3}}$"
_ROWS_FOR_MARKS = 1000
# Nobody means an accuracy more loosely than to a tenth of a point: 0.9 is not 0.93.
_COARSEST_ACCURACY = 0.0005
TEXT, NUMBER, VALUE = pl.col("text"), pl.col("number"), pl.col("value")


def is_missing(text: pl.Expr) -> pl.Expr:
    return text.str.to_lowercase().is_in([*MISSING, "nan"])


def whole_numbers(text: pl.Expr) -> pl.Expr:
    """Null where the text is no integer. Data frames write 777 as 777.0 beside a gap."""
    text = _tidy(text)
    grouped = text.str.contains(r"^[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+)$")
    grouped &= ~text.str.contains(r"^\d+\.000$")  # 200.000 is whole either way
    digits = pl.when(grouped).then(text.str.replace_all("[.,]", "")).otherwise(text)
    return digits.str.replace(r"[.,]0{1,2}$", "").cast(pl.Int64, strict=False)


class Numbers:
    """One value column. On each call, `batches` yields `line`, `context` and the column's text."""

    def __init__(
        self,
        column: ValueColumn,
        space: Space,
        batches: Callable[[], Iterator[pl.DataFrame]],
        problems: Problems,
    ) -> None:
        self.column, self._space, self._problems = column, space, problems
        own = column.settings
        self.accuracies = Accuracies(column.metric.name, own.error, own.curve)
        self._is_accuracy = column.metric.unit == FRACTION
        self._is_whole = column.metric.unit == COUNT and column.settings.unit is None
        plain = NUMBER.str.contains(_PLAIN).all()
        self._is_plain = all(self._present(batch).select(plain).item() for batch in batches())
        self._batches = batches
        self.marks = self._decimal_marks()

    def survey(self, table_marks: set[str], protocols: Sequence[Protocol]) -> None:
        """Settle notation and precision, given the `marks` of all the table's columns and the
        protocol of each context."""
        marks = self.marks or table_marks
        self._point = next(iter(marks)) if len(marks) == 1 else None
        self._is_plain &= self._is_accuracy or "," not in marks
        # 1.234 is a decimal unless the table shows otherwise; 1,234 needs the table to show it.
        self._doubtful = "," if not marks else ".," if len(marks) > 1 else ""
        if marks == {","} and not self.marks and not self._is_whole:
            self._doubtful = "."

        parts = (self._surveyed(batch, protocols) for batch in self._batches())
        survey = pl.concat(
            part.select(
                finest=pl.min("place"),
                digits=(pl.col("magnitude") - pl.col("place")).max(),
                largest=VALUE.max(),
                largest_line=pl.col("line").sort_by(VALUE).last(),
                percent=pl.any("percent"),
            )
            for part in parts
        ).sort("largest")
        self._finest, self._digits = survey["finest"].min(), survey["digits"].max()
        self._largest, self._largest_line = survey["largest", "largest_line"].row(-1)
        self._has_percent_sign = self._is_accuracy and survey["percent"].any()

    def settle_unit(self, earlier: EarlierUnits, beside: Sequence[Accuracies]) -> None:
        """Decide the column's unit. Call it once all of the table's columns are surveyed."""
        self.unit = self.column.settings.unit or self.column.metric.unit
        if self._is_accuracy and self.column.settings.unit is None:
            try:
                self.unit = (
                    PERCENT if self._has_percent_sign else self.accuracies.unit(earlier, beside)
                )
            except UnitError as error:
                self._problems.add(self._largest_line, f"{self.column.header} {error}")
        elif self._is_accuracy and self.column.has_headed_unit and not self.column.settings.error:
            headed = units.accuracy_unit_named(self.column.metric, self.unit)
            if (headed, self.accuracies.evident_unit) == (PERCENT, FRACTION):
                self._problems.add(
                    self._largest_line,
                    f"{self.column.header} is headed as percent, but {self._largest:g}% is far "
                    f"below chance; {units.accuracy_advice(self.column.metric.name)}",
                )

    def not_finite(self, rows: pl.DataFrame, *, gaps_too: bool) -> pl.DataFrame:
        """The rows that have NaN or an infinity, unless a map file makes that a gap."""
        gaps = set(map(str.lower, self.column.settings.missing))
        markers = [each for each in _NOT_VALUES if each not in gaps]
        markers += [""] if gaps_too and "nan" not in gaps else []
        return rows.filter(pl.col(self.column.name).str.to_lowercase().is_in(markers))

    def convert(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The rows that have a value, with `value` and `tolerance` in the metric's unit.

        `batch` brings each row's `task`.
        """
        scale = require_unit(self.column.metric, self.unit)
        shift = scale.adjusted() if scale.normalize().as_tuple().digits == (1,) else 0
        factor = float(scale / Decimal(10) ** shift)
        shifts = pl.when("percent").then(-2).otherwise(shift)
        # Zeros dropped at the end do not make a value coarser than the rest of its column.
        place = pl.min_horizontal(
            "place",
            pl.max_horizontal(pl.lit(self._finest), pl.col("magnitude") - (self._digits or 0)),
        )
        tolerance = 0.5 * factor * pl.lit(10.0).pow(place + shifts)
        # Moving the point in the text gives exactly the number that was written.
        shifted = pl.format("{}e{}", "mantissa", pl.col("exponent") + shifts).cast(pl.Float64)
        rows = self._read(batch).with_columns(
            written=VALUE,
            value=(shifted if shift or not self._is_plain else VALUE) * factor + 0.0,
            tolerance=tolerance.clip(upper_bound=_COARSEST_ACCURACY)
            if self._is_accuracy
            else tolerance,
        )
        self._check(rows)
        return (
            rows.with_columns((1 - VALUE).round(14).alias("value"))
            if self.column.settings.error
            else rows
        )

    def _surveyed(self, batch: pl.DataFrame, protocols: Sequence[Protocol]) -> pl.DataFrame:
        rows = self._read(batch, report=True)
        if self._is_accuracy:
            parts = rows["context", "value"].partition_by("context", as_dict=True)
            for (context,), part in parts.items():
                self.accuracies.add(protocols[context], part["value"].to_numpy())
        return rows

    def _present(self, batch: pl.DataFrame) -> pl.DataFrame:
        markers = [*MISSING, *_NOT_VALUES, *map(str.lower, self.column.settings.missing)]
        rows = batch.with_columns(text=self.column.name).filter(TEXT != "")
        return rows.with_columns(number=TEXT.str.to_lowercase()).filter(~NUMBER.is_in(markers))

    def _decimal_marks(self) -> set[str]:
        """The decimal marks of the values that can be read in only one way."""
        marks = set()
        for batch in self._batches():
            rows = self._present(batch).filter(NUMBER.str.contains("[.,]"))
            rows = rows.head(_ROWS_FOR_MARKS).select(_tidy(NUMBER))
            for mark, other in (".,", ",."):
                shows = _read_with(mark).is_not_null() & _read_with(other).is_null()
                if self._is_accuracy:
                    shows = NUMBER.str.contains(mark, literal=True)
                if rows.select(shows.any()).item():
                    marks.add(mark)
        return marks

    def _read(self, batch: pl.DataFrame, report: bool = False) -> pl.DataFrame:
        rows = self._present(batch).with_columns(percent=NUMBER.str.ends_with("%"))
        if not self._is_plain:
            rows = rows.with_columns(_tidy(NUMBER))
            point, comma = _read_with("."), _read_with(",")
            number = pl.coalesce(comma, point) if self._point == "," else pl.coalesce(point, comma)
            if self._is_accuracy:  # it never reaches a thousand
                number = _plain(NUMBER.str.replace(",", ".", literal=True))
            elif self._doubtful and report:
                self._refuse(
                    rows.filter(NUMBER.str.contains(_EITHER.format(marks=self._doubtful))),
                    "may have a thousands separator or a decimal mark; write the column "
                    "without thousands separators, and the table with decimal points",
                )
            rows = rows.with_columns(
                number=pl.when(pl.lit(self._is_accuracy) | ~pl.col("percent")).then(number)
            )
        parts = NUMBER.str.split_exact("e", 1).struct.rename_fields(["mantissa", "exponent"])
        rows = rows.with_columns(parts.struct.unnest(), value=NUMBER.cast(pl.Float64))
        if report:
            self._refuse(rows.filter(~VALUE.is_finite().fill_null(False)), "is not a number")
        markers = pl.Series(self.column.settings.missing, dtype=pl.String).cast(
            pl.Float64, strict=False
        )
        exponent, mantissa = pl.col("exponent").cast(pl.Int32).fill_null(0), pl.col("mantissa")
        decimals = mantissa.str.len_bytes() - mantissa.str.find(".", literal=True) - 1
        return rows.filter(VALUE.is_finite(), ~VALUE.is_in(markers.to_list())).with_columns(
            exponent=exponent,
            place=exponent - decimals.cast(pl.Int32).fill_null(0),
            magnitude=VALUE.abs().log10().floor().cast(pl.Int32, strict=False),
        )

    def _check(self, rows: pl.DataFrame) -> None:
        metric, guessed = self.column.metric, self.column.settings.unit is None
        if self._is_accuracy or metric.is_cost:
            self._refuse(
                rows.filter(VALUE < 0),
                "is negative; if that marks a gap, blank it or give it as `missing` in a map file",
            )
        if self._is_accuracy:
            most = 1 / require_unit(metric, self.unit)
            self._refuse(rows.filter(VALUE > 1), f"is out of range (0 to {most:f} as {self.unit})")
        shows_percent = self._is_accuracy and ((self._largest or 0) > 1 or self._has_percent_sign)
        if guessed and shows_percent and self._largest <= 100:
            written = pl.col("written")
            small = rows.filter(written.is_between(0, 1, "right"), ~pl.col("percent"))
            strays = self.accuracies.strays(small["task"].to_list(), small["written"].to_numpy())
            self._refuse(
                small.filter(strays),
                f"looks like a fraction, but row {self._largest_line} has {self._largest:g}, so "
                f"the column seems mixed; fix it, or settle it with --unit {metric.name}=percent",
            )
        wrong, cause = units.impossible_costs(
            metric,
            rows["value"].to_numpy(),
            self._space,
            is_stated=not guessed,
            largest=self._largest or 0,
        )
        self._refuse(rows.filter(wrong), cause)

    def _refuse(self, rows: pl.DataFrame, cause: str) -> None:
        header = self.column.header
        self._problems.add_rows(rows, lambda row: f"{header} {quote(row['text'])} {cause}")


def _tidy(number: pl.Expr) -> pl.Expr:
    """Remove a percent sign, and the spaces or apostrophes that group thousands."""
    number = (
        number.str.normalize("NFKC").str.strip_suffix("%").str.strip_chars().str.strip_prefix("'")
    )
    number = number.str.replace("\u2212", "-")
    gap = r"[\s'\u2019_]"
    grouped = number.str.contains(_GROUPED.format(group=gap, point="[.,]"))
    return pl.when(grouped).then(number.str.replace_all(gap, "")).otherwise(number)


def _plain(number: pl.Expr) -> pl.Expr:
    return pl.when(number.str.contains(_PLAIN)).then(number)


def _read_with(point: str) -> pl.Expr:
    """The number in plain notation if `point` is its decimal mark; null if it cannot be."""
    group = "," if point == "." else "."
    grouped = NUMBER.str.contains(_GROUPED.format(group=f"[{group}]", point=f"[{point}]"))
    bare = NUMBER.str.replace_all(group, "", literal=True).str.replace(",", ".", literal=True)
    return pl.when(grouped | ~NUMBER.str.contains(group, literal=True)).then(_plain(bare))
