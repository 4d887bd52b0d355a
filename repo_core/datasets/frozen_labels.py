"""Datasets: named, frozen, content-hashed copies of labelled rows."""

import json
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from typing import Any

import numpy as np
import polars as pl

from nasrepo.repo_core.datasets import label_sources
from nasrepo.repo_core.db import catalog, tables
from nasrepo.repo_core.db.database import Database, Session
from nasrepo.repo_core.errors import NasrepoError, NotFoundError, quote, require_at_least, unknown
from nasrepo.repo_core.files.spool import Spool
from nasrepo.repo_core.metrics import Metric
from nasrepo.repo_core.notebook import html_summary
from nasrepo.repo_core.progress import Progress, note
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.queries import labels
from nasrepo.repo_core.queries.costs import note_disagreeing
from nasrepo.repo_core.queries.selection import Scope, Selection, resolve
from nasrepo.repo_core.spaces import Space

PER = ("architecture", "spelling")
_ROW = {"key": pl.String, "spelling": pl.String, "label": pl.Float64}


@dataclass(frozen=True)
class Dataset:
    """Labels that are frozen under a name, to fit, evaluate and search on.

    Attributes:
        name: Its name.
        hash: The SHA-256 of its content, which is the same in every repository.
        search_space: The space of its architectures.
        metric: What the labels measure.
        per: `architecture` if twins share a row, or `spelling`.
        selection: The protocols, labs, condition and sample that it was made from.
        rows: key, spelling and label, sorted by key and spelling.
    """

    name: str
    hash: str
    search_space: Space = field(repr=False)
    metric: Metric
    per: str
    selection: dict[str, Any]
    rows: pl.DataFrame = field(repr=False)

    @property
    def space(self) -> str:
        """The name of its space."""
        return self.search_space.name

    @property
    def signed_labels(self) -> np.ndarray:
        """The labels, negated where lower is better."""
        return self.rows["label"].to_numpy() * (1 if self.metric.higher_is_better else -1)

    def _repr_html_(self) -> str:
        facts = {
            "space": self.space,
            "metric": f"{self.metric.name} ({self.metric.unit})",
            "rows": f"{len(self.rows):,}, one for each {self.per}",
            "protocols": ", ".join(self.selection.get("protocols", ())),
            "labs": ", ".join(self.selection.get("labs", ())),
            "hash": self.hash,
        }
        best = self.rows.sort("label", descending=self.metric.higher_is_better)
        return html_summary(f"Dataset {self.name}", facts, {"Best first": best})


@dataclass(frozen=True)
class Origin:
    """A dataset with the imports that its labels came from."""

    dataset: Dataset
    sources: pl.DataFrame
    signature: dict[str, Any]
    """n_retracted, created_by and created_at."""


def create(
    database: Database, name: str, selection: Selection, per: str, sample: int | None, seed: int
) -> Dataset:
    """Freeze a selection. Making the same dataset again changes nothing."""
    name = checked_name("dataset", name)
    require_at_least(1, sample=sample)
    require_at_least(0, seed=seed)
    if per not in PER:
        raise unknown("kind of dataset row", per, PER)

    # `where` is the user's SQL, so it runs apart from the writing.
    with database.read() as session:
        scope = resolve(session, selection)
        rows, behind = _labelled(session, scope, per, database.progress)
    if rows.is_empty():
        raise NotFoundError("No result meets the --where condition, so no dataset was made.")
    if sample is not None:
        if sample > len(rows):
            raise NasrepoError(
                f"The sample is {sample:,}, but the selection has {len(rows):,} {per}s."
            )
        rows = rows[np.sort(np.random.default_rng(seed).choice(len(rows), sample, replace=False))]

    made_from = {
        "protocols": scope.names("protocol"),
        "labs": scope.names("lab"),
        "where": scope.where,
        "sample": sample,
        "seed": seed if sample else None,
    }
    digest = content_hash(scope.space.name, scope.metric, per, rows)
    dataset = Dataset(name, digest, scope.space, scope.metric, per, made_from, rows[list(_ROW)])
    with database.write() as session:
        database.progress("Storing the dataset", 0, 1)
        _store(session, dataset, rows["spelling_id"], behind)
    return dataset


def _labelled(
    session: Session, scope: Scope, per: str, progress: Progress
) -> tuple[pl.DataFrame, Spool]:
    """The rows with their `spelling_id`, and the values behind each."""
    # The offsets of pooled protocols need all values at once.
    parts = labels.parts(session) if len(scope.names("protocol")) == 1 else [None]
    found, behind = Spool(), Spool()
    for done, architectures in enumerate(parts):
        progress("Reading results", done, len(parts))
        values = labels.read_values(session, scope, architectures)
        labels.note_offsets(scope, values)
        note_disagreeing(scope, values)
        rows = labels.per_spelling(values)
        if per == "architecture":
            rows = labels.per_architecture(scope, rows)
        pooled = per == "architecture" and not scope.metric.is_cost
        behind.append(label_sources.behind(rows, values, pooled=pooled))
        found.append(rows.select("key", "spelling", "spelling_id", label="value"))
    return pl.concat(found).sort("key", "spelling"), behind


