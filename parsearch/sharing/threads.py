"""Puts idle cores to work inside one fit, where that cannot change the model."""

from collections.abc import Iterator
from contextlib import contextmanager

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import is_native, last_step

_FORESTS = {
    f"{kind}{task}" for kind in ("RandomForest", "ExtraTrees") for task in ("Classifier", "Regressor")
}


@contextmanager
def spread_over(estimator: UntypedEstimator, cores: int) -> Iterator[None]:
    """Grow a forest's trees on several threads. Their seeds are drawn beforehand, so they stay the same."""
    model = last_step(estimator) if cores > 1 else None
    if type(model).__name__ not in _FORESTS or not is_native(model) or model is None or model.n_jobs:
        yield
        return
    before, model.n_jobs = model.n_jobs, cores
    try:
        yield
    finally:
        model.n_jobs = before
