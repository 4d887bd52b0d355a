"""Storing a cargo in the repository, inside the caller's transaction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import polars as pl

from nasrepo.repo_core.db import catalog, tables
from nasrepo.repo_core.db.database import Session
from nasrepo.repo_core.errors import NasrepoError, quote
from nasrepo.repo_core.exchange import entries
from nasrepo.repo_core.exchange.cargo import Cargo, damaged
from nasrepo.repo_core.exchange.entries import Row, signature
from nasrepo.repo_core.exchange.incoming_retractions import IncomingRetractions
from nasrepo.repo_core.exchange.needs import Needs
from nasrepo.repo_core.exchange.receiving import Received
from nasrepo.repo_core.exchange.verifying import dataset_problem
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.progress import Progress, note
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.writing import conflicts, loading, merging, searches, staging
from nasrepo.repo_core.writing.conflicts import Conflict

_COUNTED = {
    "imports": "nr_import",
    "datasets": "nr_dataset",
    "retractions": "nr_retraction",
    "spaces": "nr_space WHERE definition IS NOT NULL",
}


class Storing:
    """Stores a cargo. The constructor checks it and recomputes its keys, without a lock."""

    def __init__(
        self, source: str, cargo: Cargo, plan: Needs, accept: Sequence[str], progress: Progress
    ) -> None:
        self.retractions = IncomingRetractions(cargo.headers["retractions"], accept)
        self._source, self._cargo, self._plan, self._progress = source, cargo, plan, progress
        with self._blamed():
            self._spaces = {
                row["name"]: catalog.checked_space(row["name"], row["definition"])
                for row in self._rows("spaces")
            }
            self._metrics = {row["id"]: entries.metric(row) for row in self._rows("metrics")}
            self._protocols = {row["id"]: entries.protocol(row) for row in self._rows("protocols")}
            self._origins = {
                row["id"]: entries.origin(row, self._spaces[row["space"]])
                for row in self._rows("imports")
            }
            for row in self._rows("datasets"):
                entries.json_object(row["selection"], f"The selection of {quote(row['name'])}")
                checked_name("dataset", row["name"])
        self._received = Received(source, cargo, self._spaces, progress)

    def store(self, session: Session) -> tuple[dict[str, Any], list[Conflict]]:
        """The counts of what was added, and the standing values that now differ."""
        received, before = self._received, _counts(session)
        writers = {
            *self._cargo.headers["imports"]["lab"],
            *self._cargo.headers["retractions"]["lab"],
        }
        session.require_own(writers, " Pull your own lab's results with --lab.")
        spaces = {
            row["name"]: catalog.space_id(session, self._spaces[row["name"]], **signature(row))
            for row in self._rows("spaces")
        }
        metrics = {
            row["id"]: catalog.metric_id(session, self._metrics[row["id"]], **signature(row))
            for row in self._rows("metrics")
        }
        protocols = {
            row["id"]: catalog.protocol_id(session, self._protocols[row["id"]], **signature(row))
            for row in self._rows("protocols")
        }
        labs = {lab: session.id_of(tables.lab, lab) for lab in received.labs}
        imports = self._store_imports(session)
        loading.cover(
            session, {(imports[i], protocols[p], metrics[m]): None for i, p, m in received.coverage}
        )

        staging.fill(
            session, received.staged(imports, spaces, labs), received.n_rows, self._progress
        )
        merging.make_known(session, "protocol", protocols)
        merging.make_known(session, "metric", metrics)
        ids = {"first": 0, "last": staging.SPAN, "space": None, "lab": None, "import_id": None}
        sizes = {kind: len(received.ids[kind]) for kind in ("spelling", "run")}
        refers = bool(
            len(self._cargo.headers["retractions"]) or len(self._cargo.headers["datasets"])
        )
        added = merging.merge_rows(
            session, ids, sizes["spelling"], sizes["run"], self._progress, look_first=refers
        )

        restored = self.retractions.restored
        if refers:
            stored = {kind: merging.stored_ids(session, kind, ids, n) for kind, n in sizes.items()}
            with self._blamed():
                named = self._cargo.headers["retractions"]["run"].drop_nulls()
                runs = dict(zip(named, stored["run"][received.numbers("run", named)], strict=True))
                self.retractions.store(session, imports, runs, labs)
                self._store_datasets(session, imports, spaces, metrics, stored)
        restated = self._restate(session)
        searches.settle(session, only_staged=not refers)

        self._progress("Comparing values", 0, 1)
        differing = []
        if any(restored.values()) or len(self._origins) > 1 or added.runs < sizes["run"]:
            changed = {*restored["import_id"], *(imports[number] for number in self._origins)}
            # New runs have ids from the offset on. A restored import's may be anywhere.
            within = "SELECT id FROM known_run"
            if len(self._origins) > 1:
                within += f" UNION ALL SELECT id FROM nr_run WHERE id >= {ids['run']}"
            differing = conflicts.of_values(
                session, changed, restored["run_id"], None if restored["import_id"] else within
            )
        return {**(_counts(session) - before), **asdict(added), "restated": restated}, differing

    def _rows(self, table: str) -> Iterator[Row]:
        return self._cargo.headers[table].iter_rows(named=True)

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except KeyError as error:
            raise damaged(
                self._source, f"a row refers to {error}, which it does not hold"
            ) from None
        except NasrepoError as error:
            cause = str(error).removeprefix(f"{self._source} is damaged: ").rstrip(".")
            raise damaged(self._source, cause) from None

    def _store_imports(self, session: Session) -> dict[int, int]:
        """The stored id of each of the source's imports that we have now."""
        for row in self._rows("imports"):
            origin, is_partial = self._origins[row["id"]], row["is_partial"]
            loading.import_id(
                session,
                origin,
                row["n_rows"],
                is_partial=is_partial,
                is_pulled=True,
                **signature(row),
            )
        ours = dict(session.execute("SELECT digest, id FROM nr_import").all())
        return {number: ours[each] for number, each in self._plan.digests.items() if each in ours}

    def _store_datasets(
        self,
        session: Session,
        imports: dict[int, int],
        spaces: dict[str, int],
        metrics: dict[int, int],
        stored: dict[str, Array],
    ) -> None:
        def ids(kind: str, batch: pl.DataFrame) -> Array:
            return stored[kind][self._received.numbers(kind, batch[kind])]

        known = dict(session.execute("SELECT name, id FROM nr_dataset").all())
        numbers, new = {}, []
        for row in self._rows("datasets"):
            values = {name: row[name] for name in ("hash", "per", "n_rows")}
            values |= {"space_id": spaces[row["space"]], "metric_id": metrics[row["metric"]]}
            numbers[row["id"]] = catalog.agreed_id(
                session,
                tables.dataset,
                row["name"],
                selection=row["selection"],
                **values,
                **signature(row),
            )
            if row["name"] not in known:
                new.append(row["id"])
        dataset_id = pl.col("dataset").replace_strict(numbers)
        for batch in self._cargo.rows["dataset_rows"]:
            batch = batch.filter(pl.col("dataset").is_in(new))
            rows = batch.select(
                "position", "label", dataset_id=dataset_id, spelling_id=ids("spelling", batch)
            )
            session.append("nr_dataset_row", rows)
        session.execute(
            "CREATE TEMPORARY TABLE staged_source AS SELECT * FROM nr_dataset_source LIMIT 0"
        )
        for batch in self._cargo.rows["dataset_sources"]:
            import_id = pl.Series([imports[number] for number in batch["import"]])
            rows = batch.select(
                dataset_id=dataset_id, import_id=import_id, run_id=ids("run", batch)
            )
            session.append("staged_source", rows)
        session.execute(
            "INSERT INTO nr_dataset_source SELECT * FROM staged_source WHERE true "
            "ON CONFLICT DO NOTHING"
        )
        session.analyze("nr_dataset", "nr_dataset_row", "nr_dataset_source")
        for row in self._rows("datasets"):
            if row["id"] in new and (problem := dataset_problem(session, row["name"])):
                raise NasrepoError(f"the dataset {quote(row['name'])} {problem}")

    def _restate(self, session: Session) -> int:
        count = 0
        for table, name, changes in self._plan.restated:
            stored, column = (
                ("nr_import", "digest") if table == "imports" else ("nr_dataset", "name")
            )
            assignments = ", ".join(f"{each} = :{each}" for each in changes)
            update = f"UPDATE {stored} SET {assignments} WHERE {column} = :name"
            if session.execute(update, name=name, **changes).rowcount:
                count += 1
                for term in changes.keys() & {"licence", "citation"}:
                    note(
                        f"With the source's, the {term} of import {name} is {quote(changes[term])}."
                    )
        return count


def _counts(session: Session) -> Counter[str]:
    counts = {
        name: session.execute(f"SELECT count(*) FROM {rows}").scalar_one()
        for name, rows in _COUNTED.items()
    }
    return Counter(counts | {"metrics": len(catalog.stored_metrics(session).by_name)})
