"""What a report is drawn from, whether it comes from a fitted search or from a journal."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from parsearch.metrics.default_metric import default_metric
from parsearch.results.rounds import all_results, winner_of


@dataclass(frozen=True)
class Entry:
    """A candidate as a reader knows it: the kind of model, and its parameters."""

    model: str
    params: Mapping[str, Any]


@dataclass(frozen=True)
class Predictions:
    """How the winner predicted rows that it was not trained on. ``source`` says which rows those are."""

    source: str
    labels: Sequence[Any] = ()
    matrix: Any = None
    actual: Any = None
    predicted: Any = None


@dataclass(frozen=True)
class Record:
    """A search, finished or not.

    ``results`` has a row for each candidate and fold, with the columns of ``history_.to_frame()`` and the
    ranking metric in ``score``. ``entries`` is keyed by its ``candidate`` column. ``finished`` is None
    for a bare journal, which does not say. ``rounds`` gives each candidate's round of halving.
    """

    title: str
    metric: str
    folds: int
    entries: Mapping[int, Entry]
    results: pd.DataFrame
    winner: int | None = None
    finished: bool | None = True
    work: Mapping[str, float] | None = None
    subtitle: str = ""
    notes: Sequence[str] = ()
    holdout: Mapping[str, Any] = field(default_factory=dict)
    predictions: Predictions | None = None
    rounds: Mapping[int, int] = field(default_factory=dict)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """One row for each candidate that has a result, indexed by candidate, the winner first.

        ``status`` is ``complete``, ``partial`` (raced out, not finished, or from an earlier round of
        halving) or ``failed``, and ``error`` is the standard error of ``mean`` over the folds.
        """
        results = self.results
        failed = results["error"].notna() | ~np.isfinite(results["score"].astype(float))
        scores = results["score"].astype(float).mask(failed).groupby(results["candidate"])
        board = scores.agg(["mean", "sem", "count"]).set_axis(["mean", "error", "folds"], axis=1)
        board["seconds"] = (results["fit_time"] + results["score_time"]).groupby(results["candidate"]).mean()
        board["model"] = [self.entries[candidate].model for candidate in board.index]
        stage = np.where(failed.groupby(results["candidate"]).any(), 2, board["folds"] < self.folds)
        # An earlier round had fewer resources, so its scores cannot be set against those of the last.
        rounds = board["round"] = np.array([self.rounds.get(candidate, 0) for candidate in board.index])
        stage[(stage == 0) & (rounds < rounds[stage == 0].max(initial=0))] = 1
        board["status"] = np.array(["complete", "partial", "failed"])[stage]
        merit = (-board["mean"].fillna(-np.inf), -rounds, stage, board.index != self.winner)
        return board.iloc[np.lexsort(merit)]

    @property
    def cautions(self) -> list[str]:
        """The notes that cast doubt on the scores."""
        return [note for note in self.notes if note.startswith("Check ")]

    @property
    def leader(self) -> int | None:
        """The winner, or else the best candidate so far that has all its folds."""
        board = self.leaderboard
        return int(board.index[0]) if len(board) and board["status"].iloc[0] == "complete" else None

    def highlights(self, top: int) -> pd.DataFrame:
        """The first rows of the leaderboard and the best of each other model, with their ``place``."""
        board = self.leaderboard.assign(place=np.arange(1, len(self.leaderboard) + 1))
        return board[(board["place"] <= top) | ~board["model"].duplicated()]


def from_search(search: Any) -> Record:
    """Gather the record of a fitted search, or of one that was interrupted."""
    if isinstance(search, Record):
        return search
    if not hasattr(search, "history_"):
        raise ValueError(
            f"This {type(search).__name__} has no results. Pass a parsearch search after its fit."
        )
    from parsearch.core.specs import last_step  # It loads scikit-learn, which takes a second.

    results = search.history_.to_frame()
    metric = ranking_metric(results, search.refit)
    name = search.scoring if isinstance(search.scoring, str) else metric
    if search.scoring is None:
        name = default_metric(last_step(getattr(search, "best_estimator_", search.estimator))) or name
    model = _model_name(search.estimator)
    work = asdict(search.work_)
    return Record(
        title=f"{type(search).__name__} of {model}",
        metric=name,
        folds=search.n_splits_,
        entries=describe_candidates(dict(enumerate(all_results(search)["params"])), model),
        results=results.rename(columns={f"test_{metric}": "score"}),
        winner=winner_of(search),
        finished=len(results) + work["raced_out"] >= work["asked"],
        work=work,
        predictions=_out_of_fold(search),
        rounds=dict(enumerate(all_results(search).get("iter", ()))),
    )


def _out_of_fold(search: Any) -> Predictions | None:
    source = "test rows of the folds"
    if (matrix := getattr(search, "confusion_matrix_", None)) is not None:
        return Predictions(source, list(search.labels_), matrix)
    kept = getattr(search, "out_of_fold_", None)
    if kept is None or search.__sklearn_tags__().estimator_type != "regressor":
        return None
    return Predictions(source, actual=kept.actual, predicted=kept.predicted)


def ranking_metric(results: pd.DataFrame, refit: object = None) -> str:
    metrics = [name.removeprefix("test_") for name in results.columns if name.startswith("test_")]
    named = getattr(refit, "metric", refit)
    return named if isinstance(named, str) and named in metrics else metrics[0]


def describe_candidates(candidates: Mapping[int, Mapping[str, Any]], model: str) -> dict[int, Entry]:
    """Name each candidate after the predictor among its parameters, if it has one, and else ``model``."""
    entries = {}
    for candidate, params in candidates.items():
        step = next((name for name, value in params.items() if hasattr(value, "predict")), None)
        if step is None:
            entries[candidate] = Entry(model, params)
            continue
        # Two of one class may differ in their own settings, which only the estimator itself shows.
        own = {} if repr(params[step]).endswith("()") else {step: params[step]}
        rest = {name.removeprefix(f"{step}__"): value for name, value in params.items() if name != step}
        entries[candidate] = Entry(_model_name(params[step]), own | rest)
    return entries


def _model_name(estimator: Any) -> str:
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    return type(last if hasattr(last, "fit") else estimator).__name__
