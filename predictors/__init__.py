"""Models that rank architectures: arrays in, scores out. Internal: programs import `nasrepo`."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import fields
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from nasrepo.predictors.base import Predictor
from nasrepo.repo_core.errors import MAX_INTEGER, MissingPackageError, NasrepoError, quote, unknown

ENTRY_POINTS = "nasrepo.predictors"
# By path, so that using one model does not load the libraries of the others.
MODELS = {
    "auto": "auto.ensemble:Auto",
    "pinat": "neural.pinat:Pinat",
    "tnasp": "neural.pinat:Tnasp",
    "npnas": "neural.baselines:Npnas",
    "peephole": "neural.baselines:Peephole",
    "alphax": "neural.baselines:AlphaX",
    "renas": "neural.baselines:Renas",
    "e2epp": "giaug.forests:E2epp",
    "giaug-boost": "giaug.boosting:GiaugBoost",
    "giaug-forest": "giaug.forests:GiaugForest",
    "giaug-bagging": "giaug.forests:Bagging",
    "giaug-tree": "giaug.forests:DecisionTree",
    "giaug-extra-tree": "giaug.regressors:ExtraTree",
    "giaug-gbrt": "giaug.regressors:Gbrt",
    "giaug-knn": "giaug.regressors:NearestNeighbours",
    "giaug-linear": "giaug.regressors:Linear",
    "giaug-mlp": "giaug.regressors:Perceptron",
    "giaug-svr": "giaug.regressors:SupportVectors",
}
# Time and memory grow with these settings, whatever the dataset's size.
_LARGEST = {"trees": 100_000, "epochs": 100_000, "relabellings": 1_000}
_LARGEST_OTHER = 10**9
_INSTALLING_TORCH = "`./run torch` in nasrepo's clone, or pip install torch"
OwnModel = Predictor | type[Predictor]
Loaders = dict[str, Callable[[], type[Predictor]]]
_OURS: Loaders = {
    name: EntryPoint(name, f"nasrepo.predictors.{at}", ENTRY_POINTS).load
    for name, at in MODELS.items()
}
_REGISTERED: Loaders = {}


def available() -> Loaders:
    """The built-in models, then those that installed packages and this program add."""
    added = {point.name: point.load for point in entry_points(group=ENTRY_POINTS)} | _REGISTERED
    return _OURS | {name: load for name, load in added.items() if name not in _OURS}


def register(name: str, kind: type[Predictor]) -> None:
    if name in _OURS or not re.fullmatch(r"[\w-]+", name):
        raise NasrepoError(f"{quote(name)} is a built-in model's name, or is not one word.")
    if not (isinstance(kind, type) and issubclass(kind, Predictor)):
        raise NasrepoError(f"{name} must be a subclass of nasrepo.Predictor, not {quote(kind)}.")
    _REGISTERED[name] = lambda: kind


def build(name: str, settings: Mapping[str, Any], *, is_saved: bool = False) -> Predictor:
    """An unfitted predictor, with its settings checked against its defaults.

    A plug-in's saved settings are taken as they are, since its user may have passed any values.
    """
    known = _OURS if name in _OURS else available()
    if name not in known:
        raise unknown("model", name, known)
    try:
        kind = known[name]()
    except ModuleNotFoundError as error:
        how = _INSTALLING_TORCH if error.name == "torch" else "pip"
        raise MissingPackageError(
            f"The model {name} needs {error.name}. Install it with {how}."
        ) from None
    defaults = {field.name: field.default for field in fields(kind)}
    for setting, value in settings.items():
        if setting not in defaults:
            raise unknown(f"{name} setting", setting, defaults)
        most = _LARGEST.get(setting, _LARGEST_OTHER) if name in _OURS else MAX_INTEGER
        if name in _OURS or not is_saved:
            _check(f"{name}'s setting {setting}", value, defaults[setting], most)
    return kind(**settings)


def parse(description: str) -> tuple[str, Predictor]:
    """The name and the predictor of `NAME` or `NAME:SETTING=VALUE,...`."""
    name, _, text = description.partition(":")
    settings = {}
    for pair in filter(str.strip, text.split(",")):
        setting, _, value = (part.strip() for part in pair.partition("="))
        settings[setting.replace("-", "_")] = _value(value)
    return name.strip(), build(name.strip(), settings)


def unfitted(model: str | OwnModel) -> tuple[str, Predictor]:
    """The name and a fresh predictor of a description, a user's class, or an instance of one.

    A class that has no name yet is registered under its own, by which its model files load.
    """
    if isinstance(model, str):
        return parse(model)
    kind = model if isinstance(model, type) else type(model)
    if not issubclass(kind, Predictor):
        raise NasrepoError(f"{quote(model)} is not a model's name or a nasrepo.Predictor.")
    path = f"{kind.__module__}:{kind.__qualname__}"
    names = [name for name, load in _REGISTERED.items() if load() is kind]
    names += [each.name for each in entry_points(group=ENTRY_POINTS) if each.value == path]
    if not names:
        register(kind.__name__, kind)
    fresh = deepcopy(model) if isinstance(model, Predictor) else kind()
    return next(iter(names), kind.__name__), fresh


def label(model: str | OwnModel) -> str:
    """A model as tables name it: a description as it is, an object by name and settings."""
    if isinstance(model, str):
        return model
    name, predictor = unfitted(model)
    defaults = {field.name: field.default for field in fields(predictor)}
    changed = [f"{key}={new}" for key, new in predictor.settings.items() if new != defaults[key]]
    return f"{name}:{','.join(changed)}" if changed else name


def _value(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _check(what: str, value: Any, default: Any, most: int) -> None:
    if isinstance(default, bool):
        sound, wanted = isinstance(value, bool), "true or false"
    elif isinstance(default, int):
        least = min(default, 1)
        sound = type(value) is int and least <= value <= most
        wanted = f"a whole number from {least} to {most:,}"
    elif isinstance(default, float):
        sound = type(value) in (int, float) and 0 <= value < _LARGEST_OTHER
        wanted = f"a number from 0 to under {_LARGEST_OTHER:,}"
    else:
        return
    if not sound:
        raise NasrepoError(f"{what} is {quote(value)}, but must be {wanted}.")
