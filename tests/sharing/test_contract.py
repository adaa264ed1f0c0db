"""Every rule must agree with separate fits, whatever the data, the scoring and the other parameters."""

import os
import pickle

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn import model_selection
from sklearn.base import is_classifier

from parsearch import GridSearchCV
from parsearch.planning import runner
from tests.sharing.families import FAMILIES, make_data

pytestmark = pytest.mark.filterwarnings("ignore")

EXAMPLES = int(os.environ.get("PARSEARCH_EXAMPLES", "8"))


def whole_model_score(model, X, y):
    """A custom scorer, which needs a real model: it survives pickling and has the candidate's parameters."""
    sizes = [value for value in model.get_params().values() if type(value) is int]
    return pickle.loads(pickle.dumps(model)).score(X, y) + sum(sizes)


def scorings(estimator):
    if not is_classifier(estimator):
        return [None, ["r2", "neg_root_mean_squared_error", "neg_median_absolute_error"], whole_model_score]
    ranking = "neg_log_loss" if hasattr(estimator, "predict_proba") else "roc_auc"
    return [
        None,
        ["accuracy", "f1_macro", "recall_weighted", "balanced_accuracy", "roc_auc", ranking][-5:],
        whole_model_score,
    ]


def outcome(search, X, y, weights):
    try:
        return search.fit(X, y, **weights).cv_results_
    except ValueError as error:
        assert "fits failed" in str(error) or "usable score" in str(error)
        return None


def assert_agrees(ours, theirs, tolerance):
    assert list(ours) == list(theirs)
    for name in theirs:
        if name.startswith("split"):
            np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize("name", FAMILIES)
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(data=st.data())
def test_rule_agrees_with_separate_fits(name, data):
    family = FAMILIES[name]
    # Drawn from a seed, since hypothesis would spend so few examples on the simplest choices.
    rng = np.random.RandomState(data.draw(st.integers(0, 2**31)))

    def pick(options):
        return options[rng.randint(len(options))]

    def some(options, most):
        return [options[index] for index in rng.permutation(len(options))[: rng.randint(1, most + 1)]]

    estimator = pick(family.estimators)
    grid = {key: list(family.shared[key]) for key in some(list(family.shared), 2)}
    others = {key: some(family.others[key], 1 + (len(grid) < 2)) for key in some(list(family.others), 2)}
    grid.update(others)
    if family.invalid and rng.rand() < 0.3:
        key = pick(list(family.invalid))
        grid[key] = [family.invalid[key], *grid.get(key, family.shared[key][:1])]
    classes = pick([2, 2, 3]) if is_classifier(estimator) else 0
    X, y = make_data(pick(family.forms), family.rows, classes, rng.randint(1000))
    weights = {}
    if family.weights and rng.rand() < 0.3:
        weights[family.weights] = rng.gamma(1.0, size=len(y)) * (rng.rand(len(y)) > pick([0, 0.2]))
    scoring = pick(scorings(estimator))
    options = {
        "scoring": list(dict.fromkeys(scoring)) if isinstance(scoring, list) else scoring,
        "cv": model_selection.ShuffleSplit(2, test_size=0.3, random_state=0),
        "return_train_score": rng.rand() < 0.4,
        "refit": False,
    }
    theirs = outcome(model_selection.GridSearchCV(estimator, grid, **options), X, y, weights)
    ours = outcome(GridSearchCV(estimator, grid, n_jobs=1, **options), X, y, weights)
    if ours is None:
        assert theirs is None or np.isnan(theirs["mean_test_score"]).all()
    else:
        assert_agrees(ours, theirs, family.tolerance)


@pytest.mark.parametrize("name", FAMILIES)
def test_rule_is_really_used(name, monkeypatch):
    """A broken rule falls back to separate fits, which would pass the contract unnoticed."""
    family = FAMILIES[name]
    monkeypatch.setattr(runner, "evaluate_alone", lambda *_: pytest.fail("It fell back."))
    grid = {key: values[:3] for key, values in list(family.shared.items())[:2]}
    if name == "unions":
        grid["step__scale"] = ["drop", "passthrough"]
    for estimator in family.estimators:
        X, y = make_data(family.forms[0], family.rows, 2 * is_classifier(estimator), seed=0)
        search = GridSearchCV(estimator, grid, cv=3, n_jobs=1, return_train_score=True, error_score="raise")
        search.refit = False
        assert family.rule in search.explain(X, y).rules
        work = search.fit(X, y).work_
        assert not work.fallbacks
        if "step" in getattr(estimator, "named_steps", ()):
            assert 0 < work.steps_run < work.asked or name in ("columns", "unions")
        elif name != "SVM":  # Each C still needs a fit, on a shared kernel.
            assert work.shared > 0
