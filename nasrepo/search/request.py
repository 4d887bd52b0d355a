"""What a user asks of a search, before it is checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nasrepo.repo_core.arguments import Names, PathLike, listed
from nasrepo.repo_core.metrics import normal_name
from nasrepo.repo_core.protocols import checked_name
from nasrepo.repo_core.queries.selection import Selection

if TYPE_CHECKING:
    from nasrepo.search.strategy_registry import OwnStrategy

DEFAULT_METRIC = "valid_accuracy"


@dataclass(frozen=True)
class Request:
    """The keywords that all kinds of search share."""

    selection: Selection
    objective: Names
    limits: Mapping[str, str | float] | None
    strategy: "str | OwnStrategy"
    model: str | None
    model_file: PathLike | None
    also: Sequence[str]
    seed: int

    @property
    def labs(self) -> list[str]:
        return [checked_name("lab", name) for name in listed(self.selection.lab)]

    @property
    def named_metrics(self) -> list[str]:
        names = (*listed(self.selection.metric), *listed(self.objective))
        return [normal_name(name) for name in names]

    @property
    def objectives(self) -> list[str]:
        return self.named_metrics or [DEFAULT_METRIC]
