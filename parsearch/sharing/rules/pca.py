"""PCA with an exact solver: the first components of one full decomposition."""

from collections.abc import Iterator, Sequence
from numbers import Integral

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import replaced
from parsearch.sharing.rule import SharingRule, Training, Variant, grouped

_PER_COMPONENT = ("components_", "explained_variance_", "explained_variance_ratio_", "singular_values_")


class FirstComponents(SharingRule):
    parameters = ("n_components",)
    check_rows = 1000

    def applies(self, estimator: UntypedEstimator) -> bool:
        exact = estimator.svd_solver in ("auto", "full", "covariance_eigh")
        return exact and estimator.copy and estimator.n_components not in ("mle", 0)

    def fit(self, variants: Sequence[UntypedEstimator], training: Training) -> Iterator[Variant]:
        if sparse.issparse(training.X):
            return
        shape = np.shape(training.X)
        for solver, alike in grouped(enumerate(variants), lambda item: _solver(item[1], *shape)).items():
            if solver is None or len(alike) < 2:
                continue
            full, seconds, output = training.fit_transform(
                replaced(alike[0][1], n_components=None, svd_solver=solver)
            )
            for position, variant in alike:
                k = _components(variant, full)
                if k > full.n_components_:
                    continue
                kept = {name: np.array(getattr(full, name)[:k]) for name in _PER_COMPONENT}
                noise = full.explained_variance_[k:].mean() if k < full.n_components_ else 0.0
                model = replaced(full, **vars(variant), **kept, n_components_=k, noise_variance_=noise)
                if solver == "covariance_eigh":  # Its fit_transform is just transform.
                    yield Variant(position, model, seconds)
                else:
                    first = (
                        output[:, :k] if isinstance(output, np.ndarray) else output[list(output.columns[:k])]
                    )
                    yield Variant(position, model, seconds, first)


def _solver(variant: UntypedEstimator, n_rows: int, n_features: int) -> str | None:
    """The solver that scikit-learn picks, or None for the randomised one."""
    if variant.svd_solver != "auto":
        return variant.svd_solver
    if n_features <= 1000 and n_rows >= 10 * n_features:
        return "covariance_eigh"
    few = 1 <= (variant.n_components or 0) < 0.8 * min(n_rows, n_features)
    return None if few and max(n_rows, n_features) > 500 else "full"


def _components(variant: UntypedEstimator, full: UntypedEstimator) -> int:
    wanted = variant.n_components
    if wanted is None or isinstance(wanted, Integral):
        return int(wanted or full.n_components_)
    return int(np.searchsorted(np.cumsum(full.explained_variance_ratio_), wanted, side="right")) + 1


RULES = {PCA: (FirstComponents(),)}
