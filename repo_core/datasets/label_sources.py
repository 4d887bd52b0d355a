"""Which values a dataset's labels were made from, so that it can say when one is retracted."""

import numpy as np
import polars as pl

from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.files.spool import Spool


def behind(rows: pl.DataFrame, values: pl.DataFrame, *, pooled: bool) -> pl.DataFrame:
    """The import and run of each value that went into a label, with the label's `row`."""
    by = "key" if pooled else "spelling"
    found = values.join(rows.select(by, row="spelling_id"), on=by)
    return found["import_id", "run_id", "row"].sort("import_id", "run_id")


def store(session: Session, dataset_id: int, values: Spool, spelling_ids: pl.Series) -> None:
    """Store the sources of the dataset's rows that have these spellings."""
    for part in values:
        part = part.filter(np.isin(part["row"], spelling_ids))
        session.append("nr_dataset_source", part.drop("row").with_columns(dataset_id=dataset_id))
    session.analyze("nr_dataset_source")
