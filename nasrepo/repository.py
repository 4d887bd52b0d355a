"""The Repository: the public calls, with their documentation. Lower parts do the work."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from nasrepo import workflows
from nasrepo.repo_core.arguments import Arch, Names, PathLike, arch_text, arch_texts, listed
from nasrepo.repo_core.datasets import splitting
from nasrepo.repo_core.datasets.encodings import Augmentation
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.db.database import Upgrade
from nasrepo.repo_core.errors import NasrepoError, quote, require_at_least
from nasrepo.repo_core.graphs.sampling import sample_space
from nasrepo.repo_core.metrics import Metric, normal_name
from nasrepo.repo_core.notebook import html_summary
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.queries.naming import Named
from nasrepo.repo_core.queries.selection import Selection
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.spaces.definitions import read_space
from nasrepo.repo_core.spaces.resolving import SpaceLike, require_free_name
from nasrepo.repo_core.store import Store
from nasrepo.search.request import Request
from nasrepo.trainer.machine import Machine, absolute_folder
from nasrepo.writers.cards import Card, card_of

if TYPE_CHECKING:
    from nasrepo.importers.formats.table import Source
    from nasrepo.importers.summary import ImportSummary
    from nasrepo.predictors import OwnModel
    from nasrepo.repo_core.exchange.pulling import Pulled
    from nasrepo.search.function_oracle import OracleFunction
    from nasrepo.search.results import SearchResult
    from nasrepo.search.strategy_registry import OwnStrategy
    from nasrepo.workflows.architectures import Architecture
    from nasrepo.workflows.ask_tell import Told
    from nasrepo.workflows.given_labels import Labels
    from nasrepo.workflows.logins import Issued
    from nasrepo.workflows.models import Model

Limits = Mapping[str, str | float]


class Repository:
    """A repository of architectures and their results, in a SQLite file or a PostgreSQL database.

    `nasrepo.open` returns one. Each call opens and closes its own connection, and a call that
    fails leaves no write half done. Any call may raise `NoRepositoryError`, `SchemaVersionError`
    or `NotAllowedError`.

    Args:
        location: A path or a `postgresql://` URL; by default `$NASREPO_DB`, else `nasrepo.db`.
        progress: Long work calls it as `progress(stage, done, total)`.
    """

    def __init__(self, location: PathLike | None = None, progress: Progress | None = None) -> None:
        self._store = Store(location, progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """No connection outlives a call, so there is nothing to close."""

    def __repr__(self) -> str:
        return f"nasrepo.open({self.location!r})"

    def _repr_html_(self) -> str:
        title = f"Repository {self.location}"
        try:
            tables = {
                "Results": self.protocols(),
                "Datasets": self.datasets().drop("hash"),
                "Searches": self.searches(),
            }
        except NasrepoError as error:
            return html_summary(title, {"state": str(error)})
        stored = self._store.count_architectures()
        return html_summary(
            title, {f"{name} architectures": n for name, n in stored.items()}, tables
        )

    @property
    def location(self) -> str:
        """The path or URL, without any password."""
        return self._store.location

    # Getting results in and out

    def import_table(
        self,
        table: "Source",
        *,
        lab: str,
        space: SpaceLike | None = None,
        task: str | None = None,
        epochs: int | None = None,
        recipe: str | None = None,
        columns: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        map: PathLike | None = None,
        batch: str | None = None,
        replaces: Names = (),
        licence: str | None = None,
        citation: str | None = None,
        encoding: str | None = None,
        only: Mapping[str, object] | None = None,
        sheet: str | None = None,
        tuples: str | None = None,
        operations: Names | None = None,
        edges: Names | None = None,
        dry_run: bool = False,
    ) -> "ImportSummary":
        """Import one results table, or one of a benchmark's own files: all of it, or nothing.

        Importing the same table again adds nothing.

        Args:
            table: A path, or a polars or pandas data frame.
            lab: Who measured the results.
            space: The architectures' space, if their notation does not tell.
            task: Such as `cifar10`, unless a column says.
            epochs: The length of the trainings, unless a column says.
            recipe: A name for how they were trained. With `epochs`, it lets labs share a protocol.
            columns: What columns hold, where their names do not tell: `{"acc": "test_accuracy"}`.
            units: Units by metric, where the numbers do not tell: `{"params": "millions"}`.
            map: A TOML file that says what each column of a wide table is.
            batch: A name that keeps these runs apart from other tables' runs.
            replaces: The ids or file names of earlier imports that this one corrects.
            licence: Stored with the import.
            citation: Stored with the import.
            encoding: The file's, if not UTF-8.
            only: Read only the rows with these values: `{"lab": "mylab"}`.
            sheet: The workbook's sheet, if several are tables.
            tuples: How cells that are written as integers are numbered: `official` or `naslib`.
            operations: Or the operations that the integers 0, 1, ... stand for.
            edges: And the edge at each place of such a cell, as in `["01", "02", "12"]`.
            dry_run: Change nothing, and only say what would be added.

        Returns:
            What was added, and how each column was read.

        Raises:
            TableError: The table cannot be read, or a row or a unit is unclear.
            ConflictError: A run is stored already with another value.

        Example:
            >>> summary = repo.import_table("more.csv", lab="mylab", task="cifar10")
            >>> summary.runs_added
            20
        """
        return self.import_tables(
            [table],
            lab=lab,
            space=space,
            task=task,
            epochs=epochs,
            recipe=recipe,
            columns=columns,
            units=units,
            map=map,
            batch=batch,
            replaces=replaces,
            licence=licence,
            citation=citation,
            encoding=encoding,
            only=only,
            sheet=sheet,
            tuples=tuples,
            operations=operations,
            edges=edges,
            dry_run=dry_run,
        )[0]

    def import_tables(
        self,
        tables: "Sequence[Source]",
        *,
        lab: str,
        space: SpaceLike | None = None,
        task: str | None = None,
        epochs: int | None = None,
        recipe: str | None = None,
        columns: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        map: PathLike | None = None,
        batch: str | None = None,
        replaces: Names = (),
        licence: str | None = None,
        citation: str | None = None,
        encoding: str | None = None,
        only: Mapping[str, object] | None = None,
        sheet: str | None = None,
        tuples: str | None = None,
        operations: Names | None = None,
        edges: Names | None = None,
        dry_run: bool = False,
    ) -> "list[ImportSummary]":
        """Import several tables or benchmark files in one transaction: all of them, or nothing.

        Args:
            tables: Paths, or polars or pandas data frames.
            lab: Who measured the results.
            space: The architectures' space, if their notation does not tell.
            task: Such as `cifar10`, unless a column says.
            epochs: The length of the trainings, unless a column says.
            recipe: A name for how they were trained. With `epochs`, it lets labs share a protocol.
            columns: What columns hold, where their names do not tell: `{"acc": "test_accuracy"}`.
            units: Units by metric, where the numbers do not tell: `{"params": "millions"}`.
            map: A TOML file that says what each column of a wide table is.
            batch: A name that keeps these runs apart from other tables' runs.
            replaces: The ids or file names of earlier imports that this one corrects.
            licence: Stored with the import.
            citation: Stored with the import.
            encoding: The file's, if not UTF-8.
            only: Read only the rows with these values: `{"lab": "mylab"}`.
            sheet: The workbook's sheet, if several are tables.
            tuples: How cells that are written as integers are numbered: `official` or `naslib`.
            operations: Or the operations that the integers 0, 1, ... stand for.
            edges: And the edge at each place of such a cell, as in `["01", "02", "12"]`.
            dry_run: Change nothing, and only say what would be added.

        Returns:
            A summary for each table.

        Raises:
            TableError: A table cannot be read, or a row or a unit is unclear.
            ConflictError: A run is stored already with another value.

        Example:
            >>> summaries = repo.import_tables(["results.csv", "more.csv"], lab="b", task="cifar10")
            >>> [each.runs_added for each in summaries]
            [100, 20]
        """
        stated = {
            "space": self._store.space_name(space),
            "task": task,
            "epochs": epochs,
            "recipe": recipe,
            "columns": columns,
            "units": units,
            "batch": batch,
            "licence": licence,
            "citation": citation,
            "encoding": encoding,
            "only": only,
            "sheet": sheet,
            "tuples": tuples,
            "operations": operations,
            "edges": edges,
        }
        settings = workflows.importing.settings_of(map, stated)
        return workflows.importing.import_tables(
            self._store, listed(tables), lab, settings, listed(replaces), dry_run
        )

    def imports(self) -> pl.DataFrame:
        """List the imports, oldest first.

        Returns:
            import (the id that `retract` and `replaces` take), lab, space, source, n_rows,
            licence, citation, created_by, created_at and retracted.

        Example:
            >>> repo.imports()["source", "n_rows"].rows()
            [('results.csv', 100)]
        """
        return self._store.imports()

    def export(
        self,
        out: PathLike,
        *,
        query: str | None = None,
        dataset: str | Dataset | None = None,
        format: str | None = None,
        bundle: bool = False,
        overwrite: bool = False,
        space: SpaceLike | None = None,
        task: str | None = None,
        metric: str | None = None,
        epochs: int | None = None,
        recipe: str | None = None,
        protocol: Names = (),
        lab: Names = (),
        where: str | None = None,
    ) -> int:
        """Write a query's rows, a dataset or the selected results (by default, all) to a file.

        Args:
            out: The file. Its ending tells the format, and `.gz` compresses it.
            query: Export the rows of this SQL query.
            dataset: Export this dataset.
            format: csv, tsv, json, jsonl, parquet or xlsx for rows; txt, official, genotypes or
                graphml for architectures. It is needed only if the file's name does not tell.
            bundle: Write a bundle, which has provenance and curves too, for another lab to `pull`.
            overwrite: Replace the file if it exists.
            space: Only this search space.
            task: Only this task, such as `cifar10`.
            metric: Only this metric, such as `valid_accuracy`.
            epochs: Only trainings of this length.
            recipe: Only this recipe.
            protocol: Only these protocols, by full name. Naming several pools them.
            lab: Only these labs' results.
            where: An SQL condition on the columns of `results` and `architectures`.

        Returns:
            The number of rows or architectures written; for a bundle, of values.

        Raises:
            NotFoundError: There is no such dataset or format, or no result fits the selection.
            NasrepoError: The file exists, or cannot be written.

        Example:
            >>> repo.export("accuracies.parquet", metric="valid_accuracy")
            100
        """
        if bundle and format not in (None, "bundle"):
            raise NasrepoError("A bundle has a format of its own. Leave out --format.")
        selection = Selection(
            self._store.space_name(space), task, metric, epochs, recipe, protocol, lab, where
        )
        name = None if dataset is None else self._store.dataset_name(dataset)
        kind = "bundle" if bundle else format
        return workflows.exporting.export(self._store, out, kind, query, name, selection, overwrite)

    # Questions

    def sql(self, query: str, parameters: Mapping[str, Any] | None = None) -> pl.DataFrame:
        """Run one query on the views. The database refuses anything that would write.

        Args:
            query: The SQL text.
            parameters: A value for each `:name` in the query. A list fills `IN (:name)`.

        Returns:
            The query's rows.

        Raises:
            NotFoundError: The query has a `:name` that `parameters` lacks.
            NasrepoError: The database refused the query.

        Example:
            >>> query = "SELECT count(*) FROM results WHERE task = :task AND metric IN (:metrics)"
            >>> repo.sql(query, {"task": "cifar10", "metrics": ["valid_accuracy", "params"]}).item()
            200
        """
        return self._store.sql(query, parameters)

    def keys(self, *archs: Arch | Iterable[Arch], space: SpaceLike | None = None) -> pl.DataFrame:
        """Find the canonical key of each architecture. Twins share theirs.

        Args:
            *archs: Spellings, `Genotype` namedtuples, or lists of them. A stored architecture may
                also be named by its official hash, its name or the start of its key.
            space: Their space, if their notation does not tell.

        Returns:
            spelling and key, with a row for each architecture given.

        Raises:
            SpellingError: A spelling is not valid in its space.
            NotFoundError: Nothing that is stored has such a hash, name or key.

        Example:
            >>> repo.keys([CELL, TWIN])["key"].n_unique()
            1
        """
        named = self._store.named(arch_texts(archs), self._store.space_name(space))
        rows = [(each.spelling, each.key) for each in named]
        return pl.DataFrame(rows, schema={"spelling": pl.String, "key": pl.String}, orient="row")

    def show(self, arch: Arch, space: SpaceLike | None = None) -> "Architecture":
        """Get all that is stored of one architecture.

        Args:
            arch: A spelling, a `Genotype`, an official hash, a name, or 8 or more digits of a key.
            space: Its space, if its notation does not tell.

        Returns:
            Its graph, spellings and results.

        Raises:
            SpellingError: The spelling is not valid in its space.
            NotFoundError: The architecture is not stored.

        Example:
            >>> sorted(repo.show(CELL).results["metric"])
            ['params', 'valid_accuracy']
        """
        return workflows.architectures.show(self._store, self._named(arch, space))

    def draw(self, arch: Arch, out: PathLike, *, space: SpaceLike | None = None) -> None:
        """Draw a cell as it is written. It need not be stored.

        Args:
            arch: A spelling, a `Genotype`, an official hash, a name or a key.
            out: An `.svg`, `.png` or `.pdf` file. It is replaced if it exists.
            space: Its space, if its notation does not tell.

        Raises:
            SpellingError: The spelling is not valid in its space.
            NotFoundError: Nothing that is stored has such a hash, name or key.

        Example:
            >>> repo.draw(CELL, "cell.svg")
        """
        workflows.architectures.draw(self._named(arch, space), out)

    def top(
        self,
        count: int = 10,
        *,
        max: Limits | None = None,
        contains: Names = (),
        space: SpaceLike | None = None,
        task: str | None = None,
        metric: str | None = None,
        epochs: int | None = None,
        recipe: str | None = None,
        protocol: Names = (),
        lab: Names = (),
        where: str | None = None,
    ) -> pl.DataFrame:
        """List the best architectures, with each one's results pooled over runs and twins.

        The keywords from `space` on choose the results. Leave out any where only one thing fits.

        Args:
            count: How many.
            max: Upper limits by metric, such as `{"params": "0.5M"}`.
            contains: Chains of operations that each must have, such as `"input > conv* > ..."`.
            space: Only this search space.
            task: Only this task, such as `cifar10`.
            metric: Only this metric, such as `valid_accuracy`.
            epochs: Only trainings of this length.
            recipe: Only this recipe.
            protocol: Only these protocols, by full name. Naming several pools them.
            lab: Only these labs' results.
            where: An SQL condition on the columns of `results` and `architectures`.

        Returns:
            rank, key, spelling, value, runs, spellings, each limited metric, and `failed` if any
            of their runs did.

        Raises:
            NotFoundError: No result fits the selection.
            NasrepoError: Several spaces, metrics or protocols fit. The message lists them.

        Example:
            >>> repo.top(3, metric="valid_accuracy", max={"params": "1M"})["rank"].to_list()
            [1, 2, 3]
        """
        selection = Selection(
            self._store.space_name(space), task, metric, epochs, recipe, protocol, lab, where
        )
        return self._store.top(selection, count, max, listed(contains))

    def similar(
        self,
        arch: Arch,
        count: int = 10,
        *,
        space: SpaceLike | None = None,
        task: str | None = None,
        metric: str | None = None,
        epochs: int | None = None,
        recipe: str | None = None,
        protocol: Names = (),
        lab: Names = (),
        where: str | None = None,
    ) -> pl.DataFrame:
        """List the stored architectures that are most like a cell, which need not be stored.

        If a keyword after `space` selects results, only architectures that have them are listed.

        Args:
            arch: A spelling, a `Genotype`, an official hash, a name or a key.
            count: How many.
            space: Only this search space.
            task: Only this task, such as `cifar10`.
            metric: Only this metric, such as `valid_accuracy`.
            epochs: Only trainings of this length.
            recipe: Only this recipe.
            protocol: Only these protocols, by full name. Naming several pools them.
            lab: Only these labs' results.
            where: An SQL condition on the columns of `results` and `architectures`.

        Returns:
            A row for each, the most similar first, with how it differs; and with a selection, its
            `value`.

        Raises:
            SpellingError: The spelling is not valid in its space.
            NotFoundError: Nothing has that name, or no result fits the selection.

        Example:
            >>> len(repo.similar(CELL, 3, metric="valid_accuracy")["value"])
            3
        """
        named = self._named(arch, space)
        labels = Selection(named.space.name, task, metric, epochs, recipe, protocol, lab, where)
        is_selected = not replace(labels, space=None).is_empty
        return self._store.similar(named, count, labels if is_selected else None)

    def protocols(self) -> pl.DataFrame:
        """List the protocols (task, epochs and recipe) under which results are stored.

        Returns:
            protocol, space, task, epochs, recipe, lab, architectures, runs and metrics.

        Example:
            >>> repo.protocols()["task", "lab", "runs"].rows()
            [('cifar10', 'mylab', 100)]
        """
        return self._store.protocols()

    def report(
        self,
        out: PathLike = "report.html",
        *,
        space: SpaceLike | None = None,
        task: str | None = None,
        metric: str | None = None,
        lab: Names = (),
        cost: str = "params",
        model: Names = "auto",
        title: str | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write an overview of the repository as one HTML page.

        Args:
            out: The `.html` file. An earlier report is replaced.
            space: Cover only this space.
            task: Cover only this task.
            metric: Rank by this metric.
            lab: Cover only these labs.
            cost: The metric that results are plotted against.
            model: The predictors to evaluate; `()` for none, which is quicker.
            title: The page's title; by default the repository's name.
            overwrite: Replace a file that is not a report.

        Raises:
            NotFoundError: No result fits the selection, or there is no such model or metric.
            NasrepoError: The file exists, or cannot be written.

        Example:
            >>> repo.report("overview.html", model=())
        """
        selection = Selection(self._store.space_name(space), task, metric, lab=lab)
        workflows.reporting.report(
            self._store, out, selection, cost, listed(model), title, overwrite
        )

    # Spaces and metrics

    def spaces(self) -> pl.DataFrame:
        """List the built-in and stored search spaces.

        Returns:
            space, architectures (how many it has, if known), stored, operations and description.

        Example:
            >>> repo.spaces().filter(space="nasbench201")["stored"].item()
            100
        """
        stored = self._store.count_architectures()
        return pl.DataFrame(
            {
                "space": space.name,
                "architectures": space.n_architectures,
                "stored": stored.get(space.name, 0),
                "operations": ", ".join(space.operations),
                "description": space.description,
            }
            for space in self._store.known_spaces().by_name.values()
        )

    def space(self, name: str) -> Space:
        """Get a built-in or stored space, to pass to `nasrepo.to_networkx` and the like.

        Args:
            name: Its name. Case and punctuation do not count.

        Returns:
            The space.

        Raises:
            NotFoundError: There is no such space.

        Example:
            >>> repo.space("NAS-Bench-201").operations[:2]
            ('none', 'skip_connect')
        """
        return self._store.space(name)

    def add_space(self, file: PathLike) -> Space:
        """Store a lab's own space.

        Args:
            file: Its definition, in TOML.

        Returns:
            The space.

        Raises:
            NasrepoError: The definition is invalid, or stored keys depend on another one of the
                same name.

        Example:
            >>> repo.add_space("macro.toml").name
            'macro'
        """
        space = read_space(Path(file))
        require_free_name(space.name, f"{file}: ")
        self._store.add_space(space)
        return space

    def sample(self, space: SpaceLike, count: int = 10, *, seed: int = 0) -> pl.DataFrame:
        """Draw different random architectures from a space.

        Args:
            space: A space's name, its TOML file, or a `Space`.
            count: How many.
            seed: The random seed.

        Returns:
            spelling and key.

        Raises:
            NotFoundError: There is no such space.
            NasrepoError: The space has fewer architectures than `count`.

        Example:
            >>> repo.sample("darts", 5)["key"].n_unique()
            5
        """
        require_at_least(0, seed=seed)
        rng = np.random.default_rng(seed)
        return sample_space(self._store.space(space), count, rng, self._store.progress)

    def metrics(self) -> pl.DataFrame:
        """List the metrics that a table may hold.

        Returns:
            metric, unit (in which values are stored), higher_is_better and is_cost.

        Example:
            >>> repo.metrics().filter(metric="valid_accuracy")["unit"].item()
            'fraction'
        """
        rows = [asdict(metric) for metric in self._store.known_metrics().listed()]
        return pl.DataFrame(rows).rename({"name": "metric"})

    def add_metric(
        self, name: str, *, unit: str, higher_is_better: bool, is_cost: bool = False
    ) -> Metric:
        """Define a lab's own metric.

        Args:
            name: Letters, digits and underscores.
            unit: The unit of its values. Give an accuracy the unit `fraction`.
            higher_is_better: Whether `top` and searches prefer higher values.
            is_cost: Whether it belongs to a spelling, as size and time do. A cost is never pooled
                over twins.

        Returns:
            The metric.

        Raises:
            NasrepoError: The name is invalid, or is defined otherwise already.

        Example:
            >>> repo.add_metric("BLEU", unit="points", higher_is_better=True).name
            'bleu'
        """
        name = normal_name(checked_name("metric", name))
        if not re.fullmatch(r"\w[\w.@]*", name):
            raise NasrepoError(f"{quote(name)} cannot name a metric: use letters, digits and _.")
        metric = Metric(name, checked_name("unit", unit), higher_is_better, is_cost)
        self._store.add_metric(metric)
        return metric

    # Datasets

    def create_dataset(
        self,
        name: str,
        *,
        per: str = "architecture",
        sample: int | None = None,
        seed: int = 0,
        space: SpaceLike | None = None,
        task: str | None = None,
        metric: str | None = None,
        epochs: int | None = None,
        recipe: str | None = None,
        protocol: Names = (),
        lab: Names = (),
        where: str | None = None,
    ) -> Dataset:
        """Freeze the selected labels under a name. Later imports do not change them.

        The keywords from `space` on choose the results. Leave out any where only one thing fits.

        Args:
            name: The dataset's name. Making the same dataset again changes nothing.
            per: `architecture` pools twins into one row; `spelling` keeps a row for each.
            sample: Keep only so many random rows.
            seed: The random seed of that sample.
            space: Only this search space.
            task: Only this task, such as `cifar10`.
            metric: Only this metric, such as `valid_accuracy`.
            epochs: Only trainings of this length.
            recipe: Only this recipe.
            protocol: Only these protocols, by full name. Naming several pools them.
            lab: Only these labs' results.
            where: An SQL condition on the columns of `results` and `architectures`.

        Returns:
            The dataset.

        Raises:
            NotFoundError: No result fits the selection.
            NasrepoError: Several things fit, or a dataset of this name has other rows.

        Example:
            >>> len(repo.create_dataset("few", metric="valid_accuracy", sample=30).rows)
            30
        """
        selection = Selection(
            self._store.space_name(space), task, metric, epochs, recipe, protocol, lab, where
        )
        return self._store.create_dataset(name, selection, per, sample, seed)

    def dataset(self, name: str) -> Dataset:
        """Read a stored dataset.

        Args:
            name: Its name.

        Returns:
            The dataset, with its rows.

        Raises:
            NotFoundError: There is no such dataset.

        Example:
            >>> repo.dataset("mine").rows.columns
            ['key', 'spelling', 'label']
        """
        return self._store.dataset(name)

    def datasets(self) -> pl.DataFrame:
        """List the datasets.

        Returns:
            dataset, space, metric, per, n_rows, n_retracted, n_encodings and hash.

        Example:
            >>> repo.datasets()["dataset", "n_rows"].rows()
            [('mine', 100)]
        """
        return self._store.datasets()

    def dataset_card(self, name: str | Dataset) -> Card:
        """Gather what a paper should say of a dataset: its facts, sources, licences and citations.

        Args:
            name: The dataset or its name.

        Returns:
            The card. Its `save` writes Markdown or JSON.

        Raises:
            NotFoundError: There is no such dataset.

        Example:
            >>> repo.dataset_card("mine").sources["source"].to_list()
            ['results.csv']
        """
        return card_of(self._store.dataset_provenance(self._store.dataset_name(name)))

    def diff_datasets(self, first: str | Dataset, second: str | Dataset) -> pl.DataFrame:
        """Compare two datasets row by row.

        Args:
            first: The earlier dataset or its name.
            second: The later one.

        Returns:
            Each row of either. Its `change` is `added`, `changed`, `removed` or `same`.

        Raises:
            NotFoundError: There is no such dataset.
            NasrepoError: They hold different spaces.

        Example:
            >>> few = repo.create_dataset("few", metric="valid_accuracy", sample=30)
            >>> len(repo.diff_datasets("mine", few).filter(change="removed"))
            70
        """
        return splitting.diff(self._dataset(first), self._dataset(second))

    def split_dataset(
        self,
        name: str | Dataset,
        *,
        train: float | None = None,
        test: float | None = None,
        folds: int | None = None,
        splits: int = 1,
        seed: int = 0,
        out: PathLike | None = None,
        overwrite: bool = False,
    ) -> pl.DataFrame:
        """Split a dataset into training and test rows, with twins always on the same side.

        Args:
            name: The dataset or its name.
            train: A share or a number of architectures; by default those not in `test`.
            test: Likewise; by default those not in `train`, or a fifth.
            folds: Cross-validate with so many folds instead.
            splits: Repeat it with so many shuffles.
            seed: The random seed.
            out: Also write a `.json` file, which `evaluate` takes as `split`.
            overwrite: Replace that file if it exists.

        Returns:
            Each split's rows, with `split` and `part` (`train` or `test`).

        Raises:
            NotFoundError: There is no such dataset.
            NasrepoError: The sizes do not fit the dataset, or the file exists.

        Example:
            >>> len(repo.split_dataset("mine", train=0.8).filter(part="test"))
            20
        """
        rows = splitting.split(self._dataset(name), train, test, folds, splits, seed)
        if out is not None:
            workflows.split_files.write_splits(rows, out, overwrite)
        return rows

    def augment(self, dataset: str | Dataset, *, seed: int | None = None) -> Augmentation:
        """Store a dataset's permuted encodings (GIAug) in the view `augmented_encodings`.

        Args:
            dataset: The dataset or its name.
            seed: The random seed, where a cell has too many permutations to take them all.

        Returns:
            How many permutations and distinct encodings there are.

        Raises:
            NotFoundError: There is no such dataset.

        Example:
            >>> repo.augment("mine").rows
            100
        """
        return self._store.augment(self.dataset(self._store.dataset_name(dataset)), seed)

    # Predictors

    def fit(
        self,
        dataset: "Labels",
        *,
        model: "str | OwnModel" = "auto",
        also: "Labels | Sequence[Labels]" = (),
        seed: int = 0,
        out: PathLike | None = None,
        metric: str | None = None,
        space: SpaceLike | None = None,
        columns: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
    ) -> "Model":
        """Fit a predictor to labelled architectures.

        Args:
            dataset: A dataset, its name, or a data frame that `import_table` could read. A frame
                is not stored.
            model: A name from `nasrepo.list_models`, with any settings, as in `"pinat:epochs=50"`;
                or a `Predictor` of your own.
            also: Other datasets of the same space, whose labels the model `auto` learns from too.
            seed: The random seed.
            out: Save the model to this file.
            metric: For a data frame: the metric to predict, if it has several or a column `label`.
            space: For a data frame: as for `import_table`.
            columns: Likewise.
            units: Likewise.

        Returns:
            The fitted model.

        Raises:
            NotFoundError: There is no such dataset or model.
            TableError: The data frame cannot be read.
            MissingPackageError: The model needs torch.
            NasrepoError: There are fewer than two different labels.

        Example:
            >>> repo.fit("mine", model="giaug-forest", out="mine.model").n_labels
            100
            >>> repo.fit(pl.read_csv("more.csv"), model="giaug-forest").metric
            'valid_accuracy'
        """
        reading = self._frame_reading(metric, space, columns, units)
        given = [dataset, *listed(also)]
        fitted, *lenders = workflows.given_labels.datasets_of(self._store, given, reading)
        return workflows.fitting.fit(self._store, fitted, model, seed, lenders, out)

    def evaluate(
        self,
        dataset: "Labels",
        *,
        train_size: float | Sequence[float] = (),
        model: "str | OwnModel | Sequence[str | OwnModel]" = "auto",
        splits: int = 10,
        split: PathLike | None = None,
        seed: int = 0,
        also: "Labels | Sequence[Labels]" = (),
        score_on: "Labels | None" = None,
        holdout: str = "twin-free",
        test_size: float | None = None,
        per_split: bool = False,
        plot: PathLike | None = None,
        overwrite: bool = False,
        metric: str | None = None,
        space: SpaceLike | None = None,
        columns: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
    ) -> pl.DataFrame:
        """Measure how well models rank unseen architectures. All models get the same splits.

        Args:
            dataset: A dataset, its name, or a data frame that `import_table` could read.
            train_size: A number of training labels or a share of the dataset; or several.
            model: One or more models, as for `fit`.
            splits: How many random splits at each size.
            split: A JSON file of fixed splits, instead of `train_size`.
            seed: The random seed.
            also: Other datasets, whose labels the model `auto` learns from too.
            score_on: Take the true values from this dataset instead.
            holdout: Score on the rows with no twin in training (`twin-free`), on all other rows
                (`rest`) or on every row (`all`).
            test_size: Score on only so many of those rows, or on this share of the dataset.
            per_split: Return a row for each split, instead of means.
            plot: Draw learning curves and ranks to a `.png`, `.pdf` or `.svg` file.
            overwrite: Let the plot replace a file that nasrepo did not draw.
            metric: For a data frame: the metric to predict, if it has several or a column `label`.
            space: For a data frame: as for `import_table`.
            columns: Likewise.
            units: Likewise.

        Returns:
            A row for each model and size: kendall_tau, spearman, n_at_5 and n_at_10 with their
            standard deviations, and the seconds taken. With several models, also each one's paired
            difference in tau from the first, with a 95% interval.

        Raises:
            NotFoundError: There is no such dataset or model.
            TableError: The data frame cannot be read.
            NasrepoError: The sizes leave no rows to score on.

        Example:
            >>> rows = repo.evaluate("mine", train_size=[20, 50], model="giaug-forest", splits=2)
            >>> rows["train_size", "test_size"].rows()
            [(20, 80), (50, 50)]
        """
        reading = self._frame_reading(metric, space, columns, units)
        given = [dataset, *listed(score_on), *listed(also)]
        fitted, *others = workflows.given_labels.datasets_of(self._store, given, reading)
        scored = fitted if score_on is None else others.pop(0)
        return workflows.evaluation.evaluate(
            fitted,
            scored,
            others,
            listed(model),
            self._store.progress,
            train_sizes=listed(train_size),
            n_splits=splits,
            split_file=split,
            holdout=holdout,
            test_size=test_size,
            seed=seed,
            per_split=per_split,
            plot=plot,
            overwrite=overwrite,
        )

    # Training

    def train(
        self,
        *archs: Arch | Iterable[Arch],
        lab: str,
        task: str,
        space: SpaceLike | None = None,
        recipe: PathLike | None = None,
        epochs: int | None = None,
        seeds: int | Sequence[int] = 1,
        weights: PathLike | None = None,
        file: "Source | None" = None,
        dataset: str | Dataset | None = None,
        sample: int | None = None,
        seed: int = 0,
        top: int | None = None,
        metric: str | None = None,
        protocol: Names = (),
        where: str | None = None,
        data_dir: PathLike | None = None,
        device: str | None = None,
        eager: bool = False,
        per_gpu: int | None = None,
        workers: int | None = None,
        ray: str | None = None,
    ) -> pl.DataFrame:
        """Train architectures from scratch, and store their results.

        Runs that the lab has stored under this protocol are skipped, and one that was cut short
        goes on from its checkpoint.

        Args:
            *archs: Spellings, `Genotype` namedtuples, keys or names, or lists of them.
            lab: Who trains them.
            task: A built-in task such as `cifar10`, or the name of an image folder in `data_dir`.
            space: Their space, if their notation does not tell.
            recipe: A name from `nasrepo.list_recipes` or a TOML file; by default `proxy`.
            epochs: Train this long, instead of the recipe's length.
            seeds: How many seeds, counted from 0; or a list of them.
            weights: Keep the trained networks in this folder, for `nasrepo.load_network`.
            file: Add the architectures of this table or data frame.
            dataset: Add those of this dataset.
            sample: Add so many random ones of the space.
            seed: The random seed of that sample.
            top: Add so many of the best stored ones.
            metric: The metric that `top` goes by. Without `top`, all that have it are added.
            protocol: The protocols whose results `top` goes by.
            where: An SQL condition on those results.
            data_dir: The folder with the task's data for nasrepo's trainer; by default the cache.
            device: Where it trains: `cpu` or `cuda:N`; by default every GPU, else the CPU.
            eager: Train in 32 bits, without CUDA graphs, one network at a time.
            per_gpu: How many networks share a GPU; by default 4.
            workers: How many processes; by default one for each GPU.
            ray: The address of a Ray cluster to work on, such as `"auto"`.

        Returns:
            A row for each run: spelling, key, seed, status, its metrics, protocol, new and failure.
            A run that fails is a row, not an error.

        Raises:
            MissingPackageError: torch or Ray is not installed.
            SpellingError: A spelling is not valid in its space.
            NasrepoError: No architecture is chosen, or the task's data cannot be had.

        Example:
            >>> runs = repo.train(CELL, lab="mylab", task="digits", recipe="quick", epochs=1)
            >>> runs["seed", "new"].rows()
            [(0, True)]
        """
        ranked = Selection(metric=metric, protocol=protocol, where=where)
        choice = workflows.choosing.Choice(
            arch_texts(archs), file, dataset, sample, seed, top, ranked
        )
        return workflows.training.train(
            self._store,
            choice,
            Machine(absolute_folder(data_dir), device, eager, per_gpu, workers, ray),
            lab=lab,
            task=task,
            space=self._store.space_name(space),
            recipe=recipe,
            epochs=epochs,
            seeds=seeds,
            weights=weights,
        )

    def train_supernet(
        self,
        space: SpaceLike,
        *,
        task: str,
        out: PathLike,
        recipe: PathLike | None = None,
        epochs: int | None = None,
        seed: int = 0,
        data_dir: PathLike | None = None,
        device: str | None = None,
        eager: bool = False,
    ) -> pl.DataFrame:
        """Train a space's supernet into a file. The repository does not change.

        Args:
            space: Any built-in space but `nasbench101`.
            task: A built-in task such as `cifar10`, or the name of an image folder in `data_dir`.
            out: The supernet's file. A training that was cut short goes on from its checkpoint.
            recipe: A name from `nasrepo.list_recipes` or a TOML file; by default `supernet`.
            epochs: Train this long, instead of the recipe's length.
            seed: The random seed.
            data_dir: The folder with the task's data for nasrepo's trainer; by default the cache.
            device: Where it trains: `cpu` or `cuda:N`; by default every GPU, else the CPU.
            eager: Train in 32 bits, without CUDA graphs, one network at a time.

        Returns:
            One row that describes the supernet.

        Raises:
            MissingPackageError: torch is not installed.
            NasrepoError: The space has no supernet, or `out` holds something else.

        Example:
            >>> len(repo.train_supernet("nasbench201", task="digits", recipe="quick", epochs=1,
            ...                         out="new.supernet"))
            1
        """
        return workflows.training.train_supernet(
            self._store,
            str(self._store.space_name(space)),
            Machine(absolute_folder(data_dir), device, eager),
            task=task,
            out=out,
            recipe=recipe,
            epochs=epochs,
            seed=seed,
        )

    def label_with_supernet(
        self,
        supernet: PathLike,
        *archs: Arch | Iterable[Arch],
        lab: str,
        file: "Source | None" = None,
        dataset: str | Dataset | None = None,
        sample: int | None = None,
        seed: int = 0,
        top: int | None = None,
        metric: str | None = None,
        protocol: Names = (),
        where: str | None = None,
        data_dir: PathLike | None = None,
        device: str | None = None,
        eager: bool = False,
        workers: int | None = None,
        ray: str | None = None,
    ) -> pl.DataFrame:
        """Score architectures with a supernet's weights, and store the scores under its protocol.

        Args:
            supernet: A file that `train_supernet` wrote.
            *archs: Spellings, `Genotype` namedtuples, keys or names, or lists of them.
            lab: Who scores them.
            file: Add the architectures of this table or data frame.
            dataset: Add those of this dataset.
            sample: Add so many random ones of the space.
            seed: The random seed of that sample.
            top: Add so many of the best stored ones.
            metric: The metric that `top` goes by. Without `top`, all that have it are added.
            protocol: The protocols whose results `top` goes by.
            where: An SQL condition on those results.
            data_dir: The folder with the task's data for nasrepo's trainer; by default the cache.
            device: Where it trains: `cpu` or `cuda:N`; by default every GPU, else the CPU.
            eager: Train in 32 bits, without CUDA graphs, one network at a time.
            workers: How many processes; by default one for each GPU.
            ray: The address of a Ray cluster to work on, such as `"auto"`.

        Returns:
            A row for each architecture, as from `train`.

        Raises:
            MissingPackageError: torch or Ray is not installed.
            NasrepoError: The file is no supernet, or an architecture is not one of its paths.

        Example:
            >>> _ = repo.train_supernet("nasbench201", task="digits", recipe="quick", epochs=1,
            ...                         out="digits.supernet")
            >>> len(repo.label_with_supernet("digits.supernet", CELL, sample=2, lab="mylab"))
            3
        """
        ranked = Selection(metric=metric, protocol=protocol, where=where)
        choice = workflows.choosing.Choice(
            arch_texts(archs), file, dataset, sample, seed, top, ranked
        )
        machine = Machine(absolute_folder(data_dir), device, eager, None, workers, ray)
        return workflows.training.label_with_supernet(self._store, supernet, choice, machine, lab)

    # Searches

    def search(
        self,
        name: str,
        *,
        oracle: "str | Dataset | OracleFunction",
        budget: int,
        strategy: "str | OwnStrategy" = "bayes",
        objective: Names = (),
        max: Limits | None = None,
        model: str | None = None,
        model_file: PathLike | None = None,
        also: str | Dataset | Sequence[str | Dataset] = (),
        seed: int = 0,
        space: SpaceLike | None = None,
        task: str | None = None,
        metric: str | None = None,
        epochs: int | None = None,
        recipe: str | None = None,
        protocol: Names = (),
        lab: Names = (),
        where: str | None = None,
        timeout: str | float | None = None,
        units: Mapping[str, str] | None = None,
        data_dir: PathLike | None = None,
        device: str | None = None,
        eager: bool = False,
        workers: int | None = None,
        ray: str | None = None,
        plot: PathLike | None = None,
        overwrite: bool = False,
    ) -> "SearchResult":
        """Look for the best architecture. The same call again resumes the search.

        Unless the oracle is a dataset, each answer is stored as a run of `lab`, and the search
        starts from the results that are stored under its protocol.

        Args:
            name: The search's name.
            oracle: What gives true values. A function takes a `Trial`, and returns the objective's
                value or a dict by metric, in which a list is a value for each epoch. Or a dataset;
                or `"dataset:NAME"`, `"train"`, `"supernet:FILE"` or `"command:CMD"`.
            budget: How many architectures the oracle is asked about, in all.
            strategy: bayes, giaug, pinat, evolution, random or a registered name; or a `Strategy`
                or function of your own, as `nasrepo.register_strategy` takes.
            objective: Further metrics to optimise. With several, the result has a Pareto front.
            max: Upper limits by metric, such as `{"params": "0.5M"}`.
            model: The name of the predictor that the strategy fits; by default its own.
            model_file: A model that `fit` saved, to use instead of fitting one.
            also: Other datasets, whose labels the model `auto` learns from too.
            seed: The random seed.
            space: The space to search: its name, its TOML file, or a `Space`.
            task: The task that architectures are trained on.
            metric: The metric to optimise; by default `valid_accuracy`.
            epochs: The length of each training.
            recipe: The name of the training recipe.
            protocol: Stored protocols to learn from, by full name. Results go to the first.
            lab: Who measures. With several labs, the first does, and only their results are used.
            where: Learn only from stored results that meet this SQL condition.
            timeout: The longest that one call of a command may take, such as `"12h"`.
            units: By metric, the units of a function's or a command's answers, where the numbers
                do not tell: `{"valid_accuracy": "percent"}`.
            data_dir: The folder with the task's data for nasrepo's trainer; by default the cache.
            device: Where it trains: `cpu` or `cuda:N`; by default every GPU, else the CPU.
            eager: Train in 32 bits, without CUDA graphs, one network at a time.
            workers: How many evaluations run at once, each in a process of its own.
            ray: The address of a Ray cluster to evaluate on, such as `"auto"`.
            plot: Draw the progress to a `.png`, `.pdf` or `.svg` file.
            overwrite: Let the plot replace a file that nasrepo did not draw.

        Returns:
            The search's steps, and the best architecture that it knows.

        Raises:
            OracleError: Five evaluations in a row failed, or an answer's unit is in doubt.
            NotFoundError: There is no such dataset, space, strategy, model or metric.
            NasrepoError: A search of this name has other settings, or nothing meets the limits.

        Example:
            >>> def train(trial):
            ...     return 0.6 + 0.05 * trial.spelling.count("nor_conv_3x3")
            >>> found = repo.search("try1", oracle=train, budget=5, space="nasbench201",
            ...                     task="mytask", lab="mylab", epochs=20)
            >>> found.value == found.steps["value"].max()
            True
        """
        selection = Selection(
            self._store.space_name(space), task, metric, epochs, recipe, protocol, lab, where
        )
        return workflows.searching.run(
            self._store,
            name,
            Request(
                selection,
                objective,
                max,
                strategy,
                model,
                model_file,
                self._dataset_names(also),
                seed,
            ),
            workflows.searching.Evaluating(oracle, budget, timeout, units),
            Machine(absolute_folder(data_dir), device, eager, None, workers, ray),
            workflows.searching.plot_path(plot, overwrite),
        )

    def compare_searches(
        self,
        *,
        oracle: str | Dataset,
        budget: int,
        strategy: "str | OwnStrategy | Sequence[str | OwnStrategy]" = (
            "bayes",
            "evolution",
            "random",
        ),
        seeds: int = 10,
        workers: int = 1,
        per_query: bool = False,
        objective: Names = (),
        max: Limits | None = None,
        model: str | None = None,
        model_file: PathLike | None = None,
        also: str | Dataset | Sequence[str | Dataset] = (),
        seed: int = 0,
        space: SpaceLike | None = None,
        task: str | None = None,
        metric: str | None = None,
        epochs: int | None = None,
        recipe: str | None = None,
        protocol: Names = (),
        lab: Names = (),
        where: str | None = None,
        plot: PathLike | None = None,
        overwrite: bool = False,
    ) -> pl.DataFrame:
        """Compare strategies on a dataset, over many seeds. Nothing is stored.

        Args:
            oracle: The dataset, or `"dataset:NAME"`.
            budget: The queries of each search.
            strategy: The strategies, as for `search`.
            seeds: How many searches of each strategy, with seeds counted from `seed`.
            workers: How many proposals a strategy makes before it gets their answers.
            per_query: Return a row for every query of every search.
            objective: Further metrics to optimise. With several, the result has a Pareto front.
            max: Upper limits by metric, such as `{"params": "0.5M"}`.
            model: The name of the predictor that the strategy fits; by default its own.
            model_file: A model that `fit` saved, to use instead of fitting one.
            also: Other datasets, whose labels the model `auto` learns from too.
            seed: The random seed.
            space: If given, it must be the dataset's.
            task: If given, it must be the dataset's.
            metric: If given, it must be the dataset's.
            epochs: Refused, as a dataset is frozen. Make another dataset with it.
            recipe: Refused likewise.
            protocol: Refused likewise.
            lab: It has no effect, as nothing is stored.
            where: Refused like `epochs`.
            plot: Draw the progress to a `.png`, `.pdf` or `.svg` file.
            overwrite: Let the plot replace a file that nasrepo did not draw.

        Returns:
            For each strategy after each quarter of the budget: queries, the mean best value, its
            standard error, the mean regret, and the share of searches that found the optimum.

        Raises:
            NotFoundError: There is no such dataset, strategy or model.
            NasrepoError: The oracle is not a dataset.

        Example:
            >>> rows = repo.compare_searches(oracle="dataset:mine", budget=40, seeds=2,
            ...                              strategy=["evolution", "random"])
            >>> rows.filter(strategy="random")["queries"].to_list()
            [10, 20, 30, 40]
        """
        selection = Selection(
            self._store.space_name(space), task, metric, epochs, recipe, protocol, lab, where
        )
        also = self._dataset_names(also)
        return workflows.searching.compare(
            self._store,
            Request(selection, objective, max, "bayes", model, model_file, also, seed),
            workflows.searching.Evaluating(oracle, budget),
            listed(strategy),
            seeds,
            workers,
            per_query,
            workflows.searching.plot_path(plot, overwrite),
        )

    def create_search(
        self,
        name: str,
        *,
        budget: int | None = None,
        expire: str | float | None = None,
        strategy: "str | OwnStrategy" = "bayes",
        objective: Names = (),
        max: Limits | None = None,
        model: str | None = None,
        model_file: PathLike | None = None,
        also: str | Dataset | Sequence[str | Dataset] = (),
        seed: int = 0,
        space: SpaceLike | None = None,
        task: str | None = None,
        metric: str | None = None,
        epochs: int | None = None,
        recipe: str | None = None,
        protocol: Names = (),
        lab: Names = (),
        where: str | None = None,
    ) -> "SearchResult":
        """Start a search whose proposals you train yourself, with `ask` and `tell`.

        What is left out of the space and the protocol is taken from the stored results that fit.

        Args:
            name: The search's name.
            budget: The most proposals that it gives; by default there is no limit.
            expire: Offer a proposal again if it has no result after this long, such as `"12h"`.
            strategy: As for `search`.
            objective: Further metrics to optimise. With several, the result has a Pareto front.
            max: Upper limits by metric, such as `{"params": "0.5M"}`.
            model: The name of the predictor that the strategy fits; by default its own.
            model_file: A model that `fit` saved, to use instead of fitting one.
            also: Other datasets, whose labels the model `auto` learns from too.
            seed: The random seed.
            space: The space to search: its name, its TOML file, or a `Space`.
            task: The task that architectures are trained on.
            metric: The metric to optimise; by default `valid_accuracy`.
            epochs: The length of each training.
            recipe: The name of the training recipe.
            protocol: Stored protocols to learn from, by full name. Results go to the first.
            lab: Who measures. With several labs, the first does, and only their results are used.
            where: Learn only from stored results that meet this SQL condition.

        Returns:
            The new search, with the best architecture among the stored results.

        Raises:
            NotFoundError: There is no such space, protocol, strategy, model or metric.
            NasrepoError: Several protocols fit, or a search of this name has other settings.

        Example:
            >>> len(repo.create_search("new", lab="mylab", max={"params": "1M"}).steps)
            0
        """
        selection = Selection(
            self._store.space_name(space), task, metric, epochs, recipe, protocol, lab, where
        )
        request = Request(
            selection, objective, max, strategy, model, model_file, self._dataset_names(also), seed
        )
        return workflows.ask_tell.create(self._store, name, budget, expire, request)

    def ask(self, name: str, count: int = 1, *, expire: str | float | None = None) -> pl.DataFrame:
        """Get the architectures to train next. Nobody else is given them while they are pending.

        Args:
            name: The search's name.
            count: How many.
            expire: Offer them again if they have no result after this long, such as `"12h"`.

        Returns:
            step, spelling, key and the strategy's score.

        Raises:
            NotFoundError: There is no such search, or its strategy is not registered.
            NasrepoError: Its budget is spent, or no untried architecture is left.

        Example:
            >>> repo.ask("next", 3)["step"].to_list()
            [1, 2, 3]
        """
        return workflows.ask_tell.ask(self._store, name, count, expire)

    def tell(
        self,
        name: str,
        results: "Source | Told",
        *,
        lab: str | None = None,
        columns: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        map: PathLike | None = None,
        batch: str | None = None,
        replaces: Names = (),
        licence: str | None = None,
        citation: str | None = None,
        encoding: str | None = None,
        only: Mapping[str, object] | None = None,
        sheet: str | None = None,
        tuples: str | None = None,
        operations: Names | None = None,
        edges: Names | None = None,
        dry_run: bool = False,
    ) -> "SearchResult":
        """Store results under a search's protocol, which closes the proposals that they answer.

        Args:
            name: The search's name.
            results: A table, as `import_table` takes. Or a dict, or a list of pairs, from each
                architecture to the objective's value, to a dict by metric, or to a list of either
                with an item for each seed.
            lab: Who measured, if not the search's lab.
            columns: What columns hold, where their names do not tell: `{"acc": "test_accuracy"}`.
            units: Units by metric, where the numbers do not tell: `{"params": "millions"}`.
            map: A TOML file that says what each column of a wide table is.
            batch: A name that keeps these runs apart from other tables' runs.
            replaces: The ids or file names of earlier imports that this one corrects.
            licence: Stored with the import.
            citation: Stored with the import.
            encoding: The file's, if not UTF-8.
            only: Read only the rows with these values: `{"lab": "mylab"}`.
            sheet: The workbook's sheet, if several are tables.
            tuples: How cells that are written as integers are numbered: `official` or `naslib`.
            operations: Or the operations that the integers 0, 1, ... stand for.
            edges: And the edge at each place of such a cell, as in `["01", "02", "12"]`.
            dry_run: Change nothing, and only say what would be added.

        Returns:
            Where the search now stands. Its `imported` says how the values were read.

        Raises:
            NotFoundError: There is no such search.
            TableError: The results cannot be read, or their unit is unclear.
            ConflictError: A run is stored already with another value.

        Example:
            >>> first, second = repo.ask("next", 2)["spelling"]
            >>> found = repo.tell("next", {first: 0.91, second: [0.93, 0.95]})
            >>> found.steps["value"].round(2).to_list()
            [0.91, 0.94]
        """
        stated = {
            "columns": columns,
            "units": units,
            "batch": batch,
            "licence": licence,
            "citation": citation,
            "encoding": encoding,
            "only": only,
            "sheet": sheet,
            "tuples": tuples,
            "operations": operations,
            "edges": edges,
        }
        settings = workflows.importing.settings_of(map, stated)
        return workflows.ask_tell.tell(
            self._store, name, results, lab, settings, listed(replaces), dry_run
        )

    def cancel(
        self, name: str, steps: int | Sequence[int] = (), *, again: bool = False
    ) -> pl.DataFrame:
        """Withdraw pending proposals.

        Args:
            name: The search's name.
            steps: Their step numbers; by default all that are pending.
            again: Offer them to the next `ask`, instead of to nobody.

        Returns:
            step, spelling, key and score of those withdrawn.

        Raises:
            NotFoundError: There is no such search, or no such pending step.

        Example:
            >>> _ = repo.ask("next", 3)
            >>> repo.cancel("next", [1, 3])["step"].to_list()
            [1, 3]
        """
        return workflows.ask_tell.cancel(self._store, name, steps, again)

    def search_status(
        self, name: str, *, plot: PathLike | None = None, overwrite: bool = False
    ) -> "SearchResult":
        """See where a search stands.

        Args:
            name: The search's name.
            plot: Draw the progress to a `.png`, `.pdf` or `.svg` file.
            overwrite: Let the plot replace a file that nasrepo did not draw.

        Returns:
            Its steps, and the best architecture that it knows.

        Raises:
            NotFoundError: There is no such search.

        Example:
            >>> repo.search_status("next").key == repo.top(1, metric="valid_accuracy")["key"].item()
            True
        """
        search, path = (
            self._store.searches.get(name),
            workflows.searching.plot_path(plot, overwrite),
        )
        return workflows.searching.status(self._store, search, path)

    def searches(self) -> pl.DataFrame:
        """List the searches.

        Returns:
            A row for each: how many of its steps are told, pending and failed, and its best value.

        Example:
            >>> repo.searches()["search"].to_list()
            ['next']
        """
        return self._store.searches.summary()

    # Curating across labs

    def pull(
        self,
        source: "PathLike | Repository",
        *,
        lab: Names = (),
        skip: Names = (),
        accept: Names = (),
        dry_run: bool = False,
    ) -> "Pulled":
        """Take in what another repository or a bundle has and this one lacks: all, or nothing.

        Args:
            source: A path, a URL or another repository.
            lab: Take only these labs' results.
            skip: Leave out these imports, datasets, spaces, metrics or protocols.
            accept: The ids of held-back retractions to take in, or `all`. A retraction of what
                was imported here is otherwise only listed, in the result's `held_back`.
            dry_run: Change nothing, and return any conflicts in the result.

        Returns:
            What was added.

        Raises:
            ConflictError: A run has two values, or a name two definitions.
            NasrepoError: The source is no repository or bundle, or is damaged.

        Example:
            >>> nasrepo.open("copy.db").pull(repo).runs
            100
        """
        other = source._store if isinstance(source, Repository) else Store(source)
        labs = [name.strip() for name in listed(lab)]
        return workflows.sharing.pull(
            self._store, other, labs, listed(skip), listed(accept), dry_run
        )

    def audit(
        self,
        *,
        space: SpaceLike | None = None,
        task: str | None = None,
        metric: str | None = None,
        lab: Names = (),
        check: Names = (),
        dataset: str | Dataset | Sequence[str | Dataset] = (),
        rows: bool = False,
    ) -> pl.DataFrame:
        """Find disagreements between labs, outliers and probable mistakes.

        Args:
            space: Check only this space.
            task: Check only this task.
            metric: Check only this metric.
            lab: Check only these labs' values, against everybody's.
            check: Keep only the findings of these checks, such as `unit` or `copied`.
            dataset: Instead, find the overlap of two or more datasets.
            rows: Return the values behind the findings instead.

        Returns:
            A row for each finding, the most serious first, with its `level`, `check` and `message`.

        Raises:
            NotFoundError: There is no such check or dataset, or no result fits the selection.

        Example:
            >>> _ = repo.create_dataset("few", metric="valid_accuracy", sample=30)
            >>> repo.audit(dataset=["mine", "few"])["check"].to_list()
            ['overlap']
        """
        selection = Selection(self._store.space_name(space), task, metric, lab=lab)
        compared = self._dataset_names(dataset)
        return workflows.auditing.audit(self._store, selection, listed(check), compared, rows)

    def retract(self, targets: Names, *, reason: str, undo: bool = False) -> pl.DataFrame:
        """Hide runs or whole imports from the views. Nothing is deleted.

        Args:
            targets: Imports' ids or file names, or runs as the view `results` names them.
            reason: Why. It is stored, and travels with pulls.
            undo: Restore them instead.

        Returns:
            A row for each target.

        Raises:
            NotFoundError: There is no such run or import.
            ConflictError: A restored value would contradict one that was imported since.

        Example:
            >>> _ = repo.retract("results.csv", reason="trained on the test set")
            >>> repo.sql("SELECT count(*) FROM results").item()
            0
        """
        return self._store.retract(listed(targets), reason, undo)

    def log(self, count: int | None = None, *, lab: Names = ()) -> pl.DataFrame:
        """List who did what, newest first.

        Args:
            count: Only so many events.
            lab: Only these labs' events.

        Returns:
            The rows of the view `events`.

        Raises:
            NotFoundError: There is no such lab.

        Example:
            >>> "import" in repo.log(lab="mylab")["action"]
            True
        """
        require_at_least(1, count=count)
        return self._store.events([name.strip() for name in listed(lab)])[:count]

    def verify(self) -> pl.DataFrame:
        """Recompute keys and hashes, and check the database's integrity.

        Returns:
            check, subject, problem and written_by, with a row for each problem found.

        Example:
            >>> repo.verify().is_empty()
            True
        """
        return workflows.sharing.verify(self._store)

    # Administration

    def upgrade(self) -> Upgrade:
        """Create the schema, or bring an older one up to date. A SQLite file is first copied.

        Returns:
            The versions before and after, and the copy.

        Raises:
            SchemaVersionError: The repository is newer than this nasrepo.

        Example:
            >>> nasrepo.open("empty.db").upgrade().before is None
            True
        """
        return self._store.upgrade()

    def add_lab(
        self,
        name: str,
        *,
        login: str | None = None,
        role: str = "lab",
        password: str | None = None,
        password_file: PathLike | None = None,
        existing: bool = False,
    ) -> "Issued":
        """Make a login on a PostgreSQL server. It reads everything, and writes its lab's rows.

        Args:
            name: The lab.
            login: The login's name, if not the lab's. A lab may have several.
            role: `lab`; `reader`, who writes nothing; or `curator`, who writes for any lab.
            password: By default a random one is drawn.
            password_file: Where a drawn password is written; by default `LOGIN.pgpass`.
            existing: Let in a role that the server already has, with the password that it has.

        Returns:
            The login, its URL and the password's file.

        Raises:
            NotAllowedError: You are not the repository's administrator.
            NasrepoError: The repository is a file, or the login is taken.

        Example:
            >>> server.add_lab("Vision Lab").password_file.name
            'vision_lab.pgpass'
        """
        return workflows.logins.add(
            self._store, name, login, role, password, password_file, existing
        )

    def change_password(
        self, login: str, *, password: str | None = None, password_file: PathLike | None = None
    ) -> "Issued":
        """Give a login a new password.

        Args:
            login: Its name.
            password: By default a random one is drawn.
            password_file: Where a drawn password is written; by default `LOGIN.pgpass`.

        Returns:
            The login, its URL and the password's file.

        Raises:
            NotFoundError: There is no such login.
            NotAllowedError: You are not the repository's administrator.

        Example:
            >>> _ = server.add_lab("speech")
            >>> server.change_password("speech", password_file="speech-new.pgpass").login
            'speech'
        """
        return workflows.logins.change_password(self._store, login, password, password_file)

    def remove_login(self, login: str) -> None:
        """Take every right from a login. What it wrote stays.

        Args:
            login: Its name.

        Raises:
            NotFoundError: There is no such login.
            NotAllowedError: You are not the repository's administrator.

        Example:
            >>> _ = server.add_lab("guest", role="reader")
            >>> server.remove_login("guest")
        """
        workflows.logins.remove(self._store, login)

    def logins(self) -> pl.DataFrame:
        """List a server's logins.

        Returns:
            login, role and lab.

        Raises:
            NasrepoError: The repository is a file, which has no logins.

        Example:
            >>> _ = server.add_lab("robotics")
            >>> server.logins().rows()
            [('robotics', 'lab', 'robotics')]
        """
        return workflows.logins.listed(self._store)

    def _named(self, arch: Arch, space: SpaceLike | None) -> Named:
        return self._store.named([arch_text(arch)], self._store.space_name(space))[0]

    def _dataset(self, dataset: str | Dataset) -> Dataset:
        return dataset if isinstance(dataset, Dataset) else self._store.dataset(dataset)

    def _dataset_names(self, datasets: str | Dataset | Sequence[str | Dataset]) -> list[str]:
        return [self._store.dataset_name(each) for each in listed(datasets)]

    def _frame_reading(
        self,
        metric: str | None,
        space: SpaceLike | None,
        columns: Mapping[str, str] | None,
        units: Mapping[str, str] | None,
    ) -> "workflows.given_labels.FrameReading":
        name = self._store.space_name(space)
        return workflows.given_labels.FrameReading(metric, name, columns, units)
