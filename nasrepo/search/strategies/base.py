"""What a strategy is given, and what it must do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from nasrepo.predictors import parse
from nasrepo.predictors.base import MIN_LABELS, Predictor, Training
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.identity import Architectures, candidates_of
from nasrepo.repo_core.metrics import Metric
from nasrepo.repo_core.progress import Progress, silent
from nasrepo.search.pool import Measure, Pool

LARGEST_STAGE = 5_000


class Proposal(NamedTuple):
    """An architecture that a strategy wants to have evaluated. A plain spelling does as well.

    Attributes:
        key: Its key.
        spelling: How it is to be built.
        score: What the strategy's model predicted, to be stored with the search's step.
    """

    key: str
    spelling: str
    score: float | None = None


@dataclass(frozen=True)
class Objective:
    """A metric that a search optimises.

    Attributes:
        metric: The metric.
        measure: For a metric that needs no training, such as `params` or a stored latency: a
            function from spellings to their values, with NaN where one is unknown.
    """

    metric: Metric
    measure: Measure | None = None

    @property
    def sign(self) -> int:
        """1 if higher is better, otherwise -1."""
        return 1 if self.metric.higher_is_better else -1


@dataclass(frozen=True)
class Situation:
    """The state of a search, as its strategy sees it.

    Attributes:
        pool: The architectures that may be proposed.
        objectives: The metrics that are optimised.
        known: The spellings that have results, the latest last.
        labels: Their results, with a row for each spelling and a column for each objective. They
            are signed so that higher is better. Columns after the first may have NaN.
        pending: The spellings that are being evaluated now.
        taken: The keys that must not be proposed.
        remaining: What is left of the budget, or None if there is none.
        model: The name of the model that the user asked for, if any.
        fitted: A predictor of the first objective, if the user gave a model file.
        borrowed: Predictors that were fitted to the datasets given as `also`.
        progress: Long work may call it as `progress(stage, done, total)`.
        largest_stage: The most proposals that one stage may hold. All of them are stored before
            the first is evaluated, so a huge budget takes several stages.
    """

    pool: Pool
    objectives: Sequence[Objective]
    known: list[str]
    labels: Array
    pending: list[str]
    taken: set[str]
    remaining: int | None
    model: str | None = None
    fitted: Predictor | None = None
    borrowed: tuple[Predictor, ...] = ()
    progress: Progress = silent
    largest_stage: int = LARGEST_STAGE

    def fit(self, model: str, labels: Array, rng: np.random.Generator, is_cost: bool) -> Predictor:
        """Fit a predictor to the known spellings.

        Args:
            model: A model's name, with any settings.
            labels: A value for each of `known`, where higher is better. NaN leaves one out.
            rng: The source of the fit's seed.
            is_cost: Whether the labels measure a cost, such as latency.

        Returns:
            The fitted predictor. Give it the `candidates` of what the pool returns.

        Raises:
            NasrepoError: There are fewer than two different labels.
        """
        rows, space = np.flatnonzero(np.isfinite(labels)), self.pool.space
        candidates = candidates_of(space, [self.known[at] for at in rows])
        seed, borrowed = int(rng.integers(2**31)), () if is_cost else self.borrowed
        training = Training(space, candidates, labels[rows], seed, is_cost, borrowed)
        return parse(model)[1].fit(training, self.progress)


class Strategy(Protocol):
    """The base class of strategies, which decide what a search evaluates next.

    Attributes:
        default_model: The model that it fits if the user names none.

    Example:
        >>> class Smallest(nasrepo.Strategy):
        ...     def propose(self, situation, rng):
        ...         drawn = situation.pool.draw(50, situation.taken, rng)
        ...         yield drawn.spellings[drawn.candidates.n_vertices.argmin()]
        >>> len(repo.search("small", oracle="dataset:mine", budget=3, strategy=Smallest()).steps)
        3
    """

    default_model: str | None = None

    def propose(self, situation: Situation, rng: np.random.Generator) -> Iterator[Proposal]:
        """Propose architectures, the most wanted first.

        The search takes as many as it needs, and adds random ones if the strategy ends first.

        Args:
            situation: The state of the search.
            rng: The only source of randomness that it may use.

        Yields:
            Proposals or spellings. Each should be the best choice if those before it are pending.
        """

    def stage(self, situation: Situation) -> int | None:
        """Say how many proposals to take at once, before their results are needed.

        Args:
            situation: The state of the search.

        Returns:
            The number; or by default None, for a strategy that learns from every result.
        """
        return None


def bounded_stage(situation: Situation, wanted: int | None) -> int | None:
    """`wanted`, cut down to the most that one stage may hold."""
    return wanted and min(wanted, situation.largest_stage)


def can_fit(labels: Array) -> bool:
    """Whether the labels are enough to fit a model to: at least two different ones."""
    labels = labels[np.isfinite(labels)]
    return len(labels) >= MIN_LABELS and bool(np.ptp(labels) > 0)


def ranked(cells: Architectures, scores: Array) -> Iterator[Proposal]:
    for at in np.argsort(-scores, kind="stable").tolist():
        yield Proposal(cells.keys[at], cells.spellings[at], float(scores[at]))
