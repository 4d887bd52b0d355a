"""Tables with a row for each value, such as the view `results` and its exports."""

import polars as pl

from nasrepo.importers.columns.layout import Layout, ValueColumn
from nasrepo.importers.columns.numbers import is_missing, whole_numbers
from nasrepo.importers.error_rates import error_name, mirrored_accuracy
from nasrepo.importers.problems import Problems
from nasrepo.importers.settings import MAX_EPOCHS, ColumnSettings, ImportSettings
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.metrics import Metrics, require_unit

_MAX_KINDS = 1000
# As `results` names a run: DIGEST/LAB/PROTOCOL/REPLICATE.
_REPLICATE = r"^[0-9a-f]{16}/.+/([^/\x00-\x1f]{1,1000})$"
_TRUTH = dict.fromkeys(("1", "1.0", "true", "t", "yes"), True)
_TRUTH |= dict.fromkeys(("0", "0.0", "false", "f", "no"), False)


class LongRows:
    """Each metric and unit becomes a value column of its own, which only its rows fill."""

    def __init__(
        self, layout: Layout, settings: ImportSettings, metrics: Metrics, problems: Problems
    ) -> None:
        self._roles, self._settings = layout.roles, settings
        self._metrics, self._problems = metrics, problems
        self._columns: dict[tuple[str, str | None], ValueColumn] = {}

    @property
    def columns(self) -> list[ValueColumn]:
        return list(self._columns.values())

    def read(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Add `kind`, which numbers the column, with `replicate`, `is_mean` and `n_runs`."""
        optional = ("unit", "run", "is_mean", "n_runs")
        batch = batch.with_columns(**{r: pl.lit("") for r in optional if r not in self._roles})
        n_runs = whole_numbers(pl.col("n_runs"))
        n_runs = pl.when(n_runs.is_between(1, MAX_EPOCHS)).then(n_runs).cast(pl.Int32)
        is_mean = pl.col("is_mean").str.to_lowercase().replace_strict(_TRUTH, default=None)
        self._refuse(batch, "n_runs", n_runs, "a count of runs")
        self._refuse(batch, "is_mean", is_mean, "true or false")

        named = batch.filter((pl.col("metric") != "") | ~is_missing(pl.col("value")))
        distinct = named.unique(["metric", "unit"], keep="first", maintain_order=True)
        kinds = [self._kind(*row) for row in distinct["line", "metric", "unit"].iter_rows()]
        distinct = distinct.select("metric", "unit", kind=pl.Series(kinds, dtype=pl.Int32))
        return (
            batch.join(distinct, on=["metric", "unit"], how="left", maintain_order="left")
            .with_columns(
                replicate=pl.col("run").str.extract(_REPLICATE),
                is_mean=pl.coalesce(is_mean, n_runs > 1, False),
                n_runs=n_runs,
            )
            .rename({"value": f"column{self._roles['value']}"})
            .drop("metric", "unit", "run")
        )

    def _kind(self, line: int, name: str, stated_unit: str) -> int | None:
        try:
            accuracy = mirrored_accuracy(name, self._metrics)
            metric, units = self._metrics.get(accuracy or name), self._settings.units
            unit = stated_unit or units.get(metric.name)
            if unit is not None:
                require_unit(metric, unit)
        except NasrepoError as error:
            hint = "" if self._metrics.find(name) else " Define your own with `nasrepo metric add`"
            self._problems.add(line, f"{error}{hint}".rstrip("."))
            return None
        if len(self._columns) > _MAX_KINDS:
            raise NasrepoError(
                f"{self._problems.source}, row {line}: the limit is {_MAX_KINDS:,} metrics a table."
            )
        own = ColumnSettings(metric.name, unit, error=accuracy is not None)
        header = error_name(metric.name) if own.error else metric.name
        column = ValueColumn(self._roles["value"], header, metric, own, len(self._columns))
        return self._columns.setdefault((header, unit), column).kind

    def _refuse(self, batch: pl.DataFrame, role: str, value: pl.Expr, wanted: str) -> None:
        self._problems.add_rows(
            batch.filter(~is_missing(pl.col(role)), value.is_null()),
            lambda row: f"{role} {quote(row[role])} is not {wanted}",
        )
