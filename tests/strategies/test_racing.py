import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import loguniform
from sklearn import model_selection
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.svm import SVC

from parsearch import GridSearchCV, RandomizedSearchCV, one_standard_error
from parsearch.core.records import Candidate, Outcome, ReturnOptions
from parsearch.strategies.bayes.strategy import AGGRESSIVE_RULE
from parsearch.strategies.racing.fold_scores import FoldScores
from parsearch.strategies.racing.race import FixedRace, RaceConfig

SPACE = {"C": loguniform(0.01, 100), "gamma": loguniform(1e-4, 10)}


def run_race(scores, slots=2, arrival=0, ordered=True, stuck=None):
    """Race on a table, with results arriving in a random order. Gives the fits asked for, in order."""
    spared = np.zeros(len(scores), dtype=int)

    def spare(candidate, fits):
        spared[candidate.index] += fits

    course = RaceConfig(
        range(scores.shape[1]), ReturnOptions(), lambda o: o.scores["s"], spare, int if ordered else None
    )
    race = FixedRace(course, lambda _: [[Candidate(row, {})] for row in range(len(scores))], budgeted=False)
    random, asked, flying = np.random.default_rng(arrival), [], []
    while True:
        requests = race.propose(slots, len(flying))
        for request in requests:
            fits = [(each.index, fold) for each in request.candidates for fold in request.folds]
            asked += fits
            flying += [fit for fit in fits if fit != stuck]
        if not requests or random.random() > 0.7:
            if not flying:
                return asked, spared
            row, fold = flying.pop(random.integers(len(flying)))
            race.observe(Outcome(row, fold, {"s": scores[row, fold]}))


def table(seed, rows, folds, failures=0.0):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(rows, 1)) + random.normal(size=folds) + random.normal(0, 0.3, (rows, folds))
    return np.where(random.random(scores.shape) < failures, np.nan, scores)


@settings(max_examples=60)
@given(
    st.integers(0, 999), st.integers(1, 25), st.integers(1, 8), st.integers(1, 9), st.sampled_from([0, 0.15])
)
def test_any_race_repeats_accounts_for_every_fit_and_finds_a_winner(seed, rows, folds, slots, failures):
    scores = table(seed, rows, folds, failures)
    runs = [run_race(scores, slots, 0), run_race(scores, slots, 1), run_race(scores, slots, ordered=False)]
    assert runs[0][0] == runs[1][0]
    sound = ~np.isnan(scores).any(axis=1)
    for asked, spared in runs:
        assert len(set(asked)) == len(asked)
        counts = np.bincount([row for row, _ in asked], minlength=rows)
        assert (counts + spared == folds).all()
        assert (sound & (counts == folds)).any() == sound.any()


def test_a_slow_fit_is_no_barrier():
    asked, _ = run_race(table(0, 30, 6), ordered=False, stuck=(29, 0))
    assert max(fold for _, fold in asked) == 5


def test_candidates_return_when_the_leader_fails_on_its_last_fold():
    scores = table(0, 12, 8)
    scores[0] += 10
    scores[0, -1] = np.nan
    asked, _ = run_race(scores)
    assert (np.nanargmax(scores.mean(axis=1)), 7) in asked


def test_ties_are_never_dropped():
    assert len(run_race(np.tile(table(0, 1, 7), (9, 1)))[0]) == 63


def test_a_raced_search_halves_the_fits_and_flags_the_dropped(where):
    X, y = load_iris(return_X_y=True)
    options = {"n_iter": 40, "cv": 10, "random_state": 0}
    search = RandomizedSearchCV(SVC(), SPACE, race=True, **options, **where).fit(X, y)
    full = model_selection.RandomizedSearchCV(SVC(), SPACE, **options).fit(X, y)
    results, work = search.cv_results_, search.work_
    dropped = results["status"] == "raced out"
    assert work.raced_out > 200 and work.done == work.asked == 400
    assert search.best_score_ == full.best_score_ and not dropped[search.best_index_]
    assert np.isnan(results["mean_test_score"][dropped]).all()
    assert np.isfinite(results["partial_mean_test_score"]).all()
    assert (results["rank_test_score"][dropped] == (~dropped).sum() + 1).all()
    assert np.array_equal(results["mean_test_score"][~dropped], full.cv_results_["mean_test_score"][~dropped])


def test_survivors_keep_sharing_fits():
    X, y = load_breast_cancer(return_X_y=True)
    model = GradientBoostingClassifier(max_depth=1, max_features=3, random_state=0)
    grid = {"n_estimators": [1, 18, 19, 20], "learning_rate": [0.001, 0.5]}
    work = GridSearchCV(model, grid, cv=6, race=True, n_jobs=1).fit(X, y).work_
    assert work.raced_out >= 16
    assert work.run <= 6 + 2


@pytest.mark.parametrize(("refit", "winner"), [("up", 100), ("down", 0.001)])
def test_the_refit_metric_decides(refit, winner):
    scoring = {"up": lambda model, X, y: model.C, "down": lambda model, X, y: -model.C}
    search = GridSearchCV(SVC(), {"C": [0.001, 1, 100]}, scoring=scoring, refit=refit, race=True, n_jobs=1)
    assert search.fit(*load_iris(return_X_y=True)).best_params_ == {"C": winner}
    assert search.work_.raced_out


def test_the_lucky_start_of_a_dropped_candidate_holds_nobody_back():
    fold_scores = FoldScores(3, AGGRESSIVE_RULE)
    complete, lucky, faded, newcomer = fold_scores.enter(4, related=False)
    for row, scores in {complete: [1, 1, 1], lucky: [8], faded: [9, -4, -4], newcomer: [5]}.items():
        for fold, score in enumerate(scores):
            fold_scores.add(row, fold, score / 100)
    others = fold_scores.enter(3, related=False)
    for row in others:
        for fold in range(3):
            fold_scores.add(row, fold, 0.009)
    assert fold_scores.contenders([lucky, newcomer]) == [lucky]
    fold_scores.drop([lucky])
    assert fold_scores.contenders([newcomer]) == [newcomer]


def test_the_metric_that_chooses_the_winner_is_the_one_raced_on():
    scoring = {"large": lambda model, X, y: model.C, "small": lambda model, X, y: -model.C}
    refit = one_standard_error(metric="small")
    search = GridSearchCV(SVC(), {"C": [1, 2, 3, 4]}, scoring=scoring, refit=refit, race=True, n_jobs=1)
    assert search.fit(*load_iris(return_X_y=True)).best_params_ == {"C": 1}
