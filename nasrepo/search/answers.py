"""Reading the answer of a user's script or function as a run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from math import isfinite
from typing import Any

import numpy as np

from nasrepo.importers.error_rates import accuracy_of, mirrored_accuracy
from nasrepo.importers.protocol_fields import (
    EPOCHS_FIELDS,
    TASK_FIELDS,
    are_other_epochs,
    is_other_task,
)
from nasrepo.importers.statuses import STATUS_FIELDS, Status, read_status
from nasrepo.importers.units import (
    PERCENT,
    Accuracies,
    UnitError,
    accuracy_advice,
    accuracy_unit_named,
    impossible_costs,
)
from nasrepo.repo_core.errors import MAX_INTEGER, NasrepoError, quote
from nasrepo.repo_core.metrics import (
    FRACTION,
    Metric,
    Metrics,
    normal_name,
    read_limit,
    require_unit,
)
from nasrepo.repo_core.outcomes import AS_WRITTEN, Outcome
from nasrepo.repo_core.protocols import Protocol
from nasrepo.repo_core.queries.earlier_units import EarlierUnits
from nasrepo.repo_core.spaces import Space

PRUNED = "the training was stopped early"

_BARE = re.compile(r"[-+]?(\d{1,20}(\.\d*)?(e[-+]?\d\d?)?|nan|inf(inity)?)", re.IGNORECASE)


def is_answer_field(metrics: Metrics, name: str) -> bool:
    """Whether an object with this field is an answer, and not a line of a log."""
    name = normal_name(name)
    return (
        name in ("value", *STATUS_FIELDS)
        or metrics.find(name) is not None
        or accuracy_of(name) is not None
    )


@dataclass
class _Entry:
    """One field of an answer that names a metric. It holds a number or a curve."""

    name: str
    metric: Metric
    items: list[Any]
    is_curve: bool
    is_error: bool
    unit: str | None

    @property
    def plain(self) -> list[float]:
        """The numbers that carry no unit of their own."""
        return [each for each in self.items if type(each) in (int, float) and isfinite(each)]


@dataclass(frozen=True)
class Read:
    outcome: Outcome
    unit: str | None = None
    """The unit of its accuracies, if the script wrote any as bare numbers."""


@dataclass(frozen=True)
class AnswerReader:
    space: Space
    protocol: Protocol
    objective: str
    metrics: Metrics
    units: Mapping[str, str] = field(default_factory=dict)
    """By metric, as the user stated them."""
    earlier_unit: str | None = None
    """The unit of the script's earlier accuracies."""
    earlier: EarlierUnits = field(default_factory=EarlierUnits)
    is_rereading: bool = False
    """The answer was stored before `units` were stated. If its unit is evident, that one wins."""
    oracle: str = "command"
    """What messages call the answer's source."""

    def read(self, outcome: Outcome) -> Read:
        """The outcome with the answer's values, or as a failure that keeps the answer.

        Raises:
            UnitError: A value's unit is in doubt. The answer can be read once it is stated.
        """
        answer = {normal_name(name): each for name, each in outcome.environment["answer"].items()}
        if "value" in answer:
            answer.setdefault(self.objective, answer.pop("value"))
        entries = self._entries(answer)
        stopped = self._stopped(answer, entries)
        try:
            if not stopped:
                self._require_objective(answer, entries)
            curves, unit = self._curves(entries)
        except NasrepoError as error:
            if isinstance(error, UnitError) and not stopped:
                raise
            failure = stopped or f"the {self.oracle}'s answer is unusable: {error}"
            return Read(replace(outcome, failure=failure))

        # If a list has not one item an epoch, its items' epochs are unknown, so it is no curve.
        wanted = None if stopped else self.protocol.epochs
        unplaced = {
            n for n, f in entries.items() if f.is_curve and wanted not in (None, len(f.items))
        }
        placed = [f.metric.name for n, f in entries.items() if f.is_curve and n not in unplaced]
        others = {n: each for n, each in answer.items() if n not in entries or n in unplaced}
        kept = {"answer": others, AS_WRITTEN: {name: answer[name] for name in entries}}
        seed = others.get("seed")
        read = replace(
            outcome,
            values={**outcome.values, **{name: curve[-1] for name, curve in curves.items()}},
            curves={name: curves[name] for name in placed},
            seed=seed if type(seed) is int and 0 <= seed <= MAX_INTEGER else outcome.seed,
            failure=stopped,
            environment=kept,
            written_in={
                each.metric.name: accuracy_unit_named(each.metric, each.unit)
                for each in entries.values()
                if each.metric.unit == FRACTION and each.unit and any(each.plain)
            },
        )
        return Read(read, None if stopped else unit)

    def _entries(self, answer: Mapping[str, Any]) -> dict[str, _Entry]:
        entries = {}
        for name, value in answer.items():
            accuracy = mirrored_accuracy(name, self.metrics)
            metric = self.metrics.find(accuracy or name)
            if metric and value not in (None, []) and accuracy not in answer:
                is_curve = isinstance(value, list)
                items = [_number(each) for each in (value if is_curve else [value])]
                unit = self.units.get(metric.name)
                entry = _Entry(name, metric, items, is_curve, bool(accuracy), unit)
                if self.is_rereading and unit and metric.unit == FRACTION:
                    entry.unit = self._accuracies(entry).evident_unit or unit
                entries[name] = entry
        return entries

    def _accuracies(self, entry: _Entry) -> Accuracies:
        accuracies = Accuracies(entry.metric.name, entry.is_error, entry.is_curve)
        accuracies.add(self.protocol, np.array(entry.plain, float))
        return accuracies

    def _require_objective(self, answer: Mapping[str, Any], entries: dict[str, _Entry]) -> None:
        found = [each for each in entries.values() if each.metric.name == self.objective]
        if not found:
            raise NasrepoError(f"it has no {self.objective}, only {', '.join(answer) or 'braces'}")
        if type(value := found[0].items[-1]) is float and not isfinite(value):
            raise NasrepoError(f"its {found[0].name} is {value}")

    def _stopped(self, answer: Mapping[str, Any], entries: dict[str, _Entry]) -> str | None:
        """Why the answer is not of a whole training under the protocol; None if it is."""
        for name in STATUS_FIELDS:
            status = str(answer.get(name))
            if read_status(status) not in (None, Status.FINISHED):
                is_pruned = re.search("prun|stop", status.lower())
                cause = PRUNED if is_pruned else "the training did not finish"
                return f"{cause}: its {name} is {quote(status, 50)}"
        for name in TASK_FIELDS:
            task = answer.get(name)
            is_name = isinstance(task, str) and task.isprintable() and task.strip()
            if is_name and is_other_task(str(task), self.protocol.task):
                return f"the answer is for {quote(task)}, not the task {self.protocol.task}"
        if (wanted := self.protocol.epochs) is None:
            return None
        counts = {name: _number(answer.get(name)) for name in EPOCHS_FIELDS}
        counts = {n: each for n, each in counts.items() if type(each) in (int, float)}
        lengths = [len(each.items) for each in entries.values() if each.is_curve]
        if not counts and lengths and max(lengths) < wanted:
            return (
                f"the answer's curve has {max(lengths):,} epochs, not the protocol's {wanted:,}; "
                f'if it is of a whole training, add "epochs": {wanted} to it'
            )
        for name, count in counts.items():
            if are_other_epochs(name, count, wanted):
                return f"the answer is after {count:g} epochs, not the protocol's {wanted:,}"
        return None

    def _curves(self, entries: dict[str, _Entry]) -> tuple[dict[str, list[float]], str | None]:
        """Each metric's values in its stored unit, and the unit taken for bare accuracies."""
        unit, doubts = self._settle_accuracies(list(entries.values()))
        curves = {}
        for entry in entries.values():
            try:
                curves[entry.metric.name] = self._stored(entry)
            except UnitError as error:
                doubts.append(str(error))
        if doubts:
            raise UnitError("; and ".join(doubts))
        return curves, unit

    def _settle_accuracies(self, entries: list[_Entry]) -> tuple[str | None, list[str]]:
        """Give the bare accuracies their unit. One script writes them all in the same."""
        bare = [f for f in entries if f.metric.unit == FRACTION and f.unit is None and any(f.plain)]
        for entry in bare:
            for number in entry.plain:
                if not 0 <= number <= 100:
                    raise NasrepoError(f"its {entry.name} is {number}, which cannot be")
        stated = self.stated_unit
        beside, doubts = list(map(self._accuracies, bare)), []
        for entry, accuracies in zip(bare, beside, strict=True):
            try:
                entry.unit = accuracies.unit(self.earlier, beside, stated or self.earlier_unit)
            except UnitError as error:
                doubts.append(f"its {entry.name} {error}")
        found = {each.unit: each for each in bare if each.unit}
        if len(found) > 1 or (found and not stated and self.earlier_unit not in (None, *found)):
            said = [f"its {f.name} is {f.plain[-1]} ({unit})" for unit, f in found.items()]
            if len(found) == 1:
                said.append(f"its earlier answers were taken for {self.earlier_unit}")
            names = [each.metric.name for each in found.values()]
            doubts.append(f"{', but '.join(said)}; {', and '.join(map(accuracy_advice, names))}")
        return stated or next(iter(found), None), doubts

    @property
    def stated_unit(self) -> str | None:
        """The one unit that the user gave accuracies, if any. It is evidence for the others."""
        metrics = [(self.metrics.get(name), unit) for name, unit in self.units.items()]
        units = {accuracy_unit_named(*each) for each in metrics if each[0].unit == FRACTION}
        return units.pop() if len(units) == 1 else None

    def _stored(self, entry: _Entry) -> list[float]:
        metric, values, largest = entry.metric, [], max(entry.plain, default=0)
        for item in entry.items:
            if type(item) is float and not isfinite(item):
                values.append(item)
                continue
            try:
                value = Decimal(str(read_limit(metric, item)))  # text may name its unit: "4.1ms"
            except NasrepoError:
                raise NasrepoError(f"its {entry.name} is {quote(item)}") from None
            is_plain = not isinstance(item, str)
            if is_plain and entry.unit:
                value *= require_unit(metric, entry.unit)
            if metric.unit == FRACTION and is_plain and 1 < value <= 100 and entry.unit != PERCENT:
                raise UnitError(f"its {entry.name} is {item}; {accuracy_advice(metric.name)}")
            if (metric.is_cost and value < 0) or (metric.unit == FRACTION and not 0 <= value <= 1):
                raise NasrepoError(f"its {entry.name} is {item}, which cannot be")
            wrong, cause = impossible_costs(
                metric,
                np.array([float(value)]),
                self.space,
                is_stated=bool(entry.unit) or not is_plain,
                largest=largest,
            )
            if wrong.any():
                raise UnitError(f"its {entry.name}, {item}, {cause}")
            values.append(float(1 - value if entry.is_error else value))
        return values


def _number(item: Any) -> Any:
    """A number, also where it was written in quotes. One too large to store becomes text."""
    if type(item) is int and abs(item) > MAX_INTEGER:
        return "an enormous number"
    return float(item) if isinstance(item, str) and _BARE.fullmatch(item) else item
