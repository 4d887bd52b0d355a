"""From a script's JSON answer to a run."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from math import isfinite
from typing import Any

from repo_core.errors import NasrepoError, quote
from repo_core.metrics import FRACTION, Metric, Metrics, normal_name, read_limit
from repo_core.outcomes import Outcome

PERCENT = "percent"


def read_answer(
    outcome: Outcome, objective: str, metrics: Metrics, unit: str | None
) -> tuple[Outcome, str | None]:
    """The outcome with the answer's values, or as a failure; and the unit of its accuracies.

    0.9 may be a diverged run's percent, so the `unit` of a search's first answer holds for all.
    """
    answer = {normal_name(name): each for name, each in outcome.environment["answer"].items()}
    if "value" in answer:
        answer.setdefault(objective, answer.pop("value"))
    figures = {
        metric: each if isinstance(each, list) else [each]
        for name, each in answer.items()
        if (metric := metrics.find(name)) and each not in (None, [])
    }
    plain = [
        number
        for metric, numbers in figures.items()
        for number in numbers
        if metric.unit == FRACTION and type(number) in (int, float)
    ]
    found = unit or (PERCENT if any(number > 1 for number in plain) else FRACTION)
    try:
        curves = {m.name: [_stored(m, each, found) for each in figures[m]] for m in figures}
        if objective not in curves:
            raise NasrepoError(f"it has no {objective}, only {', '.join(answer) or 'braces'}")
        if not isfinite(curves[objective][-1]):
            raise NasrepoError(f"its {objective} is {curves[objective][-1]}")
    except NasrepoError as error:
        return replace(outcome, failure=f"the command's answer is unusable: {error}"), unit
    others: Mapping[str, Any] = {name: each for name, each in answer.items() if name not in curves}
    seed = others.get("seed")
    read = replace(
        outcome,
        values={**outcome.values, **{name: curve[-1] for name, curve in curves.items()}},
        curves={name: curve for name, curve in curves.items() if isinstance(answer[name], list)},
        seed=seed if type(seed) is int and 0 <= seed < 2**63 else outcome.seed,
        environment={**outcome.environment, "answer": others},
    )
    return read, found if plain else unit


def _stored(metric: Metric, figure: Any, accuracy_unit: str) -> float:
    if type(figure) is float and not isfinite(figure):
        return figure
    try:
        value = read_limit(metric, figure)  # text may carry its unit: "93.2%", "4.1ms"
    except NasrepoError:
        raise NasrepoError(f"its {metric.name} is {quote(figure)}") from None
    if metric.unit == FRACTION and accuracy_unit == PERCENT and "%" not in str(figure):
        value = float(Decimal(str(value)) / 100)
    if (metric.is_cost and value < 0) or (metric.unit == FRACTION and not 0 <= value <= 1):
        unit = f" in this search's unit ({accuracy_unit})" * (metric.unit == FRACTION)
        raise NasrepoError(f"its {metric.name} is {figure}, which cannot be{unit}")
    return value
