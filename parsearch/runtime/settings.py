"""The keywords that every parsearch entry point shares."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Literal, Self

from sklearn.base import BaseEstimator

from parsearch._compat.sklearn import Interval, StrOptions, validate_parameter_constraints
from parsearch.core.specs import replaced
from parsearch.tracking.aggregator import Result
from parsearch.tracking.candidates import CandidateResult

OnResult = Callable[[Result], object]
OnCandidate = Callable[[CandidateResult], object]
Journal = str | os.PathLike[str]

CONSTRAINTS: dict[str, Any] = {
    "n_jobs": [
        Interval(Integral, 1, None, closed="left"),
        Interval(Integral, None, -1, closed="right"),
        None,
    ],
    "client": "no_validation",
    "share": ["boolean", StrOptions({"approximate"})],
    "journal": [str, os.PathLike, None],
    "fit_timeout": [Interval(Real, 0, None, closed="neither"), None],
    "time_budget": [Interval(Real, 0, None, closed="neither"), None],
    "on_result": [callable, None],
    "on_candidate": [callable, None],
    "progress": ["boolean", None],
    "verbose": ["verbose"],
}


@dataclass(frozen=True)
class Settings:
    n_jobs: int | None = None
    client: Any = None
    share: bool | str = True
    journal: Journal | None = None
    fit_timeout: float | None = None
    time_budget: float | None = None
    on_result: OnResult | None = None
    progress: bool | None = None
    verbose: int = 0
    on_candidate: OnCandidate | None = None
    #: Which fits run first. "by_fold" takes every candidate through one fold before the next, which shares
    #: most. "by_candidate" gives complete scores soonest. "auto" is by candidate only with a time budget.
    order: Literal["auto", "by_fold", "by_candidate"] = "auto"

    @property
    def by_candidate(self) -> bool:
        return self.time_budget is not None if self.order == "auto" else self.order == "by_candidate"

    @classmethod
    def of(cls, estimator: Any) -> "Settings":
        """From those of an estimator's parameters that it has."""
        return cls(**{name: getattr(estimator, name) for name in CONSTRAINTS if hasattr(estimator, name)})

    def silent(self) -> Self:
        """For fits that the user's callbacks and ``verbose`` are not about."""
        return replace(self, on_result=None, on_candidate=None, verbose=0)

    def checked(self, caller: str) -> Self:
        validate_parameter_constraints(CONSTRAINTS, vars(self), caller)
        return self


class HoldsLiveObjects(BaseEstimator):
    """For estimators with a ``client`` and callbacks: clones share them, and pickles leave them behind."""

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's ``locals()`` as the parameters."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    def _live(self) -> dict[str, Any]:
        live = {name: getattr(self, name, None) for name in ("client", "on_result", "on_candidate")}
        return {name: value for name, value in live.items() if not isinstance(value, str | None)}

    def __sklearn_clone__(self) -> Self:
        live = self._live()
        twin = BaseEstimator.__sklearn_clone__(replaced(self, **dict.fromkeys(live)))
        vars(twin).update(live)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), **dict.fromkeys(self._live())}
