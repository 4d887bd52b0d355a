"""Values as people read them."""

from nasrepo.repo_core.metrics import COUNT, FRACTION, Metric

_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))


def figure(value: float, metric: Metric) -> str:
    """A value in a readable unit, such as 93.21%, 1.29M or 5.8 ms."""
    if metric.unit == FRACTION:
        return f"{value:.2%}"
    return count(value) if metric.unit == COUNT else f"{_digits(value)}{_unit(metric)}"


def difference(value: float, metric: Metric, sign: str = "+") -> str:
    if metric.unit == FRACTION:
        return f"{100 * value:{sign}.2f} points"
    return ("-" if value < 0 else sign) + figure(abs(value), metric)


def count(value: float) -> str:
    size, prefix = next((each for each in _PREFIXES if abs(value) >= each[0]), (1, ""))
    return f"{value / size:.4g}{prefix}"


def _digits(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def _unit(metric: Metric) -> str:
    return "" if metric.unit == "number" else f" {metric.unit}"
