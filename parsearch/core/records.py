"""What a strategy asks for, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from parsearch.core.protocols import Estimator, UntypedEstimator

Array: TypeAlias = NDArray[Any]


class Refit(Enum):
    """Takes the place of a fold in a fit on every row. It has no test rows, and so gives no score."""

    REFIT = "refit"


REFIT: Final = Refit.REFIT


@dataclass(frozen=True, slots=True)
class RepeatedFold:
    """A fold's rows again, to check a stored fit. It uses nothing cached, and its outcome is no result."""

    fold: int
    #: Tells the repeats of one session apart.
    number: int
    #: Whether unseeded estimators get the seeds that they have on the fold itself.
    same_seeds: bool = True


#: The rows that a fit uses. An int is the position of a cross-validation fold among its session's folds.
FoldId: TypeAlias = int | Refit | RepeatedFold


def fold_seed(fold: FoldId) -> int:
    """What a fold adds to the seeds of unseeded estimators. Changing it changes their scores."""
    if isinstance(fold, RepeatedFold):
        return fold.fold if fold.same_seeds else fold.fold + 1
    return -1 if fold is REFIT else fold


def cv_fold(fold: FoldId) -> int:
    """The id of a fold that is known to be a cross-validation fold."""
    if isinstance(fold, Refit | RepeatedFold):
        raise TypeError(f"{fold} is not a cross-validation fold.")
    return fold


@dataclass(frozen=True, slots=True)
class Stopping:
    """How a booster's rounds are chosen. All the folds of its request are fitted together, in their order."""

    #: The parameter that counts the rounds, and the values that it may get, in ascending order.
    parameter: str
    allowed: Sequence[int]
    #: The fits end when their mean score has not improved for so many rounds.
    patience: int
    #: The metric that decides. None means the first.
    metric: str | None
    #: For the first fold, the first two and so on: the mean score below which the other folds are skipped.
    bars: tuple[float, ...] = ()
    #: After so long, the best number of rounds so far is chosen. A journal does not go by it.
    seconds: float = field(default=np.inf, repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    """One setting of the estimator's parameters. ``index`` is unique within a run."""

    index: int
    params: Mapping[str, Any]
    #: For scikit-learn's callbacks: the calling search, and its callback context for each fold id.
    hooks: tuple[Estimator, Mapping[Any, Any]] | None = None
    stopping: Stopping | None = None

    def with_chosen(self, chosen: Mapping[str, int]) -> "Candidate":
        """The plain candidate that has the rounds which early stopping chose."""
        return replace(self, params={**self.params, **chosen}, stopping=None)


@dataclass(frozen=True, slots=True, eq=False)
class Fold:
    """The rows of one split. ``train`` is None when it is simply every row outside ``test``."""

    number: int
    train: Array | None
    test: Array

    @classmethod
    def of(cls, number: int, train: Any, test: Any, n_rows: int) -> "Fold":
        """Store a split compactly, so that leave-one-out does not take quadratic memory."""
        train, test = np.asarray(train), np.asarray(test)
        if train.dtype.kind == test.dtype.kind == "i" and len(train) + len(test) == n_rows:
            compact = cls(number, None, test)
            if test.max(initial=0) < n_rows and np.array_equal(compact.train_rows(n_rows), train):
                return compact
        return cls(number, train, test)

    def train_rows(self, n_rows: int) -> Array:
        return np.delete(np.arange(n_rows), self.test) if self.train is None else self.train

    def train_count(self, n_rows: int) -> int:
        return n_rows - len(self.test) if self.train is None else len(positions(self.train))


def positions(rows: Any) -> Array:
    """One side of a split as positions. A splitter may give a boolean mask."""
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows


@dataclass(frozen=True, slots=True)
class ReturnOptions:
    """What each fit returns in its `Outcome`."""

    scores: bool = True
    train_scores: bool = False
    model: bool = False
    #: Methods, such as ``"predict"``, whose output on the test rows is wanted.
    responses: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Request:
    """Every one of ``candidates`` on every one of ``folds``. Work is shared within a request."""

    candidates: Sequence[Candidate]
    folds: Sequence[FoldId]
    returns: ReturnOptions = ReturnOptions()


@dataclass(slots=True)
class Outcome:
    """The result of one candidate on one fold. A failure is a value, not an exception."""

    candidate: int
    fold: FoldId
    #: By metric, with ``"score"`` for a single one. Empty when the fit failed.
    scores: Mapping[str, float] = field(default_factory=dict)
    train_scores: Mapping[str, float] = field(default_factory=dict)
    #: Whether the scorer named its metrics, which makes the search multi-metric.
    named: bool = False
    fit_error: str | None = None
    score_errors: Mapping[str, str] | None = None
    #: What the candidate would have taken on its own, shared work included.
    fit_time: float = 0.0
    score_time: float = 0.0
    #: What it really took.
    cpu_seconds: float = 0.0
    started: float = 0.0
    finished: float = 0.0
    worker: str = ""
    #: Answered from another candidate's fit.
    shared: bool = False
    #: Read from a journal.
    resumed: bool = False
    model: UntypedEstimator = None
    responses: Mapping[str, Any] | None = None
    #: The fitted model's ``classes_``, which name the columns of ``responses``.
    classes: Any = None
    #: Counts of true against predicted labels, when the scorer predicted labels anyway.
    confusion: Any = None
    #: The rounds that early stopping chose, by the name of their parameter.
    chosen: Mapping[str, int] | None = None
    #: No result: the candidate fell below a bar of its `Stopping` before this fold.
    skipped: bool = False

    @property
    def error(self) -> str | None:
        """Why the fit, or else a scorer, failed."""
        return self.fit_error or next(iter((self.score_errors or {}).values()), None)
