"""The settings that define a search: space, objectives, limits and strategy."""

from dataclasses import asdict, dataclass, field
from typing import Any

from nasrepo.repo_core.protocols import Protocol

# These may change when a search resumes: a script's path may be mended, its protocol not.
# The network follows from the protocol.
_FREE = ("oracle", "network", "budget", "expiry", "accuracy_unit", "units")


@dataclass(frozen=True)
class Plan:
    space: str
    objectives: list[str]
    protocols: list[str]
    """Whose results it reads. Its own go to the first."""
    strategy: str
    seed: int
    oracle: str | None = None
    """Of a command only the word `command`, since its arguments may hold a token."""
    dataset: str | None = None
    limits: dict[str, float] = field(default_factory=dict)
    lab: str | None = None
    """Who measures."""
    labs: list[str] = field(default_factory=list)
    """Whose results it learns from, if not everybody's."""
    where: str | None = None
    model: str | None = None
    model_file: str | None = None
    also: list[str] = field(default_factory=list)
    network: dict[str, Any] | None = None
    """The shape and settings by which sizes are counted, if not the space's standard ones."""
    budget: int | None = None
    expiry: float | None = None
    """Seconds, after which what `ask` gave out is offered again."""
    accuracy_unit: str | None = None
    """That of a command's earlier answers, which is evidence for its later ones."""
    units: dict[str, str] = field(default_factory=dict)
    """By metric: the units that the user stated for a command's answers."""

    def differences(self, other: "Plan") -> list[str]:
        """The settings in which it differs from `other` so much that it is another search."""
        theirs = asdict(other)
        return [
            f"{name.replace('_', ' ')} {_shown(value)}"
            for name, value in asdict(self).items()
            if name not in _FREE and value != theirs[name]
        ]


@dataclass(frozen=True)
class Search:
    id: int
    uuid: str
    name: str
    plan: Plan
    protocol: Protocol | None
    """Where its results go; None for a search of a dataset."""


def _shown(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name}={number:g}" for name, number in value.items()]
    text = " and ".join(value) if isinstance(value, list) else value
    return "none" if text in (None, "") else str(text)
