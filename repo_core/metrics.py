"""Metrics and their units."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal

from nasrepo.repo_core.errors import NasrepoError, quote, unknown

FRACTION, COUNT = "fraction", "count"
_LONGEST_DAYS = 10_000


@dataclass(frozen=True)
class Metric:
    """Something that is measured of a network.

    Attributes:
        name: Such as `valid_accuracy` or `latency@pixel3`.
        unit: The unit in which its values are stored.
        higher_is_better: Whether higher values are preferred.
        is_cost: Whether it belongs to a spelling, as size does. A cost is never pooled over twins.
    """

    name: str
    unit: str
    higher_is_better: bool
    is_cost: bool = False


BUILT_IN = (
    Metric("valid_accuracy", FRACTION, True),
    Metric("test_accuracy", FRACTION, True),
    Metric("train_accuracy", FRACTION, True),
    Metric("best_valid_accuracy", FRACTION, True),
    Metric("best_test_accuracy", FRACTION, True),
    # Micro-averaged, for tasks with several labels a sample.
    Metric("valid_f1", FRACTION, True),
    Metric("test_f1", FRACTION, True),
    Metric("train_f1", FRACTION, True),
    # On images that include, or may include, both the validation and the test set.
    Metric("heldout_accuracy", FRACTION, True),
    Metric("heldout_loss", "number", False),
    Metric("valid_loss", "number", False),
    Metric("test_loss", "number", False),
    Metric("train_loss", "number", False),
    Metric("params", COUNT, False, is_cost=True),
    Metric("flops", COUNT, False, is_cost=True),
    Metric("train_time", "s", False, is_cost=True),
    Metric("iteration_time", "s", False, is_cost=True),
)
_ANY_DEVICE = "device"
"""A lab's family is stored as the metric `NAME@device`, which is `NAME@DEVICE` in normal form."""
PER_DEVICE = {
    "latency": Metric("latency", "ms", False, is_cost=True),
    "energy": Metric("energy", "mJ", False, is_cost=True),
}

# For each stored unit: the units that people write, and how many stored units make one of them.
_SCALES = {
    FRACTION: {"fraction": "1", "percent % pct": "1e-2"},
    COUNT: {"count": "1", "thousands k": "1e3", "millions m": "1e6", "billions g": "1e9"},
    "s": {
        "s seconds sec": "1",
        "ms": "1e-3",
        "min minutes": "60",
        "h hours": "3600",
        "d days": "86400",
    },
    "ms": {"ms": "1", "s seconds sec": "1e3", "us µs": "1e-3"},
    "mJ": {"mJ": "1", "J joules": "1e3", "uJ µJ": "1e-3"},
}


def unit_scale(metric: Metric, unit: str) -> Decimal | None:
    """How many stored units make one `unit`; None if the metric is not measured in it."""
    for names, scale in _SCALES.get(metric.unit, {metric.unit: "1"}).items():
        if unit.lower() in (names.lower(), *names.lower().split()):
            return Decimal(scale)
    return None


def require_unit(metric: Metric, unit: str) -> Decimal:
    """Like `unit_scale`, with an error that lists the metric's units."""
    scale = unit_scale(metric, unit)
    if scale is None:
        units = ", ".join(names.split()[0] for names in _SCALES.get(metric.unit, [metric.unit]))
        raise NasrepoError(f"{quote(unit)} is not a unit of {metric.name} ({units}).")
    return scale


def read_limit(metric: Metric, limit: str | float) -> float:
    """A number in the stored unit, from one that may carry its own: `0.5M`, `5ms`, `93%`."""
    match = re.fullmatch(
        r"(-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*(\D*)", str(limit).strip()
    )
    if match is None:
        raise NasrepoError(f"The limit {quote(limit)} on {metric.name} is not a number.")
    number, unit = match.groups()
    return float(Decimal(number) * (require_unit(metric, unit) if unit else 1))


def read_duration(duration: str | float | None) -> float | None:
    """Seconds, from a number of them or from text such as `90min` or `12h`."""
    if duration is None:
        return None
    seconds = read_limit(Metric("time", "s", higher_is_better=False), duration)
    if seconds <= 0:
        raise NasrepoError(f"The time {quote(duration)} must be more than zero.")
    if seconds > _LONGEST_DAYS * 86_400:
        raise NasrepoError(f"The time is {quote(duration)}; the most is {_LONGEST_DAYS:,} days.")
    return seconds


class Metrics:
    """The built-in metrics and those that a repository adds."""

    def __init__(self, stored: Iterable[Metric] = ()) -> None:
        self.by_name = {metric.name: metric for metric in (*BUILT_IN, *stored)}
        own = {family_defined_by(name): metric for name, metric in self.by_name.items()}
        self.families = PER_DEVICE | {
            family: metric for family, metric in own.items() if family and family not in PER_DEVICE
        }
        """What has a metric for every device, such as `latency`."""

    def find(self, name: str) -> Metric | None:
        family, _, device = name.partition("@")
        # A lab may have defined a device's metric before its family, and its values rest on that.
        if name in self.by_name and not (device and family in PER_DEVICE):
            return self.by_name[name]
        if device and family in self.families:
            return replace(self.families[family], name=name)
        return None

    def listed(self) -> list[Metric]:
        """Every metric, and then every family under the name `NAME@DEVICE`."""
        named = [metric for name, metric in self.by_name.items() if not family_defined_by(name)]
        families = (replace(each, name=f"{name}@DEVICE") for name, each in self.families.items())
        return [*named, *families]

    def get(self, name: str) -> Metric:
        name = normal_name(name)
        metric = self.find(name)
        if metric is None and name in self.families:
            raise NasrepoError(f"The metric {name} needs its device, as in {name}@pixel3.")
        if metric is None:
            raise unknown("metric", name, [each.name for each in self.listed()])
        return metric


def family_defined_by(name: str) -> str | None:
    """`throughput` for the stored name `throughput@device`; None for an ordinary metric."""
    family, _, device = name.partition("@")
    return family if device == _ANY_DEVICE else None


def normal_name(name: str) -> str:
    """Names of columns and metrics ignore case; spaces and hyphens equal underscores."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())
