"""What a worker reports. It travels between processes and machines, so it holds plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

AS_WRITTEN = "as_written"
"""In an environment: a script's figures as it wrote them, to be read again in another unit."""


@dataclass(frozen=True)
class Outcome:
    """The result of one evaluation that nasrepo ran. Storing it a second time adds nothing."""

    spelling: str
    values: Mapping[str, float]
    """By metric, in stored units. A failure has its `train_time` at least, or no view shows it."""
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """By metric: the values after epochs 1, 2, ..."""
    seed: int | None = None
    failure: str | None = None
    environment: Mapping[str, Any] = field(default_factory=dict)
    """Hardware, versions and whatever else tells how it was made."""
    uuid: str = field(default_factory=lambda: str(uuid4()))
    written_in: Mapping[str, str] = field(default_factory=dict)
    """By metric: whether a script wrote this accuracy as `percent` or `fraction`."""
