"""All of a selection's values in memory, for work that looks at every one of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from nasrepo.repo_core.db import catalog
from nasrepo.repo_core.db.database import Session, id_list
from nasrepo.repo_core.graphs.identity import batch_size
from nasrepo.repo_core.graphs.structure import MEASURES
from nasrepo.repo_core.metrics import Metric
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.queries import labels, stored_graphs
from nasrepo.repo_core.queries.averaging import mean_per
from nasrepo.repo_core.queries.selection import Selection, narrowed
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.spaces.plug_ins import is_left_out

_IDS = ("space_id", "protocol_id", "lab_id", "metric_id")
_VALUE = {
    **dict.fromkeys((*_IDS, "spelling_id", "run_id", "import_id"), pl.Int64),
    **dict.fromkeys(("is_mean", "diverged", "counts"), pl.Int8),
    **dict.fromkeys(("value", "tolerance"), pl.Float64),
}
_VALUE_COLUMNS = f"""
    {", ".join(_IDS)}, spelling_id, run_id, import_id, CAST(is_mean AS INT) AS is_mean,
    CAST(status = 'diverged' AS INT) AS diverged, CAST(counts AS INT) AS counts, value,
    (SELECT m.tolerance FROM nr_measurement m
     WHERE m.run_id = results.run_id AND m.metric_id = results.metric_id
       AND m.import_id = results.import_id) AS tolerance"""
_CELL = {
    **dict.fromkeys(("spelling_id", "architecture_id"), pl.Int64),
    **dict.fromkeys(("key", "spelling", "operations"), pl.String),
    **dict.fromkeys(("n_edges", *MEASURES), pl.Int64),
}
_CELLS = f"""
    SELECT s.id AS spelling_id, s.architecture_id, a.key, s.text AS spelling, a.operations,
           a.n_edges, {", ".join(MEASURES)}
    FROM nr_spelling s JOIN nr_architecture a ON a.id = s.architecture_id WHERE a.space_id = """


@dataclass(frozen=True, eq=False)
class StoredSpace:
    space: Space
    cells: pl.DataFrame
    """A row a spelling, by id: key, spelling and its architecture's measures."""

    def at(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The cell of each row's `spelling_id`."""
        return self.cells[self.cells["spelling_id"].search_sorted(rows["spelling_id"])]

    def operation_counts(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A column for each operation that can be a vertex."""
        names = stored_graphs.operation_of(self.space)
        return self.at(rows).select(
            pl.sum_horizontal(
                pl.col("operations").str.count_matches(chr(ord("0") + code), literal=True)
                for code, name in enumerate(names)
                if name == operation
            ).alias(operation)
            for operation in dict.fromkeys(filter(None, names))
        )

    def parameters(self, rows: pl.DataFrame) -> pl.Series:
        """The parameters of each row's standard network; zero if the space has none."""
        return self._parameters[self.cells["spelling_id"].search_sorted(rows["spelling_id"])]

    @cached_property
    def _parameters(self) -> pl.Series:
        parts = self.cells["spelling"].to_frame().iter_slices(batch_size(self.space))
        counts = [pl.Series(self.space.parameters(part["spelling"].to_list())) for part in parts]
        return pl.concat(counts).cast(pl.Float64)


@dataclass(frozen=True, eq=False)
class Series:
    """One lab's values of one metric under one protocol."""

    stored: StoredSpace
    task: str
    epochs: int | None
    protocol: str
    lab: str
    metric: Metric
    values: pl.DataFrame
    """The columns of `_VALUE` and architecture_id, by spelling and run. `counts` is false for a
    stated mean that yields to single runs."""

    @property
    def space(self) -> Space:
        return self.stored.space

    @cached_property
    def runs(self) -> pl.DataFrame:
        return self.values.filter("counts")

    @cached_property
    def spellings(self) -> pl.DataFrame:
        """spelling_id, architecture_id, value, runs, and whether any of them diverged."""
        runs = self.runs["spelling_id", "architecture_id", "value"]
        diverged = self.runs.filter("diverged")["spelling_id"].implode()
        means = mean_per(runs, "spelling_id", count="runs")
        return means.with_columns(diverged=pl.col("spelling_id").is_in(diverged))

    @cached_property
    def architectures(self) -> pl.DataFrame:
        """architecture_id, one of its spelling_ids, and the mean over twins."""
        first = pl.min("spelling_id").over("architecture_id")
        twins = self.spellings.select("architecture_id", first, "value")
        return mean_per(twins, "architecture_id").sort("spelling_id")


def read(session: Session, selection: Selection, progress: Progress) -> list[Series]:
    """The selected series, in the order in which their first imports came."""
    if session.execute(catalog.COVERAGE).first() is None and selection.is_empty:
        return []
    fits = narrowed(session, selection)
    spaces, metrics = catalog.stored_spaces(session), catalog.stored_metrics(session)
    found = []
    for (name, number), own in fits.group_by("space", "space_id"):
        if is_left_out(spaces.get(name), "results"):
            continue
        progress(f"Reading {name}", 0, 2)
        cells = session.frame(f"{_CELLS}{number}", _CELL).sort("spelling_id")
        stored = StoredSpace(spaces.get(name), cells)
        progress(f"Reading {name}", 1, 2)
        # `+ 0` keeps SQLite from probing an index for every combination of the ids.
        chosen = [f"{each} + 0 IN ({id_list(set(own[each]))})" for each in _IDS]
        chosen.append("failure IS NULL")
        values = session.frame(labels.results_query(_VALUE_COLUMNS, chosen, None), _VALUE)
        values = values.cast({pl.Int8: pl.Boolean}).sort("spelling_id", "run_id")
        values = values.with_columns(stored.at(values)["architecture_id"])
        parts = values.partition_by(*_IDS, as_dict=True)
        for row in own.unique(_IDS).iter_rows(named=True):
            if (part := parts.get(tuple(row[each] for each in _IDS))) is not None:
                metric, protocol = metrics.get(row["metric"]), row["protocol"]
                found.append(
                    Series(stored, row["task"], row["epochs"], protocol, row["lab"], metric, part)
                )
    return sorted(found, key=lambda s: (s.values["import_id"].min(), s.protocol, s.metric.name))


def run_names(session: Session, ids: Iterable[int]) -> pl.DataFrame:
    """run_id, and `run` as `results` has it."""
    query = f"SELECT DISTINCT run_id, run FROM nr_result WHERE run_id IN ({id_list(ids)})"
    return session.frame(query, {"run_id": pl.Int64, "run": pl.String})


def searches(session: Session) -> pl.DataFrame:
    """The rows of `search_steps` with their search's `settings`; the latest search first."""
    return session.rows(
        """SELECT s.*, h.settings FROM search_steps s JOIN nr_search h ON h.name = s.search
           ORDER BY h.created_at DESC, s.search, s.step"""
    )


def terms(session: Session, series: Iterable[Series]) -> pl.DataFrame:
    """The lab, licence and citation of the imports behind some series."""
    ids = {number for each in series for number in each.values["import_id"].unique()}
    query = f"""
        SELECT DISTINCT l.name AS lab, i.licence, i.citation
        FROM nr_import i JOIN nr_lab l ON l.id = i.lab_id WHERE i.id IN ({id_list(ids)})"""
    schema = dict.fromkeys(("lab", "licence", "citation"), pl.String)
    return session.frame(query, schema).sort(list(schema))
