"""Models that rank architectures: arrays in, scores out. Internal: programs import `nasrepo`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from predictors.base import Predictor
from repo_core.errors import NasrepoError, quote, unknown

ENTRY_POINTS = "nasrepo.predictors"
# By path, so that using one model does not load the libraries of the others.
MODELS = {
    "auto": "auto:Auto",
    "pinat": "neural.pinat:Pinat",
    "tnasp": "neural.pinat:Tnasp",
    "npnas": "neural.baselines:Npnas",
    "peephole": "neural.baselines:Peephole",
    "alphax": "neural.baselines:AlphaX",
    "renas": "neural.baselines:Renas",
    "e2epp": "forests:E2epp",
    "giaug-boost": "giaug_boost:GiaugBoost",
    "giaug-forest": "forests:GiaugForest",
    "giaug-bagging": "forests:Bagging",
    "giaug-tree": "forests:DecisionTree",
    "giaug-extra-tree": "regressors:ExtraTree",
    "giaug-gbrt": "regressors:Gbrt",
    "giaug-knn": "regressors:Neighbours",
    "giaug-linear": "regressors:Linear",
    "giaug-mlp": "regressors:Perceptron",
    "giaug-svr": "regressors:SupportVectors",
}
_OURS = {name: EntryPoint(name, f"predictors.{at}", ENTRY_POINTS) for name, at in MODELS.items()}


def available() -> dict[str, EntryPoint]:
    """Ours, then those that installed packages add."""
    added = {point.name: point for point in entry_points(group=ENTRY_POINTS)}
    return _OURS | {name: point for name, point in added.items() if name not in _OURS}


def build(name: str, settings: Mapping[str, Any]) -> Predictor:
    """An unfitted predictor, with its settings checked against its defaults."""
    known = _OURS if name in _OURS else available()
    if name not in known:
        raise unknown("model", name, known)
    try:
        kind = known[name].load()
    except ModuleNotFoundError as error:
        hint = "`./run torch` in nasrepo's clone, or pip install torch" * (error.name == "torch")
        raise NasrepoError(
            f"The model {name} needs {error.name}. Install it with {hint or 'pip'}."
        ) from None
    defaults = {field.name: field.default for field in fields(kind)}
    for setting, value in settings.items():
        if setting not in defaults:
            raise unknown(f"{name} setting", setting, defaults)
        _check(f"{name}'s setting {setting}", value, defaults[setting])
    return kind(**settings)


def parse(description: str) -> tuple[str, Predictor]:
    """The name and the predictor of `NAME` or `NAME:SETTING=VALUE,...`."""
    name, _, text = description.partition(":")
    settings = {}
    for pair in filter(str.strip, text.split(",")):
        setting, _, value = (part.strip() for part in pair.partition("="))
        settings[setting.replace("-", "_")] = _value(value)
    return name.strip(), build(name.strip(), settings)


def _value(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _check(what: str, value: Any, default: Any) -> None:
    if isinstance(default, bool):
        sound, wanted = isinstance(value, bool), "true or false"
    elif isinstance(default, int):
        least = min(default, 1)
        sound, wanted = type(value) is int and value >= least, f"a whole number from {least}"
    elif isinstance(default, float):
        sound, wanted = type(value) in (int, float) and 0 <= value < 1e9, "a number from 0"
    else:
        return
    if not sound:
        raise NasrepoError(f"{what} is {quote(value)}, but must be {wanted}.")
