"""What `benchmarks.sweep.run` times in Python: each feature, and what a user would run in its place.

A case does its work with one `Side`, and returns a function that gives the figures to compare, off the clock.
The large inputs have ten times the rows that are usual for the kind of model.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from scipy.stats import loguniform
from sklearn import ensemble, linear_model, metrics, model_selection
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import parsearch
from benchmarks.common.datasets import Data
from benchmarks.sweep import data

Answer = Callable[[], Any]


@dataclass(frozen=True)
class Side:
    """parsearch or its peer, with the keywords that say where the fits run."""

    ours: bool
    keywords: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        """The function or class of this name, which is called with the keywords."""
        home = parsearch if self.ours else ensemble if name.startswith("Bagging") else model_selection
        return lambda *arguments, **more: getattr(home, name)(*arguments, **more, **self.keywords)

    def only_ours(self, **keywords: Any) -> dict[str, Any]:
        return keywords if self.ours else {}


@dataclass(frozen=True)
class Case:
    run: Callable[[Side, Any, Any], Answer]
    load: Callable[[int], Data]
    small: int = 500
    large: int = 50_000
    tolerance: float = 1e-9


def _scores(search: Any) -> Answer:
    return lambda: search.cv_results_["mean_test_score"]


def _flight_model(model: Any) -> Any:
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((numbers, data.FLIGHT_NUMBERS), (categories, data.FLIGHT_CATEGORIES))
    return make_pipeline(columns, model)


def _logistic(side: Side, X: Any, y: Any) -> Answer:
    grid = {"C": np.logspace(-3, 2, 6), "class_weight": [None, "balanced"]}
    return _scores(side.GridSearchCV(linear_model.LogisticRegression(), grid, scoring="roc_auc").fit(X, y))


def _sparse(side: Side, X: Any, y: Any) -> Answer:
    return _scores(side.GridSearchCV(LinearSVC(random_state=0), {"C": [0.01, 0.1]}).fit(X, y))


def _wide(side: Side, X: Any, y: Any) -> Answer:
    model = make_pipeline(SelectKBest(), linear_model.LogisticRegression())
    return _scores(side.GridSearchCV(model, {"selectkbest__k": [20, 200, 2000]}).fit(X, y))


def _many_classes(side: Side, X: Any, y: Any) -> Answer:
    model, grid = LinearDiscriminantAnalysis(solver="lsqr"), {"shrinkage": [0.01, 0.1, 0.3, 0.6]}
    search = side.GridSearchCV(model, grid, scoring=["f1_macro", "neg_log_loss"], refit="f1_macro").fit(X, y)
    return lambda: [search.cv_results_[f"mean_test_{name}"] for name in search.scoring]


def _as_they_are(words: list[str]) -> list[str]:
    return words


def _token_lists(side: Side, X: Any, y: Any) -> Answer:
    model = make_pipeline(CountVectorizer(analyzer=_as_they_are), BernoulliNB())
    return _scores(side.GridSearchCV(model, {"countvectorizer__min_df": [1, 3, 10]}).fit(X, y))


def _large_array(side: Side, X: Any, y: Any) -> Answer:
    model = linear_model.SGDRegressor(max_iter=1, tol=None, random_state=0)
    return _scores(side.GridSearchCV(model, {"alpha": [1e-4, 1e-2]}, cv=3).fit(X, y))


def _perceptron(side: Side, X: Any, y: Any) -> Answer:
    model, space = MLPClassifier((32,), max_iter=3, random_state=0), {"alpha": loguniform(1e-4, 1)}
    return _scores(side.RandomizedSearchCV(model, space, n_iter=4, cv=3, random_state=0).fit(X, y))


def _raced(side: Side, X: Any, y: Any) -> Answer:
    model, grid = DecisionTreeRegressor(random_state=0), {"min_samples_leaf": [1, 3, 10, 30, 60, 100]}
    search = side.GridSearchCV(model, grid, **side.only_ours(race=True)).fit(X, y)
    return lambda: [search.best_index_, search.best_score_]


def _halving(side: Side, X: Any, y: Any) -> Answer:
    model = linear_model.SGDClassifier(max_iter=5, tol=None, random_state=0)
    grid = {"alpha": np.logspace(-5, 0, 6), "loss": ["hinge", "log_loss", "modified_huber"]}
    return _scores(side.HalvingGridSearchCV(model, grid, random_state=0).fit(X, y))


def _bayes(side: Side, X: Any, y: Any) -> Answer:
    """The peer is Optuna's default sampler, with as many trials. Only their best scores can be compared."""
    if side.ours:
        space = {"alpha": (1e-4, 1.0, "log-uniform"), "l1_ratio": (0.1, 1.0)}
        search = side.BayesSearchCV(linear_model.ElasticNet(), space, n_iter=20, cv=5, random_state=0)
        best = search.fit(X, y).best_score_
        return lambda: best

    def objective(trial: Any) -> float:
        alpha, ratio = (
            trial.suggest_float("alpha", 1e-4, 1, log=True),
            trial.suggest_float("l1_ratio", 0.1, 1),
        )
        return side.cross_val_score(linear_model.ElasticNet(alpha, l1_ratio=ratio), X, y).mean()

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=20)
    linear_model.ElasticNet(**study.best_params).fit(X, y)
    return lambda: study.best_value


