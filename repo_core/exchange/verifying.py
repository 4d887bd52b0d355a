"""Recompute what a repository derives, and compare it with what is stored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import polars as pl

from nasrepo.repo_core.datasets import frozen_labels
from nasrepo.repo_core.db import catalog
from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.exchange import entries, stored_keys
from nasrepo.repo_core.exchange.cargo import read_headers
from nasrepo.repo_core.exchange.entries import Row
from nasrepo.repo_core.exchange.receiving import are_curves
from nasrepo.repo_core.exchange.repository_source import RepositorySource
from nasrepo.repo_core.graphs.identity import KEY_SCHEME
from nasrepo.repo_core.logins import IS_PRIVILEGED
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.protocols import chance
from nasrepo.repo_core.store import Store
from nasrepo.repo_core.writing import conflicts

MAX_OF_A_CHECK = 1000
Problem = tuple[str, str, str | None]
"""Its subject, what is wrong, and who wrote the row."""

FOREIGN_RETRACTIONS = """
    SELECT x.uuid, 'is in the name of another lab than its target', coalesce(x.login, x.created_by)
    FROM nr_retraction x
    LEFT JOIN nr_import i ON i.id = x.import_id
    LEFT JOIN nr_run r ON r.id = x.run_id
    LEFT JOIN nr_retraction u ON u.id = x.undoes_id
    WHERE x.lab_id <> i.lab_id OR x.lab_id <> r.lab_id OR x.lab_id <> u.lab_id"""
_VALUES = """
    SELECT i.digest, v.problem, coalesce(i.login, i.created_by) FROM (
        SELECT DISTINCT m.import_id,
            CASE WHEN r.lab_id <> i.lab_id THEN 'has values for runs of another lab'
                 WHEN c.import_id IS NULL THEN 'has values that its coverage leaves out'
                 WHEN NOT abs(m.value) + m.tolerance < 1e308 THEN 'has values that are no numbers'
            END AS problem
        FROM nr_standing_measurement m
        JOIN nr_run r ON r.id = m.run_id
        JOIN nr_import i ON i.id = m.import_id
        LEFT JOIN nr_coverage c
          ON c.import_id = m.import_id AND c.protocol_id = r.protocol_id
         AND c.metric_id = m.metric_id
    ) v JOIN nr_import i ON i.id = v.import_id WHERE v.problem IS NOT NULL"""
_ENCODINGS = """
    SELECT d.name, 'has other encodings than were counted', coalesce(d.login, d.created_by)
    FROM nr_dataset d LEFT JOIN nr_augmentation g ON g.dataset_id = d.id
    WHERE coalesce(g.n_encodings, 0)
        <> (SELECT count(*) FROM nr_encoding WHERE dataset_id = d.id)"""
_SERVER = f"""
    SELECT CAST(relname AS TEXT), 'has its row-level security switched off', NULL FROM pg_class
    WHERE NOT relrowsecurity AND oid IN (SELECT polrelid FROM pg_policy WHERE polname = 'nr_add')
      AND pg_table_is_visible(oid)
    UNION ALL
    SELECT name, 'is a login that could set the rules aside', NULL
    FROM nr_login JOIN pg_roles ON rolname = name
    WHERE role <> 'removed' AND {IS_PRIVILEGED}"""


@dataclass(frozen=True)
class _Checks:
    session: Session
    progress: Progress

    def storage(self) -> Iterator[Problem]:
        """Check a SQLite file's pages and foreign keys, or a server's access rules."""
        if self.session.backend.is_server:
            yield from self.session.execute(_SERVER)
            return
        for (line,) in self.session.execute("PRAGMA integrity_check").all():
            if line != "ok":
                yield self.session.backend.name, line, None
        broken = {
            (row.table, row.parent) for row in self.session.execute("PRAGMA foreign_key_check")
        }
        for table, parent in sorted(broken):
            yield table, f"refers to rows that {parent} does not have", None

    def definitions(self) -> Iterator[Problem]:
        session, spaces = self.session, catalog.stored_spaces(self.session)
        for row in self._rows("nr_space"):
            yield from self._refusal(row, self._check_space)
        for row in self._rows("nr_task"):
            if row["chance"] != chance(row["name"]):
                yield row["name"], f"has the chance level {row['chance']}", _writer(row)
        headers = read_headers(RepositorySource(session))
        makers: dict[str, Callable[[Row], object]] = {
            "metric": entries.metric,
            "protocol": entries.protocol,
            "import": lambda row: entries.origin(row, spaces.get(row["space"])),
        }
        for kind, make in makers.items():
            logins = {row["id"]: row["login"] for row in self._rows(f"nr_{kind}")}
            for row in headers[f"{kind}s"].iter_rows(named=True):
                yield from self._refusal(row | {"login": logins[row["id"]]}, make)

    def keys(self) -> Iterator[Problem]:
        scheme = self.session.execute("SELECT key_scheme FROM nr_repository").scalar()
        if scheme != KEY_SCHEME:
            yield self.session.backend.name, f"has keys of scheme {scheme}, not {KEY_SCHEME}", None
        else:
            yield from stored_keys.problems(self.session, self.progress)

    def results(self) -> Iterator[Problem]:
        yield from self.session.execute(_VALUES).all()
        for each in conflicts.of_values(self.session):
            yield each.name, f"is both {each.ours} and {each.theirs}", None
        query, wrong = "SELECT import_id, points FROM nr_standing_curve", set()
        for _, rows in self.session.stream(query, 1000):
            if rows and not are_curves(pl.Series([points for _, points in rows])):
                wrong |= {number for number, points in rows if not are_curves(pl.Series([points]))}
        for row in self._rows("nr_import"):
            if row["id"] in wrong:
                yield row["digest"], "has curves that are no lists of numbers", _writer(row)

    def retractions(self) -> Iterator[Problem]:
        yield from self.session.execute(FOREIGN_RETRACTIONS).all()

    def datasets(self) -> Iterator[Problem]:
        for row in self._rows("nr_dataset"):
            if problem := dataset_problem(self.session, row["name"]):
                yield row["name"], problem, _writer(row)
        yield from self.session.execute(_ENCODINGS).all()

    def _rows(self, table: str) -> list[Row]:
        return self.session.execute(f"SELECT * FROM {table} ORDER BY id").mappings().all()

    def _check_space(self, row: Row) -> None:
        space = catalog.checked_space(row["name"], row["definition"])
        if catalog.stored_vocabulary(self.session, row["id"]) != dict(enumerate(space.vocabulary)):
            raise NasrepoError("Its stored operations are not those of its definition.")

    def _refusal(self, row: Row, check: Callable[[Row], object]) -> Iterator[Problem]:
        try:
            check(row)
        except NasrepoError as error:
            yield row.get("name") or row["digest"], str(error), _writer(row)


CHECKS = ("storage", "definitions", "keys", "results", "retractions", "datasets")


def verify(store: Store) -> pl.DataFrame:
    """A row for each problem: none in a sound repository."""
    with store.database.read() as session:
        return _problems(session, store.progress)


def _problems(session: Session, progress: Progress) -> pl.DataFrame:
    checks, found = _Checks(session, progress), []
    for done, name in enumerate(CHECKS):
        progress(f"Checking {name}", done, len(CHECKS))
        found += [(name, *each) for each in islice(getattr(checks, name)(), MAX_OF_A_CHECK)]
        if found and name == "storage" and not session.backend.is_server:
            break  # nothing that is read from a damaged file can be believed
    columns = dict.fromkeys(("check", "subject", "problem", "written_by"), pl.String)
    return pl.DataFrame(found, columns, orient="row")


def dataset_problem(session: Session, name: str) -> str | None:
    number, digest, space, metric, per, _ = frozen_labels.header(session, name)
    schema = {"key": pl.String, "spelling": pl.String, "label": pl.Float64}
    rows = session.frame(frozen_labels.rows_of("dataset_rows", ", ".join(schema), number), schema)
    stated = session.execute(f"SELECT n_rows FROM nr_dataset WHERE id = {number}").scalar()
    if len(rows) != stated:
        return f"has {len(rows):,} of its {stated:,} rows"
    known = catalog.stored_metrics(session).by_name[metric]
    if frozen_labels.content_hash(space, known, per, rows.sort("key", "spelling")) != digest:
        return "has other rows than its hash says"
    return None


def _writer(row: Row) -> str:
    return row["login"] or row["created_by"]
