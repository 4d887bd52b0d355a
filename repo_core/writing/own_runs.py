"""Evaluations of our own in the form of an import, so that they are stored like any other run."""

import json
from collections.abc import Sequence
from hashlib import sha256
from math import isfinite

import polars as pl

from nasrepo.repo_core.graphs.identity import identify
from nasrepo.repo_core.metrics import Metrics
from nasrepo.repo_core.outcomes import Outcome
from nasrepo.repo_core.protocols import Protocol, checked_name
from nasrepo.repo_core.spaces import Space
from nasrepo.repo_core.writing.records import Provenance, Records, cell_rows


def as_import(
    space: Space,
    lab: str,
    protocol: Protocol,
    outcomes: Sequence[Outcome],
    source: str,
    metrics: Metrics,
    replaces: Sequence[str] = (),
) -> tuple[Provenance, Records]:
    names = sorted({name for each in outcomes for name in (*each.values, *each.curves)})
    records = Records([protocol], [metrics.get(name) for name in names])
    line = pl.int_range(pl.len())
    cells = cell_rows(space, identify(space, [each.spelling for each in outcomes]))
    records.cells.append(cells.with_columns(line=line))
    runs = pl.DataFrame(
        [(each.uuid, each.seed, each.failure, json.dumps(each.environment)) for each in outcomes],
        {"replicate": pl.String, "seed": pl.Int64, "failure": pl.String, "environment": pl.String},
        orient="row",
    )
    records.runs.append(runs.with_columns(run=line, line=line, protocol=0, is_mean=False))

    values = [
        (run, run, names.index(name), float(value), 0.0, 1)
        for run, each in enumerate(outcomes)
        for name, value in each.values.items()
        if isfinite(value)
    ]
    columns = ["run", "line", "metric", "value", "tolerance", "n_runs"]
    records.values.append(pl.DataFrame(values, columns, orient="row"))
    records.coverage.update((0, metric) for _run, _line, metric, *_ in values)
    for run, each in enumerate(outcomes):
        _add_curves(records, run, each, names)
        records.written_in.update({names.index(m): unit for m, unit in each.written_in.items()})
    content = sha256(" ".join(each.uuid for each in outcomes).encode()).hexdigest()
    mapping = {"protocol": protocol.name} | ({"replaces": sorted(replaces)} if replaces else {})
    return Provenance(source, content, checked_name("lab", lab), space, mapping), records


def _add_curves(records: Records, run: int, outcome: Outcome, names: list[str]) -> None:
    points = [
        (names.index(name), epoch, float(value))
        for name, curve in outcome.curves.items()
        for epoch, value in enumerate(curve, 1)
        if isfinite(value)
    ]
    if points:
        shape = pl.DataFrame(points, ["metric", "epoch", "value"], orient="row")
        packed = json.dumps(shape["value"].to_list())
        records.curves.append(pl.DataFrame({"run": [run], "shape": [run], "points": [packed]}))
        shape = shape.drop("value").with_row_index("position")
        records.shapes.append(shape.with_columns(line=run, shape=run))
