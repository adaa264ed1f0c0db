"""What a report is drawn from: a search's result, and the words and figures that go around it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from parsearch.core.protocols import Estimator
from parsearch.metrics.deciding_metric import direction
from parsearch.results.search_result import FittedSearch, SearchResult, result_of


@dataclass(frozen=True)
class Entry:
    """A candidate as a reader knows it: the kind of model, and its parameters."""

    model: str
    params: Mapping[str, Any]


@dataclass(frozen=True)
class WinnerPredictions:
    """How the winner predicted rows that it was not trained on. ``source`` says which rows those are."""

    source: str
    labels: Sequence[object] = ()
    matrix: ArrayLike | None = None
    actual: ArrayLike = ()
    predicted: ArrayLike = ()


@dataclass(frozen=True)
class Record:
    """The content of one report."""

    title: str
    #: The name to show for the metric that counts.
    metric: str
    result: SearchResult
    #: One for each of the result's candidates.
    entries: Sequence[Entry]
    #: None for a bare journal, which does not say.
    finished: bool | None = True
    subtitle: str = ""
    notes: Sequence[str] = ()
    holdout: Mapping[str, Any] = field(default_factory=dict)
    predictions: WinnerPredictions | None = None
    #: The summary of a run that has ``verdicts``, with the figures behind them.
    findings: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def fits(self) -> pd.DataFrame:
        """A row for each candidate and fold."""
        return self.result.history.to_frame()

    @property
    def direction(self) -> int:
        """-1 for a function that was minimized, and 1 for a score."""
        return direction(self.result.metric)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """The result's leaderboard, with each candidate's ``model``, and ``mean`` times `direction`."""
        board = self.result.leaderboard.assign(mean=lambda board: self.direction * board["mean"])
        return board.assign(model=[self.entries[candidate].model for candidate in board.index])

    @property
    def cautions(self) -> list[str]:
        """The notes that cast doubt on the scores."""
        return [note for note in self.notes if note.startswith("Check ")]

    def highlights(self, top: int) -> pd.DataFrame:
        """The first rows of the leaderboard and the best of each other model, with their ``place``."""
        board = self.leaderboard.assign(place=np.arange(1, len(self.leaderboard) + 1))
        return board[(board["place"] <= top) | ~board["model"].duplicated()]


def from_search(search: FittedSearch | Record) -> Record:
    """Gather the record of a fitted search, or of one that was interrupted."""
    if isinstance(search, Record):
        return search
    result = result_of(search)
    details, work = result.require_details(), result.work
    model = _model_name(details.estimator)
    return Record(
        title=f"{details.name} of {model}",
        metric=_metric_name(result),
        result=result,
        entries=[_describe(params, model) for params in result.params],
        finished=len(result.history) + work.raced_out >= work.asked,
        predictions=_winner_predictions(result),
    )


def _metric_name(result: SearchResult) -> str:
    # These load scikit-learn, which a report on a journal does not need.
    from parsearch.core.specs import configure, last_step
    from parsearch.metrics.default_metric import default_metric

    details = result.require_details()
    if details.scoring is not None:
        return details.scoring if isinstance(details.scoring, str) else result.metric
    model = configure(details.estimator, {} if result.leader is None else result.params[result.leader])
    return default_metric(last_step(model)) or result.metric


def _winner_predictions(result: SearchResult) -> WinnerPredictions | None:
    """Only what the search kept: a report fits nothing."""
    from sklearn.base import is_regressor

    from parsearch.results.out_of_fold import NotKeptError, out_of_fold

    details, source = result.require_details(), "test rows of the folds"
    if result.winner is None:
        return None
    store = details.predictions
    if store.labels is not None:
        matrix = store.confusions.matrix(result.winner, len(store.labels))
        return None if matrix is None else WinnerPredictions(source, list(store.labels), matrix)
    if not is_regressor(details.estimator):
        return None
    try:
        kept = out_of_fold(result, result.winner)
    except NotKeptError:
        return None
    return WinnerPredictions(source, actual=kept.actual, predicted=kept.predicted)


def _describe(params: Mapping[str, Any], model: str) -> Entry:
    """Name a candidate after the predictor among its parameters, if it has one, and else ``model``."""
    step = next((name for name, value in params.items() if hasattr(value, "predict")), None)
    if step is None:
        return Entry(model, params)
    # Two of one class may differ in their own settings, which only the estimator itself shows.
    own = {} if repr(params[step]).endswith("()") else {step: params[step]}
    rest = {name.removeprefix(f"{step}__"): value for name, value in params.items() if name != step}
    return Entry(_model_name(params[step]), own | rest)


def _model_name(estimator: Estimator) -> str:
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return type(last if hasattr(last, "fit") else estimator).__name__
