import pickle

import numpy as np
import pytest
from scipy import stats
from sklearn import ensemble, metrics, model_selection
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.coverage.run import searched_columns
from parsearch import GridSearchCV, HalvingGridSearchCV, Holdout
from parsearch.core.records import Outcome
from parsearch.results import out_of_fold
from parsearch.results.ranked_candidates import RankedCandidates
from parsearch.results.simplest import one_standard_error
from parsearch.tracking.predictions import Confusions, methods_of, pack_counts

pytestmark = pytest.mark.filterwarnings("ignore")

X, codes = make_classification(150, 8, n_informative=4, flip_y=0.2, random_state=0)
X, y = 3 * X + 5, np.array(["no", "yes"])[codes]
TREE, DEPTHS = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3, 5, None]}
SIZES = {"n_estimators": [2, 6]}


def searched(estimator=TREE, grid=DEPTHS, data=(X, y), **keywords):
    return GridSearchCV(estimator, grid, **{"n_jobs": 1, **keywords}).fit(*data)


@pytest.mark.parametrize("scoring", [None, "roc_auc", lambda model, X, y: model.score(X, y)])
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (TREE, {"max_depth": [1, 3], "ccp_alpha": [0, 0.02]}),
        (ensemble.RandomForestClassifier(random_state=0), SIZES),
        (ensemble.AdaBoostClassifier(random_state=0), SIZES),
        (ensemble.GradientBoostingClassifier(random_state=0), SIZES),
        (ensemble.BaggingClassifier(LogisticRegression(), random_state=0), SIZES),
        (KNeighborsClassifier(), {"n_neighbors": [2, 5]}),
        (SVC(), {"C": [0.1, 10]}),
        (make_pipeline(StandardScaler(copy=False), GaussianNB()), {"gaussiannb__var_smoothing": [1e-9, 1]}),
    ],
)
def test_every_candidate_has_its_pooled_confusion_matrix(estimator, grid, scoring):
    search = searched(estimator, grid, scoring=scoring, cv=2, refit=False)
    for index, params in enumerate(search.cv_results_["params"]):
        expected = model_selection.cross_val_predict(clone(estimator).set_params(**params), X, y, cv=2)
        assert np.array_equal(search.confusion_matrix(index), metrics.confusion_matrix(y, expected))
        assert np.array_equal(search.out_of_fold(index).predicted, expected)
    assert list(search.labels_) == ["no", "yes"]


def test_confusion_matrices_stay_within_their_limit_and_spare_the_best():
    kept = Confusions(limit=1000)
    for candidate in range(500):
        kept.add(Outcome(candidate, 0, confusion=pack_counts(np.arange(4))), lambda each: -abs(each - 250))
    assert sum(kept.matrix(candidate, 2) is not None for candidate in range(500)) <= 1000 // 24
    assert kept.matrix(250, 2).tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("classes", "names"),
    [
        (2, "accuracy balanced_accuracy f1 jaccard roc_auc neg_log_loss average_precision matthews_corrcoef"),
        (3, "f1 f1_macro precision_weighted recall_micro roc_auc roc_auc_ovr neg_log_loss"),
        (0, "r2 neg_mean_absolute_error neg_root_mean_squared_error neg_median_absolute_error"),
    ],
)
def test_stored_predictions_give_the_scores_of_the_search(classes, names, weighted, monkeypatch):
    monkeypatch.setattr("parsearch.worker.capture_predictions._AFFORDABLE", 1e9)  # As after slow fits.
    data = make_classification(90, n_informative=4, n_classes=classes or 2, random_state=0)
    model, positive = (LogisticRegression(), 0) if classes else (Ridge(), None)
    params = {"sample_weight": np.linspace(0.5, 2, 90)} if weighted else {}
    search = GridSearchCV(model, {}, scoring=names.split(), refit=False, pos_label=positive, cv=3, n_jobs=1)
    search.fit(*data, **params)
    for name in names.split():
        measure = RankedCandidates.of(search._search_result(), name).measure(
            search._fit_inputs(*data, params)
        )
        ((_, method, response),) = measure.tested.of([0], methods_of(measure.scorer), measure.labels)
        assert measure.mean_over_folds(method, response) == pytest.approx(
            search.cv_results_[f"mean_test_{name}"][0]
        )


def test_on_noise_the_best_score_is_above_chance_and_the_corrected_one_is_not():
    found = [searched_columns("grid", "noise", 200, seed)[0].corrected_score() for seed in range(8)]
    assert min(each.best_score for each in found) > 0.55
    assert np.mean([each.estimate for each in found]) == pytest.approx(0.5, abs=0.03)
    assert sum(each.low < 0.5 < each.high < each.low + 0.2 for each in found) >= 6


