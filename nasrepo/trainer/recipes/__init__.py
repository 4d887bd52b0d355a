"""Recipes: how large a network is, and how it is trained.

A recipe is a list of layers. Each may be limited to some spaces and tasks, and overrides those
before it. A file's top level is a layer, and so is each `[[case]]`; `base` puts others first.
"""

import json
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from nasrepo.repo_core.errors import NasrepoError, NotFoundError, quote, unknown
from nasrepo.repo_core.protocols import task_name
from nasrepo.repo_core.spaces import Spaces

FOLDER = "folder"
"""In a layer's `task`, it stands for every image folder."""
MAX_BYTES = 1 << 16
_CONDITIONS = ("space", "task")
_MANY = 10**9

Layer = dict[str, Any]


def _between(default: Any, least: float, most: float) -> Any:
    return field(default=default, metadata={"range": (least, most)})


def _one_of(*choices: str) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class Recipe:
    """The settings for one space and task. Stored recipes rely on these defaults."""

    name: str
    definition: str
    """The layers that bear on the task, as TOML. One protocol serves all spaces, so all are in."""
    network: Mapping[str, Any]

    epochs: int = _between(10, 1, 10_000)
    batch_size: int = _between(128, 2, 65_536)
    shards: int = _between(1, 1, 1024)
    optimizer: str = _one_of("sgd", "adam", "rmsprop")
    learning_rate: float = _between(0.1, 0, 1e30)
    final_learning_rate: float = _between(0.0, 0, 1e30)
    schedule: str = _one_of("cosine", "linear", "exponential")
    schedule_by: str = _one_of("step", "epoch")
    epoch_factor: float = _between(1.0, 0, 1)
    warmup_epochs: int = _between(0, 0, 10_000)
    tail_epochs: int = _between(0, 0, 10_000)
    momentum: float = _between(0.9, 0.001, 0.999)
    nesterov: bool = False
    weight_decay: float = _between(0.0, 0, 1e3)
    decay_norms: bool = True
    clip: float = _between(0.0, 0, 1e30)
    label_smoothing: float = _between(0.0, 0, 1)
    auxiliary_weight: float = _between(0.4, 0, 1e3)

    validation: float = _between(0.1, 0, 0.9)
    max_trained: int = _between(0, 0, _MANY)
    max_scored: int = _between(0, 0, _MANY)
    calibration_batches: int = _between(200, 1, 1000)

    image_size: int = _between(224, 4, 2048)
    resized_crop: bool = False
    crop_padding: int = _between(0, 0, 64)
    flip: bool = False
    cutout: int = _between(0, 0, 2048)
    colour_jitter: float = _between(0.0, 0, 1)
    hue_jitter: float = _between(0.0, 0, 0.5)
    points: int = _between(1024, 2, 2048)
    point_scale: float = _between(1.0, 1, 100)
    point_shift: float = _between(0.0, 0, 100)


_SETTINGS = {each.name: each for each in fields(Recipe)[3:]}


def built_in() -> dict[str, str]:
    """The text of each recipe that comes with nasrepo."""
    found = sorted(files(__name__).iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): file.read_text(encoding="utf-8")
        for file in found
        if file.name.endswith(".toml")
    }