def _journal(side: Side, X: Any, y: Any) -> Answer:
    model = _flight_model(GaussianNB())
    grid = {"columntransformer__pipeline__simpleimputer__strategy": ["mean", "median"]}
    with tempfile.TemporaryDirectory() as folder:
        return _scores(side.GridSearchCV(model, grid, **side.only_ours(journal=Path(folder, "j"))).fit(X, y))


def _many_folds(side: Side, X: Any, y: Any) -> Answer:
    folds = model_selection.RepeatedKFold(n_splits=10, n_repeats=5, random_state=0)
    model, scoring = make_pipeline(StandardScaler(), linear_model.Ridge()), ["r2", "neg_mean_absolute_error"]
    result = side.cross_validate(model, X, y, cv=folds, scoring=scoring, return_train_score=True)
    return lambda: [result[f"{part}_{name}"] for part in ("train", "test") for name in scoring]


def _leave_one_out(side: Side, X: Any, y: Any) -> Answer:
    scores = side.cross_val_score(GaussianNB(), X, y, cv=model_selection.LeaveOneOut())
    return lambda: scores


def _five_folds(side: Side, X: Any, y: Any) -> Answer:
    scores = side.cross_val_score(DecisionTreeRegressor(random_state=0, min_samples_leaf=5), X, y)
    return lambda: scores


def _predictions(side: Side, X: Any, y: Any) -> Answer:
    model = ensemble.HistGradientBoostingClassifier(max_iter=20, random_state=0)
    probabilities = side.cross_val_predict(model, X, y, method="predict_proba")
    return lambda: probabilities


def _evaluate(side: Side, X: Any, y: Any) -> Answer:
    """The peer gives the same four metrics, but no confusion matrix and no predictions."""
    model, names = _flight_model(linear_model.LogisticRegression()), ("precision", "recall", "f1")
    if side.ours:
        scores = side.evaluate(model, X, y, pos_label="late").scores
        return lambda: [scores[name] for name in ("accuracy", *names)]
    scoring = {
        name: metrics.make_scorer(getattr(metrics, f"{name}_score"), pos_label="late") for name in names
    }
    result = side.cross_validate(model, X, y, scoring={"accuracy": "accuracy", **scoring})
    return lambda: [result[f"test_{name}"] for name in ("accuracy", *names)]


def _nested(side: Side, X: Any, y: Any) -> Answer:
    model, grid = linear_model.LogisticRegression(), {"C": [0.001, 0.01, 0.1, 1]}
    # scikit-learn keeps two cores busiest when the inner search is the parallel one.
    search = side.GridSearchCV(model, grid, cv=3)
    scores = (side if side.ours else model_selection).cross_val_score(search, X, y, cv=3)
    return lambda: scores


def _bagged_machines(side: Side, X: Any, y: Any) -> Answer:
    model = side.BaggingClassifier(SVC(), 20, random_state=0).fit(X, y)
    return lambda: [member.decision_function(X[:10]) for member in model.estimators_]


def _bagged_trees(side: Side, X: Any, y: Any) -> Answer:
    model = side.BaggingRegressor(n_estimators=50, oob_score=True, random_state=0).fit(X, y)
    return lambda: model.oob_prediction_


def _forest(side: Side, X: Any, y: Any) -> Answer:
    model = ensemble.ExtraTreesClassifier(40, random_state=0)
    model = side.fit_ensemble(model, X, y) if side.ours else model.set_params(**side.keywords).fit(X, y)
    return lambda: [tree.tree_.node_count for tree in model.estimators_]


def _blend(side: Side, X: Any, y: Any) -> Answer:
    """The peer lets its three best candidates vote, which needs no out-of-fold predictions."""
    model = DecisionTreeClassifier(max_features=3, random_state=0)
    search = side.GridSearchCV(model, {"min_samples_leaf": [5, 15, 45, 100]}, cv=3).fit(X, y)
    if side.ours:
        search.ensemble(X, y, max_members=3)
    else:
        best = [search.cv_results_["params"][at] for at in np.argsort(search.cv_results_["rank_test_score"])]
        members = [(str(at), type(model)(**model.get_params() | best[at])) for at in range(3)]
        ensemble.VotingClassifier(members, voting="soft", **side.keywords).fit(X, y)
    return _scores(search)


CASES = {
    "grid-logistic": Case(_logistic, data.dense),
    "grid-sparse": Case(_sparse, data.scattered),
    "grid-wide": Case(_wide, data.wide, small=60, large=2000),
    "grid-100-classes": Case(_many_classes, data.many_classes, small=1000),
    "grid-token-lists": Case(_token_lists, data.films),
    "grid-large-array": Case(_large_array, data.heavy, small=5000, large=400_000),
    "random-mlp": Case(_perceptron, data.dense),
    "raced": Case(_raced, data.wages),
    "halving": Case(_halving, data.dense),
    "bayes": Case(_bayes, data.curved, tolerance=0.005),
    "journal": Case(_journal, data.flights),
    "cross_validate-50-folds": Case(_many_folds, data.wages),
    "cross_val_score": Case(_five_folds, data.curved),
    "leave-one-out": Case(_leave_one_out, data.dense, small=50, large=1000),
    "cross_val_predict": Case(_predictions, data.dense),
    "evaluate": Case(_evaluate, data.flights),
    "nested": Case(_nested, data.dense),
    "bagging-svm": Case(_bagged_machines, data.dense, small=300, large=3000),
    "bagging-trees": Case(_bagged_trees, data.wages),
    "fit_ensemble": Case(_forest, data.dense),
    "search.ensemble": Case(_blend, data.dense),
}
