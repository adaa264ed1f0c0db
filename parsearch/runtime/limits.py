"""Refuses searches that are too large to finish, before they fill the memory."""

from collections.abc import Iterable
from typing import Any

from sklearn import model_selection

from parsearch.core.records import Fold
from parsearch.core.sizes import size_of
from parsearch.executors.machine import memory_bytes

MAX_CANDIDATES = 1_000_000
MAX_FOLDS = 200_000
MAX_FITS = 20_000_000


def check_size(candidates: int, folds: int) -> None:
    if folds > MAX_FOLDS:
        raise ValueError(f"cv has too many splits: they are past the limit of {MAX_FOLDS:,}. Use fewer.")
    check_fits(candidates, folds)


def check_fits(candidates: int, folds: int) -> None:
    if candidates > MAX_CANDIDATES or candidates * folds > MAX_FITS:
        raise ValueError(
            f"{candidates:,} candidates on {folds:,} folds are past the limit of {MAX_CANDIDATES:,} "
            f"candidates or {MAX_FITS:,} fits. Use fewer values, or sample them at random."
        )


class _SplitCounter:
    """Refuses splits that never end, as they are read."""

    def __init__(self) -> None:
        self._count = self._bytes = 0

    def add(self, rows: object) -> None:
        """``rows`` is what is kept of one split."""
        self._count += 1
        self._bytes += size_of(rows)
        check_size(1, self._count)
        if self._bytes > memory_bytes() / 2:
            raise ValueError(
                f"cv has too many splits: the row numbers of the first {self._count:,} are past the limit of "
                "half this machine's memory. Use fewer."
            )


def read_folds(splits: Iterable[tuple[Any, Any]], n_rows: int) -> list[Fold]:
    counter, folds = _SplitCounter(), []
    for number, (train, test) in enumerate(splits):
        folds.append(Fold.of(number, train, test, n_rows))
        counter.add((folds[-1].train, folds[-1].test))
    return folds


def check_cv(cv: Any, y: Any, *, classifier: bool) -> model_selection.BaseCrossValidator:
    """As scikit-learn's, which would read an endless generator for ever."""
    if isinstance(cv, Iterable) and not isinstance(cv, str | list | tuple) and not hasattr(cv, "split"):
        counter, splits = _SplitCounter(), []
        for split in cv:
            counter.add(split)
            splits.append(split)
        cv = splits
    return model_selection.check_cv(cv, y, classifier=classifier)
