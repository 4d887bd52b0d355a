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
    from nasrepo.importers.summary import ImportSummary
    from nasrepo.predictors.base import Predictor, Training
    from nasrepo.repo_core.datasets.frozen_labels import Dataset
    from nasrepo.repo_core.errors import NasrepoError
    from nasrepo.repo_core.progress import Progress
    from nasrepo.repo_core.queries.lookup import Architecture
    from nasrepo.repo_core.writing.conflicts import ConflictError
    from nasrepo.repository import Repository
    from nasrepo.search.results import SearchResult
    from nasrepo.workflows.cells import from_networkx, key, sample, to_networkx
    from nasrepo.workflows.downloading import download, downloads
    from nasrepo.workflows.models import Model, list_models, load_model, register_model
    from nasrepo.workflows.networks import list_recipes, load_network, network, recipe_text

__all__ = [
    "Architecture",
    "ConflictError",
    "Dataset",
    "ImportSummary",
    "Model",
    "NasrepoError",
    "Predictor",
    "Repository",
    "SearchResult",
    "Training",
    "download",
    "downloads",
    "from_networkx",
    "key",
    "list_models",
    "list_recipes",
    "load_model",
    "load_network",
    "network",
    "open",
    "recipe_text",
    "register_model",
    "sample",
    "to_networkx",
]

# Loaded on first use, so that `import nasrepo` costs next to nothing.
_HOMES = {
    "nasrepo.workflows.cells": ("from_networkx", "key", "sample", "to_networkx"),
    "nasrepo.workflows.downloading": ("download", "downloads"),
    "nasrepo.importers.summary": ("ImportSummary",),
    "nasrepo.workflows.models": ("Model", "list_models", "load_model", "register_model"),
    "nasrepo.workflows.networks": ("list_recipes", "load_network", "network", "recipe_text"),
    "nasrepo.repository": ("Repository",),
    "nasrepo.predictors.base": ("Predictor", "Training"),
    "nasrepo.repo_core.writing.conflicts": ("ConflictError",),
    "nasrepo.repo_core.datasets.frozen_labels": ("Dataset",),
    "nasrepo.repo_core.errors": ("NasrepoError",),
    "nasrepo.repo_core.queries.lookup": ("Architecture",),
    "nasrepo.search.results": ("SearchResult",),
}


def open(
    location: str | os.PathLike[str] | None = None, *, progress: "Progress | None" = None
) -> "Repository":
    """The repository at a path or `postgresql://` URL; by default `$NASREPO_DB` or `nasrepo.db`.

    The first call that writes creates it. Long work calls `progress(stage, done, total)`.
    """
    from nasrepo.repository import Repository

    return Repository(location, progress)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'nasrepo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
