"""The store: the way to the database for the parts outside `repo_core`."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import polars as pl

from nasrepo.repo_core.arguments import PathLike
from nasrepo.repo_core.datasets import encodings, frozen_labels
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.db import catalog
from nasrepo.repo_core.db.backends import backend_for
from nasrepo.repo_core.db.database import Database, Session, Upgrade
from nasrepo.repo_core.errors import (
    NasrepoError,
    NoRepositoryError,
    NotAllowedError,
    NotFoundError,
    quote,
    require_at_least,
)
from nasrepo.repo_core.graphs.augmentation import Encodings, augment
from nasrepo.repo_core.graphs.identity import canonical_graphs
from nasrepo.repo_core.metrics import Metric, Metrics, normal_name
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.queries import (
    history,
    leaderboard,
    lookup,
    metric_values,
    similarity,
    trained_runs,
)
from nasrepo.repo_core.queries.earlier_units import EarlierUnits, earlier_units
from nasrepo.repo_core.queries.naming import Named, name_architecture
from nasrepo.repo_core.queries.selection import Selection, resolve
from nasrepo.repo_core.spaces import Space, Spaces, built_in
from nasrepo.repo_core.spaces.definitions import same_rules
from nasrepo.repo_core.spaces.resolving import SpaceLike, is_name, resolve_space
from nasrepo.repo_core.writing import loading, retractions
from nasrepo.repo_core.writing.own_runs import as_import
from nasrepo.repo_core.writing.records import Provenance, Records
from nasrepo.repo_core.writing.searches import Searches, settle

T = TypeVar("T")


class Store:
    """A SQLite file or a PostgreSQL database. Each call opens and closes its own connection.

    Only `repo_core` uses `database`. Its slower-loading modules take the store as an argument.
    """

    def __init__(self, location: PathLike | None = None, progress: Progress | None = None) -> None:
        self.progress = progress or silent
        self.database = Database(backend_for(location), self.progress)
        self.searches = Searches(self.database)
        self._passed_spaces: dict[str, Space] = {}

    @property
    def location(self) -> str:
        """The path or URL, without any password."""
        return self.database.backend.name

    @contextmanager
    def scratch(self) -> Iterator["Store"]:
        """An empty store that knows this one's spaces and metrics, and is deleted afterwards."""
        with self.database.scratch() as database:
            scratch = Store(database.backend.name, self.progress)
            scratch._passed_spaces = dict(self.known_spaces().by_name)
            with database.write() as session:
                for metric in self.known_metrics().by_name.values():
                    catalog.metric_id(session, metric)
            yield scratch

    def upgrade(self) -> Upgrade:
        upgraded = self.database.upgrade()
        if upgraded.before not in (None, upgraded.after):
            with self.database.write() as session:
                settle(session)  # earlier releases left corrected values in searches' steps
        return upgraded

    def sql(self, query: str, parameters: Mapping[str, Any] | None) -> pl.DataFrame:
        if not query.strip(" \t\r\n;"):
            raise NasrepoError("The query is empty. Try: SELECT * FROM results LIMIT 5")
        with self.database.read() as session:
            return session.frame(query, parameters=parameters)

    # Spaces and metrics

    def known_spaces(self, name: str | None = None) -> Spaces:
        """The spaces that can be named. If `name` is a built-in one, no repository is needed."""
        if name and built_in(name):
            return Spaces()
        stored = self._if_any(catalog.stored_spaces, Spaces())
        return Spaces([*self._passed_spaces.values(), *stored.by_name.values()])

    def space(self, space: SpaceLike) -> Space:
        name = str(self.space_name(space))
        return self.known_spaces(name).get(name)

    def space_name(self, space: SpaceLike | None) -> str | None:
        """A name for the space. A file or an object is remembered, and stored with its results."""
        if space is None or is_name(space):
            return None if space is None else str(space)
        passed = resolve_space(space)
        self._passed_spaces.pop(passed.name, None)
        known = self.known_spaces(passed.name).find(passed.name)
        if known is None:
            self._passed_spaces[passed.name] = passed
        elif known.name != passed.name or not same_rules(known.definition, passed.definition):
            raise NasrepoError(
                f"The space {known.name} is already defined otherwise. Give yours another name."
            )
        return passed.name

    def add_space(self, space: Space) -> None:
        with self.database.write() as session:
            catalog.add_space(session, space)

    def count_architectures(self) -> dict[str, int]:
        """The number of stored architectures, by space."""
        return self._if_any(catalog.stored_architectures, {})

    def known_metrics(self) -> Metrics:
        return self._if_any(catalog.stored_metrics, Metrics())

    def add_metric(self, metric: Metric) -> None:
        with self.database.write() as session:
            catalog.add_metric(session, metric)

    # Architectures

    def named(self, archs: Sequence[str], space: str | None) -> list[Named]:
        """The space, spelling and key of whatever names each architecture."""
        spaces = self.known_spaces(space)

        def find(arch: str, name: str | None) -> tuple[str, str, str] | None:
            return self._if_any(lambda session: lookup.find(session, arch, name), None)

        return [name_architecture(arch, space, spaces, find, self.location) for arch in archs]

    def describe(self, named: Named) -> lookup.Description:
        with self.database.read() as session:
            found = lookup.describe(session, named.spelling, named.key)
        if found is None:
            raise NotFoundError(
                f"That cell has the key {named.key}, but {self.location} does not hold it."
            )
        return found

    def similar(self, named: Named, count: int, labels: Selection | None) -> pl.DataFrame:
        require_at_least(1, count=count)
        with self.database.read() as session:
            scope = None if labels is None else resolve(session, labels)
            return similarity.nearest(session, named.space, named.spelling, count, scope)

    # Results

    def top(
        self,
        selection: Selection,
        count: int,
        limits: Mapping[str, str | float] | None = None,
        patterns: Sequence[str] = (),
    ) -> pl.DataFrame:
        require_at_least(1, count=count)
        limits = {normal_name(metric): limit for metric, limit in (limits or {}).items()}
        with self.database.read() as session:
            return leaderboard.top(session, resolve(session, selection), count, limits, patterns)

    def protocols(self) -> pl.DataFrame:
        with self.database.read() as session:
            return catalog.protocol_list(session)

    def coverage(self) -> pl.DataFrame:
        """Which labs have results for which spaces, protocols and metrics."""
        return self._if_any(lambda session: session.rows(catalog.COVERAGE), pl.DataFrame())

    def metric_values(
        self,
        space: Space,
        metric: Metric,
        protocols: Sequence[str],
        *,
        labs: Sequence[str] = (),
        where: str | None = None,
        keys: Sequence[str] | None = None,
        pooled: bool = True,
    ) -> pl.DataFrame:
        """key, spelling and value, for each architecture or, if not `pooled`, each spelling."""
        return self._if_any(
            lambda session: metric_values.read(
                session, space, metric, protocols, labs=labs, where=where, keys=keys, pooled=pooled
            ),
            pl.DataFrame(schema=metric_values.COLUMNS),
        )

    def protocols_of_same_task(
        self, space: Space, metric: Metric, protocols: Sequence[str]
    ) -> list[str]:
        return self._if_any(
            lambda session: metric_values.protocols_of_same_task(session, space, metric, protocols),
            [],
        )

    def trained_runs(self, space: str, lab: str, protocol: Protocol) -> pl.DataFrame:
        return trained_runs.read(self.database, space, lab, protocol)

    def earlier_units(self, lab: str) -> EarlierUnits:
        return self._if_any(lambda session: earlier_units(session, lab), EarlierUnits())

    # Writing results, and their history

    def rows_if_imported(
        self, origin: Provenance, companions: Collection[str] | None
    ) -> int | None:
        return loading.rows_if_imported(self.database, origin, companions)

    def load(
        self, sources: Sequence[tuple[Provenance, Records]], replaces: Sequence[str], dry_run: bool
    ) -> loading.Loaded:
        with self.database.for_writing(dry_run) as database:
            return loading.load(database, sources, replaces, keep=not dry_run)

    def record(
        self,
        space: Space,
        lab: str,
        protocol: Protocol,
        outcomes: Sequence[Outcome],
        source: str,
        replaces: Sequence[str] = (),
        *,
        dry_run: bool = False,
    ) -> None:
        """Store evaluations of our own as ordinary runs, in place of the imports `replaces`."""
        made = as_import(space, lab, protocol, outcomes, source, self.known_metrics(), replaces)
        self.load([made], replaces, dry_run)

    def retract(self, targets: Sequence[str], reason: str, undo: bool) -> pl.DataFrame:
        return retractions.retract(self.database, targets, reason, undo)

    def imports(self) -> pl.DataFrame:
        return self._if_any(history.imports, pl.DataFrame(schema=history.IMPORT_COLUMNS))

    def events(self, labs: Sequence[str]) -> pl.DataFrame:
        with self.database.read() as session:
            return history.events(session, labs)

    # Datasets

    def create_dataset(
        self, name: str, selection: Selection, per: str, sample: int | None, seed: int
    ) -> Dataset:
        return frozen_labels.create(self.database, name, selection, per, sample, seed)

    def dataset(self, name: str) -> Dataset:
        with self.database.read() as session:
            return frozen_labels.read(session, name)

    def datasets(self) -> pl.DataFrame:
        with self.database.read() as session:
            return frozen_labels.listing(session)

    def dataset_provenance(self, name: str) -> frozen_labels.Origin:
        with self.database.read() as session:
            return frozen_labels.origin(session, name)

    def holds(self, dataset: Dataset) -> bool:
        """Whether this very dataset is stored here, under its name."""
        stored = self._if_any(frozen_labels.listing, None)
        if stored is None or (dataset.name, dataset.hash) not in stored["dataset", "hash"].rows():
            return False
        hashed = dataset.space, dataset.metric, dataset.per, dataset.rows
        return frozen_labels.content_hash(*hashed) == dataset.hash

    def dataset_name(self, dataset: str | Dataset) -> str:
        """The dataset's name. A `Dataset` object must be one that this repository stores."""
        if not isinstance(dataset, Dataset):
            return dataset
        if not self.holds(dataset):
            raise NotFoundError(
                f"{self.location} does not hold this dataset {quote(dataset.name)}."
            )
        return dataset.name

    def augment(self, dataset: Dataset, seed: int | None) -> encodings.Augmentation:
        return encodings.materialize(self.database, dataset, seed)

    def read_encodings(self, dataset: Dataset) -> list[Encodings]:
        """A dataset's rows in `augmented_encodings`, made if need be; a list item a cell.

        If the dataset is not stored, or the login may not write, the same rows are made in memory.
        """
        space = dataset.search_space
        with suppress(NotAllowedError):
            if self.holds(dataset):
                self.augment(dataset, None)
                with self.database.read() as session:
                    return [encodings.read(session, dataset, cell) for cell in space.cell_names]
        return augment(space, canonical_graphs(space, dataset.rows["spelling"].to_list()), 0)

    def _if_any(self, read: Callable[[Session], T], otherwise: T) -> T:
        """Read from the repository, or return `otherwise` if it does not exist yet."""
        try:
            with self.database.read() as session:
                return read(session)
        except NoRepositoryError:
            return otherwise