def test_one_candidate_gets_the_binomial_interval():
    found = searched(grid={"max_depth": [2]}).corrected_score(n_resamples=2000)
    assert found.estimate == pytest.approx(found.best_score, abs=0.005)
    error = np.sqrt(found.best_score * (1 - found.best_score) / len(y))
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.12)


@pytest.mark.parametrize("cv", [5, Holdout(0.4), model_selection.TimeSeriesSplit(3)])
def test_predictions_that_were_not_kept_are_computed_again(cv, monkeypatch):
    kept = searched(cv=cv, scoring="roc_auc")
    loaded = pickle.loads(pickle.dumps(kept))
    monkeypatch.setattr(out_of_fold, "KEPT_BYTES", 2000)
    monkeypatch.setattr(out_of_fold, "WORKING_BYTES", 8000)
    for search in (searched(cv=cv, scoring="roc_auc"), loaded):
        with pytest.raises(ValueError, match="Pass X and y"):
            search.corrected_score()
        assert search.corrected_score(X, y) == kept.corrected_score()
        assert np.array_equal(search.confusion_matrix_, kept.confusion_matrix_)
    with pytest.raises(ValueError, match="fitted on"):
        kept.corrected_score(X, y[::-1])


def test_all_but_failed_candidates_compete():
    search = searched(grid={"max_depth": [-1, 2, 3]}, error_score=0.99, refit=False)
    assert search.corrected_score().candidates == 2
    assert set(search.compare().index) == {1, 2}
    halving = HalvingGridSearchCV(TREE, DEPTHS, cv=3, random_state=0, n_jobs=1).fit(X, y)
    assert halving.corrected_score(X, y).candidates == halving.n_candidates_[0]
    assert halving.ensemble(X, y).score(X, y) > 0.6
    assert searched(scoring=lambda model, X, y: model.score(X, y)).corrected_score().resampled == "folds"
    with pytest.raises(NotFittedError):
        GridSearchCV(TREE, DEPTHS).compare()


def own_score(model, X, y):
    return model.score(X, y)


@pytest.mark.parametrize("scoring", ["roc_auc", own_score])
def test_a_race_does_not_change_the_corrected_score(scoring):
    grid = {"min_samples_leaf": [1, 5, 10, 20, 55, 100]}
    whole, raced = (searched(grid=grid, scoring=scoring, cv=6, race=race) for race in (False, True))
    assert raced.work_.raced_out and raced.best_params_ == whole.best_params_
    assert raced.corrected_score() == whole.corrected_score()
    loaded = pickle.loads(pickle.dumps(raced))
    assert loaded.corrected_score(X, y) == whole.corrected_score()
    with pytest.raises(ValueError, match="Pass X and y"):
        loaded.corrected_score()


@pytest.mark.parametrize("seed", [0, None, np.random.RandomState(0)])
@pytest.mark.parametrize(
    "resource", [None, {}, {"resource": "max_leaf_nodes", "min_resources": 2, "max_resources": 9}]
)
def test_a_pickle_computes_predictions_on_the_rows_that_the_search_drew(seed, resource):
    if resource is None:
        live = searched(cv=model_selection.KFold(3, shuffle=True, random_state=seed))
    else:
        options = {"min_resources": 30, "random_state": seed, "n_jobs": 1, **resource}
        live = HalvingGridSearchCV(TREE, DEPTHS, cv=3, **options).fit(X, y)
    loaded, state = pickle.loads(pickle.dumps(live)), np.random.get_state()
    np.testing.assert_equal(loaded.out_of_fold(None, X, y), live.out_of_fold())
    assert np.array_equal(np.random.get_state()[1], state[1])
    assert loaded.corrected_score(X, y) == live.corrected_score()


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
@pytest.mark.parametrize("data", [(X, y), load_iris(return_X_y=True)])
def test_out_of_fold_gives_other_responses_on_request(method, data):
    search = searched(LogisticRegression(), {"C": [0.1]}, data, cv=3)
    expected = model_selection.cross_val_predict(search.best_estimator_, *data, cv=3, method=method)
    assert search.out_of_fold(None, *data, method=method).predicted == pytest.approx(expected)
    with pytest.raises(ValueError, match="SVC has no predict_proba"):
        searched(SVC(), {}, cv=2).out_of_fold(method="predict_proba")


def test_a_resumed_search_gives_the_same_answers(tmp_path):
    first, second = (searched(journal=tmp_path / "journal") for _ in range(2))
    assert second.work_.resumed == 25
    assert second.corrected_score(X, y) == first.corrected_score()
    assert np.array_equal(second.confusion_matrix(X=X, y=y), first.confusion_matrix_)


