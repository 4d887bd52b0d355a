"""Strategies by name: the built-in ones, and those that users pass, register or install."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import entry_points

import numpy as np

from nasrepo.repo_core.arguments import Arch, arch_text, listed
from nasrepo.repo_core.errors import NasrepoError, quote, unknown
from nasrepo.repo_core.progress import note
from nasrepo.search.strategies import STRATEGIES
from nasrepo.search.strategies.base import Proposal, Situation, Strategy

ENTRY_POINTS = "nasrepo.strategies"
Propose = Callable[[Situation, np.random.Generator], Iterable[Arch]]
OwnStrategy = Strategy | type[Strategy] | Propose

_MAX_UNUSABLE = 2_000
_REGISTERED: dict[str, Strategy] = {}


@dataclass(frozen=True)
class _Checked(Strategy):
    """A user's strategy. Its proposals count only if they are valid, untried and within limits."""

    name: str
    own: Strategy | Propose
    default_model: str | None = None

    def propose(self, situation: Situation, rng: np.random.Generator) -> Iterator[Proposal]:
        propose = getattr(self.own, "propose", self.own)
        taken, unusable = set(situation.taken), 0
        offers = propose(situation, rng)  # type: ignore[operator]
        for offer in offers if isinstance(offers, Iterator) else listed(offers):
            cells = situation.pool.admit([arch_text(offer)], taken)
            unusable = 0 if len(cells) else unusable + 1
            if len(cells):
                taken.add(cells.keys[0])
                score = offer.score if isinstance(offer, Proposal) else None
                yield Proposal(cells.keys[0], cells.spellings[0], score)
            elif unusable == _MAX_UNUSABLE:
                break
        if unusable:
            note(
                f"The last {unusable:,} proposals of {self.name} were invalid, tried already or "
                "over a limit, so random ones follow."
            )

    def stage(self, situation: Situation) -> int | None:
        return self.own.stage(situation) if hasattr(self.own, "stage") else None


def register_strategy(name: str, strategy: OwnStrategy) -> None:
    """Let this program use a strategy of its own wherever a strategy is named.

    A strategy yields spellings, the most wanted first. Those that are invalid, tried already or
    over a limit are skipped, and random ones follow when it has no more.

    Args:
        name: One word. Searches store it, so register it again before you resume one.
        strategy: A `Strategy`, or a function that takes a `Situation` and a random generator.

    Raises:
        NasrepoError: The name is a built-in strategy's, or `strategy` is neither of these.

    Example:
        >>> def climb(situation, rng):
        ...     if situation.known:
        ...         best = situation.known[situation.labels[:, 0].argmax()]
        ...         yield from situation.pool.around([best], 20, situation.taken, rng).spellings
        >>> nasrepo.register_strategy("climb", climb)
        >>> len(repo.search("up", oracle="dataset:mine", budget=5, strategy="climb").steps)
        5
    """
    if name in STRATEGIES or not re.fullmatch(r"[\w-]+", name):
        raise NasrepoError(f"{quote(name)} is a built-in strategy's name, or is not one word.")
    _REGISTERED[name] = _checked(name, strategy)


def strategy_name(strategy: str | OwnStrategy) -> str:
    """The name under which a search stores it. A passed one is registered under its own name."""
    if isinstance(strategy, str):
        return strategy
    name = getattr(strategy, "__name__", type(strategy).__name__).strip("<>")
    register_strategy(name, strategy)
    return name


def find_strategy(name: str) -> Strategy:
    if found := STRATEGIES.get(name) or _REGISTERED.get(name):
        return found
    installed = {point.name: point for point in entry_points(group=ENTRY_POINTS)}
    if name not in installed:
        raise unknown("strategy", name, [*STRATEGIES, *_REGISTERED, *installed])
    return _checked(name, installed[name].load())


def _checked(name: str, strategy: OwnStrategy) -> Strategy:
    own = strategy() if isinstance(strategy, type) else strategy
    if not (hasattr(own, "propose") or callable(own)):
        raise NasrepoError(f"{name} must be a nasrepo.Strategy or a function, not {quote(own)}.")
    return _Checked(name, own, getattr(own, "default_model", None))
