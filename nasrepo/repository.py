"""The repository as users get it: storage, with the workflows that join the other parts.

Each workflow is imported where it is used, so that a query loads no predictor.
"""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import polars as pl

from repo_core import repository
from repo_core.errors import NasrepoError

if TYPE_CHECKING:
    from importers.csv_table import Source
    from nasrepo.importing import ImportSummary
    from nasrepo.models import Model
    from search_driver.loop import SearchResult

DEFAULT_MODEL = "giaug-boost"


class Repository(repository.Repository):
    """What `nasrepo.open` returns."""

    def import_table(self, table: "Source", *, lab: str, **options: Any) -> "ImportSummary":
        """Import one CSV file or data frame, with the options of `import_tables`."""
        return self.import_tables([table], lab=lab, **options)[0]

    def import_tables(
        self,
        tables: "Sequence[Source]",
        *,
        lab: str,
        space: str | None = None,
        task: str | None = None,
        epochs: int | None = None,
        recipe: str | None = None,
        columns: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        map: str | os.PathLike[str] | None = None,
        batch: str | None = None,
        replaces: str | Sequence[str] = (),
        licence: str | None = None,
        citation: str | None = None,
        encoding: str | None = None,
        dry_run: bool = False,
    ) -> "list[ImportSummary]":
        """Import results tables: all of them, or nothing."""
        from importers.settings import read_settings
        from nasrepo.importing import import_tables

        try:
            settings = read_settings(
                map,
                columns,
                units,
                space=space,
                task=task,
                epochs=epochs,
                recipe=recipe,
                batch=batch,
                licence=licence,
                citation=citation,
                encoding=encoding,
            )
            return import_tables(self, tables, lab, settings, _listed(replaces), dry_run)
        except NasrepoError as error:
            raise NasrepoError(f"{error}\nNothing was imported.") from None

    def fit(
        self,
        dataset: str,
        *,
        model: str = DEFAULT_MODEL,
        seed: int = 0,
        out: str | os.PathLike[str] | None = None,
    ) -> "Model":
        """Fit a model to a dataset, augmenting it first if need be, and save it to `out`."""
        from nasrepo.models import fit

        return fit(self, dataset, model, seed, out)

    def evaluate(
        self,
        dataset: str,
        *,
        train_size: int | Sequence[int],
        model: str | Sequence[str] = DEFAULT_MODEL,
        splits: int = 10,
        seed: int = 0,
        score_on: str | None = None,
        holdout: str = "twin-free",
        test_size: int | None = None,
        per_split: bool = False,
    ) -> pl.DataFrame:
        """Kendall's tau, Spearman, N@5 and N@10 of each model and size, over random splits."""
        from nasrepo.evaluation import evaluate, summarise

        fitted = self.dataset(dataset)
        rows = evaluate(
            fitted,
            fitted if score_on is None else self.dataset(score_on),
            self.progress,
            models=_listed(model),
            train_sizes=_listed(train_size),
            test_size=test_size,
            holdout=holdout,
            splits=splits,
            seed=seed,
        )
        return rows if per_split else summarise(rows)

    def search(
        self,
        name: str,
        *,
        oracle: str,
        budget: int,
        space: str | None = None,
        strategy: str = "giaug",
        model: str = DEFAULT_MODEL,
        seed: int = 0,
    ) -> "SearchResult":
        """Look for the best architecture in `budget` queries. The same call again resumes."""
        from search_driver.loop import run_search

        return run_search(
            self,
            name,
            oracle=oracle,
            budget=budget,
            space=space,
            strategy=strategy,
            model=model,
            seed=seed,
        )


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | Integral) else list(value)
