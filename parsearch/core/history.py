"""Every result of a run, stored by column so that a result costs about a hundred bytes."""

import sys
from array import array
from typing import TYPE_CHECKING

import numpy as np

from parsearch.core.records import Array, Outcome

if TYPE_CHECKING:
    import pandas as pd

_MEASURES = ("started", "finished", "cpu_seconds", "fit_time", "score_time")


class History:
    """One row for each candidate and fold, in order of arrival."""

    def __init__(self, error_score: float = np.nan) -> None:
        self.error_score = error_score
        self.metrics: dict[str, None] = {}
        self.multimetric = False
        self.fit_errors: dict[int, str] = {}
        self.score_errors: dict[int, dict[str, str]] = {}
        self._candidates = array("q")
        self._folds = array("q")
        self._workers: list[str] = []
        self._columns = {name: array("d") for name in _MEASURES}

    def __len__(self) -> int:
        return len(self._candidates)

    def declare(self, metrics: list[str], multimetric: bool) -> None:
        """Name the metrics up front, so that they have columns even if no fit succeeds."""
        self.metrics = dict.fromkeys(metrics)
        self.multimetric = multimetric

    def add(self, outcome: Outcome, fold_number: int) -> None:
        row = len(self)
        if outcome.named and not self.multimetric:  # A callable scorer has turned out to return a dict.
            self.declare(list(outcome.scores), True)
        if outcome.fit_error is not None:
            self.fit_errors[row] = sys.intern(outcome.fit_error)
        if outcome.score_errors:
            self.score_errors[row] = {name: sys.intern(text) for name, text in outcome.score_errors.items()}
        for name in _MEASURES:
            self._columns[name].append(getattr(outcome, name))
        for part, scores in (("test", outcome.scores), ("train", outcome.train_scores)):
            for name, score in scores.items():
                self._padded(f"{part}_{name}", row).append(score)
        self._workers.append(sys.intern(outcome.worker))
        self._folds.append(fold_number)
        # Last, so that a row cut short by Ctrl-C is not counted.
        self._candidates.append(outcome.candidate)

    def _padded(self, name: str, length: int) -> "array[float]":
        column = self._columns.get(name)
        if column is None:
            column = self._columns[name] = array("d")
        if len(column) < length:
            column.extend([self.error_score] * (length - len(column)))
        return column

    def column(self, name: str) -> Array:
        """A measure or a score such as ``"test_score"`` for each row, with ``error_score`` for failures."""
        return np.array(self._padded(name, len(self)))[: len(self)]

    def table(self, values: Array, n_candidates: int, n_folds: int) -> Array:
        """One value for each row, laid out as candidates by folds, with NaN where nothing ran."""
        table = np.full((n_candidates, n_folds), np.nan)
        table[np.array(self._candidates), np.array(self._folds)[: len(self)]] = values
        return table

    def error(self, row: int, metric: str | None = None) -> str | None:
        """Why a row has no usable score on ``metric``, or on any metric."""
        failures = self.score_errors.get(row, {})
        scoring = failures.get(metric) if metric in failures else None
        if metric is None or list(failures) == ["score"]:
            scoring = next(iter(failures.values()), None)
        return self.fit_errors.get(row, scoring)

    def failed_rows(self, metric: str) -> list[int]:
        """The rows whose fit failed, or whose scoring on ``metric`` did."""
        suspects = {*self.fit_errors, *self.score_errors}
        return [row for row in suspects if row < len(self) and self.error(row, metric) is not None]

    def _repr_html_(self) -> str | None:
        return self.to_frame().to_html(max_rows=20, show_dimensions=True, notebook=True)

    def to_frame(self) -> "pd.DataFrame":
        """The rows as a DataFrame: candidate, fold, worker, error, the times and the scores."""
        import pandas as pd

        rows = len(self)
        trained = [name for name in self._columns if name.startswith("train_")]
        names = [*_MEASURES, *(f"test_{metric}" for metric in self.metrics), *trained]
        return pd.DataFrame(
            {
                "candidate": np.array(self._candidates),
                "fold": np.array(self._folds)[:rows],
                "worker": self._workers[:rows],
                "error": pd.Series([self.error(row) for row in range(rows)], dtype=object),
                **{name: self.column(name) for name in names},
            }
        )
