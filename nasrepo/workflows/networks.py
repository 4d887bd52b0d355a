"""Architectures as torch modules, and the recipes that train them."""

import os
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from nasrepo.repo_core.spaces.resolving import SpaceLike, resolve_space
from nasrepo.trainer import recipes
from nasrepo.trainer.opening import require_torch, usual_task

if TYPE_CHECKING:
    from torch import nn


def network(
    arch: str,
    space: SpaceLike | None = None,
    *,
    task: str | None = None,
    recipe: str | os.PathLike[str] | None = None,
    classes: int | None = None,
    **settings: Any,
) -> "nn.Module":
    """A spelling's untrained network: the published one, or at a recipe's size or `settings`."""
    require_torch()
    from nasrepo.trainer import tasks
    from nasrepo.trainer.networks import Design

    found = resolve_space(space, arch)
    task = tasks.known_name(task or usual_task(found))
    chosen = recipes.Recipe("", "", {})
    if recipe is not None:
        chosen = recipes.read_recipe(recipe, found.name, tasks.tags(task))
    shape = tasks.shape_of(task, chosen, classes)
    design = Design(found, shape, {**chosen.network, **settings})
    return design.build(found.parse([arch]).spellings[0])


def load_network(path: str | os.PathLike[str]) -> "nn.Module":
    """The trained network in a file that `train` kept, ready to predict.

    One for images takes `(pixels - network.input_mean) / network.input_deviation`.
    """
    require_torch()
    import torch

    from nasrepo.trainer.from_scratch import WEIGHTS
    from nasrepo.trainer.setups import restored

    _, trained, about = restored(Path(path).expanduser(), WEIGHTS)
    for name, levels in zip(
        ("input_mean", "input_deviation"), about.get("levels") or (), strict=False
    ):
        trained.register_buffer(name, torch.tensor(levels).view(-1, 1, 1), persistent=False)
    return trained


def list_recipes() -> pl.DataFrame:
    """Each built-in recipe's name, and what it is."""
    rows = [(name, tomllib.loads(text)["description"]) for name, text in recipes.built_in().items()]
    return pl.DataFrame(rows, ["recipe", "description"], orient="row")


def recipe_text(recipe: str | os.PathLike[str], space: SpaceLike, task: str) -> str:
    """All that a recipe sets for one space and task, as a file to start one's own from."""
    require_torch()
    from nasrepo.trainer import tasks

    named = tasks.tags(tasks.known_name(task))
    return recipes.settings_text(recipes.read_recipe(recipe, resolve_space(space).name, named))
