"""Puts idle cores to work inside one fit, where that cannot change the model."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import is_native, last_step

T = TypeVar("T")
R = TypeVar("R")

_FORESTS = {
    f"{kind}{task}" for kind in ("RandomForest", "ExtraTrees") for task in ("Classifier", "Regressor")
}


def map_on_threads(function: Callable[[T], R], items: Sequence[T], cores: int) -> list[R]:
    """For a function that releases the GIL. A few items do not repay the threads."""
    threads = min(cores, len(items) // 4)
    if threads < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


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
