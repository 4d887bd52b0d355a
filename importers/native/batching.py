"""Gathering single runs into batches that have the same metrics and curves."""

from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from nasrepo.importers.native.base import File, Run, Runs, Shape
from nasrepo.importers.native.checked_numbers import number

_RUNS_AT_ONCE, _POINTS_AT_ONCE = 16_384, 500_000
_Member = tuple[int, str, Run, list[float]]


def batched(file: File, rows: Iterable[Run | Runs]) -> Iterator[Runs]:
    groups: dict[tuple[tuple[str, ...], Shape, tuple[str, ...]], list[_Member]] = {}
    numbers, n_runs, n_points = count(1), 0, 0
    for run in rows:
        if isinstance(run, Runs):
            yield run
            continue
        # One point is the final value, and no curve.
        shape = tuple(
            (metric, run.epochs or range(1, len(points) + 1))
            for metric, points in run.curves.items()
            if np.count_nonzero(np.isfinite(points)) > 1
        )
        member = next(numbers), file.place, run, list(map(number, run.values.values()))
        groups.setdefault((tuple(run.values), shape, tuple(run.aliases)), []).append(member)
        n_runs, n_points = n_runs + 1, n_points + sum(map(len, run.curves.values()))
        if n_runs >= _RUNS_AT_ONCE or n_points >= _POINTS_AT_ONCE:
            yield from (_batch(*kind, members) for kind, members in groups.items())
            groups, n_runs, n_points = {}, 0, 0
    yield from (_batch(*kind, members) for kind, members in groups.items())


def _batch(
    metrics: tuple[str, ...], shape: Shape, schemes: tuple[str, ...], members: list[_Member]
) -> Runs:
    numbers, places, runs, values = zip(*members, strict=True)
    curves = [run.curves[metric] for run in runs for metric, _ in shape]
    return Runs(
        numbers,
        places.__getitem__,
        [run.cell for run in runs],
        [run.setup for run in runs],
        dict(zip(metrics, np.array(values).T, strict=True)),
        shape,
        np.concatenate(curves or [[]]).reshape(len(runs), -1),
        {scheme: [run.aliases[scheme] for run in runs] for scheme in schemes},
        [run.seed for run in runs],
        [run.replicate for run in runs],
        [run.has_failed for run in runs],
    )
