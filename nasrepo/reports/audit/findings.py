"""What a check reports."""

from dataclasses import dataclass, field

import polars as pl

from nasrepo.repo_core.queries.survey import Series

FAULT, WARNING, NOTE = LEVELS = ("fault", "warning", "note")
ROW = {
    "key": pl.String,
    "spelling": pl.String,
    "run_id": pl.Int64,
    "value": pl.Float64,
    "expected": pl.Float64,
}


@dataclass(frozen=True)
class Finding:
    level: str
    check: str
    message: str
    space: str
    count: int
    out_of: int
    series: Series | None = None
    other: Series | None = None
    offset: float | None = None
    spearman: float | None = None
    rows: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=ROW))
    """What it rests on, the worst first."""

    @property
    def involved(self) -> list[Series]:
        return [each for each in (self.series, self.other) if each]


def about(
    series: Series,
    level: str,
    check: str,
    message: str,
    rows: pl.DataFrame,
    out_of: int,
    other: Series | None = None,
) -> Finding:
    """A finding on some rows, which have spelling_id and value, and perhaps run_id and expected."""
    rows = rows.with_columns(series.stored.at(rows)["key", "spelling"])
    shown = rows.select(
        pl.col(name).cast(kind) if name in rows.columns else pl.lit(None, kind).alias(name)
        for name, kind in ROW.items()
    )
    shown = shown.sort(-(pl.col("value") - pl.col("expected")).abs(), "key", "spelling", "value")
    return Finding(
        level, check, message, series.space.name, len(rows), out_of, series, other, rows=shown
    )


def named(series: Series) -> str:
    return f"{series.lab}'s {series.protocol}"
