"""Pareto fronts and hypervolumes. Points have a column for each objective; higher is better."""

from functools import cache

import numpy as np

from nasrepo.repo_core.graph_batches import Array

_DIRECTIONS, _MARGIN = 64, 0.1


def front(points: Array) -> Array:
    """The rows that no other row dominates, sorted by the first objective, best first."""
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    rows = rows[np.lexsort(-points[rows].T[::-1])]
    kept = []
    while len(rows):
        kept.append(rows[0])
        rows = rows[(points[rows] > points[rows[0]]).any(axis=1)]
    return np.array(kept, int)


def hypervolume(points: Array, reference: Array) -> float:
    """The volume between the reference and the front."""
    points = points[(points > reference).all(axis=1)]
    points = points[front(points)]
    if points.shape[1] == 1:
        return float((points - reference).sum())
    widths = -np.diff(points[:, 0], append=reference[0])
    return sum(w * hypervolume(points[: at + 1, 1:], reference[1:]) for at, w in enumerate(widths))


class Rays:
    """A hypervolume estimate by rays that start just below the worst of some points.

    Take how far a set reaches along each ray, to the power of the number of objectives. The mean of
    that over the rays is proportional to the set's hypervolume.
    """

    def __init__(self, points: Array) -> None:
        worst, best = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
        self._span = np.where(best > worst, best - worst, 1)
        self._origin = worst - _MARGIN * self._span

    def reach(self, points: Array) -> Array:
        """How far each point reaches along each ray. A point with a NaN reaches 0."""
        scaled = np.nan_to_num((points - self._origin) / self._span).clip(0).astype(np.float32)
        count = scaled.shape[-1]
        along = (scaled[..., at, None] ** count * _weights(count)[at] for at in range(count))
        return np.minimum.reduce(list(along))


def merit(points: Array) -> Array:
    """One number for each point: its only objective, or else how close it is to the front."""
    if points.shape[1] == 1 or not np.isfinite(points).any(axis=0).all():
        return points[:, 0]
    reach = Rays(points).reach(points)
    return (reach / reach.max(axis=0).clip(1e-12)).max(axis=1)


@cache
def _weights(count: int) -> Array:
    if count == 2:
        angles = (np.arange(_DIRECTIONS) + 0.5) * np.pi / 2 / _DIRECTIONS
        directions = np.stack([np.cos(angles), np.sin(angles)])
    else:
        directions = np.abs(np.random.default_rng(0).normal(size=(count, 2 * _DIRECTIONS)))
    return ((np.linalg.norm(directions, axis=0) / directions) ** count).astype(np.float32)
