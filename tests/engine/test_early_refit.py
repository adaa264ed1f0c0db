import pytest
from sklearn import model_selection
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier

from parsearch import GridSearchCV
from parsearch.core.records import REFIT, Candidate, Outcome, Request
from parsearch.strategies import early_refit
from tests.search.parity.compare import assert_same_results


@pytest.mark.parametrize(("last_score", "waits"), [(0.1, True), (2.0, False)])
def test_only_a_right_guess_is_waited_for(last_score, waits):
    request = Request([Candidate(0, {}), Candidate(1, {})], [0, 1])
    strategy = early_refit.EarlyRefit(request, "score", lambda candidate: True)
    assert strategy.propose(2, 0) == [request]
    for candidate, fold, score in [(0, 0, 0.5), (1, 0, 0.9), (1, 1, 0.9)]:
        strategy.observe(Outcome(candidate, fold, {"score": score}, fit_time=1.0))
    assert not strategy.propose(2, 2)
    (guess,) = strategy.propose(2, 1)
    assert (guess.candidates[0].index, guess.folds) == (1, [REFIT])
    strategy.observe(Outcome(0, 1, {"score": last_score}))
    assert strategy.satisfied() != waits


def test_an_early_refit_is_the_ordinary_model(client, monkeypatch):
    made, start = [], early_refit.EarlyRefit.__init__
    monkeypatch.setattr(early_refit, "_SHORTEST_SECONDS", 0)
    monkeypatch.setattr(
        early_refit.EarlyRefit, "__init__", lambda *given: (made.append(given[0]), start(*given))[1]
    )
    X, y = make_classification(200, random_state=0)
    model, grid = GradientBoostingClassifier(learning_rate=0.01, random_state=0), {"n_estimators": [1, 60]}
    options = {"cv": 3, "scoring": "neg_log_loss"}
    ours = GridSearchCV(model, grid, client=client, **options).fit(X, y)
    theirs = model_selection.GridSearchCV(model, grid, **options).fit(X, y)
    assert ours.best_estimator_ is made[0].refit.model
    assert_same_results(ours, theirs)
    assert (ours.predict_proba(X) == theirs.predict_proba(X)).all()
