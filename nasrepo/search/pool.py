"""What a search may propose."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nasrepo.repo_core.errors import SpellingError
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.graphs.identity import Architectures, identify
from nasrepo.repo_core.spaces import Space

Measure = Callable[[Sequence[str]], Array]
"""A metric's figure for each spelling; NaN where there is none."""

MAX_SCORED_WHOLE = 8192
_FRUITLESS_ROUNDS, _LARGEST_ROUND, _CLOSEST = 20, 2048, 16


@dataclass(frozen=True)
class Limit:
    metric: str
    measure: Measure
    bound: float


def excess(limits: Sequence[Limit], spellings: Sequence[str]) -> Array:
    """How far each spelling is from meeting the limits: 0 if it does, infinite if unmeasured."""
    total = np.zeros(len(spellings))
    for limit in limits:
        total += np.maximum(limit.measure(spellings) - limit.bound, 0) / (abs(limit.bound) or 1)
    return np.where(np.isnan(total), np.inf, total)


class Pool:
    """The architectures that a search may propose: a dataset's, or all that meet its limits.

    A strategy finds it as `situation.pool`.

    Attributes:
        space: The space.
        table: The key and spelling of each, or None if they are too many to list.
        limits: The search's limits on costs.
    """

    def __init__(
        self, space: Space, table: pl.DataFrame | None, limits: Sequence[Limit] = ()
    ) -> None:
        """`table` has each `key` once, with the `spelling` that is to stand for it."""
        self.space, self.table, self.limits = space, table, limits

    @cached_property
    def whole(self) -> Architectures | None:
        """All of its architectures if there are at most 8,192, otherwise None."""
        if self.table is None or len(self.table) > MAX_SCORED_WHOLE:
            return None
        return identify(self.space, self.table["spelling"].to_list())

    def admit(self, spellings: Sequence[str], taken: Container[str] = ()) -> Architectures:
        """Keep the spellings that may be proposed.

        Args:
            spellings: Any texts. Those that are invalid or over a limit are left out.
            taken: Keys to leave out too.

        Returns:
            The different architectures among them, in their order.
        """
        cells = valid(self.space, spellings)
        if self.table is None:
            sizes = self.space.parameters(cells.spellings)
            allowed = np.flatnonzero(excess(self.limits, cells.spellings) == 0)
            leanest = {cells.keys[at]: at for at in allowed[np.argsort(-sizes[allowed])].tolist()}
            return cells[sorted(at for key, at in leanest.items() if key not in taken)]
        first = dict(zip(reversed(cells.keys), range(len(cells) - 1, -1, -1), strict=True))
        cells = cells[
            sorted(at for key, at in first.items() if key in self._spelling and key not in taken)
        ]
        return Architectures([self._spelling[key] for key in cells.keys], cells.graphs, cells.keys)

    def around(
        self, parents: Sequence[str], each: int, taken: Container[str], rng: np.random.Generator
    ) -> Architectures:
        """Draw architectures that are a small edit away from given ones.

        Args:
            parents: The spellings to start from.
            each: How many edits to try on each.
            taken: Keys to leave out.
            rng: The source of randomness.

        Returns:
            The different results that may be proposed.
        """
        edited = [child for one in parents for child in self.space.neighbours(one, each, rng)]
        return self.admit(edited, taken)

    def draw(self, count: int, taken: Container[str], rng: np.random.Generator) -> Architectures:
        """Draw different random architectures.

        Args:
            count: How many.
            taken: Keys to leave out.
            rng: The source of randomness.

        Returns:
            The architectures. There are fewer than `count` only if no more can be found.
        """
        found: dict[str, str] = {}
        for key, spelling in self.shuffled(taken, rng, count):
            found[key] = spelling
            if len(found) == count:
                break
        return identify(self.space, list(found.values()))

    def shuffled(
        self, taken: Container[str], rng: np.random.Generator, size: int = 64
    ) -> Iterator[tuple[str, str]]:
        """Go through the pool in random order.

        Args:
            taken: Keys to leave out.
            rng: The source of randomness.
            size: About how many will be wanted.

        Yields:
            The key and spelling of each architecture, once.
        """
        if self.table is None:
            yield from self._sampled(taken, rng, size)
            return
        for rows in _shuffled_rows(len(self.table), size, rng):
            yield from (row for row in self.table[rows].iter_rows() if row[0] not in taken)

    @cached_property
    def _spelling(self) -> dict[str, str]:
        assert self.table is not None
        return dict(self.table.iter_rows())

    def _sampled(
        self, taken: Container[str], rng: np.random.Generator, size: int
    ) -> Iterator[tuple[str, str]]:
        """Sample the space. If few samples meet the limits, also edit the closest misses."""
        seen: set[str] = set()
        drawn: set[str] = set()  # a small space repeats its spellings, and reading them is slow
        closest: list[str] = []
        least, fruitless = np.inf, 0
        size = min(max(size, _LARGEST_ROUND // 4 if self.limits else 64), _LARGEST_ROUND)
        for batch in self.space.shuffled(rng, size):
            batch += [near for one in closest for near in self.space.neighbours(one, 32, rng)]
            cells = self.admit([each for each in batch if each not in drawn], taken)
            drawn.update(batch)
            new = [
                row for row in zip(cells.keys, cells.spellings, strict=True) if row[0] not in seen
            ]
            seen.update(cells.keys)
            yield from new
            fruitless = 0 if new else fruitless + size
            if self.limits and (closest or len(new) < size // 50):
                tried = valid(self.space, batch + closest).spellings
                misses = excess(self.limits, tried)
                closest = [tried[at] for at in np.argsort(misses, kind="stable")[:_CLOSEST]]
                if misses.min() < least:
                    least, fruitless = misses.min(), 0
            if fruitless > _FRUITLESS_ROUNDS * (size if self.limits else _LARGEST_ROUND):
                return


def valid(space: Space, spellings: Sequence[str]) -> Architectures:
    """Identify the different spellings that are valid in the space, and drop the others."""
    spellings = list(dict.fromkeys(spellings))
    while True:
        try:
            return identify(space, spellings)
        except SpellingError as error:
            spellings = [each for at, each in enumerate(spellings) if at not in error.problems]


def _shuffled_rows(count: int, size: int, rng: np.random.Generator) -> Iterator[Array]:
    """A permutation in parts. The first is usually enough, and is cheap however long the table."""
    first = rng.choice(count, min(2 * size, count), replace=False)
    yield first
    rest = rng.permutation(np.setdiff1d(np.arange(count), first, assume_unique=True))
    yield from np.array_split(rest, len(rest) // _LARGEST_ROUND + 1)
