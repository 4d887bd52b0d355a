"""A repository as a source, whole or narrowed to a selection."""

from collections.abc import Iterator, Mapping

import polars as pl

from nasrepo.repo_core.arguments import listed
from nasrepo.repo_core.datasets import frozen_labels
from nasrepo.repo_core.db.backends.base import FETCH_SIZE
from nasrepo.repo_core.db.database import Session, id_list
from nasrepo.repo_core.db.frames import frame_of
from nasrepo.repo_core.exchange.cargo import SCHEMAS, damaged
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.queries import labels
from nasrepo.repo_core.queries.selection import Selection, narrowed

_QUERIES = {
    "spaces": "SELECT * FROM nr_space",
    "metrics": "SELECT * FROM nr_metric",
    "protocols": """
        SELECT p.*, t.name AS task, l.name AS owner
        FROM nr_protocol p JOIN nr_task t ON t.id = p.task_id
        LEFT JOIN nr_lab l ON l.id = p.lab_id""",
    "imports": """
        SELECT i.*, l.name AS lab, sp.name AS space
        FROM nr_import i JOIN nr_lab l ON l.id = i.lab_id JOIN nr_space sp ON sp.id = i.space_id""",
    "coverage": """
        SELECT import_id AS import, protocol_id AS protocol, metric_id AS metric
        FROM nr_coverage""",
    # An undoing names its target too, so that it travels wherever its retraction does.
    "retractions": """
        SELECT x.uuid, i.id AS import, r.id AS run, u.uuid AS undoes, l.name AS lab, x.lab_id,
               sp.name AS space, sp.id AS space_id, r.protocol_id, r.protocol_id AS protocol,
               x.reason, x.created_by, x.created_at
        FROM nr_retraction x
        JOIN nr_lab l ON l.id = x.lab_id
        LEFT JOIN nr_retraction u ON u.id = x.undoes_id
        LEFT JOIN nr_import i ON i.id = coalesce(u.import_id, x.import_id)
        LEFT JOIN nr_run r ON r.id = coalesce(u.run_id, x.run_id)
        LEFT JOIN nr_spelling s ON s.id = r.spelling_id
        LEFT JOIN nr_architecture a ON a.id = s.architecture_id
        JOIN nr_space sp ON sp.id = coalesce(i.space_id, a.space_id)
        WHERE u.undoes_id IS NULL""",
    "datasets": """
        SELECT d.*, d.metric_id AS metric, sp.name AS space
        FROM nr_dataset d JOIN nr_space sp ON sp.id = d.space_id""",
    "dataset_imports": """
        SELECT d.id AS dataset, i.id AS import FROM nr_dataset d CROSS JOIN nr_import i
        WHERE i.space_id = d.space_id AND (
            SELECT run_id FROM nr_dataset_source WHERE dataset_id = d.id AND import_id = i.id
            ORDER BY run_id LIMIT 1) IS NOT NULL""",
    "spellings": """
        SELECT s.id, sp.name AS space, s.text, a.key, s.import_id AS import
        FROM nr_spelling s CROSS JOIN nr_architecture a CROSS JOIN nr_space sp
        WHERE a.id = s.architecture_id AND sp.id = a.space_id""",
    "aliases": "SELECT *, spelling_id AS spelling, import_id AS import FROM nr_alias",
    "runs": """
        SELECT r.*, r.spelling_id AS spelling, r.protocol_id AS protocol, l.name AS lab
        FROM nr_run r CROSS JOIN nr_lab l WHERE l.id = r.lab_id""",
    "values": """
        SELECT *, run_id AS run, metric_id AS metric, import_id AS import FROM nr_measurement""",
    "curves": "SELECT *, run_id AS run, import_id AS import FROM nr_curve",
    "shapes": "SELECT *, import_id AS import, metric_id AS metric FROM nr_curve_shape",
    "dataset_rows": "SELECT *, dataset_id AS dataset, spelling_id AS spelling FROM nr_dataset_row",
    "dataset_sources": """
        SELECT dataset_id AS dataset, import_id AS import, run_id AS run FROM nr_dataset_source""",
}
_CURVES_AT_ONCE = 1000
_LONGEST_LIST = 20_000


