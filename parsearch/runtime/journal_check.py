"""Repeats one stored fit, to notice a change that no fingerprint sees, such as in a file that it reads."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from parsearch.core.records import Outcome, RepeatedFold, Request, cv_fold
from parsearch.engine.retries import CrashedOutcome
from parsearch.journal.fingerprint import Opaque, fingerprint
from parsearch.journal.records import is_machine_trouble
from parsearch.sharing.rule import SharingRule
from parsearch.tracking.predictions import KEPT_BYTES, KeepPredictions

# Two fits that differ often have the same accuracy, but seldom the same predictions.
_PREDICTIONS = KeepPredictions(methods=("predict_proba", "decision_function", "predict"), room=KEPT_BYTES)
_ROUNDING, _APPROXIMATION = 1e-6, 0.05


class JournalCheck:
    """``request`` is for the one fit that gave ``stored``, which had other seeds unless ``same_seeds``."""

    def __init__(
        self, request: Request, stored: Outcome, rules: Sequence[SharingRule], same_seeds: bool
    ) -> None:
        #: Whether the stored results may be replayed. None until that is known.
        self.passed: bool | None = None
        #: The fold id of the repeat that is running.
        self.awaited: RepeatedFold | None = None
        self._request = request if request.returns.responses else replace(request, returns=_PREDICTIONS)
        self._stored = stored
        self._rules = rules
        self._same_seeds = same_seeds
        self._first: Outcome | None = None

    def repeat(self, number: int) -> Request:
        """The next fit. ``number`` is new in this session."""
        # A second repeat with other seeds shows whether the seeds could explain the difference.
        same_seeds = self._first is None or self._same_seeds
        self.awaited = RepeatedFold(cv_fold(self._stored.fold), number, same_seeds)
        return replace(self._request, folds=[self.awaited])

    def observe(self, outcome: Outcome) -> None:
        self.awaited = None
        if (
            isinstance(outcome, CrashedOutcome)
            or is_machine_trouble(outcome.error)
            or self._confirms(outcome)
        ):
            self.passed = True
        elif self._first is None:
            self._first = outcome
        else:  # A fit that does not repeat itself says nothing against the stored one.
            first, second = ((each.scores, each.responses) for each in (self._first, outcome))
            self.passed = not _alike(_comparable(first), _comparable(second), ())

    def _confirms(self, outcome: Outcome) -> bool:
        stored = self._stored
        if stored.fit_error or outcome.fit_error:
            return bool(stored.fit_error and outcome.fit_error)
        scores = not outcome.scores or _alike(stored.scores, outcome.scores, self._rules)
        return scores and (not stored.responses or _alike(stored.responses, outcome.responses, self._rules))


def _comparable(answers: tuple[Any, Mapping[str, Any] | None]) -> dict[str, Any]:
    """Kept predictions are bytes, of floats unless they are labels."""
    scores, responses = answers
    outputs = {
        name: np.frombuffer(output) if isinstance(output, bytes) and name in _PREDICTIONS.methods else output
        for name, output in (responses or {}).items()
    }
    return {"scores": scores, **outputs}


def _alike(first: Any, second: Any, rules: Sequence[SharingRule]) -> bool:
    """Equal but for rounding, and for what ``rules`` may change."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(_alike(first[key], second[key], rules) for key in first)
    if all(isinstance(each, float | np.ndarray | np.floating) for each in (first, second)):
        first, second = np.atleast_1d(first, second)
        if first.shape == second.shape and first.dtype.kind == second.dtype.kind == "f":
            loose = any(rule.approximate for rule in rules)
            relative, absolute = (_APPROXIMATION, _APPROXIMATION) if loose else (_ROUNDING, 1e-12)
            close = np.allclose(first, second, relative, absolute, equal_nan=True)
            return close or any(rule.agrees(first, second) for rule in rules)
    try:
        return fingerprint(first) == fingerprint(second)
    except Opaque:
        return False
