"""Nearest neighbours: one query at the largest k serves every k and every weighting."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

from parsearch._compat.sklearn import count_rows, take
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import replaced
from parsearch.sharing.rule import Declined, SharingRule, Training, Variant, by_size, per_input

# Looking a little further shows where most runs of tied distances end.
_LOOK_AHEAD = 3
_TRUE_METRICS = ("euclidean", "l2", "manhattan", "l1", "cityblock", "chebyshev", "infinity", "minkowski", "p")


class OneQuery(SharingRule):
    parameters = ("n_neighbors", "weights")
    outputs_only = True
    check_rows = 2000

    def applies(self, estimator: UntypedEstimator) -> bool:
        plain_weights = estimator.weights in ("uniform", "distance")
        ordered = estimator.metric not in ("precomputed", "nan_euclidean")
        # Given p twice, a classifier's quick vote follows the parameter, and its other queries the dict.
        one_power = "p" not in (estimator.metric_params or {})
        return plain_weights and ordered and one_power and estimator.n_neighbors is not None

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        n_rows = count_rows(training.X)
        # From half the rows upwards, "auto" changes to another algorithm, which breaks ties differently.
        most = min(n_rows // 2, training.memory // (48 * n_rows)) - _LOOK_AHEAD
        served = [item for item in by_size(variants, "n_neighbors") if item[1].n_neighbors < most]
        if len(served) < 2:
            return
        fitted, seconds = training.fit(
            replaced(served[-1][1], n_neighbors=served[-1][1].n_neighbors + _LOOK_AHEAD)
        )
        if fitted._fit_method != "brute" and fitted.effective_metric_ not in _TRUE_METRICS:
            return  # Without the triangle inequality a tree misses neighbours, and which ones depends on k.
        queries = per_input(partial(_Query, fitted))
        votes = hasattr(fitted, "classes_")
        for position, variant in served:
            ordered = variant.weights == "distance" if votes else _rounds_coarsely(fitted._y)

            def kneighbors(
                X: Any, return_distance: bool = True, k: int = variant.n_neighbors, ordered: bool = ordered
            ) -> Any:
                distances, indices = queries(X).nearest(k, ordered)
                return (distances.copy(), indices) if return_distance else indices

            # An unknown method keeps predictions off the path that queries and votes in one step.
            changes = {
                "n_neighbors": variant.n_neighbors,
                "weights": variant.weights,
                "_fit_method": "shared",
            }
            yield Variant(position, replaced(fitted, **changes, kneighbors=kneighbors), seconds)


def _rounds_coarsely(targets: Array) -> bool:
    return targets.dtype in (np.float16, np.float32)


class _Query:
    """Which of several equally distant rows is taken depends on k, so such queries are made again."""

    def __init__(self, fitted: UntypedEstimator, X: Any) -> None:
        self._fitted, self._X = fitted, X
        self._distances, self._indices = fitted.kneighbors(X)
        if np.isnan(self._distances).any():
            raise Declined("No order of neighbours can be read from distances of NaN.")
        self._latest: dict[tuple[int, bytes], Array] = {}
        tied = self._distances[:, 1:] == self._distances[:, :-1]
        # A tie matters if its run of equal distances holds different targets, or goes on out of sight.
        self._matters = np.zeros_like(tied)
        for output in np.asarray(fitted._y).reshape(fitted.n_samples_fit_, -1).T:  # All at once may not fit.
            labels = output[self._indices]
            self._matters |= tied & (labels[:, 1:] != labels[:, :-1])
        self._matters[:, -1] = tied[:, -1]
        for step in range(1, tied.shape[1]):
            self._matters[:, step] |= self._matters[:, step - 1] & tied[:, step]
        for step in range(tied.shape[1] - 2, -1, -1):
            self._matters[:, step] |= self._matters[:, step + 1] & tied[:, step]

    def nearest(self, k: int, ordered: bool) -> tuple[Array, Array]:
        """With ``ordered``, the order of tied neighbours counts too: it shows in a vote or a coarse mean."""
        doubtful = np.flatnonzero(self._matters[:, 0 if ordered else k - 1 : k].any(axis=1))
        key = (k, doubtful.tobytes())
        if key not in self._latest:
            indices = self._indices[:, :k].copy()
            if len(doubtful):
                indices[doubtful] = self._again(doubtful, k, ordered)
            self._latest = {key: indices}
        return self._distances[:, :k], self._latest[key]

    def _again(self, rows: Array, k: int, ordered: bool) -> Array:
        """The neighbours that a query of every row at this k gives these rows."""
        fitted, n_rows = self._fitted, len(self._indices)
        size = get_config()["pairwise_dist_chunk_size"]
        brute = fitted._fit_method == "brute"
        if brute and fitted.n_samples_fit_ > size and _openmp_effective_n_threads() > 1:
            raise Declined("Ties fall by how threads divide the rows, which differs from query to query.")
        # scikit-learn takes another path for a long query, which orders ties otherwise, and for empty rows.
        long = n_rows > min(fitted.n_samples_fit_, 4 * size)
        divisible = not sparse.issparse(self._X) and not (ordered and long)
        if not brute or (divisible and fitted.effective_metric_ in ("manhattan", "chebyshev", "minkowski")):
            return fitted.kneighbors(take(self._X, rows), k)[1]
        if not divisible or fitted.effective_metric_ != "euclidean":
            return fitted.kneighbors(self._X, k)[1][rows]
        # BLAS rounds a row by its place in a chunk. So each keeps its place, in as few chunks as possible.
        whole = n_rows - n_rows % size
        places: dict[int, int] = {}
        taken: Counter[int] = Counter()
        for row in rows[rows < whole].tolist():
            places[row] = taken[row % size] * size + row % size
            taken[row % size] += 1
        packed = np.zeros(size * max(taken.values(), default=0), dtype=np.intp)
        packed[list(places.values())] = list(places)
        last = rows[rows >= whole]
        query = np.append(packed, np.arange(whole, n_rows)) if len(last) else packed
        answers = fitted.kneighbors(take(self._X, query), k)[1]
        return answers[[*places.values(), *(last - whole + len(packed))]]


RULES = dict.fromkeys((KNeighborsClassifier, KNeighborsRegressor), (OneQuery(),))
