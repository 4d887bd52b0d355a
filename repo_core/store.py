"""The store: the other parts' only way to the database."""

import os
import re
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self, TypedDict, TypeVar, Unpack

import numpy as np
import polars as pl

from nasrepo.repo_core.datasets import encodings, frozen_labels
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.db import catalog
from nasrepo.repo_core.db.backends import backend_for
from nasrepo.repo_core.db.database import (
    Database,
    NoRepositoryError,
    NotAllowedError,
    Session,
    Upgrade,
)
from nasrepo.repo_core.errors import NasrepoError, quote, require_at_least
from nasrepo.repo_core.graphs.augmentation import Encodings, augment
from nasrepo.repo_core.graphs.identity import canonical_graphs, identify
from nasrepo.repo_core.graphs.sampling import sample_space
from nasrepo.repo_core.metrics import Metric, Metrics, normal_name
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.repo_core.protocols import Protocol, checked_name
from nasrepo.repo_core.queries import leaderboard, lookup
from nasrepo.repo_core.queries.earlier_units import EarlierUnits, earlier_units
from nasrepo.repo_core.queries.metric_values import FIGURE, kindred_protocols, read_figures
from nasrepo.repo_core.queries.selection import Selection, resolve
from nasrepo.repo_core.spaces import Space, Spaces
from nasrepo.repo_core.spaces.definitions import read_space
from nasrepo.repo_core.writing import loading
from nasrepo.repo_core.writing.own_runs import as_import
from nasrepo.repo_core.writing.records import Provenance, Records
from nasrepo.repo_core.writing.searches import Searches, settle

T = TypeVar("T")


class Select(TypedDict, total=False):
    """The keywords that choose results. Each may be left out where only one thing fits."""

    space: str | None
    task: str | None
    metric: str | None
    epochs: int | None
    recipe: str | None
    protocol: str | Sequence[str]
    lab: str | Sequence[str]
    where: str | None