def read(session: Session, name: str) -> Dataset:
    number, digest, space, metric, per, selection = header(session, name)
    rows = session.frame(rows_of("dataset_rows", ", ".join(_ROW), number), _ROW)
    note_if_retracted(session, name)
    metric = catalog.stored_metrics(session).get(metric)
    space = catalog.stored_spaces(session).get(space)
    return Dataset(
        name, digest, space, metric, per, json.loads(selection), rows.sort("key", "spelling")
    )


def note_if_retracted(session: Session, name: str) -> None:
    query = "SELECT n_retracted FROM datasets WHERE dataset = :name"
    if count := session.execute(query, name=name).scalar():
        note(
            f"The dataset {quote(name)} is frozen, and {count:,} of its labels rest on results "
            "that were retracted since."
        )


def listing(session: Session) -> pl.DataFrame:
    """A row for each dataset, by name."""
    columns = "dataset, space, metric, per, n_rows, n_retracted, n_encodings, hash"
    return session.frame(f"SELECT {columns} FROM datasets ORDER BY dataset")


def origin(session: Session, name: str) -> Origin:
    query = "SELECT n_retracted, created_by, created_at FROM datasets WHERE dataset = :name"
    dataset, supplied = read(session, name), sources(session, name)
    return Origin(dataset, supplied, session.execute(query, name=name).one()._asdict())


def sources(session: Session, name: str) -> pl.DataFrame:
    """The imports that supplied its labels, with the number of values from each."""
    found = session.rows(
        """SELECT i.import, i.lab, i.source, i.sha256, i.licence, i.citation, i.retracted,
                  u.n_values
           FROM (SELECT import_id, count(*) AS n_values FROM nr_dataset_source
                 WHERE dataset_id = :id GROUP BY import_id) u
           JOIN nr_import n ON n.id = u.import_id JOIN imports i ON i.import = n.digest""",
        id=header(session, name)[0],
    )
    found = found.cast({pl.Null: pl.String}).cast({"retracted": pl.Boolean})
    return found.sort("lab", "source", "import")


def header(session: Session, name: str) -> Any:
    found = session.execute(
        """SELECT n.id, d.hash, d.space, d.metric, d.per, d.selection
           FROM datasets d JOIN nr_dataset n ON n.name = d.dataset WHERE d.dataset = :name""",
        name=name,
    ).first()
    if found is None:
        raise unknown("dataset", name, session.execute("SELECT dataset FROM datasets").scalars())
    return found


def rows_of(view: str, columns: str, dataset_id: int) -> str:
    """A query for one dataset's rows in a public view."""
    name = f"SELECT name FROM nr_dataset WHERE id = {dataset_id}"
    return f"SELECT {columns} FROM {view} WHERE dataset = ({name})"


def content_hash(space: str, metric: Metric, per: str, rows: pl.DataFrame) -> str:
    digest = sha256(f"{space}\n{metric.name}\n{per}\n".encode())
    for part in rows.iter_slices():
        digest.update(
            "".join(f"{key} {text}\n" for key, text in part["key", "spelling"].iter_rows()).encode()
        )
    digest.update(rows["label"].to_numpy().astype("<f8").tobytes())
    return digest.hexdigest()


def _store(session: Session, dataset: Dataset, spelling_ids: pl.Series, behind: Spool) -> None:
    query = "SELECT hash FROM datasets WHERE dataset = :name"
    stored = session.execute(query, name=dataset.name).scalar()
    if stored == dataset.hash:
        return
    if stored is not None:
        raise NasrepoError(
            f"The dataset {quote(dataset.name)} already exists with other rows, and datasets are "
            "frozen. Choose another name."
        )
    number = session.insert(
        tables.dataset,
        name=dataset.name,
        hash=dataset.hash,
        space_id=session.id_of(tables.space, dataset.space),
        metric_id=session.id_of(tables.metric, **asdict(dataset.metric)),
        per=dataset.per,
        selection=json.dumps(dataset.selection),
        n_rows=len(dataset.rows),
    )
    rows = dataset.rows.select("label", spelling_id=spelling_ids, dataset_id=number)
    session.append("nr_dataset_row", rows.with_row_index("position"))
    session.analyze("nr_dataset", "nr_dataset_row")
    label_sources.store(session, number, behind, spelling_ids)
