import os
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import ensemble, model_selection
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import parsearch
from parsearch import BaggingClassifier, GridSearchCV, fit_ensemble, read_journal
from parsearch.ensemble import bagging, members, slices

pytestmark = pytest.mark.filterwarnings("ignore")

X, y = make_classification(80, 6, n_informative=4, n_classes=3, random_state=0)
FRAME = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(80)[::-1])
STUMP = DecisionTreeClassifier(max_depth=2)


def assert_same(ours, theirs, rows=X):
    for method in ("predict", "predict_proba", "predict_log_proba"):
        if hasattr(theirs, method):
            assert np.array_equal(getattr(ours, method)(rows), getattr(theirs, method)(rows))
    assert {name for name in vars(theirs) if name.endswith("_")} == {
        name for name in vars(ours) if name.endswith("_")
    }
    assert np.array_equal(ours.estimators_samples_, theirs.estimators_samples_)
    assert getattr(ours, "oob_score_", None) == getattr(theirs, "oob_score_", None)


@settings(max_examples=40)
@given(
    name=st.sampled_from(["Bagging", "RandomForest", "ExtraTrees"]),
    task=st.sampled_from(["Classifier", "Regressor"]),
    options=st.fixed_dictionaries(
        {
            "n_estimators": st.integers(1, 8),
            "max_features": st.sampled_from([1.0, 0.5, 2]),
            "max_samples": st.sampled_from([1.0, 0.6, 30]),
            "oob_score": st.booleans(),
            "random_state": st.integers(0, 99),
        }
    ),
    rows=st.sampled_from([X, FRAME, sparse.csc_array(X)]),
    weighted=st.booleans(),
    slots=st.integers(1, 5),
)
def test_members_equal_scikit_learns_however_they_are_sliced(name, task, options, rows, weighted, slots):
    params = {"sample_weight": np.linspace(0.5, 3, 80)} if weighted else {}
    model = getattr(ensemble, name + task)(bootstrap=True, **options)
    expected = clone(model).fit(rows, y, **params)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(members, "_SMALL_BYTES", 0)
        patch.setattr(members, "shrinking_slices", lambda count, _: slices.shrinking_slices(count, slots))
        plain = fit_ensemble(model, rows, y, n_jobs=1, **params)
        if name == "Bagging":
            assert_same(
                getattr(parsearch, name + task)(n_jobs=1, **options).fit(rows, y, **params), expected, rows
            )
    assert_same(plain, expected, rows)
    assert plain.get_params() == model.get_params() and b"parsearch" not in pickle.dumps(plain)
    assert not hasattr(model, "estimators_")


def test_on_a_cluster_with_the_global_generator_and_a_warm_start(where):
    models = []
    for model in (
        BaggingClassifier(KNeighborsClassifier(), **where),
        ensemble.BaggingClassifier(KNeighborsClassifier()),
    ):
        np.random.seed(3)
        model.set_params(warm_start=True, max_features=0.7).fit(X, y)
        np.random.seed(4)
        models.append(model.set_params(n_estimators=25).fit(X, y))
    assert_same(*models)


def test_a_pipeline_that_ends_in_a_forest():
    model = make_pipeline(
        StandardScaler(), ensemble.RandomForestClassifier(9, class_weight="balanced", random_state=0)
    )
    assert np.array_equal(fit_ensemble(model, X, y).predict_proba(X), model.fit(X, y).predict_proba(X))
    with pytest.raises(TypeError, match="Boosting is sequential"):
        fit_ensemble(ensemble.AdaBoostClassifier(), X, y)


def test_hard_voting_takes_the_majority():
    labels = np.array(["a", "b", "c"])
    model = BaggingClassifier(STUMP, 8, voting="hard", oob_score=True, random_state=0, n_jobs=1).fit(
        X, labels[y]
    )
    votes = np.array([np.eye(3)[member.predict(X)] for member in model.estimators_])
    assert np.array_equal(model.predict_proba(X), votes.mean(axis=0))
    assert np.array_equal(model.predict(X), labels[votes.sum(axis=0).argmax(axis=1)])
    unseen = np.array([~np.isin(np.arange(80), rows) for rows in model.estimators_samples_])
    assert model.oob_score_ == np.mean((votes * unseen[..., None]).sum(axis=0).argmax(axis=1) == y)


