"""The audit: checks for stored results that are probably wrong."""

from collections.abc import Iterator, Sequence

import polars as pl

from nasrepo.repo_core.metrics import COUNT
from nasrepo.repo_core.progress import Progress
from nasrepo.repo_core.queries.survey import Series
from nasrepo.reports.audit import agreement, copies, costs, repeats, runs, shuffles, units
from nasrepo.reports.audit.findings import FAULT, LEVELS, ROW, Finding

CHECKS = (
    "unit",
    "copied",
    "shuffled",
    "disagreement",
    "cost",
    "repeated",
    "agreement",
    "outlier",
    "twins",
    "diverged",
    "overlap",
)
_NAMES = ("level", "check", "space", "protocol", "lab", "metric", "other_protocol", "other_lab")
_FINDING = {
    **dict.fromkeys(_NAMES, pl.String),
    **dict.fromkeys(("count", "out_of"), pl.Int64),
    **dict.fromkeys(("offset", "spearman"), pl.Float64),
    "message": pl.String,
}


def examine(everything: Sequence[Series], progress: Progress) -> list[Finding]:
    found: list[Finding] = []
    for done, series in enumerate(everything):
        progress("Auditing", done, len(everything) + 1)
        found += _alone(series)
    progress("Auditing", len(everything), len(everything) + 1)
    for pair in agreement.pairs(everything):
        faults = {(each.check, each.series) for each in found if each.level == FAULT}
        if not faults & {("unit", pair.series), ("unit", pair.other)}:
            found += units.check_pair(pair)
        found += (
            each for each in shuffles.check_pair(pair) if ("shuffled", each.series) not in faults
        )
        # Counts that agree are no news, and the cost check finds those that do not.
        is_count = pair.series.metric.unit == COUNT and pair.series.protocol != pair.other.protocol
        if pair.series.lab != pair.other.lab and not is_count:
            found += agreement.check(pair)
    found += copies.check(everything)
    repeated = {_source(each) for each in found if each.check == "repeated"}
    found += (each for each in repeats.check(everything) if _source(each) not in repeated)
    # What a second series has confirmed need not be suspected as well.
    confirmed = {each.series for each in found if (each.level, each.check) == (FAULT, "shuffled")}
    return [
        each
        for each in found
        if each.level == FAULT or each.check != "shuffled" or each.series not in confirmed
    ]


def _alone(series: Series) -> Iterator[Finding]:
    slips = list(units.check(series))
    yield from slips
    yield from costs.check(series)
    yield from shuffles.check(series)
    if not slips:  # which would all be reported again, as diverged or outlying
        yield from runs.check(series)


def gravest_first(findings: Sequence[Finding]) -> list[Finding]:
    def order(finding: Finding) -> tuple[object, ...]:
        names = (name or "" for name in _names(finding)[2:])
        return LEVELS.index(finding.level), CHECKS.index(finding.check), *names, finding.message

    return sorted(findings, key=order)


def summary(findings: Sequence[Finding]) -> pl.DataFrame:
    """A row for each finding."""
    rows = [
        (*_names(each), each.count, each.out_of, each.offset, each.spearman, each.message)
        for each in findings
    ]
    return pl.DataFrame(rows, _FINDING, orient="row")


def evidence(findings: Sequence[Finding]) -> pl.DataFrame:
    """A row for each value behind each finding."""
    names = summary(findings).select(_NAMES).with_row_index("finding")
    parts = [each.rows.with_columns(finding=number) for number, each in enumerate(findings)]
    rows = pl.concat(
        [pl.DataFrame(schema={**ROW, "finding": pl.Int32}), *parts], how="vertical_relaxed"
    )
    return names.join(rows.cast({"finding": pl.UInt32}), on="finding", maintain_order="right").drop(
        "finding"
    )


def _source(finding: Finding) -> tuple[str, str, str] | None:
    series = finding.series
    return (finding.space, series.protocol, series.lab) if series else None


def _names(finding: Finding) -> tuple[str | None, ...]:
    series, other = finding.series, finding.other
    return (
        finding.level,
        finding.check,
        finding.space,
        *((series.protocol, series.lab, series.metric.name) if series else [None] * 3),
        *((other.protocol, other.lab) if other else [None] * 2),
    )
