"""Models that rank architectures: arrays in, scores out. Internal: programs import `nasrepo`."""

from importlib import import_module

from predictors.base import Predictor
from repo_core.errors import unknown

# By path, so that using one model does not load the libraries of the others.
MODELS = {
    "giaug-boost": "predictors.giaug_boost:GiaugBoost",
    "giaug-forest": "predictors.giaug_forest:GiaugForest",
}


def predictor_class(name: str) -> type[Predictor]:
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    module, _, attribute = MODELS[name].partition(":")
    return getattr(import_module(module), attribute)
