"""A table's failed runs: those whose results are all NaN or infinite."""

import polars as pl

from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.writing.records import FAILED, Records

NOT_FINITE = "its results were NaN or infinite"
_RUN = ("run", "line", "protocol", "replicate", "seed", "is_mean")


def run_identity() -> pl.Expr:
    """A hash that is equal for all rows of one run. A long table has a row for each value."""
    return pl.struct("digest", "protocol", "replicate").hash().alias("identity")


class Failures:
    """Holds the runs back until all rows are read, as a later one may bring a finite result."""

    def __init__(self) -> None:
        self._runs, self._suspects, self._sound = Spool(), Spool(), Spool()

    def add_runs(self, runs: pl.DataFrame) -> None:
        """Record runs that have values."""
        self._runs.append(runs.select(*_RUN, "identity"))

    def add_results(self, runs: pl.DataFrame) -> None:
        """Record runs that have a finite value other than a cost."""
        self._sound.append(runs.select("identity"))

    def add_suspects(self, runs: pl.DataFrame, metric: int, cause: str | pl.Expr) -> None:
        """Record runs that gave no number for the metric with this index."""
        if len(runs := runs.filter(~pl.col("is_mean"))):
            failure = pl.lit(cause) if isinstance(cause, str) else cause
            self._suspects.append(runs.select(*_RUN, "identity", metric=metric, failure=failure))

    def write(self, records: Records) -> int:
        """Add all the runs to the records, and return how many of them failed."""
        if not self._suspects.n_rows:
            for batch in self._runs:
                records.runs.append(batch.drop("identity"))
            return 0
        failed = pl.concat(self._suspects)
        for batch in self._sound:
            failed = failed.join(batch, on="identity", how="anti")
        causes = failed.unique("identity")["identity", "failure"]

        def marked(runs: pl.DataFrame) -> pl.DataFrame:
            runs = runs.join(causes, on="identity", how="left", maintain_order="left")
            suffix = pl.when(pl.col("failure").is_not_null()).then(pl.lit(FAILED))
            return runs.with_columns(pl.col("replicate") + suffix.fill_null("")).drop("identity")

        without_values = failed.unique("run").select(*_RUN, "identity")
        for batch in self._runs:
            without_values = without_values.join(batch, on="run", how="anti")
            records.runs.append(marked(batch))
        records.runs.append(marked(without_values))
        add_absent_values(records, failed)
        return len(causes)


def add_absent_values(records: Records, failed: pl.DataFrame) -> None:
    """Give each failed run a placeholder value, since only values link a run to its import.

    `failed` has run, line, protocol and metric.
    """
    records.values.append(
        failed.select("run", "line", "metric", value=0.0, tolerance=0.0, n_runs=0)
    )
    records.coverage.update(failed["protocol", "metric"].unique().iter_rows())
