"""Which values a dataset's labels were made from, so that it can say when one is retracted."""

import polars as pl

from repo_core import labels
from repo_core.database import Session
from repo_core.selection import Scope

_VALUES = {
    "key": pl.String,
    "spelling": pl.String,
    "spelling_id": pl.Int64,
    "protocol_id": pl.Int64,
    "value": pl.Float64,
    "run_id": pl.Int64,
    "import_id": pl.Int64,
}


def read_values(session: Session, scope: Scope) -> pl.DataFrame:
    """`labels.read_values`, with the `run_id` and `import_id` of each."""
    return session.frame(labels.values_query(scope, ", ".join(_VALUES)), _VALUES)


def read(session: Session, dataset_id: int) -> pl.DataFrame:
    """A stored dataset's sources, as `store` takes them for a part of it."""
    schema = {name: _VALUES[name] for name in ("key", "spelling", "run_id", "import_id")}
    return session.frame(
        f"""SELECT a.key, s.text AS spelling, u.run_id, u.import_id
            FROM nr_dataset_source u CROSS JOIN nr_run r CROSS JOIN nr_spelling s
                 CROSS JOIN nr_architecture a
            WHERE u.dataset_id = {dataset_id} AND r.id = u.run_id AND s.id = r.spelling_id
              AND a.id = s.architecture_id""",
        schema,
    )


def behind(rows: pl.DataFrame, values: pl.DataFrame, *, pooled: bool) -> pl.DataFrame:
    """The values that make these rows' labels, which may be `pooled` over twins."""
    return values.join(rows, on="key" if pooled else "spelling", how="semi")


def store(session: Session, dataset_id: int, values: pl.DataFrame) -> None:
    rows = values.select("import_id", "run_id", dataset_id=dataset_id)
    session.append("nr_dataset_source", rows.sort("import_id", "run_id"))
    session.analyze("nr_dataset_source")