class RepositorySource:
    def __init__(self, session: Session, conditions: Mapping[str, str] | None = None) -> None:
        self.name = session.backend.name
        self._session, self._conditions = session, conditions or {}

    def rows(self, table: str, **among: Array) -> Iterator[pl.DataFrame]:
        schema = SCHEMAS[table]
        # SQLite has no booleans.
        numeric = {name: pl.Int8 for name, kind in schema.items() if kind == pl.Boolean}
        columns = ", ".join(
            f"CAST({name} AS INT) {name}" if name in numeric else name for name in schema
        )
        wanted = " OR ".join(_among(column, ids) for column, ids in among.items()) or "true"
        query = (
            f"SELECT {columns} FROM ({_QUERIES[table]}) t "
            f"WHERE ({wanted}) AND ({self._conditions.get(table, 'true')})"
        )
        size = _CURVES_AT_ONCE if table == "curves" else FETCH_SIZE
        for batch in self._session.stream(query, size):
            try:
                yield frame_of([batch], schema | numeric).cast(pl.Schema(schema))
            except TypeError:
                raise damaged(self.name, f"one of its {table} has a wrong type") from None


def _among(column: str, ids: Array) -> str:
    if len(ids) > _LONGEST_LIST:
        return f"{column} BETWEEN {ids[0]} AND {ids[-1]}"
    return f"{column} IN ({id_list(ids)})"


def of_selection(session: Session, selection: Selection) -> tuple[RepositorySource, bool]:
    """The selected results with their labs' retractions, and whether it has whole imports."""
    fits = narrowed(session, selection)

    def chosen(kind: str, *fields: str) -> str:
        is_asked = any(listed(getattr(selection, field)) for field in (kind, *fields))
        return f"{kind}_id IN ({id_list(set(fits[f'{kind}_id']))})" if is_asked else "true"

    owners = f"{chosen('lab')} AND {chosen('space')}"
    protocols, metrics = chosen("protocol", "task", "epochs", "recipe"), chosen("metric")
    runs = "true" if protocols == "true" else f"run_id IN (SELECT id FROM nr_run WHERE {protocols})"
    values = f"{metrics} AND {runs}"
    if selection.where:
        results = labels.results_query("run_id, metric_id", [owners, values], selection.where)
        values = f"(run, metric) IN ({results})"
    # One row packs all of a run's curves, so they cannot be had in part.
    has_curves = metrics == "true" and not selection.where
    conditions = {
        "imports": f"""{owners} AND (id IN ({id_list(set(fits["import_id"]))})
                                     OR id IN (SELECT import_id FROM nr_retraction))""",
        "retractions": f"{owners} AND (run IS NULL OR {protocols})",
        "values": values,
        "curves": runs if has_curves else "false",
        "shapes": "true" if has_curves else "false",
        "datasets": "false",
    }
    is_whole = has_curves and protocols == "true"
    if is_whole:
        conditions["imports"] = owners
    return RepositorySource(session, conditions), is_whole


def of_dataset(session: Session, name: str) -> RepositorySource:
    """A dataset with the values behind its labels, and their retractions."""
    number = frozen_labels.header(session, name).id
    sources = f"FROM nr_dataset_source WHERE dataset_id = {number}"
    imports, runs = f"SELECT import_id {sources}", f"SELECT run_id {sources}"
    conditions = {
        "imports": f"id IN ({imports})",
        "retractions": f"import IN ({imports}) OR run IN ({runs})",
        "values": f"""(import, run) IN (SELECT import_id, run_id {sources})
                      AND metric = (SELECT metric_id FROM nr_dataset WHERE id = {number})""",
        "curves": "false",
        "shapes": "false",
        "datasets": f"id = {number}",
    }
    return RepositorySource(session, conditions)
