"""The report as one HTML page that loads nothing."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from importlib.resources import files
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.queries.survey import Series
from nasrepo.repo_core.wording import counted
from nasrepo.reports import number_text
from nasrepo.reports.audit.findings import Finding
from nasrepo.reports.boards import LEADERS, Board
from nasrepo.reports.charts import Chart

OPENING = '<!doctype html>\n<html lang="en" data-generator="nasrepo">'
MAX_BOARDS, MAX_CHARTS, MAX_FINDINGS = 24, 12, 200


@dataclass(frozen=True)
class Contents:
    title: str
    scope: str
    """The selection in words, if there is one."""
    series: Sequence[Series]
    boards: Sequence[Board]
    agreement: Sequence[Chart]
    predictors: Sequence[Chart]
    searches: Sequence[Chart]
    findings: Sequence[Finding]
    datasets: Sequence[tuple[Dataset, int]]
    """Each with the number of its labels that rest on retracted results."""
    sources: pl.DataFrame
    """lab, licence and citation."""


def render(contents: Contents) -> str:
    templates = Environment(
        loader=PackageLoader("nasrepo.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "commas": "{:,}".format,
        "counted": counted,
        "figure": number_text.figure,
        "difference": number_text.difference,
    }
    style, script = (
        (files("nasrepo.reports") / "templates" / name).read_text("utf-8")
        for name in ("report.css", "report.js")
    )
    return OPENING + templates.get_template("report.html").render(
        **vars(contents),
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        date=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        totals=_totals(contents),
        coverage=list(_coverage(contents.series)),
        limits={
            "leaders": LEADERS,
            "boards": MAX_BOARDS,
            "charts": MAX_CHARTS,
            "findings": MAX_FINDINGS,
        },
    )


def _distinct(series: Sequence[Series], column: str) -> int:
    return pl.concat(each.values[column] for each in series).n_unique() if series else 0


def _totals(contents: Contents) -> dict[str, int]:
    series = contents.series
    return {
        "architecture": _distinct(series, "architecture_id"),
        "spelling": _distinct(series, "spelling_id"),
        "run": _distinct(series, "run_id"),
        "protocol": len({each.protocol for each in series}),
        "lab": len({each.lab for each in series}),
        "audit fault": sum(each.level == "fault" for each in contents.findings),
    }


def _coverage(series: Sequence[Series]) -> Iterator[dict[str, Any]]:
    groups = defaultdict(list)
    for each in series:
        groups[each.space.name, each.lab, each.protocol].append(each)
    for (space, lab, protocol), own in sorted(groups.items()):
        covered, whole = _distinct(own, "architecture_id"), own[0].space.n_architectures
        yield {
            "space": space,
            "lab": lab,
            "protocol": protocol,
            "architectures": covered,
            "share": covered / whole if whole else None,
            "runs": _distinct(own, "run_id"),
            "metrics": sorted(each.metric.name for each in own),
        }
