"""A Gaussian process that learns each feature's relevance, and trusts outlying labels less."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nasrepo.repo_core.graph_batches import Array

_BLOCK, _MAX_BLOCKS = 600, 8
_WITNESSES = 384
_FIRST_NOISE, _MIN_NOISE = 0.03, 2e-4
_DEGREES_OF_FREEDOM = 4
_STEPS = (10, 20)


@dataclass(frozen=True)
class GaussianProcess:
    """Matérn 3/2 on standardised features, each scaled by its relevance."""

    scale: Array
    points: Array
    """The training rows, scaled."""
    weights: Array
    whitener: Array
    """The inverse Cholesky factor for the first points, the only ones that a deviation uses."""
    noise: Array
    variance: Array

    @classmethod
    def fit(cls, rows: Array, targets: Array, relevance: Array) -> tuple[Self, Array]:
        """Fit to rows in random order. Also return their leave-one-out errors."""
        from scipy import linalg, optimize

        logs, doubt = np.zeros(rows.shape[1] + 3), np.ones(len(rows))
        blocks = _neighbourhoods(rows * np.sqrt(relevance), np.arange(len(rows)))
        blocks = blocks[:: -(-len(blocks) // _MAX_BLOCKS)]
        for steps in _STEPS:
            logs = optimize.minimize(
                _negative_log_posterior,
                logs,
                (relevance, [(rows[block], targets[block], doubt[block]) for block in blocks]),
                method="L-BFGS-B",
                jac=True,
                bounds=[(-6, 6)] * len(logs),
                options={"maxiter": steps},
            ).x
            squares, signal, noise = _unpack(logs, relevance)
            points = rows * np.sqrt(squares)
            inverse_factor = _inverse_factor(_covariance(points, noise * doubt / signal))
            precision = np.einsum("ij,ij->j", inverse_factor, inverse_factor)
            errors = inverse_factor.T @ (inverse_factor @ targets) / precision
            whitener = inverse_factor[:_WITNESSES, :_WITNESSES].copy()
            del inverse_factor
            # As under Student's t: a label far from the others' prediction gets more noise.
            usual = signal / precision - noise * (doubt - 1)
            doubt = (_DEGREES_OF_FREEDOM + errors**2 / usual) / (_DEGREES_OF_FREEDOM + 1)
        covariance = _covariance(points, noise * doubt / signal)
        weights = linalg.cho_solve(linalg.cho_factor(covariance.T, overwrite_a=True), targets)

        # Scale the deviations so that they match the errors.
        process = cls(
            np.sqrt(squares), points, weights, whitener, np.array(noise / signal), np.ones(())
        )
        expected = process.deviation(rows) ** 2
        expected[: len(whitener)] = 1 / np.einsum("ij,ij->j", whitener, whitener)
        return replace(process, variance=np.array(np.mean(errors**2 / expected))), errors

    def mean(self, rows: Array) -> Array:
        return np.einsum("ij,j->i", _matern(rows * self.scale, self.points)[0], self.weights)

    def deviation(self, rows: Array) -> Array:
        known = self._explained(rows)
        unexplained = np.maximum(1 - np.einsum("ij,ij->i", known, known), 0)
        return np.sqrt(self.variance * (unexplained + self.noise))

    def covariance(self, rows: Array) -> Array:
        """The posterior covariance of the labels that these rows would get."""
        known = self._explained(rows)
        return self.variance * (_covariance(rows * self.scale, self.noise) - known @ known.T)

    def _explained(self, rows: Array) -> Array:
        return _matern(rows * self.scale, self.points[: len(self.whitener)])[0] @ self.whitener.T


def _covariance(points: Array, noise: Array) -> Array:
    covariance = _matern(points, points)[0]
    covariance[np.diag_indices(len(points))] += noise
    return covariance


def _matern(first: Array, second: Array) -> tuple[Array, Array]:
    """The covariances, and their decaying factor."""
    distance = first @ (-2 * second.T)
    distance += np.einsum("ij,ij->i", first, first)[:, None]
    distance += np.einsum("ij,ij->i", second, second)
    np.sqrt(np.maximum(distance, 0, out=distance), out=distance)
    decay = np.exp(-distance)
    distance += 1
    distance *= decay
    return distance, decay


def _inverse_factor(covariance: Array) -> Array:
    from scipy.linalg import cholesky, lapack

    return lapack.dtrtri(
        cholesky(covariance.T, overwrite_a=True, check_finite=False), overwrite_c=True
    )[0].T


def _unpack(logs: Array, relevance: Array) -> tuple[Array, float, float]:
    """Squared inverse length scales, signal variance and noise variance."""
    noise = _FIRST_NOISE * np.exp(logs[-1]) + _MIN_NOISE
    return relevance * np.exp(logs[:-3] + logs[-3]), np.exp(logs[-2]), noise


def _negative_log_posterior(
    logs: Array, relevance: Array, blocks: list[tuple[Array, Array, Array]]
) -> tuple[float, Array]:
    """The negative log posterior of `logs`, whose prior is standard normal, with its gradient."""
    squares, signal, noise = _unpack(logs, relevance)
    value, gradient = logs @ logs / 2, logs.copy()
    for rows, targets, doubt in blocks:
        points = rows * np.sqrt(squares)
        shape, decay = _matern(points, points)
        inverse_factor = _inverse_factor(signal * shape + np.diag(noise * doubt))
        inverse = inverse_factor.T @ inverse_factor
        weights = inverse @ targets
        value += targets @ weights / 2 - np.log(inverse_factor.diagonal()).sum()
        slope = (inverse - np.outer(weights, weights)) / 2
        pulls = slope * decay
        by_feature = signal * (
            ((pulls @ points) * points).sum(axis=0) - pulls.sum(axis=1) @ points**2
        )
        by_noise = (noise - _MIN_NOISE) * slope.diagonal() @ doubt
        gradient += [*by_feature, by_feature.sum(), signal * np.vdot(slope, shape), by_noise]
    return value, gradient


def _neighbourhoods(points: Array, rows: Array) -> list[Array]:
    """Split the rows in half along their main axis until each part is cheap to factorise."""
    if len(rows) <= _BLOCK:
        return [rows]
    centred = points[rows] - points[rows].mean(axis=0)
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
    halves = np.array_split(rows[np.argsort(centred @ axis)], 2)
    return [block for half in halves for block in _neighbourhoods(points, half)]
