"""Which values a dataset's labels were made from, so that it can say when one is retracted."""

import polars as pl

from repo_core.database import Session


def behind(rows: pl.DataFrame, values: pl.DataFrame, *, pooled: bool) -> pl.DataFrame:
    """The values that make these rows' labels, which may be `pooled` over twins."""
    return values.join(rows, on="key" if pooled else "spelling", how="semi")


def store(session: Session, dataset_id: int, values: pl.DataFrame) -> None:
    rows = values.select("import_id", "run_id", dataset_id=dataset_id)
    session.append("nr_dataset_source", rows.sort("import_id", "run_id"))
    session.analyze("nr_dataset_source")