def test_compare_is_the_corrected_paired_test():
    search = searched(SVC(), {"gamma": [1000, 0.01, 0.012]}, cv=10)
    table = search.compare()
    scores = np.array([search.cv_results_[f"split{fold}_test_score"] for fold in range(10)])
    gaps = scores[:, search.best_index_] - scores[:, 0]
    expected = 2 * stats.t.sf(gaps.mean() / np.sqrt(gaps.var(ddof=1) * (1 / 10 + 1 / 9)), 9)
    assert table.loc[0, "p_value"] == pytest.approx(expected)
    assert list(table["tied"]) == [True, True, False]
    once = searched(SVC(), search.param_grid, load_iris(return_X_y=True), cv=Holdout(0.5))
    assert list(once.compare()["tied"]) == [True, True, False]


def test_the_one_standard_error_choice():
    results = {
        "params": [{"max_depth": depth} for depth in (1, 2, 8, None)],
        "split0_test_score": np.array([0.5, 0.85, 0.8, 0.86]),
        "split1_test_score": np.array([0.5, 0.85, 1.0, 0.86]),
        "mean_test_score": np.array([0.5, 0.85, 0.9, 0.86]),
        "rank_test_score": [4, 3, 1, 2],
    }
    assert [one_standard_error(by)(results) for by in (None, "max_depth", "-max_depth")] == [1, 1, 3]
    assert searched(refit=one_standard_error()).best_params_ == searched().simplest()
    with pytest.raises(ValueError, match="by="):
        searched(grid={"criterion": ["gini", "entropy"]}).simplest()


@pytest.mark.parametrize(
    ("estimator", "grid", "data"),
    [
        (TREE, {**DEPTHS, "max_features": [2, None]}, (X, y)),
        (SVC(class_weight={"no": 2, "yes": 1}), {"C": [0.5, 5, 50], "gamma": [0.003, 0.03]}, (X, y)),
        (
            DecisionTreeRegressor(random_state=0),
            {"max_features": [1, 2, 3]},
            make_regression(90, 4, random_state=0),
        ),
    ],
)
def test_the_blend_is_scikit_learns_voting_and_no_worse_out_of_fold(estimator, grid, data):
    search = searched(estimator, grid, data)
    blend = search.ensemble(*data, max_members=3)
    assert type(blend).__module__.startswith("sklearn") and len(blend.estimators_) <= 3
    assert b"parsearch" not in pickle.dumps(blend)
    assert blend.score(*data) > 0.7
    if not isinstance(estimator, SVC):  # scikit-learn's own fit cannot read class weights by label.
        assert len(blend.estimators_) > 1
        assert np.array_equal(blend.predict(data[0]), clone(blend).fit(*data).predict(data[0]))
        assert model_selection.cross_val_score(blend, *data).mean() >= search.best_score_


@pytest.mark.parametrize("tuned", [False, True])
def test_a_blend_keeps_the_winners_decision_threshold(tuned):
    recall = metrics.make_scorer(metrics.recall_score, pos_label="no")
    model = model_selection.FixedThresholdClassifier(LogisticRegression(), threshold=0.15, pos_label="no")
    if tuned:
        keen = metrics.make_scorer(metrics.fbeta_score, beta=4, pos_label="no")
        model = model_selection.TunedThresholdClassifierCV(model.estimator, scoring=keen, cv=2, thresholds=9)
    search = searched(model, {"estimator__C": [0.1, 1]}, scoring=recall, cv=3)
    assert recall(search.ensemble(X, y, max_members=1), X, y) == search.score(X, y) > 0.9


def test_gamma_simplifies_a_tree_booster_but_not_an_svm():
    def chosen(**fixed):
        results = {"params": [{"gamma": gamma, **fixed} for gamma in (0.1, 5)], "rank_test_score": [1, 1]}
        names = ("split0_test_score", "split1_test_score", "mean_test_score")
        return one_standard_error()(results | dict.fromkeys(names, np.ones(2)))

    assert (chosen(C=1), chosen(max_depth=3)) == (0, 1)


def test_a_halving_searchs_candidates_are_named_by_their_rows_in_cv_results():
    search = HalvingGridSearchCV(TREE, DEPTHS, factor=2, cv=3, random_state=0, n_jobs=1).fit(X, y)
    results, table = search.cv_results_, search.compare()
    assert table.index[0] == search.best_index_
    assert table["params"].tolist() == [results["params"][row] for row in table.index]
    for row in table.index:
        matrix, (_, actual, predicted) = search.confusion_matrix(row), search.out_of_fold(row, X, y)
        assert matrix.trace() / matrix.sum() == pytest.approx(results["mean_test_score"][row])
        assert np.mean(actual == predicted) == pytest.approx(results["mean_test_score"][row])
    assert np.array_equal(search.confusion_matrix_, search.confusion_matrix(search.best_index_))
    assert f"candidate_{search.best_index_}" in search.ensemble(X, y).named_estimators_
