"""Fitting models, and scoring with them."""

import os
from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from importers.csv_table import Source
from importers.layout import lay_out
from importers.problems import Problems
from importers.results_table import identified
from importers.settings import read_settings
from predictors import predictor_class
from predictors.base import Training
from predictors.model import FittedModel, checked_destination
from repo_core.errors import NasrepoError
from repo_core.identity import canonical_graphs
from repo_core.progress import Progress, silent
from repo_core.repository import Repository
from repo_core.spaces import Spaces

_ROW = {"spelling": pl.String, "key": pl.String, "score": pl.Float64}


class Model(FittedModel):
    """A fitted predictor. It knows its `space`, `dataset`, `dataset_hash` and `settings`."""

    def predict(
        self,
        table: Source | Sequence[str],
        *,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> pl.DataFrame:
        """spelling, key and score for a file, a data frame or a list of spellings, in order."""
        if hasattr(table, "to_list") or isinstance(table, list | tuple):
            table = pl.DataFrame({"arch": list(table)}, schema={"arch": pl.String})  # type: ignore[arg-type]
        layout = lay_out(
            table, read_settings(None, columns, space=self.space, encoding=encoding), Spaces(), None
        )
        scored = [
            pl.DataFrame(
                [cells.spellings, cells.keys, self.predictor.predict(cells.graphs)],
                _ROW,
                orient="col",
            )
            for _, cells in identified(layout, Problems(layout.table.name), progress or silent)
            if cells.keys
        ]
        return pl.concat([pl.DataFrame(schema=_ROW), *scored])


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a file that `fit` or `Model.save` wrote."""
    return Model.load(path)


def fit(
    repository: Repository, name: str, model: str, seed: int, out: str | os.PathLike[str] | None
) -> Model:
    if out is not None:
        checked_destination(out)
    dataset = repository.dataset(name)
    space, predictor = dataset.search_space, predictor_class(model)()
    graphs = canonical_graphs(space, dataset.rows["spelling"].to_list())
    stored = partial(repository.read_encodings, dataset)
    try:
        training = Training(space, graphs, dataset.goodness, seed, stored)
    except NasrepoError as error:
        raise NasrepoError(f"The dataset {name!r} cannot be fitted. {error}") from None
    fitted = Model(
        model,
        dataset.space,
        dataset.metric.name,
        dataset.name,
        dataset.hash,
        len(dataset.rows),
        seed,
        predictor.fit(training, repository.progress),
    )
    if out is not None:
        fitted.save(out)
    return fitted
