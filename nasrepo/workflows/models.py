"""A fitted model as users get it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from nasrepo import predictors
from nasrepo.importers.formats.table import Source
from nasrepo.predictors.base import Predictor
from nasrepo.predictors.fitted_model import FittedModel, score
from nasrepo.repo_core.arguments import Arch
from nasrepo.repo_core.errors import NasrepoError, require_at_least, require_between
from nasrepo.repo_core.graphs.identity import BATCH_SIZE, Architectures, identify
from nasrepo.repo_core.graphs.sampling import leanest_twins
from nasrepo.repo_core.notebook import html_summary
from nasrepo.repo_core.progress import Progress, note, silent
from nasrepo.workflows.scored_tables import ScoredTable, beside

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
    """A fitted predictor, as `Repository.fit` and `load_model` return it. It needs no repository.

    Attributes:
        name: The kind of model, such as `auto`.
        metric: The metric that it predicts.
        dataset: The name of the dataset that it was fitted to.
        dataset_hash: That dataset's content hash.
        n_labels: The number of labels that it learnt from.
        seed: The seed of the fit.
        borrowed: The hash of each dataset that was given as `also`, by name.
        search_space: The `Space` that it was fitted in.
        predictor: The fitted `Predictor`.
        calibration: The curve behind `estimate`: a row of rising scores, and a row of labels.
    """

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.metric} in {self.space}, {self.n_labels:,} labels>"

    def _repr_html_(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.settings.items())
        facts = {
            "space": self.space,
            "metric": self.metric,
            "dataset": self.dataset,
            "labels": self.n_labels,
            "also learnt from": ", ".join(self.borrowed) or None,
            "settings": settings or None,
            "seed": str(self.seed),
        }
        return html_summary(f"Model {self.name}", facts)

    def predict(
        self,
        table: Source | Arch | Sequence[Arch],
        *,
        keep: bool = False,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> pl.DataFrame:
        """Score architectures.

        Args:
            table: One spelling or `Genotype`, a list of them, a data frame, or a table's path.
            keep: Put the table's own columns first. Those of a file come as text. If one is called
                `score`, `uncertainty` or `estimate`, the model's is called `model_score` and so on.
            columns: Which column names the architectures, as in `{"cell": "arch"}`.
            encoding: The text encoding of a file that is not UTF-8.
            progress: Long work calls it as `progress(stage, done, total)`.

        Returns:
            A row for each architecture, in their order: spelling, key, score (higher is better),
            uncertainty (the score's standard deviation, if the model has one) and estimate (the
            score in the metric's unit).

        Raises:
            SpellingError: The one spelling is not valid in the model's space.
            TableError: The table cannot be read, or some of its rows are not valid.

        Example:
            >>> model.predict([CELL, TWIN])["score"].n_unique()
            1
            >>> model.predict(pl.DataFrame({"id": [7], "arch": [CELL]}), keep=True).columns
            ['id', 'arch', 'spelling', 'key', 'score', 'uncertainty', 'estimate']
        """
        return pl.concat(
            self.stream(table, keep=keep, columns=columns, encoding=encoding, progress=progress)
        )

    def stream(
        self,
        table: Source | Arch | Sequence[Arch],
        *,
        keep: bool = False,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> Iterator[pl.DataFrame]:
        """Score architectures in batches, so that memory does not grow with the table.

        Args:
            table: As for `predict`.
            keep: As for `predict`.
            columns: Which column names the architectures, as in `{"cell": "arch"}`.
            encoding: The text encoding of a file that is not UTF-8.
            progress: Long work calls it as `progress(stage, done, total)`.

        Yields:
            The rows of `predict`, in one batch or more.

        Raises:
            TableError: The table cannot be read, or some of its rows are not valid.

        Example:
            >>> sum(len(batch) for batch in model.stream("more.csv"))
            20
        """
        scored = ScoredTable(self.search_space, table, columns, encoding, keep)
        is_empty = True
        for own, cells in scored.batches(progress or silent):
            is_empty = False
            yield beside(own, self._rows(cells))
        if is_empty:
            yield beside(scored.no_rows(), pl.DataFrame(schema=_ROW))

    def top(
        self,
        count: int = 10,
        table: Source | Arch | Sequence[Arch] | None = None,
        *,
        sample: int | None = None,
        seed: int = 0,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        progress: Progress | None = None,
    ) -> pl.DataFrame:
        """Find the architectures with the best scores, in a table or in the whole space.

        Args:
            count: How many.
            table: The architectures to choose from, as for `predict`.
            sample: Choose from so many random architectures. By default a space of over 500,000 is
                sampled with 100,000.
            seed: The seed of that sample.
            columns: Which column names the architectures, as in `{"cell": "arch"}`.
            encoding: The text encoding of a file that is not UTF-8.
            progress: Long work calls it as `progress(stage, done, total)`.

        Returns:
            The rows of `predict`, best first. Of twins, the one with the fewest parameters is
            listed.

        Raises:
            TableError: The table cannot be read, or some of its rows are not valid.
            NasrepoError: Both `table` and `sample` are given.

        Example:
            >>> model.top(3)["score"].is_sorted(descending=True)
            True
        """
        require_at_least(1, count=count)
        require_between(1, _LARGEST_SAMPLE, sample=sample)
        require_at_least(0, seed=seed)
        if table is not None and sample is not None:
            raise NasrepoError("Give either a table or a sample size, not both.")
        if table is None:
            batches: Iterable[Architectures] = self._draw(sample, seed, progress or silent)
        else:
            given = ScoredTable(self.search_space, table, columns, encoding, keep=False)
            batches = (cells for _, cells in given.batches(progress or silent))

        best, scored = pl.DataFrame(schema=_ROW).select("spelling", "key", "score"), set[str]()
        for cells in batches:
            rows = pl.DataFrame({"spelling": cells.spellings, "key": cells.keys})
            fresh = [at for at, key in enumerate(cells.keys) if key not in scored]
            scored.update(cells.keys)
            new = rows[fresh].with_columns(score=score(self.predictor, cells.candidates[fresh]))
            twins = rows.join(best.drop("spelling"), on="key")
            best = pl.concat([best, twins, new])
            leaders = best.unique("key").top_k(min(count, len(best)), by=["score", "key"])
            best = leanest_twins(self.search_space, best.join(leaders, on="key", how="semi"))
        ranked = best.sort("score", "key", descending=True)["spelling"].to_list()
        return self._rows(identify(self.search_space, ranked))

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
            score(self.predictor, cells.candidates),
            self.predictor.uncertainty(cells.candidates),
        )
        spread = [None] * len(scores) if deviations is None else deviations
        columns = cells.spellings, cells.keys, scores, spread, self.estimate(scores)
        return pl.DataFrame(dict(zip(_ROW, columns, strict=True)), _ROW)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a file that `Repository.fit` or `Model.save` wrote. Nothing in it is executed.

    Args:
        path: The file.

    Returns:
        The model.

    Raises:
        NotFoundError: Its kind of model is a plug-in that this program has not registered.
        MissingPackageError: It needs torch, or the class of its space.
        NasrepoError: The file is damaged, or is not a model file.

    Example:
        >>> nasrepo.load_model("forest.model")
        <Model giaug-forest: valid_accuracy in nasbench201, 100 labels>
    """
    return Model.load(path)


def register_model(name: str, kind: type[Predictor]) -> None:
    """Let this program use a predictor of its own wherever a model is named.

    Args:
        name: One word. Model files store it, so register it again before you load one.
        kind: A subclass of `Predictor`.

    Raises:
        NasrepoError: The name is a built-in model's, or `kind` is no such class.

    Example:
        >>> class Size(nasrepo.Predictor):
        ...     def fit(self, training, progress):
        ...         return self
        ...     def predict(self, candidates):
        ...         return candidates.n_vertices
        ...     def state(self):
        ...         return {}
        ...     def restore(self, space, state):
        ...         return self
        >>> nasrepo.register_model("size", Size)
        >>> repo.fit("mine", model="size").name
        'size'
    """
    predictors.register(name, kind)


def list_models() -> pl.DataFrame:
    """List the models that `fit`, `evaluate` and searches can use.

    Returns:
        model, description and settings (with their defaults).

    Example:
        >>> nasrepo.list_models()["model"][0]
        'auto'
    """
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
