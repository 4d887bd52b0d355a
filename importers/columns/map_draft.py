"""A first version of a table's map file, for the user to finish."""

import json
import re
import shlex
from typing import Any

from nasrepo.importers import error_rates
from nasrepo.importers.columns.layout import Layout, split_unit
from nasrepo.importers.settings import ImportSettings
from nasrepo.repo_core.metrics import Metrics, normal_name, unit_scale
from nasrepo.repo_core.protocols import chance

# The first pattern that a header matches wins.
_METRICS = {
    "param": "params",
    "flop": "flops",
    "latency": "latency@DEVICE",
    "energy": "energy@DEVICE",
    "time": "train_time",
    "val.*loss": "valid_loss",
    "test.*loss": "test_loss",
    "loss": "train_loss",
    "best.*val": "best_valid_accuracy",
    "best.*test": "best_test_accuracy",
    "(^|_)val(id|idation)?(_|$)": "valid_accuracy",
    "train.*acc": "train_accuracy",
    "test|acc|curve": "test_accuracy",
}


def draft_map(layout: Layout, settings: ImportSettings) -> str:
    """TOML that reads the table as it is read now. Guesses at unread columns are comments."""
    lines = [f"space = {_toml(layout.space.name)}"]
    for name, example in (("task", "cifar10"), ("epochs", 200), ("recipe", "standard")):
        value = getattr(settings, name)
        lines.append(
            f"# {name} = {_toml(example)}" if value is None else f"{name} = {_toml(value)}"
        )
    for name in ("sheet", "tuples", "operations", "edges"):
        if getattr(settings, name) is not None:
            lines.append(f"{name} = {_toml(getattr(settings, name))}")
    lines += ["", "[columns]"]
    for header, meaning in layout.describe().items():
        if isinstance(meaning, dict):
            metric = meaning.pop("target")
            if meaning.pop("error", False) and metric.endswith("accuracy"):
                metric = error_rates.error_name(metric)
            meaning = {"metric": metric, **meaning}
        lines.append(f"{_key(header)} = {_toml(meaning)}")
    if layout.unread:
        lines += ["", "# Guessed from the headers. Check each line, and remove its # to use it."]
        lines += [
            f"# {_key(name)} = {_toml(_guess(name, layout.unread))}" for name in layout.unread
        ]
    return "\n".join(lines) + "\n"


def naming_advice(layout: Layout) -> str:
    """How to have one of a table's unread columns read."""
    for header in layout.unread:
        if isinstance(guess := _guess(header, layout.unread), dict):
            pair = f"{header}={guess['metric']}"
            return f"Name one, as in --column {shlex.quote(pair)}"
    return "Name one with --column NAME=METRIC, after `nasrepo metric add` if it is your own"


def _guess(header: str, headers: list[str]) -> str | dict[str, Any]:
    name = normal_name(header)
    found = next((metric for pattern, metric in _METRICS.items() if re.search(pattern, name)), None)
    as_error = error_rates.is_error_rate(header)
    if as_error and re.search(r"std|(^|_)se_|m[as]e|squared|abs", name):
        return "ignore"
    if as_error and not (found or "").endswith("accuracy"):
        found = "train_accuracy" if "train" in name else "test_accuracy"
    if found is None or (found.endswith("accuracy") and error_rates.is_top_k(name)):
        return "ignore"
    guess: dict[str, Any] = {"metric": error_rates.error_name(found) if as_error else found}
    if re.search("curve|history", name):
        guess["curve"] = True
    suffix = split_unit(header)[1]
    if unit_scale(Metrics().get(found), suffix):
        guess["unit"] = suffix
    if task := next(filter(chance, name.split("_")), None):
        guess["task"] = task
    if numbered := re.search(r"(run|seed)_?(\d{1,9})", name):
        guess[numbered[1]] = int(numbered[2])
    elif re.search("mean|avg", name) or any(other.startswith(f"{header}_run") for other in headers):
        guess["mean"] = True
    return guess


def _key(header: str) -> str:
    return header if re.fullmatch(r"[\w-]+", header, re.ASCII) else _toml(header)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {_toml(each)}" for name, each in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
