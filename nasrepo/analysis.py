"""Questions about the whole repository. Each workflow is imported where it is used."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Unpack

import polars as pl

from nasrepo.repo_core.datasets import splitting
from nasrepo.repo_core.errors import require_at_least
from nasrepo.repo_core.metrics import normal_name
from nasrepo.repo_core.queries import leaderboard, similarity
from nasrepo.repo_core.queries.selection import Selection, listed, resolve
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.store import Select, Store

if TYPE_CHECKING:
    from nasrepo.writers.cards import Card

File = str | os.PathLike[str]


class AnalysedRepository(Store):
    def top(
        self,
        count: int = 10,
        *,
        max: Mapping[str, str | float] | None = None,
        contains: str | Sequence[str] = (),
        **select: Unpack[Select],
    ) -> pl.DataFrame:
        """The best architectures with every chain of `contains`, and a spelling within `max`."""
        require_at_least(1, count=count)
        limits = {normal_name(metric): limit for metric, limit in (max or {}).items()}
        with self._database.read() as session:
            scope = resolve(session, Selection(**select))
            return leaderboard.top(session, scope, count, limits, listed(contains))

    def similar(self, arch: str, count: int = 10, **select: Unpack[Select]) -> pl.DataFrame:
        """The stored architectures most like a cell. A selection adds their labels as `value`."""
        require_at_least(1, count=count)
        space, spelling = self._cell(arch, select.get("space"))
        is_labelled = any(listed(value) for name, value in select.items() if name != "space")
        with self._database.read() as session:
            select["space"] = space.name
            scope = resolve(session, Selection(**select)) if is_labelled else None
            return similarity.nearest(session, space, spelling, count, scope)

    def draw(self, arch: str, out: File, *, space: str | None = None) -> None:
        """Draw a cell as written, stored or not, to an `.svg`, `.png` or `.pdf` file."""
        from nasrepo.workflows.drawing import draw

        draw(*self._cell(arch, space), out)

    def audit(
        self,
        *,
        space: str | None = None,
        task: str | None = None,
        metric: str | None = None,
        lab: str | Sequence[str] = (),
        check: str | Sequence[str] = (),
        dataset: str | Sequence[str] = (),
        rows: bool = False,
    ) -> pl.DataFrame:
        """A row a finding, the gravest first; with `rows`, the values behind them instead."""
        from nasrepo.workflows.auditing import audit

        selection = Selection(space, task, metric, lab=lab)
        return audit(self._database, selection, listed(check), listed(dataset), rows)

    def report(
        self,
        out: File = "report.html",
        *,
        space: str | None = None,
        task: str | None = None,
        metric: str | None = None,
        lab: str | Sequence[str] = (),
        cost: str = "params",
        model: str | Sequence[str] = "auto",
        title: str | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write the overview as one HTML page. With `model=()`, no predictor is evaluated."""
        from nasrepo.workflows.reporting import report

        selection = Selection(space, task, metric, lab=lab)
        report(self._database, out, selection, cost, listed(model), title, overwrite)

    def datasets(self) -> pl.DataFrame:
        """A row for each dataset."""
        columns = "dataset, space, metric, per, n_rows, n_retracted, n_encodings, hash"
        return self.sql(f"SELECT {columns} FROM datasets ORDER BY dataset")

    def dataset_card(self, name: str) -> "Card":
        """A dataset's facts, sources, licences and citations. `save` writes them to a file."""
        from nasrepo.writers import cards

        with self._database.read() as session:
            return cards.read(session, name)

    def diff_datasets(self, first: str, second: str) -> pl.DataFrame:
        """Each row of either, marked as `added`, `changed`, `removed` or `same` in the second."""
        return splitting.diff(self.dataset(first), self.dataset(second))

    def split_dataset(
        self,
        name: str,
        *,
        train: float | None = None,
        test: float | None = None,
        folds: int | None = None,
        splits: int = 1,
        seed: int = 0,
        out: File | None = None,
        overwrite: bool = False,
    ) -> pl.DataFrame:
        """Training and test rows with twins on one side. `out` is a file for `evaluate(split=)`."""
        from nasrepo.workflows.split_files import write_splits

        rows = splitting.split(self.dataset(name), train, test, folds, splits, seed)
        if out is not None:
            write_splits(rows, out, overwrite)
        return rows

    def _cell(self, arch: str, space: str | None) -> tuple[Space, str]:
        """The space and spelling of whatever names an architecture."""
        spaces = self._spaces_for(space)
        spelling, key = self._identify(spaces, arch, space)
        if space is None and not any(each.recognises(arch) for each in spaces.by_name.values()):
            space = self.show(key).space
        return spaces.choose(space, arch), spelling
