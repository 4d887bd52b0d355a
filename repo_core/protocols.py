"""Tasks, and the protocols under which results may be compared."""

import re
from dataclasses import dataclass
from typing import Self

from repo_core.errors import NasrepoError, quote

MAX_NAME_LENGTH = 200
_UNSTATED = "-"
_CLASSES = {
    "cifar10": 10,
    "cifar100": 100,
    "imagenet16": 120,
    "imagenet16-120": 120,
    "imagenet": 1000,
    "fashion-mnist": 10,
    "digits": 10,
    "cora": 7,
    "modelnet10": 10,
    "modelnet40": 40,
}


def checked_name(kind: str, name: str) -> str:
    """A lab's, task's, recipe's or dataset's name, without surrounding space."""
    name = name.strip()
    if not name or len(name) > MAX_NAME_LENGTH or re.search(r"[\x00-\x1f\ud800-\udfff]", name):
        raise NasrepoError(
            f"{quote(name)} cannot name a {kind}: use 1 to {MAX_NAME_LENGTH} characters "
            "on one line."
        )
    return name


def task_name(name: str) -> str:
    """`CIFAR-10` is `cifar10`. Names of other than the well-known tasks stay as written."""

    def letters(text: str) -> str:
        return re.sub(r"[\s_-]", "", text.lower())

    name = checked_name("task", name)
    return next((known for known in _CLASSES if letters(known) == letters(name)), name)


def chance(task: str) -> float | None:
    """The accuracy of guessing, on a well-known task."""
    return 1 / _CLASSES[task] if task in _CLASSES else None


@dataclass(frozen=True)
class Protocol:
    task: str
    epochs: int | None
    recipe: str | None
    owner: str | None
    """The lab, where epochs or recipe are unstated: such a protocol equals no other lab's."""
    definition: str | None = None
    """The recipe's TOML, where nasrepo itself trains by it."""

    @classmethod
    def of(
        cls,
        lab: str,
        task: str,
        epochs: int | None,
        recipe: str | None,
        definition: str | None = None,
    ) -> Self:
        recipe = None if recipe in (None, _UNSTATED) else checked_name("recipe", str(recipe))
        owner = lab if epochs is None or recipe is None else None
        return cls(task_name(task), epochs, recipe, owner, definition)

    @property
    def name(self) -> str:
        """`TASK/EPOCHS/RECIPE`, with `-` for what is unstated and then `@LAB`."""
        parts = (self.task, self.epochs, self.recipe)
        name = "/".join(_UNSTATED if part is None else escaped(str(part)) for part in parts)
        return name if self.owner is None else f"{name}@{escaped(self.owner)}"


def escaped(part: str) -> str:
    """Hide the separators of compound names, so that two of them never read alike."""
    return re.sub("[%/@#]", lambda match: f"%{ord(match[0]):02X}", part)
