"""What a strategy is given, and what it must do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from nasrepo.predictors import parse
from nasrepo.predictors.base import MIN_LABELS, Predictor, Training
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.identity import Architectures, canonical_graphs
from nasrepo.repo_core.metrics import Metric
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.search.pool import Measure, Pool

LARGEST_STAGE = 5_000


class Proposal(NamedTuple):
    key: str
    spelling: str
    score: float | None = None


@dataclass(frozen=True)
class Objective:
    metric: Metric
    measure: Measure | None = None
    """Its figures where they cost no query: computed, or measured apart from the training."""

    @property
    def sign(self) -> int:
        return 1 if self.metric.higher_is_better else -1


@dataclass(frozen=True)
class Situation:
    """All that a strategy may know."""

    pool: Pool
    objectives: Sequence[Objective]
    known: list[str]
    """The spellings that have labels, the latest last."""
    labels: Array
    """[spelling, objective], signed so that higher is better. Only the first has no gaps."""
    pending: list[str]
    taken: set[str]
    """The keys that must not be proposed."""
    remaining: int | None
    """What is left of the budget, if there is one."""
    model: str | None = None
    fitted: Predictor | None = None
    """A model of the first objective that the user fitted beforehand."""
    borrowed: tuple[Predictor, ...] = ()
    progress: Progress = silent
    largest_stage: int = LARGEST_STAGE
    """All of a stage is drawn and stored before its first query, so a huge budget takes several."""

    def fit(self, model: str, labels: Array, rng: np.random.Generator, is_cost: bool) -> Predictor:
        """A model of the known spellings' `labels`, of those that are not NaN."""
        rows, space = np.flatnonzero(np.isfinite(labels)), self.pool.space
        graphs = canonical_graphs(space, [self.known[at] for at in rows])
        seed, borrowed = int(rng.integers(2**31)), () if is_cost else self.borrowed
        training = Training(space, graphs, labels[rows], seed, is_cost, borrowed)
        return parse(model)[1].fit(training, self.progress)


class Strategy(Protocol):
    default_model: str | None = None

    def propose(self, situation: Situation, rng: np.random.Generator) -> Iterator[Proposal]:
        """Untaken architectures, each the best choice given that those before it are pending.

        The caller stops when it has enough, and fills up at random if the strategy ends first.
        """

    def stage(self, situation: Situation) -> int | None:
        """How many to propose before it wants their labels; None if it learns from each."""
        return None


def bounded_stage(situation: Situation, wanted: int | None) -> int | None:
    """As many of `wanted` as one stage may hold."""
    return wanted and min(wanted, situation.largest_stage)


def teaches(labels: Array) -> bool:
    """Whether a model can be fitted to them."""
    labels = labels[np.isfinite(labels)]
    return len(labels) >= MIN_LABELS and bool(np.ptp(labels) > 0)


def ranked(cells: Architectures, scores: Array) -> Iterator[Proposal]:
    for at in np.argsort(-scores, kind="stable").tolist():
        yield Proposal(cells.keys[at], cells.spellings[at], float(scores[at]))
