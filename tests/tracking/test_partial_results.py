"""What is said of candidates that lack folds, while a search runs and afterwards."""

import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import KFold, TimeSeriesSplit

from parsearch import BayesSearchCV, GridSearchCV, HalvingGridSearchCV, cross_val_score
from parsearch.metrics.fold_difficulty import estimated_means, fold_effects
from parsearch.results.search_result import result_of
from parsearch.tracking.progress import Progress

pytestmark = pytest.mark.filterwarnings("ignore")

X = np.arange(120.0).reshape(-1, 1)
GRID = {"a": [1, 5, 3, 9, 7, 2]}


class Additive(BaseEstimator):
    """Scores its parameter, plus far more on the first folds than on the last."""

    def __init__(self, a=1):
        self.a = a

    def fit(self, X, y=None):
        if self.a < 0:
            raise ValueError("a is negative")
        self.rows_ = len(X)
        return self

    def score(self, X, y=None):
        return self.a - X.mean() + 60


def test_estimates_recover_an_additive_table_whichever_folds_are_missing():
    means, effects = np.arange(6.0), np.array([10.0, -4, -6, 0])
    scores = means[:, np.newaxis] + effects
    scores[[0, 0, 0, 1, 5, 5, 5], [1, 2, 3, 0, 0, 1, 3]] = np.nan
    assert estimated_means(scores, fold_effects(scores)) == pytest.approx(means)
    scores[[2, 3, 4], 3] = np.nan  # Now nobody is complete.
    assert np.diff(estimated_means(scores, fold_effects(scores))) == pytest.approx(np.ones(5))


@pytest.mark.parametrize(
    "search",
    [
        GridSearchCV(Additive(), GRID),
        GridSearchCV(Additive(), GRID, race=True),
        HalvingGridSearchCV(Additive(), GRID, random_state=0),
        BayesSearchCV(Additive(), {"a": (0.0, 9.0)}, n_iter=12, random_state=0),
    ],
)
def test_the_last_leader_and_the_bar_show_the_winner_and_the_total_is_known(search, monkeypatch):
    seen, bars = [], []

    def show(self, done, total, text):
        self._display = type("Display", (), {"stop": lambda self: None})()
        bars.append((done, total, text))

    monkeypatch.setattr(Progress, "_in_terminal", show)
    search = clone(search).set_params(n_jobs=1, on_result=seen.append, progress=True).fit(X)
    assert (seen[-1].leader.params, seen[-1].leader.mean) == (search.best_params_, search.best_score_)
    assert bars[0][1] == bars[-1][1] == bars[-1][0]
    assert f"best {search.best_score_:.4g}" in bars[-1][2]


def test_a_dropped_candidate_is_shown_with_the_mean_that_it_would_have_had():
    search = BayesSearchCV(Additive(), {"a": (0.0, 9.0)}, n_iter=12, random_state=0, n_jobs=1).fit(X)
    board = result_of(search).leaderboard
    assert (board["folds"] == 1).any()
    assert board["mean"].to_numpy() == pytest.approx(search.cv_results_["param_a"].data[board.index] + 0.5)


def test_a_grids_leader_does_not_fall_back_to_the_first_that_is_complete():
    seen = []
    GridSearchCV(Additive(), GRID, n_jobs=1, on_result=seen.append).fit(X)
    assert {result.leader.params["a"] for result in seen[len(GRID["a"]) :]} == {9}


def test_callbacks_and_an_interrupted_search_have_the_best_complete_candidate():
    seen = []

    def watch(candidate):
        seen.append((search.best_params_["a"], search.best_score_))
        if len(seen) == 3:
            raise KeyboardInterrupt

    search = GridSearchCV(Additive(), GRID, n_jobs=1, on_candidate=watch)
    with pytest.raises(KeyboardInterrupt):
        search.fit(X)
    assert seen == [(1, 1.5), (5, 5.5), (5, 5.5)]
    assert search.best_score_ == np.nanmax(search.cv_results_["mean_test_score"])
    assert search.best_params_ == search.cv_results_["params"][search.best_index_]
    assert not hasattr(GridSearchCV(Additive(), GRID, n_jobs=1, refit=lambda _: 0).fit(X), "best_score_")


@pytest.mark.parametrize("race", [False, True])
def test_on_candidate_gets_each_row_of_the_results_once(race):
    seen = []
    search = GridSearchCV(Additive(), {"a": [1, -1, 9]}, race=race, n_jobs=1, on_candidate=seen.append)
    results = search.fit(X).cv_results_
    seen.sort(key=lambda each: each.candidate)
    assert [each.status for each in seen] == ["raced out" if race else "complete", "failed", "complete"]
    assert [each.params for each in seen] == results["params"]
    table = np.column_stack([results[f"split{fold}_test_score"] for fold in range(5)])
    np.testing.assert_array_equal([each.scores["score"] for each in seen], table)
    assert np.mean(seen[2].fit_times) == pytest.approx(results["mean_fit_time"][2])
    assert "a is negative" in seen[1].error
    assert pickle.loads(pickle.dumps(search)).on_candidate is None
    cross_val_score(search, X, cv=KFold(2), n_jobs=1)
    assert len(seen) == 9


class Learner(Additive):
    """``a`` is both what it gains from many rows, and what it loses on few."""

    def score(self, X, y=None):
        return self.a * (self.gain if self.rows_ > 30 else self.loss)


@pytest.mark.parametrize(("gain", "loss", "best"), [(1, -2, 9), (1, -20, 1)])
@pytest.mark.parametrize("kind", [GridSearchCV, BayesSearchCV])
def test_neither_short_nor_long_folds_decide_alone(kind, gain, loss, best):
    model = type("Model", (Learner,), {"gain": gain, "loss": loss})(a=5)
    search = kind(model, GRID, cv=TimeSeriesSplit(11), race=True, n_jobs=1).fit(X)
    assert search.best_params_ == {"a": best}


def test_scikit_optimizes_callback_can_read_the_best_score_also_on_resuming(tmp_path):
    search = BayesSearchCV(
        Additive(), {"a": (0.0, 9.0)}, n_iter=8, random_state=0, journal=tmp_path / "journal"
    )
    for _ in range(2):
        seen = []
        search.set_params(n_jobs=2).fit(X, callback=lambda result, seen=seen: seen.append(search.best_score_))
        assert len(seen) == 8 and seen == sorted(seen) and seen[-1] == search.best_score_
