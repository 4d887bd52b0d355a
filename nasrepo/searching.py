"""Searches. The driver is imported on use, so that a query loads no predictor."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from nasrepo.curation import CuratedRepository

if TYPE_CHECKING:
    from nasrepo.importers.formats.table import Source
    from nasrepo.search.results import SearchResult

Plot = str | os.PathLike[str] | None


class SearchingRepository(CuratedRepository):
    """`request` stands for the keywords of a selection, and for `objective`, `max`, `strategy`,
    `model`, `model_file`, `also` and `seed`."""

    def search(
        self,
        name: str,
        *,
        oracle: str,
        budget: int,
        workers: int | None = None,
        ray: str | None = None,
        timeout: str | float | None = None,
        data_dir: str | os.PathLike[str] | None = None,
        units: Mapping[str, str] | None = None,
        plot: Plot = None,
        overwrite: bool = False,
        **request: Any,
    ) -> "SearchResult":
        """Look for the best architecture in `budget` queries. The same call again resumes.

        `units` states, by metric, the units of a command's answers. `overwrite` lets `plot`
        replace a file that nasrepo did not draw.
        """
        from nasrepo.workflows import search_runs

        running = search_runs.Running(budget, workers, ray, timeout, data_dir, units)
        return search_runs.run(self, name, oracle, running, _checked(plot, overwrite), request)

    def compare_searches(
        self,
        *,
        oracle: str,
        budget: int,
        strategy: str | Sequence[str] = ("bayes", "evolution", "random"),
        seeds: int = 10,
        workers: int = 1,
        per_query: bool = False,
        plot: Plot = None,
        overwrite: bool = False,
        **request: Any,
    ) -> pl.DataFrame:
        """What each strategy finds in a dataset, as means over `seeds` searches."""
        from nasrepo.workflows import search_runs

        running = search_runs.Running(budget, workers)
        path = _checked(plot, overwrite)
        return search_runs.compare(self, oracle, running, strategy, seeds, per_query, path, request)

    def create_search(
        self,
        name: str,
        *,
        budget: int | None = None,
        expire: str | float | None = None,
        **request: Any,
    ) -> "SearchResult":
        """Start a search whose proposals you train yourself: see `ask` and `tell`."""
        from nasrepo.workflows import ask_tell

        return ask_tell.create(self, name, budget, expire, request)

    def ask(self, name: str, count: int = 1, *, expire: str | float | None = None) -> pl.DataFrame:
        """step, spelling, key and score of the architectures to train next."""
        from nasrepo.workflows import ask_tell

        return ask_tell.ask(self, name, count, expire)

    def tell(
        self,
        name: str,
        results: "Source | Mapping[str, float]",
        *,
        lab: str | None = None,
        **options: Any,
    ) -> "SearchResult":
        """Import a results table, or values by spelling, under the search's protocol.

        `lab` is who measured, if not the search's lab, and `options` are those of `import_tables`.
        The result's `imported` says how the values were read.
        """
        from nasrepo.workflows import ask_tell

        return ask_tell.tell(self, name, results, lab, options)

    def cancel(
        self, name: str, steps: int | Sequence[int] = (), *, again: bool = False
    ) -> pl.DataFrame:
        """Withdraw pending steps, by default all; or have them offered `again`."""
        from nasrepo.workflows import ask_tell

        return ask_tell.cancel(self, name, steps, again)

    def search_status(
        self, name: str, *, plot: Plot = None, overwrite: bool = False
    ) -> "SearchResult":
        """Where the search `name` stands. `plot` names a picture to draw, and `overwrite` lets it
        replace a file that nasrepo did not draw."""
        from nasrepo.workflows import search_runs

        return search_runs.status(self, self.search_store.get(name), _checked(plot, overwrite))

    def searches(self) -> pl.DataFrame:
        """A row for each search: how many of its steps stand where, and its best value."""
        return self.search_store.summary()


def _checked(plot: Plot, overwrite: bool) -> Path | None:
    from nasrepo.reports.plot_files import checked_plot_path

    return None if plot is None else checked_plot_path(plot, overwrite)
