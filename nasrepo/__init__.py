"""A SQL repository of neural architectures, with predictors and search.

    import nasrepo

    repo = nasrepo.open("lab.db")
    repo.import_table("results.csv", lab="mylab", task="cifar10")
    repo.top(5, metric="valid_accuracy")
    repo.sql("SELECT operation, count(*) FROM vertices GROUP BY operation")

    repo.create_dataset("mine", metric="valid_accuracy")
    repo.evaluate("mine", train_size=50, splits=3)
    model = repo.fit("mine")
    model.predict(nasrepo.sample(model.space, 1000)).sort("score").tail(5)

Rows come as polars data frames. Bad input raises NasrepoError, and changes nothing.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# OpenMP's threads spin while they wait. By default that is so long that a single busy core makes
# torch and LightGBM many times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")

if TYPE_CHECKING:
    from nasrepo.importers.summary import ImportSummary as ImportSummary
    from nasrepo.predictors.base import Predictor as Predictor
    from nasrepo.predictors.base import Training as Training
    from nasrepo.repo_core.datasets.encodings import Augmentation as Augmentation
    from nasrepo.repo_core.datasets.frozen_labels import Dataset as Dataset
    from nasrepo.repo_core.db.database import Upgrade as Upgrade
    from nasrepo.repo_core.errors import MissingPackageError as MissingPackageError
    from nasrepo.repo_core.errors import NasrepoError as NasrepoError
    from nasrepo.repo_core.errors import NoRepositoryError as NoRepositoryError
    from nasrepo.repo_core.errors import NotAllowedError as NotAllowedError
    from nasrepo.repo_core.errors import NotFoundError as NotFoundError
    from nasrepo.repo_core.errors import OracleError as OracleError
    from nasrepo.repo_core.errors import SchemaVersionError as SchemaVersionError
    from nasrepo.repo_core.errors import SpellingError as SpellingError
    from nasrepo.repo_core.errors import TableError as TableError
    from nasrepo.repo_core.exchange.pulling import Pulled as Pulled
    from nasrepo.repo_core.graph_batches import Graphs as Graphs
    from nasrepo.repo_core.graphs.candidates import Candidates as Candidates
    from nasrepo.repo_core.graphs.identity import Architectures as Architectures
    from nasrepo.repo_core.metrics import Metric as Metric
    from nasrepo.repo_core.progress import Progress
    from nasrepo.repo_core.spaces.base import Cells as Cells
    from nasrepo.repo_core.spaces.base import Diagram as Diagram
    from nasrepo.repo_core.spaces.base import Notation as Notation
    from nasrepo.repo_core.spaces.base import Space as Space
    from nasrepo.repo_core.writing.conflicts import ConflictError as ConflictError
    from nasrepo.repository import Repository as Repository
    from nasrepo.search.function_oracle import Trial as Trial
    from nasrepo.search.pool import Pool as Pool
    from nasrepo.search.results import SearchResult as SearchResult
    from nasrepo.search.strategies.base import Objective as Objective
    from nasrepo.search.strategies.base import Proposal as Proposal
    from nasrepo.search.strategies.base import Situation as Situation
    from nasrepo.search.strategies.base import Strategy as Strategy
    from nasrepo.search.strategy_registry import register_strategy as register_strategy
    from nasrepo.workflows.architectures import Architecture as Architecture
    from nasrepo.workflows.cells import from_networkx as from_networkx
    from nasrepo.workflows.cells import key as key
    from nasrepo.workflows.cells import register_space as register_space
    from nasrepo.workflows.cells import sample as sample
    from nasrepo.workflows.cells import to_networkx as to_networkx
    from nasrepo.workflows.downloading import Download as Download
    from nasrepo.workflows.downloading import download as download
    from nasrepo.workflows.downloading import downloads as downloads
    from nasrepo.workflows.logins import Issued as Issued
    from nasrepo.workflows.models import Model as Model
    from nasrepo.workflows.models import list_models as list_models
    from nasrepo.workflows.models import load_model as load_model
    from nasrepo.workflows.models import register_model as register_model
    from nasrepo.workflows.networks import list_recipes as list_recipes
    from nasrepo.workflows.networks import load_network as load_network
    from nasrepo.workflows.networks import network as network
    from nasrepo.workflows.networks import recipe_text as recipe_text
    from nasrepo.writers.cards import Card as Card

# The public names by module. Each loads on first use, so that `import nasrepo` is quick.
_HOMES = {
    "importers.summary": ("ImportSummary",),
    "predictors.base": ("Predictor", "Training"),
    "repo_core.datasets.encodings": ("Augmentation",),
    "repo_core.datasets.frozen_labels": ("Dataset",),
    "repo_core.db.database": ("Upgrade",),
    "repo_core.errors": (
        "MissingPackageError",
        "NasrepoError",
        "NoRepositoryError",
        "NotAllowedError",
        "NotFoundError",
        "OracleError",
        "SchemaVersionError",
        "SpellingError",
        "TableError",
    ),
    "repo_core.exchange.pulling": ("Pulled",),
    "repo_core.graph_batches": ("Graphs",),
    "repo_core.graphs.candidates": ("Candidates",),
    "repo_core.graphs.identity": ("Architectures",),
    "repo_core.metrics": ("Metric",),
    "repo_core.spaces.base": ("Cells", "Diagram", "Notation", "Space"),
    "repo_core.writing.conflicts": ("ConflictError",),
    "repository": ("Repository",),
    "search.function_oracle": ("Trial",),
    "search.pool": ("Pool",),
    "search.results": ("SearchResult",),
    "search.strategies.base": ("Objective", "Proposal", "Situation", "Strategy"),
    "search.strategy_registry": ("register_strategy",),
    "workflows.architectures": ("Architecture",),
    "workflows.cells": ("from_networkx", "key", "register_space", "sample", "to_networkx"),
    "workflows.downloading": ("Download", "download", "downloads"),
    "workflows.logins": ("Issued",),
    "workflows.models": ("Model", "list_models", "load_model", "register_model"),
    "workflows.networks": ("list_recipes", "load_network", "network", "recipe_text"),
    "writers.cards": ("Card",),
}
__all__ = sorted(["open", *(name for names in _HOMES.values() for name in names)])


def open(
    location: str | os.PathLike[str] | None = None, *, progress: "Progress | None" = None
) -> "Repository":
    """Open a repository. The first call that writes to it creates it.

    Args:
        location: A path or a `postgresql://` URL; by default `$NASREPO_DB`, else `nasrepo.db`.
        progress: Long work calls it as `progress(stage, done, total)`.

    Returns:
        The repository. It holds no connection, so there is nothing to close.

    Raises:
        NasrepoError: The URL cannot be read, or is not PostgreSQL's.

    Example:
        >>> nasrepo.open("lab.db")
        nasrepo.open('lab.db')
    """
    return __getattr__("Repository")(location, progress)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"nasrepo.{module}"), name)
    raise AttributeError(f"module 'nasrepo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
