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

MOST_SCORED_WHOLE = 8192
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
    """The architectures of a table, or else all those of a space that meet the limits."""

    def __init__(
        self, space: Space, table: pl.DataFrame | None, limits: Sequence[Limit] = ()
    ) -> None:
        """`table` has each `key` once, with the `spelling` that is to stand for it."""
        self.space, self.table, self.limits = space, table, limits

    @cached_property
    def whole(self) -> Architectures | None:
        """Everything, if that is little."""
        if self.table is None or len(self.table) > MOST_SCORED_WHOLE:
            return None
        return identify(self.space, self.table["spelling"].to_list())

    def admit(self, spellings: Sequence[str], taken: Container[str] = ()) -> Architectures:
        """The different architectures among these that may be proposed, in their order."""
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
        """What `each` small edits of each parent give."""
        edited = [child for one in parents for child in self.space.neighbours(one, each, rng)]
        return self.admit(edited, taken)

    def draw(self, count: int, taken: Container[str], rng: np.random.Generator) -> Architectures:
        """Random architectures; fewer than `count` only if no more are to be found."""
        found: dict[str, str] = {}
        for key, spelling in self.shuffled(taken, rng, count):
            found[key] = spelling
            if len(found) == count:
                break
        return identify(self.space, list(found.values()))

    def shuffled(
        self, taken: Container[str], rng: np.random.Generator, size: int = 64
    ) -> Iterator[tuple[str, str]]:
        """Keys and spellings in random order, each once. `size` is about how many are wanted."""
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
        """Where chance seldom meets the limits, the closest misses are edited towards them."""
        seen: set[str] = set()
        closest: list[str] = []
        least, fruitless = np.inf, 0
        size = min(max(size, _LARGEST_ROUND // 4 if self.limits else 64), _LARGEST_ROUND)
        for batch in self.space.shuffled(rng, size):
            batch += [near for one in closest for near in self.space.neighbours(one, 32, rng)]
            cells = self.admit(batch, taken)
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
    """The different spellings that keep to the space's limits."""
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