class Store:
    """A SQLite file or a PostgreSQL database. Each call opens and closes its own connection."""

    def __init__(
        self, location: str | os.PathLike[str] | None = None, progress: Progress | None = None
    ) -> None:
        self.progress = progress or silent
        self._database = Database(backend_for(location), self.progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """No connection outlives a call, so there is nothing to close."""

    def __repr__(self) -> str:
        return f"nasrepo.open({self.location!r})"

    @property
    def location(self) -> str:
        """The path or URL, without any password."""
        return self._database.backend.name

    def upgrade(self) -> Upgrade:
        """Create the schema, or bring an older one up to date."""
        upgraded = self._database.upgrade()
        if upgraded.before not in (None, upgraded.after):
            with self._database.write() as session:
                settle(session)  # earlier releases left corrected values in searches' steps
        return upgraded

    def sql(self, query: str) -> pl.DataFrame:
        """The rows of one query. The database refuses anything that would write."""
        if not query.strip(" \t\r\n;"):
            raise NasrepoError("The query is empty. Try: SELECT * FROM results LIMIT 5")
        with self._database.read() as session:
            return session.frame(query)

    def keys(self, *archs: str, space: str | None = None) -> pl.DataFrame:
        """The spelling and key of each cell. Only an alias or a key needs the repository."""
        spaces = self._spaces_for(space)
        rows = [self._identify(spaces, arch, space) for arch in archs]
        return pl.DataFrame(rows, schema={"spelling": pl.String, "key": pl.String}, orient="row")

    def show(self, arch: str, space: str | None = None) -> lookup.Architecture:
        """All that is stored of an architecture, by spelling, alias, key or the start of a key."""
        spelling, key = self._identify(self._spaces_for(space), arch, space)
        with self._database.read() as session:
            found = lookup.describe(session, spelling, key)
        if found is None:
            raise NasrepoError(
                f"That cell has the key {key}, but {self.location} does not hold it."
            )
        return found

    def top(
        self,
        count: int = 10,
        *,
        max: Mapping[str, str | float] | None = None,
        **select: Unpack[Select],
    ) -> pl.DataFrame:
        """The best architectures, among those with a spelling within every limit of `max`."""
        require_at_least(1, count=count)
        limits = {normal_name(metric): limit for metric, limit in (max or {}).items()}
        with self._database.read() as session:
            return leaderboard.top(session, resolve(session, Selection(**select)), count, limits)

    def protocols(self) -> pl.DataFrame:
        """A row for each protocol, space and lab that has results."""
        with self._database.read() as session:
            return catalog.protocol_list(session)

    def spaces(self) -> pl.DataFrame:
        """The spaces, with how many architectures each has and how many of them are stored."""
        stored = self._if_any(catalog.stored_architectures, dict[str, int]())
        rows = (
            {
                "space": space.name,
                "architectures": space.n_architectures,
                "stored": stored.get(space.name, 0),
                "operations": ", ".join(space.operations),
                "description": space.description,
            }
            for space in self.known_spaces().by_name.values()
        )
        return pl.DataFrame(rows)

    def space(self, name: str) -> Space:
        """A built-in or stored space, to pass to `nasrepo.to_networkx` and the like."""
        return self._spaces_for(name).get(name)

    def add_space(self, file: str | os.PathLike[str]) -> Space:
        """Store a lab's own space from its TOML file."""
        space = read_space(Path(file))
        if built_in := Spaces().find(space.name):
            raise NasrepoError(f"{file}: {built_in.name} is a built-in space. Pick another name.")
        with self._database.write() as session:
            catalog.add_space(session, space)
        return space

    def sample(self, space: str, count: int = 10, *, seed: int = 0) -> pl.DataFrame:
        """The spelling and key of `count` different random architectures."""
        require_at_least(0, seed=seed)
        return sample_space(self.space(space), count, np.random.default_rng(seed), self.progress)

    def metrics(self) -> pl.DataFrame:
        """The metrics that a table may hold, with the units in which they are stored."""
        rows = [asdict(metric) for metric in self.known_metrics().listed()]
        return pl.DataFrame(rows).rename({"name": "metric"})

    def add_metric(
        self, name: str, *, unit: str, higher_is_better: bool, is_cost: bool = False
    ) -> Metric:
        """Define a lab's own metric. Give an accuracy the unit `fraction`."""
        name = normal_name(checked_name("metric", name))
        if not re.fullmatch(r"\w[\w.@]*", name):
            raise NasrepoError(f"{quote(name)} cannot name a metric: use letters, digits and _.")
        metric = Metric(name, checked_name("unit", unit), higher_is_better, is_cost)
        with self._database.write() as session:
            catalog.add_metric(session, metric)
        return metric

    def create_dataset(
        self,
        name: str,
        *,
        per: str = "architecture",
        sample: int | None = None,
        seed: int = 0,
        **select: Unpack[Select],
    ) -> Dataset:
        """Freeze the selected labels, one `per` architecture or spelling, or a sample of them."""
        return frozen_labels.create(self._database, name, Selection(**select), per, sample, seed)

    def dataset(self, name: str) -> Dataset:
        with self._database.read() as session:
            return frozen_labels.read(session, name)

    def datasets(self) -> pl.DataFrame:
        """A row for each dataset."""
        columns = "dataset, space, metric, per, n_rows, n_encodings, hash"
        return self.sql(f"SELECT {columns} FROM datasets ORDER BY dataset")

    def augment(self, dataset: str, *, seed: int | None = None) -> encodings.Augmentation:
        """Materialize a dataset's permuted encodings in the view `augmented_encodings`."""
        return encodings.materialize(self._database, self.dataset(dataset), seed)

    # What follows serves the workflows in `nasrepo`, and is not documented for users.

    def known_spaces(self) -> Spaces:
        return self._if_any(catalog.stored_spaces, Spaces())

    def known_metrics(self) -> Metrics:
        return self._if_any(catalog.stored_metrics, Metrics())

    def import_origins(self) -> list[tuple[Any, ...]]:
        """The lab and licence of each import."""
        query = "SELECT lab, licence FROM imports"
        return self._if_any(lambda session: session.frame(query).rows(), [])

    def count_twins(self, space: str) -> tuple[int, int]:
        """How many spellings of a space are stored, and how many architectures they are."""
        with self._database.read() as session:
            query = "SELECT count(*), count(DISTINCT key) FROM spellings WHERE space = :space"
            spellings, architectures = session.execute(query, space=space).one()
        return spellings, architectures

    def rows_if_imported(
        self, origin: Provenance, companions: Collection[str] | None
    ) -> int | None:
        return loading.rows_if_imported(self._database, origin, companions)

    def load(
        self, sources: Sequence[tuple[Provenance, Records]], replaces: Sequence[str], dry_run: bool
    ) -> loading.Loaded:
        if dry_run and self._database.backend.is_missing():
            with tempfile.TemporaryDirectory() as folder:
                scratch = Database(backend_for(Path(folder, "dry-run.db")), self.progress)
                return loading.load(scratch, sources, replaces, keep=False)
        return loading.load(self._database, sources, replaces, keep=not dry_run)

    def record(
        self,
        space: Space,
        lab: str,
        protocol: Protocol,
        outcomes: Sequence[Outcome],
        source: str,
        replaces: Sequence[str] = (),
    ) -> None:
        """Store evaluations of our own as ordinary runs, in place of the imports `replaces`."""
        made = as_import(space, lab, protocol, outcomes, source, self.known_metrics(), replaces)
        loading.load(self._database, [made], replaces)

    def earlier_units(self, lab: str) -> EarlierUnits:
        return self._if_any(lambda session: earlier_units(session, lab), EarlierUnits())

    def read_encodings(self, dataset: Dataset) -> list[Encodings]:
        """A dataset's rows in `augmented_encodings`, made if need be; a list item a cell.

        Whoever may not store them gets the same rows, made in memory.
        """
        try:
            encodings.materialize(self._database, dataset, None)
        except NotAllowedError:
            space = dataset.search_space
            return augment(space, canonical_graphs(space, dataset.rows["spelling"].to_list()), 0)
        with self._database.read() as session:
            names = dataset.search_space.cell_names
            return [encodings.read(session, dataset, cell) for cell in names]

    @property
    def search_store(self) -> Searches:
        return Searches(self._database)

    def figures(
        self, space: Space, metric: Metric, protocols: Sequence[str], **options: Any
    ) -> pl.DataFrame:
        """key, spelling and value, with the options of `read_figures`."""
        return self._if_any(
            lambda session: read_figures(session, space, metric, protocols, **options),
            pl.DataFrame(schema=FIGURE),
        )

    def kindred_protocols(
        self, space: Space, metric: Metric, protocols: Sequence[str]
    ) -> list[str]:
        return self._if_any(
            lambda session: kindred_protocols(session, space, metric, protocols), []
        )

    def coverage(self) -> pl.DataFrame:
        """Which labs have results for which spaces, protocols and metrics."""
        return self._if_any(lambda session: session.rows(catalog.COVERAGE), pl.DataFrame())

    def _if_any(self, read: Callable[[Session], T], otherwise: T) -> T:
        """For questions that have an answer before anything is written."""
        try:
            with self._database.read() as session:
                return read(session)
        except NoRepositoryError:
            return otherwise

    def _spaces_for(self, name: str | None) -> Spaces:
        """A built-in space that is named needs no repository."""
        return Spaces() if name and Spaces().find(name) else self.known_spaces()

    def _identify(self, spaces: Spaces, arch: str, space: str | None) -> tuple[str, str]:
        """The spelling and key of whatever names an architecture."""
        named = None if space is None else spaces.get(space)
        if not any(
            each.recognises(arch) for each in ([named] if named else spaces.by_name.values())
        ):
            name = named.name if named else None
            found = self._if_any(lambda session: lookup.find(session, arch, name), None)
            if found is not None:
                return found[2], found[0]
            # A lab's chain may be written in digits, and its own error then says more.
            is_hash = re.fullmatch(r"[0-9a-fA-F]+", arch.strip())
            if named is None or (is_hash and not (named.definition and arch.strip().isdigit())):
                raise NasrepoError(
                    f"{quote(arch)} is not a spelling, and {self.location} holds no such key, "
                    "official hash or name. Hashes and names are known once they are imported."
                )
        cell = identify(spaces.choose(space, arch), [arch])
        return cell.spellings[0], cell.keys[0]
