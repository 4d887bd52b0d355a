"""Tasks, and the protocols under which results may be compared."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from nasrepo.repo_core.errors import NasrepoError, quote

MAX_NAME_LENGTH = 200
_UNSTATED = "-"


class _TaskFacts(NamedTuple):
    classes: int
    ceiling: float
    """A round figure above the accuracies that have been published."""


_TASKS = {
    "cifar10": _TaskFacts(10, 0.996),
    "cifar100": _TaskFacts(100, 0.965),
    "imagenet16": _TaskFacts(120, 0.7),
    "imagenet16-120": _TaskFacts(120, 0.7),
    "imagenet": _TaskFacts(1000, 0.92),
    "fashion-mnist": _TaskFacts(10, 0.98),
    "digits": _TaskFacts(10, 1.0),
    "cora": _TaskFacts(7, 0.92),
    "modelnet10": _TaskFacts(10, 0.99),
    "modelnet40": _TaskFacts(40, 0.97),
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
    return next((known for known in _TASKS if letters(known) == letters(name)), name)


def chance(task: str) -> float | None:
    """The accuracy of guessing, on a well-known task."""
    return 1 / _TASKS[task].classes if task in _TASKS else None


def ceiling(task: str) -> float:
    """An accuracy that no network is known to reach on the task's held-out data."""
    return _TASKS[task].ceiling if task in _TASKS else 1.0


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
    """Escape the separators of compound names, so that different names never look the same."""
    return re.sub("[%/@#]", lambda match: f"%{ord(match[0]):02X}", part)
