"""Gathering the contents of the report, and writing it."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from nasrepo.predictors import parse
from nasrepo.repo_core import overview
from nasrepo.repo_core.arguments import listed
from nasrepo.repo_core.datasets.frozen_labels import Dataset
from nasrepo.repo_core.errors import NasrepoError
from nasrepo.repo_core.metrics import COUNT, normal_name
from nasrepo.repo_core.progress import Progress, note
from nasrepo.repo_core.queries.selection import Selection
from nasrepo.repo_core.search_plans import Plan
from nasrepo.repo_core.store import Store
from nasrepo.reports import audit, page, panels
from nasrepo.reports.audit.agreement import pairs
from nasrepo.reports.boards import Board, boards
from nasrepo.reports.charts import Chart
from nasrepo.workflows.auditing import overlaps
from nasrepo.workflows.evaluation import Evaluation, summarise
from nasrepo.writers.new_files import new_file

_TRAIN_SIZES, _SPLITS = (25, 50, 100, 200, 400), 3
_MIN_LABELS, _MAX_ROWS_EVALUATED = 40, 2400
_MAX_EVALUATED = 2


def report(
    store: Store,
    out: str | os.PathLike[str],
    selection: Selection,
    cost: str,
    models: Sequence[str],
    title: str | None,
    overwrite: bool,
) -> None:
    path = Path(out).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise NasrepoError(f"A report's name must end in .html, unlike {path}.")
    for model in models:
        parse(model)
    with new_file(path, overwrite or _is_report(path)) as file:
        contents = _contents(store, selection, cost, models)
        store.progress("Drawing", 0, 1)
        file.write(
            page.render(replace(contents, title=title or contents.title)).encode(errors="replace")
        )


def _is_report(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(page.OPENING)) == page.OPENING.encode()
    return False


def _contents(
    store: Store, selection: Selection, cost: str, models: Sequence[str]
) -> page.Contents:
    read = overview.for_report(store, selection, cost)
    series, steps = read.series, read.search_steps
    # A report on some labs or tasks shows nothing that came from the others.
    covered = {name for s in series for name in (s.space.name, s.protocol, s.lab)} | {None}

    def is_covered(*names: str | None) -> bool:
        return selection.is_empty or covered >= set(names)

    by_space = {
        space: [
            d for d in own if is_covered(space, *d.selection["protocols"], *d.selection["labs"])
        ]
        for space, own in read.datasets.items()
    }
    datasets = [each for own in by_space.values() for each in own]
    covered |= {each.name for each in datasets}
    searches = (
        panels.search_progress(own, read.metrics.get(own["metric"][0]))
        for own in (steps.partition_by("search") if len(steps) else [])
        if is_covered(*_origins(own))
    )
    ranked = boards(series, selection.metric and normal_name(selection.metric), read.cost)
    compared = [
        p for p in pairs(series) if p.series.lab != p.other.lab and p.series.metric.unit != COUNT
    ]
    findings = [*audit.examine(series, store.progress), *overlaps(by_space)]
    return page.Contents(
        title=store.location.replace("\\", "/").rpartition("/")[2],
        scope=" · ".join(
            f"{field} {', '.join(listed(names))}"
            for field, names in vars(selection).items()
            if names
        ),
        series=series,
        boards=ranked,
        agreement=[panels.agreement(pair) for pair in sorted(compared, key=lambda p: -len(p.rows))],
        predictors=list(_predictors(datasets, ranked, models, store.progress)),
        searches=list(filter(None, searches)),
        findings=audit.gravest_first(findings),
        datasets=[(each, read.n_retracted[each.name]) for each in datasets],
        sources=read.sources,
    )


def _origins(steps: pl.DataFrame) -> list[str | None]:
    """The names of whatever a search took its values from."""
    plan = Plan(**json.loads(steps["settings"][0]))
    return [plan.space, plan.dataset, plan.lab, *plan.protocols]


def _predictors(
    datasets: Sequence[Dataset], ranked: Sequence[Board], models: Sequence[str], progress: Progress
) -> Iterator[Chart]:
    """Charts of a short evaluation on the largest datasets, or else on the first leaderboard."""
    usable = [each for each in datasets if _is_learnable(each)]
    if not usable:
        usable = [each for each in map(_as_dataset, ranked[:1]) if _is_learnable(each)]
    usable.sort(key=lambda each: -len(each.rows))
    for dataset in usable[:_MAX_EVALUATED] if models else ():
        rows = dataset.rows.sample(min(len(dataset.rows), _MAX_ROWS_EVALUATED), seed=0)
        part = replace(dataset, rows=rows)
        sizes = [size for size in _TRAIN_SIZES if size <= 0.7 * rows["key"].n_unique()]
        evaluation = Evaluation(part, part, [], models, progress)
        try:
            found = evaluation.run(sizes, _SPLITS)
        except NasrepoError as error:
            note(f"The report evaluates no predictor on {dataset.name}. {error}")
            continue
        yield from panels.predictor_quality(dataset.name, summarise(found), evaluation.examples)


def _is_learnable(dataset: Dataset) -> bool:
    return dataset.rows["key"].n_unique() >= _MIN_LABELS and dataset.rows["label"].n_unique() > 1


def _as_dataset(board: Board) -> Dataset:
    series = board.first
    rows = board.rows.select("key", "spelling", label=pl.col("value")).sort("key")
    name = f"{series.metric.name} under {series.protocol}"
    return Dataset(name, "", series.space, series.metric, "architecture", {}, rows)