def test_a_member_that_needs_column_names_gets_scikit_learns_samples(where):
    def member(columns):
        return make_pipeline(make_column_transformer((StandardScaler(), columns)), STUMP)

    options = {"n_estimators": 12, "oob_score": True, "random_state": 0}
    with pytest.raises(ValueError):
        ensemble.BaggingClassifier(member(["a", "d"])).fit(FRAME, y)
    ours = BaggingClassifier(member(["a", "d"]), **options, **where).fit(FRAME, y)
    assert_same(
        pickle.loads(pickle.dumps(ours)),
        ensemble.BaggingClassifier(member([0, 3]), **options).fit(FRAME, y),
        FRAME,
    )
    with pytest.raises(ValueError, match="feature names"):
        ours.predict(FRAME[list("fedcba")])


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_a_member_that_reads_text(container):
    texts = container([f"{['red', 'green', 'blue'][label]} word{row % 7}" for row, label in enumerate(y)])
    model = BaggingClassifier(make_pipeline(CountVectorizer(), MultinomialNB()), oob_score=True, n_jobs=1)
    assert model.set_params(n_estimators=30, random_state=0).fit(texts, y).oob_score_ > 0.9
    assert list(model.predict(["blue", "red word9"])) == [2, 0]


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sparse.coo_array])
def test_a_long_prediction_runs_on_the_cluster(container, monkeypatch):
    model, rows = BaggingClassifier(STUMP, random_state=0, n_jobs=1).fit(X, y), container(np.tile(X, (15, 1)))
    expected, calls = model.predict_proba(rows), []
    monkeypatch.setattr(bagging, "_PARALLEL_SECONDS", 0)
    monkeypatch.setattr(bagging, "map_slices", lambda *given: calls.append(1) or slices.map_slices(*given))
    assert np.array_equal(model.set_params(n_jobs=None).predict_proba(rows), expected)
    assert calls == [1]


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_a_search_over_bagging_shares_members_and_needs_only_one_slot(voting):
    model, grid = BaggingClassifier(STUMP, voting=voting, random_state=0), {"n_estimators": [2, 5, 9]}
    ours = GridSearchCV(model, grid, cv=3, n_jobs=1, fit_timeout=60).fit(X, y)
    theirs = model_selection.GridSearchCV(clone(model).set_params(n_jobs=1), grid, cv=3).fit(X, y)
    assert np.array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert (ours.work_.run, ours.work_.shared) == (3, 6)
    assert_same(ours.best_estimator_, theirs.best_estimator_)


class DiesOnce(LogisticRegression):
    def fit(self, X, y):
        marker = os.environ["PARSEARCH_TEST_MARKER"]
        if not os.path.exists(marker):
            open(marker, "w").close()
            os._exit(1)
        return super().fit(X, y)


def test_a_member_whose_process_dies_is_trained_again(tmp_path, monkeypatch):
    monkeypatch.setenv("PARSEARCH_TEST_MARKER", str(tmp_path / "died"))
    ours = BaggingClassifier(DiesOnce(), random_state=0).fit(X, y)
    assert (tmp_path / "died").exists()
    assert_same(ours, ensemble.BaggingClassifier(DiesOnce(), random_state=0).fit(X, y))


@pytest.mark.parametrize("kind", [ensemble.ExtraTreesClassifier, ensemble.BaggingClassifier])
def test_members_resume_from_a_journal(tmp_path, kind):
    def fitted():
        return fit_ensemble(kind(n_estimators=6), X, y, journal=tmp_path / "journal", n_jobs=1)

    first = fitted()
    stored = read_journal(tmp_path / "journal")
    assert np.array_equal(fitted().predict_proba(X + 0.5), first.predict_proba(X + 0.5))
    assert read_journal(tmp_path / "journal").equals(stored)
