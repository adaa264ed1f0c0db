"""A Gaussian process that is refitted and queried in about a millisecond.

scikit-learn's takes a hundred times as long at this size, and knows nothing of folds. Here each fold has
an effect: a smooth function of its own, added to the mean over all folds. So a region that merely suits the
folds on which it was tried is not mistaken for a good one.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import minimize

from parsearch.core.records import Array

# The logarithms of four variances: the signal, a fold's effect, a full mean's noise and a fold's noise.
_FINE_PRIOR = np.array([0.0, -2.0, -5.0, -3.5])
_BROAD_PRIOR = np.array([0.7, -2.0, -4.0, -2.5])
_PRIOR_SPREADS = np.array([0.7, 1.2, 2.0, 1.5])
_LENGTH_SPREAD = 0.8
_JITTER = 1e-6
_RETUNE_AFTER = 1.25
_RETUNE_AT_LEAST_EVERY = 50


def _matern(squares: Array) -> tuple[Array, Array]:
    """The Matérn 5/2 correlation at these squared distances, and minus twice its derivative by them."""
    root = np.sqrt(5 * squares)
    decay = np.exp(-root)
    slope = (1 + root) * decay
    return slope + 5 / 3 * squares * decay, 5 / 3 * slope


class GaussianProcess:
    """For values with about unit variance. On an axis that is not ``ordered``, all values are equally far.

    A ``broad`` process expects longer trends and more noise.
    """

    def __init__(self, ordered: Array, broad: bool) -> None:
        self._ordered = ordered
        length = np.log((0.8 if broad else 0.4) * np.sqrt(max(len(ordered), 1)))
        variances = _BROAD_PRIOR if broad else _FINE_PRIOR
        self._centre = np.concatenate([np.where(ordered, length, length + 0.7), variances])
        self._retune_at = 0.0
        self._spread = np.concatenate([np.full(len(ordered), _LENGTH_SPREAD), _PRIOR_SPREADS])
        self._log_params = self._centre

    @property
    def noise(self) -> float:
        """The variance of a mean over all folds that nearby points cannot explain."""
        return float(np.exp(self._log_params[-2]))

    def tune(self, points: Array, values: Array, fold_weights: Array, results: int) -> None:
        """Move the length scales and variances to more probable values, if ``results`` has grown enough."""
        if results < self._retune_at:
            return
        self._retune_at = min(results * _RETUNE_AFTER, results + _RETUNE_AT_LEAST_EVERY)
        differences = (points[:, np.newaxis] - points).reshape(len(points) ** 2, -1)
        squares = np.where(self._ordered, differences**2, differences != 0)
        identity, overlap = np.eye(len(points)), fold_weights @ fold_weights.T
        partial_weights = np.diag(overlap)

        def loss(log_params: Array) -> tuple[float, Array]:
            scales, (signal, fold_effect, noise, partial) = (
                np.exp(-2 * log_params[:-4]),
                np.exp(log_params[-4:]),
            )
            correlation, slope = _matern((squares @ scales).reshape(identity.shape))
            amplitude = signal + fold_effect * overlap
            # The added one stands for an unknown constant mean.
            covariance = amplitude * correlation + 1 + np.diag(noise + partial * partial_weights + _JITTER)
            factor = cholesky(covariance, lower=True, check_finite=False)
            inverse = cho_solve((factor, True), identity, check_finite=False)
            weights = inverse @ values
            excess = inverse - np.outer(weights, weights)
            by_variance = [
                signal * np.vdot(excess, correlation),
                fold_effect * np.vdot(excess, overlap * correlation),
                noise * np.trace(excess),
                partial * (np.diag(excess) @ partial_weights),
            ]
            by_length = scales * ((excess * amplitude * slope).ravel() @ squares)
            prior_z = (log_params - self._centre) / self._spread
            value = (values @ weights + prior_z @ prior_z) / 2 + np.log(np.diag(factor)).sum()
            return value, np.concatenate([by_length, by_variance]) / 2 + prior_z / self._spread

        bounds = np.column_stack([self._centre - 4 * self._spread, self._centre + 4 * self._spread])
        options = {"maxfun": 12, "ftol": 1e-3}
        self._log_params = minimize(
            loss, self._log_params, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x

    def _correlation(self, left: Array, right: Array) -> Array:
        scales = np.exp(-self._log_params[:-4])
        first, second = left * (scales * self._ordered), right * (scales * self._ordered)
        squares = (first**2).sum(axis=1)[:, np.newaxis] + (second**2).sum(axis=1) - 2 * first @ second.T
        for axis in np.flatnonzero(~self._ordered):
            squares += (left[:, axis, np.newaxis] != right[:, axis]) * scales[axis] ** 2
        return _matern(np.maximum(squares, 0))[0]

    def posterior(
        self, points: Array, values: Array, fold_weights: Array, pending: Array
    ) -> Callable[[Array], tuple[Array, Array]]:
        """A function from points to the mean and the variance of their score over all folds, without noise.

        ``pending`` points are taken to turn out as expected, which leaves less to learn near them.
        """
        signal, fold_effect, noise, partial = np.exp(self._log_params[-4:])
        known, count = np.vstack([points, pending]), len(points)
        overlap = np.pad(fold_weights @ fold_weights.T, (0, len(pending)))
        covariance = (signal + fold_effect * overlap) * self._correlation(known, known) + 1
        covariance += np.diag(noise + partial * np.diag(overlap) + _JITTER)
        factor = cholesky(covariance, lower=True, check_finite=False)
        whitened = solve_triangular(factor[:count, :count], values, lower=True, check_finite=False)

        def predict(queries: Array) -> tuple[Array, Array]:
            between = signal * self._correlation(queries, known).T + 1
            projected = solve_triangular(factor, between, lower=True, check_finite=False)
            variance = np.maximum(signal + 1 - (projected**2).sum(axis=0), _JITTER)
            return whitened @ projected[:count], variance

        return predict