def read_recipe(recipe: str | os.PathLike[str], space: str, tasks: Sequence[str]) -> Recipe:
    """A built-in recipe, or a file's. The name of that ends in a hash of its settings."""
    if isinstance(recipe, str) and not recipe.lower().endswith(".toml"):
        return _resolve(recipe, _built_in_layers(recipe), space, tasks)
    try:
        with Path(recipe).expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise NasrepoError(f"{recipe} is over the {MAX_BYTES:,} bytes that a recipe may have.")
        text = content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
    except OSError as error:
        raise NasrepoError(f"{recipe} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise NasrepoError(f"{recipe} is not UTF-8 text.") from None
    layers = _layers(text, str(recipe))
    digest = sha256(_resolve(str(recipe), layers, space, tasks).definition.encode()).hexdigest()
    return _resolve(f"{Path(recipe).stem[:100]}-{digest[:8]}", layers, space, tasks)


def restore_recipe(name: str, definition: str, space: str) -> Recipe:
    return _resolve(name, _layers(definition, f"The recipe {name}"), space, ())


def settings_text(recipe: Recipe) -> str:
    """A recipe file with every setting spelled out."""
    return _lines({name: getattr(recipe, name) for name in _SETTINGS} | _dotted(recipe.network))


def _built_in_layers(name: str) -> list[Layer]:
    texts = built_in()
    if name not in texts:
        raise NotFoundError(f"{unknown('recipe', name, texts)} A file's name must end in .toml.")
    return _layers(texts[name], name)


def _layers(text: str, source: str) -> list[Layer]:
    try:
        top = tomllib.loads(text)
        top.pop("description", None)
        bases, cases = _names(top.pop("base", []), "base"), top.pop("case", [])
        if not isinstance(cases, list) or not all(isinstance(case, dict) for case in cases):
            raise NasrepoError("Write each case as a table under [[case]].")
        first, *later = map(_checked, [top, *cases])
        limits = {name: first[name] for name in _CONDITIONS if name in first}
        inherited = [layer for base in bases for layer in _built_in_layers(base)]
        return [*inherited, *([first] if first else []), *(limits | case for case in later)]
    except (ValueError, RecursionError, NasrepoError) as error:
        raise NasrepoError(
            f"{source}: {str(error).rstrip('.')}{'' if '?' in str(error) else '.'}"
        ) from None


def _checked(table: Mapping[str, Any]) -> Layer:
    layer: Layer = {}
    for name, value in table.items():
        if name == "task":
            layer[name] = sorted(map(task_name, _names(value, name)))
        elif name == "space":
            named = ((each, Spaces().find(each)) for each in _names(value, name))
            layer[name] = sorted(space.name if space else each for each, space in named)
        elif name == "network" and isinstance(value, dict):
            layer |= _dotted(value)
        elif name in _SETTINGS:
            layer[name] = checked_setting(name, value)
        else:
            raise unknown("recipe setting", name, _SETTINGS)
    return layer


def checked_setting(name: str, value: Any) -> Any:
    kind: Any = type(_SETTINGS[name].default)
    rules = _SETTINGS[name].metadata
    if "choices" in rules:
        sound, wanted = value in rules["choices"], f"one of {', '.join(rules['choices'])}"
    elif kind is bool:
        sound, wanted = isinstance(value, bool), "true or false"
    else:
        least, most = rules["range"]
        sound = type(value) in (int, kind) and least <= value <= most
        wanted = f"a {'whole ' if kind is int else ''}number from {least:,} to {most:,}"
    if not sound:
        raise NasrepoError(f"The setting {name} is {quote(value)}, but must be {wanted}.")
    return kind(value)


def _dotted(network: Mapping[str, Any]) -> Layer:
    for name, value in network.items():
        items = value if isinstance(value, list) else [value]
        plain = all(isinstance(item, str | int) or _is_finite(item) for item in items)
        if not (plain and name.isidentifier() and name.isascii()):
            raise NasrepoError(
                f"The network's {quote(name)} must be a plain name for a number, a text, "
                "true, false, or a list of those."
            )
    return {f"network.{name}": value for name, value in network.items()}


def _is_finite(value: Any) -> bool:
    return isinstance(value, float) and abs(value) < float("inf")


def _names(value: Any, what: str) -> list[str]:
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in names):
        raise NasrepoError(f"The {what} must be a name or a list of names.")
    return names


def _resolve(name: str, layers: list[Layer], space: str, tasks: Sequence[str]) -> Recipe:
    layers = [
        {key: value for key, value in layer.items() if key != "task"}
        for layer in layers
        if "task" not in layer or set(tasks) & set(layer["task"])
    ]
    fitting = [layer for layer in layers if space in layer.get("space", [space])]
    if not fitting:
        spaces = ", ".join(sorted({each for layer in layers for each in layer["space"]}))
        raise NasrepoError(
            f"The recipe {name} has no settings for {space} on this task"
            f"{f', only for {spaces}' if spaces else ''}. `quick` and `proxy` fit every space."
        )
    merged = {key: value for layer in fitting for key, value in layer.items()}
    recipe = Recipe(
        name,
        "\n".join(f"[[case]]\n{_lines(dict(sorted(layer.items())))}" for layer in layers),
        {key.partition(".")[2]: value for key, value in merged.items() if "." in key},
        **{key: value for key, value in merged.items() if key in _SETTINGS},
    )
    if recipe.batch_size < 2 * recipe.shards:
        raise NasrepoError(f"The recipe {name} leaves under 2 examples of a batch to each shard.")
    return recipe


def _lines(settings: Mapping[str, Any]) -> str:
    return "".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items()
    )
