"""Which unit a number is in, where its source does not say. Tables, logs and oracles all ask here.

A number is given a unit only if no other reading stays possible.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf, sqrt

import numpy as np

from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.metrics import COUNT, FRACTION, Metric, unit_scale
from nasrepo.repo_core.protocols import Protocol, ceiling, chance
from nasrepo.repo_core.queries.earlier_units import EarlierUnits
from nasrepo.repo_core.spaces import Space

PERCENT = "percent"

# As multiples of the chance level: the least that one run scores, the least that a finished one is
# likely to, and where a diverged one ends.
_FAR_BELOW_CHANCE, _BELOW_CHANCE, _AT_CHANCE = 0.2, 0.75, (0.95, 1.25)
_MIN_ERROR, _CLEAR_OF_ONE = 0.001, 2
# No network of a built-in space is smaller. A lab's own may be a tenth of that.
_MIN_COUNTS = {"params": 1_000, "flops": 100_000}
# Nor is any larger. A lab's own may be a thousand times that.
_MAX_COUNTS = {"params": 1e10, "flops": 1e13}
_MIN_FRACTIONAL_COUNT, _MIN_MEAN_COUNT = 1e5, 1e3
_MIN_MILLISECONDS = 0.1


class UnitError(NasrepoError):
    """Two readings of a number stay possible, so its unit must be stated."""


@dataclass
class _Sample:
    """The positive figures under one protocol."""

    count: int = 0
    total: float = 0.0
    least: float = inf
    largest: float = 0.0


@dataclass
class Accuracies:
    """The figures that a source wrote for one accuracy, or its error rate, without a unit."""

    metric: str
    is_error: bool = False
    is_curve: bool = False
    _samples: dict[Protocol, _Sample] = field(default_factory=dict)
    _least_over_one: float = inf
    _small: int = 0

    def add(self, protocol: Protocol, written: Array) -> None:
        if len(written := written[written > 0]):  # zero is zero in either unit
            sample = self._samples.setdefault(protocol, _Sample())
            sample.count += len(written)
            sample.total += written.sum()
            sample.least = min(sample.least, written.min())
            sample.largest = max(sample.largest, written.max())
            self._least_over_one = written[written > 1].min(initial=self._least_over_one)
            self._small += int((written < 1).sum())

    @property
    def largest(self) -> float:
        return max((each.largest for each in self._samples.values()), default=0.0)

    @property
    def evident_unit(self) -> str | None:
        """The unit that the figures themselves leave no doubt of, if any."""
        if self.largest > 1:
            return PERCENT
        could = all(self._could_be_percent(*each) for each in self._samples.items())
        return None if could else FRACTION

    @property
    def is_diverged_as_percent(self) -> bool:
        """Whether the figures, as percent, are those of runs that learnt nothing."""
        return bool(self._samples) and all(
            _BELOW_CHANCE <= each.largest / 100 / (chance(key.task) or inf) <= _AT_CHANCE[1]
            for key, each in self._samples.items()
        )

    def unit(
        self, earlier: EarlierUnits, beside: Sequence["Accuracies"] = (), habit: str | None = None
    ) -> str:
        """`percent` or `fraction`.

        Args:
            earlier: The units of the lab's earlier results.
            beside: The source's other accuracies.
            habit: The unit that this very script is known to write.

        Raises:
            UnitError: There is evidence for both.
        """
        if self.evident_unit or not self._samples:
            return self.evident_unit or habit or FRACTION
        too_good, at_chance = self._is_too_good(), self._is_at_chance()
        others = [each for each in beside if each is not self and self._is_like(each)]
        if not too_good and any(each._spans(100 * self.largest) for each in others):
            return FRACTION  # only so does it resemble the percentages beside it
        if habit == PERCENT:
            return PERCENT
        hints = {unit for each in self._samples for unit in earlier.of(each.name, self.metric)}
        hints |= {unit for unit in (habit, *(each.evident_unit for each in others)) if unit}
        if hints == {PERCENT} and (too_good or at_chance):
            return PERCENT
        if PERCENT in hints:
            raise self._doubt("the lab's other accuracies under this protocol are in percent")
        if too_good:
            raise self._doubt("as a fraction it would beat every known network")
        if at_chance and not hints:
            raise self._doubt("as percent it is what a diverged run scores")
        if self.is_error and not hints:
            raise self._doubt("an error rate under 1% is possible on this task")
        return FRACTION

    def strays(self, tasks: Sequence[str], written: Array) -> Array:
        """Which values of at most 1, in a column of percentages, may really be fractions."""
        level = np.array([chance(task) or np.nan for task in tasks])
        best = np.array([ceiling(task) for task in tasks])
        # Percentages that reach down to 1 may well go on below it.
        among_others = self._spans(100 * written) & (self._least_over_one > _CLEAR_OF_ONE)
        as_percent = written / 100
        if self.is_error:
            return (not self.is_curve) & (among_others | (as_percent < self._least_error(best)))
        mostly_small = 2 * self._small > sum(each.count for each in self._samples.values())
        floor = _BELOW_CHANCE if mostly_small else _FAR_BELOW_CHANCE
        impossible = ~(as_percent >= floor * level)  # also where the chance level is unknown
        if self.is_curve:  # it starts at chance, and may go anywhere
            return impossible
        in_percent = {key.task for key, each in self._samples.items() if each.largest > 1}
        is_alone = np.array([task not in in_percent for task in tasks], bool)
        unlikely = among_others | is_alone
        return impossible | (unlikely & ((written <= best) | (not self._is_held_out)))

    @property
    def _is_held_out(self) -> bool:
        """Whether it is measured on held-out data. Only such accuracies have a ceiling."""
        return self.metric.endswith("accuracy") and "train" not in self.metric

    def _is_like(self, other: "Accuracies") -> bool:
        both = self.metric.endswith("accuracy") and other.metric.endswith("accuracy")
        return (both or self.metric == other.metric) and self.is_error == other.is_error

    def _spans(self, percent: float | Array) -> Array:
        """Whether a figure would lie among, or close to, those that are over 1."""
        return np.logical_and(percent >= 0.9 * self._least_over_one, percent <= 1.1 * self.largest)

    def _least_error(self, best: float | Array) -> Array:
        return np.maximum(1 - best, _MIN_ERROR) * self._is_held_out

    def _could_be_percent(self, protocol: Protocol, sample: _Sample) -> bool:
        if self.is_error:
            least = 100 * self._least_error(ceiling(protocol.task))
            return bool(sample.largest >= least and sample.least >= least / 2)
        count, mean = sample.count, sample.total / sample.count
        if self.is_curve:
            count, mean = 1, sample.largest
        # One run may fall well short of guessing, but the mean of many does not.
        floor = 1 - (1 - _FAR_BELOW_CHANCE) / sqrt(count)
        return mean / 100 >= floor * (chance(protocol.task) or 0)

    def _is_too_good(self) -> bool:
        return (
            self._is_held_out
            and not self.is_error
            and any(each.largest > ceiling(key.task) for key, each in self._samples.items())
        )

    def _is_at_chance(self) -> bool:
        def is_diverged(task: str, sample: _Sample) -> bool:
            low, high = (100 * (chance(task) or inf) * share for share in _AT_CHANCE)
            return low <= sample.least and sample.largest <= high

        return (
            self._is_held_out
            and not self.is_error
            and all(is_diverged(key.task, each) for key, each in self._samples.items())
        )

    def _doubt(self, evidence: str) -> UnitError:
        return UnitError(
            f"may be {self.largest:g}% or {100 * self.largest:g}%: no value is over 1, but "
            f"{evidence}; {accuracy_advice(self.metric)}"
        )


def accuracy_advice(metric: str) -> str:
    return f"settle it with --unit {metric}={PERCENT} or --unit {metric}={FRACTION}"


def accuracy_unit_named(metric: Metric, unit: str) -> str:
    """`percent` or `fraction`, for any way of writing one of them."""
    return FRACTION if unit_scale(metric, unit) == 1 else PERCENT


def impossible_costs(
    metric: Metric, values: Array, space: Space, *, is_stated: bool, largest: float
) -> tuple[Array, str]:
    """Which of a cost's values, in the stored unit, cannot be in it; and what to say of them.

    Args:
        metric: Any metric; only counts and latencies can be told wrong.
        values: Some of the source's values.
        space: That of the measured networks.
        is_stated: Whether the source or the user named the unit, which is then believed further.
        largest: The largest of all the source's values.
    """
    if metric.unit == COUNT:
        least = 0 if is_stated else _MIN_COUNTS.get(metric.name, 0)
        least //= 1 if space.definition is None else 10
        whole_below = _MIN_FRACTIONAL_COUNT
        if is_stated:  # a mean of large counts need not be whole
            whole_below = _MIN_MEAN_COUNT if metric.name in _MIN_COUNTS else 0
        wrong = (values < least) | ((values < whole_below) & (np.round(values, 6) % 1 != 0))
        most = _MAX_COUNTS.get(metric.name, inf) * (1 if space.definition is None else 1000)
        return (wrong & (values > 0)) | (values > most), (
            "is not a whole count that a network can have; state its unit, as in "
            f"--unit {metric.name}={'count' if (values > most).any() else 'millions'}"
        )
    is_brief = metric.name.startswith("latency@") and largest < 1 and not is_stated
    return (values > 0) & (values < _MIN_MILLISECONDS) & is_brief, (
        f"is too short for milliseconds; state its unit, as in --unit {metric.name}=s"
    )
