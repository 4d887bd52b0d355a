"""A pull from start to end: all of what is new, or nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from nasrepo.repo_core.db import versions
from nasrepo.repo_core.db.backends.base import Backend, NotARepositoryError
from nasrepo.repo_core.db.database import Database
from nasrepo.repo_core.errors import NasrepoError, NoRepositoryError
from nasrepo.repo_core.exchange import bundles, needs
from nasrepo.repo_core.exchange.cargo import CargoSource, Headers, read_headers
from nasrepo.repo_core.exchange.gathering import gather
from nasrepo.repo_core.exchange.repository_source import RepositorySource
from nasrepo.repo_core.progress import note
from nasrepo.repo_core.store import Store
from nasrepo.repo_core.wording import counted
from nasrepo.repo_core.writing import conflicts, retractions
from nasrepo.repo_core.writing.conflicts import Conflict

_REMEDY = (
    "Leave their side out with --skip NAME (an import, dataset, space, metric or protocol), or "
    "retract the wrong import or run where it is stored."
)


@dataclass(frozen=True)
class Pulled:
    """What `Repository.pull` added, or in a dry run would add. As text it is a one-line summary.

    Attributes:
        source: The repository or bundle that was read.
        imports: The number of new imports.
        architectures: Likewise.
        spellings: Likewise.
        runs: Likewise.
        values: Likewise.
        datasets: Likewise.
        retractions: The number of new retractions, and of events that undo one.
        spaces: The number of labs' own spaces that were new.
        metrics: The number of new metrics.
        restated: The number of imports and datasets that both sides had made, and whose
            provenance they now share.
        conflicts: What a dry run found to conflict: kind, name, ours and theirs.
        held_back: The retractions of results that were imported here, and their undoings, which
            wait for `accept`: retraction, action, target, reason and created_by.
    """

    source: str
    imports: int = 0
    architectures: int = 0
    spellings: int = 0
    runs: int = 0
    values: int = 0
    datasets: int = 0
    retractions: int = 0
    spaces: int = 0
    metrics: int = 0
    restated: int = 0
    conflicts: pl.DataFrame = field(default_factory=lambda: conflicts.as_frame([]), compare=False)
    held_back: pl.DataFrame = field(default_factory=pl.DataFrame, compare=False)

    @property
    def counts(self) -> dict[str, int]:
        """The counts above, by name."""
        return {name: count for name, count in vars(self).items() if isinstance(count, int)}

    @property
    def refusal(self) -> str:
        """The message with which a real pull would refuse a dry run's conflicts."""
        found = [Conflict(*row) for row in self.conflicts.iter_rows()]
        return f"{conflicts.described(found)}\n{_REMEDY}"

    def __str__(self) -> str:
        added = [
            counted(count, name.removesuffix("s")) if name.endswith("s") else f"{count:,} {name}"
            for name, count in self.counts.items()
            if count
        ]
        return ", ".join(added) or "nothing new"


def pull(
    store: Store,
    other: Store,
    labs: Sequence[str],
    skip: Sequence[str],
    accept: Sequence[str],
    dry_run: bool,
) -> Pulled:
    """Take in what `other`, a repository or a bundle, has and `store` lacks."""
    database = store.database
    ours = _own_headers(database)
    with _opened(other.database.backend) as source:
        pulled = Pulled(source.name)
        plan = needs.plan(read_headers(source), ours, labs, skip)
        if plan.is_empty:
            return _unless_refused(pulled, plan.conflicts, dry_run)
        cargo = gather(source, plan.headers, database.progress, lean=bool(labs))

    from nasrepo.repo_core.exchange.storing import Storing

    storing = Storing(source.name, cargo, plan, accept, database.progress)
    with (
        database.for_writing(dry_run) as target,
        target.connect() as session,
        target.transaction(session, keep=not dry_run),
    ):
        counts, differing = storing.store(session)
        incoming = storing.retractions
        pulled = Pulled(source.name, **counts, held_back=incoming.held_rows())
        advice = incoming.advice() if incoming.held else ""
        pulled = _unless_refused(pulled, plan.conflicts + differing, dry_run, advice)
        if advice:
            note(advice)
        if incoming.taken:
            note(f"From {source.name}:{incoming.listed(incoming.taken)}")
        if any(counts.values()):
            session.log("pull", source.name, str(pulled))
        if counts.get("retractions") or counts.get("datasets"):
            retractions.note_datasets(session)
    return pulled


def _unless_refused(
    pulled: Pulled, found: Sequence[Conflict], dry_run: bool, advice: str = ""
) -> Pulled:
    if found and not dry_run:
        raise conflicts.refusal(found, f"{advice}\n{_REMEDY} Nothing was pulled.".lstrip())
    return replace(pulled, conflicts=conflicts.as_frame(found))


def _own_headers(database: Database) -> Headers:
    try:
        with database.read() as session:
            return read_headers(RepositorySource(session))
    except NoRepositoryError:
        return read_headers(None)


@contextmanager
def _opened(backend: Backend) -> Iterator[CargoSource]:
    path = Path(backend.name).expanduser()
    if not backend.is_server and path.is_file() and bundles.is_bundle(path):
        with bundles.opened(path, backend.name) as bundle:
            yield bundle
        return
    try:
        with Database(backend).read(versions.OLDEST_SOURCE) as session:
            yield RepositorySource(session)
    except (NoRepositoryError, NotARepositoryError):
        raise NasrepoError(
            f"There is no repository or bundle at {backend.name}. A results table goes in with "
            "`nasrepo import`."
        ) from None
