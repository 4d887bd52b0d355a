"""Stated parameter counts against those computed from the spellings."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nasrepo.repo_core.graph_batches import Array
from nasrepo.repo_core.queries.survey import Series
from nasrepo.reports.audit.agreement import spearman
from nasrepo.reports.audit.findings import NOTE, WARNING, Finding, about
from nasrepo.reports.audit.units import SLIP, is_off
from nasrepo.reports.number_text import count

_CLOSE = 0.005
_ENOUGH = 10
_SAME_ORDER = 0.9


def check(series: Series) -> Iterator[Finding]:
    """Find wrong parameter counts, after working out which size of network the protocol builds."""
    if series.metric.name != "params":
        return
    rows = series.runs.with_columns(expected=series.stored.parameters(series.runs))
    rows = rows.filter(pl.col("expected") > 0, ~is_off(SLIP))
    if rows.is_empty():
        return
    stated, computed = rows["value"].to_numpy(), rows["expected"].to_numpy()
    slack = np.maximum(1.001 * rows["tolerance"].to_numpy(), _CLOSE * stated)
    rule, expected = max(
        _rules(stated, computed), key=lambda rule: np.sum(abs(stated - rule[1]) <= slack)
    )
    wrong = abs(stated - expected) > slack
    if wrong.mean() <= 0.5:
        if wrong.any():
            text = (
                f"{wrong.sum():,} of {len(rows):,} values differ from {rule}, which the rest fit."
            )
            off = rows.with_columns(expected=expected).filter(wrong)
            yield about(series, WARNING, "cost", text, off, len(rows))
        if "times" not in rule:
            return

    alike = spearman(rows["value"], rows["expected"])
    off = rows.filter(abs(stated - computed) > slack)
    text = (
        f"{len(off):,} of {len(rows):,} values differ from the computed count of the standard "
        f"network; they are about {np.median(stated / computed):.3g} times that"
    )
    if alike is not None and alike > _SAME_ORDER:
        text += f", in the same order (Spearman {alike:.3f}). That fits a network of another size."
        yield about(series, NOTE, "cost", text, off, len(rows))
    else:
        text += "." if alike is None else f", and in another order (Spearman {alike:.3f})."
        yield about(series, WARNING, "cost", text, off, len(rows))


def _rules(stated: Array, computed: Array) -> Iterator[tuple[str, Array]]:
    """Ways to predict the counts: the standard network, another classifier, depth or width."""
    yield "the computed count", computed
    if len(stated) < _ENOUGH:
        return
    head = np.median(stated - computed)
    yield f"the computed count {'+' if head > 0 else '-'} {count(abs(head))}", computed + head
    order, half = np.argsort(computed, kind="stable"), len(computed) // 2
    low, high = order[:half], order[-half:]
    rise, run = stated[high] - stated[low], computed[high] - computed[low]
    if run.any():
        slope = np.median(rise[run > 0] / run[run > 0])
        line = slope * computed + np.median(stated - slope * computed)
        if abs(slope - 1) > 4 * _CLOSE:
            yield f"{slope:.3g} times the computed count, plus a constant", line
