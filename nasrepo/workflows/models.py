"""A fitted model as users get it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from nasrepo import predictors
from nasrepo.importers.columns.layout import lay_out
from nasrepo.importers.columns.row_architectures import identified
from nasrepo.importers.formats.table import Source
from nasrepo.importers.problems import Problems
from nasrepo.importers.settings import read_settings
from nasrepo.predictors.base import Predictor
from nasrepo.predictors.fitted_model import FittedModel, score
from nasrepo.repo_core.errors import NasrepoError, require_at_least, require_between
from nasrepo.repo_core.graphs.identity import BATCH_SIZE, Architectures, identify
from nasrepo.repo_core.graphs.sampling import leanest_twins
from nasrepo.repo_core.progress import Progress, note, silent
from nasrepo.repo_core.spaces import Spaces

_ROW = {
    "spelling": pl.String,
    "key": pl.String,
    "score": pl.Float64,
    "uncertainty": pl.Float64,
    "estimate": pl.Float64,
}
_LARGEST_SAMPLE = 20_000_000  # every key is kept, to score none twice
_WHOLE_SPACE, _SAMPLE = 500_000, 100_000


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
        """spelling, key, score, uncertainty and estimate for a file, data frame or list."""
        return pl.concat(self.stream(table, columns=columns, encoding=encoding, progress=progress))

    def stream(
        self,
        table: Source | Sequence[str],
        *,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> Iterator[pl.DataFrame]:
        """`predict` in batches, at least one, so that memory does not grow with the table."""
        empty = True
        for cells in self._cells(table, columns, encoding, progress or silent):
            empty = False
            yield self._rows(cells)
        if empty:
            yield pl.DataFrame(schema=_ROW)

    def top(
        self,
        count: int = 10,
        table: Source | Sequence[str] | None = None,
        *,
        sample: int | None = None,
        seed: int = 0,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> pl.DataFrame:
        """The best architectures of a table; else of the space, or of a sample if it is large."""
        require_at_least(1, count=count)
        require_between(1, _LARGEST_SAMPLE, sample=sample)
        require_at_least(0, seed=seed)
        if table is not None and sample is not None:
            raise NasrepoError("Give either a table or a sample size, not both.")
        if table is None:
            batches: Iterable[Architectures] = self._draw(sample, seed, progress or silent)
        else:
            batches = self._cells(table, columns, encoding, progress or silent)

        best, scored = pl.DataFrame(schema=_ROW).select("spelling", "key", "score"), set[str]()
        for cells in batches:
            rows = pl.DataFrame({"spelling": cells.spellings, "key": cells.keys})
            fresh = [at for at, key in enumerate(cells.keys) if key not in scored]
            scored.update(cells.keys)
            new = rows[fresh].with_columns(score=score(self.predictor, cells.graphs[fresh]))
            twins = rows.join(best.drop("spelling"), on="key")
            best = pl.concat([best, twins, new])
            leaders = best.unique("key").top_k(min(count, len(best)), by=["score", "key"])
            best = leanest_twins(self.search_space, best.join(leaders, on="key", how="semi"))
        ranked = best.sort("score", "key", descending=True)["spelling"].to_list()
        return self._rows(identify(self.search_space, ranked))

    def _cells(
        self,
        table: Source | Sequence[str],
        columns: Mapping[str, str] | None,
        encoding: str | None,
        progress: Progress,
    ) -> Iterator[Architectures]:
        if hasattr(table, "to_list") or isinstance(table, list | tuple):
            table = pl.DataFrame({"arch": list(table)}, schema={"arch": pl.String})  # type: ignore[arg-type]
        settings = read_settings(None, columns, space=self.space, encoding=encoding)
        layout = lay_out(table, settings, Spaces([self.search_space]), None)
        problems = Problems(layout.table.name)
        for _, cells in identified(layout, problems, progress):
            problems.raise_if_any()
            yield cells
        problems.raise_if_any()

    def _draw(self, sample: int | None, seed: int, progress: Progress) -> Iterator[Architectures]:
        space, size = self.search_space, self.search_space.n_architectures
        if sample is None and not (size and size <= _WHOLE_SPACE):
            sample = _SAMPLE
            note(f"{space.name} is too large to rank whole, so a sample of {sample:,} stands in.")
        seen: set[str] = set()
        drawn = 0
        for batch in space.shuffled(
            np.random.default_rng(seed), min(sample or BATCH_SIZE, BATCH_SIZE)
        ):
            cells = identify(space, batch[: sample and sample - drawn])
            drawn += len(cells.keys)
            seen.update(cells.keys)
            progress("Ranking", drawn if sample else len(seen), sample or size or 1)
            yield cells
            if drawn == sample:
                return

    def _rows(self, cells: Architectures) -> pl.DataFrame:
        scores, deviations = (
            score(self.predictor, cells.graphs),
            self.predictor.uncertainty(cells.graphs),
        )
        spread = [None] * len(scores) if deviations is None else deviations
        columns = cells.spellings, cells.keys, scores, spread, self.estimate(scores)
        return pl.DataFrame(dict(zip(_ROW, columns, strict=True)), _ROW)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a file that `fit` or `Model.save` wrote."""
    return Model.load(path)


def register_model(name: str, kind: type[Predictor]) -> None:
    """Let this program use a class of its own wherever a model is named."""
    predictors.register(name, kind)


def list_models() -> pl.DataFrame:
    """Each model's name, what it is, and its settings with their defaults."""
    rows: list[tuple[str, str, str | None]] = []
    for name in predictors.available():
        try:
            predictor = predictors.build(name, {})
        except NasrepoError as error:
            rows.append((name, str(error), None))
            continue
        settings = ",".join(f"{key}={value}".lower() for key, value in predictor.settings.items())
        rows.append((name, (predictor.__doc__ or "").split("\n")[0], settings))
    return pl.DataFrame(rows, ["model", "description", "settings"], orient="row")
