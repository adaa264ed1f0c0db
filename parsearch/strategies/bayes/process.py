"""A Gaussian process that is refitted and queried in about a millisecond.

scikit-learn's takes a hundred times as long at this size, and cannot learn that a mean over few folds is
noisier than one over all of them.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import minimize

from parsearch.core.records import Array

# The logarithms of the signal's variance, the noise in a full mean, and the further noise in a partial one.
_PRIOR_MEANS = np.array([0.0, -4.0, -2.5])
_PRIOR_SPREADS = np.array([0.7, 2.0, 1.5])
_LENGTH_SPREAD = 0.8
_JITTER = 1e-6


def _matern(squares: Array) -> tuple[Array, Array]:
    """The Matérn 5/2 correlation at these squared distances, and minus twice its derivative by them."""
    root = np.sqrt(5 * squares)
    decay = np.exp(-root)
    slope = (1 + root) * decay
    return slope + 5 / 3 * squares * decay, 5 / 3 * slope


class GaussianProcess:
    """For values with about unit variance. On an axis that is not ``ordered``, all values are equally far."""

    def __init__(self, ordered: Array) -> None:
        self._ordered = ordered
        length = np.log(0.4 * np.sqrt(max(len(ordered), 1)))
        self._centre = np.concatenate([np.where(ordered, length, length + 0.7), _PRIOR_MEANS])
        self._spread = np.concatenate([np.full(len(ordered), _LENGTH_SPREAD), _PRIOR_SPREADS])
        self._logs = self._centre

    def tune(self, points: Array, values: Array, doubts: Array) -> None:
        """Move the length scales and the variances towards their most probable values."""
        gaps = (points[:, np.newaxis] - points).reshape(len(points) ** 2, -1)
        squares = np.where(self._ordered, gaps**2, gaps != 0)
        identity = np.eye(len(points))

        def loss(logs: Array) -> tuple[float, Array]:
            scales, (signal, noise, partial) = np.exp(-2 * logs[:-3]), np.exp(logs[-3:])
            correlation, slope = _matern((squares @ scales).reshape(identity.shape))
            # The added one stands for an unknown constant mean.
            covariance = signal * correlation + 1 + np.diag(noise + partial * doubts + _JITTER)
            factor = cholesky(covariance, lower=True, check_finite=False)
            inverse = cho_solve((factor, True), identity, check_finite=False)
            weights = inverse @ values
            excess = inverse - np.outer(weights, weights)
            by_variance = [
                signal * np.vdot(excess, correlation),
                noise * np.trace(excess),
                partial * (np.diag(excess) @ doubts),
            ]
            by_length = signal * scales * ((excess * slope).ravel() @ squares)
            surprise = (logs - self._centre) / self._spread
            value = (values @ weights + surprise @ surprise) / 2 + np.log(np.diag(factor)).sum()
            return value, np.concatenate([by_length, by_variance]) / 2 + surprise / self._spread

        bounds = np.column_stack([self._centre - 4 * self._spread, self._centre + 4 * self._spread])
        options = {"maxfun": 12, "ftol": 1e-3}
        self._logs = minimize(loss, self._logs, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x

    def _covariance(self, left: Array, right: Array) -> Array:
        scales = np.exp(-self._logs[:-3])
        first, second = left * (scales * self._ordered), right * (scales * self._ordered)
        squares = (first**2).sum(axis=1)[:, np.newaxis] + (second**2).sum(axis=1) - 2 * first @ second.T
        for axis in np.flatnonzero(~self._ordered):
            squares += (left[:, axis, np.newaxis] != right[:, axis]) * scales[axis] ** 2
        return np.exp(self._logs[-3]) * _matern(np.maximum(squares, 0))[0] + 1

    def posterior(
        self, points: Array, values: Array, doubts: Array, pending: Array
    ) -> Callable[[Array], tuple[Array, Array]]:
        """A function from points to the mean and the standard deviation of their full cross-validation.

        ``pending`` points are taken to turn out as expected, which leaves less to learn near them.
        """
        signal, noise, partial = np.exp(self._logs[-3:])
        known, count = np.vstack([points, pending]), len(points)
        noises = noise + _JITTER + partial * np.pad(doubts, (0, len(pending)))
        factor = cholesky(self._covariance(known, known) + np.diag(noises), lower=True, check_finite=False)
        whitened = solve_triangular(factor[:count, :count], values, lower=True, check_finite=False)

        def predict(queries: Array) -> tuple[Array, Array]:
            reach = solve_triangular(
                factor, self._covariance(queries, known).T, lower=True, check_finite=False
            )
            variance = np.maximum(signal + 1 - (reach**2).sum(axis=0), 0) + noise
            return whitened @ reach[:count], np.sqrt(variance)

        return predict
