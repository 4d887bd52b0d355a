"""Architectures as torch modules, and the recipes that train them."""

import os
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from nasrepo.repo_core.arguments import Arch, arch_text
from nasrepo.repo_core.spaces.resolving import SpaceLike, resolve_space
from nasrepo.trainer import recipes
from nasrepo.trainer.opening import require_torch, usual_task

if TYPE_CHECKING:
    from torch import nn


def network(
    arch: Arch,
    space: SpaceLike | None = None,
    *,
    task: str | None = None,
    recipe: str | os.PathLike[str] | None = None,
    classes: int | None = None,
    **settings: Any,
) -> "nn.Module":
    """Build an architecture's untrained network. By default it has the published size.

    Args:
        arch: A spelling, or a DARTS `Genotype`.
        space: A space's name. By default the notation tells.
        task: The task whose inputs and classes it is built for; by default the space's usual one.
        recipe: Build it at the size that this recipe, a name or a TOML file, trains.
        classes: The number of classes, if it is not the task's.
        **settings: Sizes that depend on the space, such as `channels`. They are those of a
            recipe's `[network]` table, and override it.

    Returns:
        The torch module.

    Raises:
        SpellingError: `arch` is not a valid architecture of the space.
        NotFoundError: There is no such task, recipe or setting.
        MissingPackageError: torch is not installed.

    Example:
        >>> import torch
        >>> nasrepo.network(CELL, task="cifar100")(torch.zeros(2, 3, 32, 32)).shape
        torch.Size([2, 100])
    """
    require_torch()
    from nasrepo.trainer import tasks
    from nasrepo.trainer.networks import Design

    text = arch_text(arch)
    found = resolve_space(space, text)
    task = tasks.known_name(task or usual_task(found))
    chosen = recipes.Recipe("", "", {})
    if recipe is not None:
        chosen = recipes.read_recipe(recipe, found.name, tasks.tags(task))
    shape = tasks.shape_of(task, chosen, classes)
    design = Design(found, shape, {**chosen.network, **settings})
    return design.build(found.parse([text]).spellings[0])


def load_network(path: str | os.PathLike[str]) -> "nn.Module":
    """Load a network whose weights `Repository.train` kept.

    Args:
        path: A `.safetensors` file in the folder that was given as `weights`.

    Returns:
        The trained torch module, in evaluation mode. One for images takes
        `(pixels - network.input_mean) / network.input_deviation`.

    Raises:
        NasrepoError: The file is not such a file, or is damaged.
        MissingPackageError: torch is not installed.

    Example:
        >>> from pathlib import Path
        >>> _ = repo.train(CELL, lab="a", task="digits", recipe="quick", epochs=1, weights="kept")
        >>> nasrepo.load_network(next(Path("kept").glob("*.safetensors"))).training
        False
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
    """List the built-in training recipes.

    Returns:
        recipe and description.

    Example:
        >>> "quick" in nasrepo.list_recipes()["recipe"]
        True
    """
    rows = [(name, tomllib.loads(text)["description"]) for name, text in recipes.built_in().items()]
    return pl.DataFrame(rows, ["recipe", "description"], orient="row")


def recipe_text(recipe: str | os.PathLike[str], space: SpaceLike, task: str) -> str:
    """Write out all that a recipe sets, as a start for a recipe of your own.

    Args:
        recipe: A built-in recipe's name, or a TOML file.
        space: The space whose settings apply.
        task: The task whose settings apply.

    Returns:
        The text of a TOML file.

    Raises:
        NotFoundError: There is no such recipe, space or task.
        MissingPackageError: torch is not installed.

    Example:
        >>> "epochs = 200" in nasrepo.recipe_text("nasbench201", "nasbench201", "cifar10")
        True
    """
    require_torch()
    from nasrepo.trainer import tasks

    named = tasks.tags(tasks.known_name(task))
    return recipes.settings_text(recipes.read_recipe(recipe, resolve_space(space).name, named))
