"""Small grid searches that are valid, and easy to get wrong.

`CASES` maps a name to a function that builds fresh objects: a dict of ``estimator``, ``param_grid``, ``X``,
``y``, ``search_kwargs`` and sometimes ``fit_kwargs``. `CONFIG` holds the global scikit-learn settings that a
case needs while it is fitted. Names that start with ``share_`` are traps for work sharing.
"""

import numpy as np
import pandas as pd
import scipy.sparse as sp
import sklearn
from sklearn.compose import ColumnTransformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import (
    make_classification,
    make_multilabel_classification,
    make_regression,
)
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    AdaBoostClassifier,
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    Binarizer,
    MinMaxScaler,
    OneHotEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from parsearch._compat.sklearn import VERSION
from tests.search.parity.doubles import CautiousForest, OptionsRidge, ResamplingPipeline, Undersampler

CASES = {}
CONFIG = {
    "config_metadata_routing": {"enable_metadata_routing": True},
}


def fit_case(name, search_class, **keywords):
    """Build the named case afresh and fit it with `search_class`, given extra `keywords`."""
    built = CASES[name]()
    with sklearn.config_context(**CONFIG.get(name, {})):
        search = search_class(built["estimator"], built["param_grid"], **built["search_kwargs"], **keywords)
        return search.fit(built["X"], built["y"], **built.get("fit_kwargs", {}))


def case(build):
    CASES[build.__name__] = build
    return build


def _search(estimator, param_grid, X, y, fit_kwargs=None, **search_kwargs):
    search_kwargs.setdefault("cv", 3)
    arguments = {
        "estimator": estimator,
        "param_grid": param_grid,
        "X": X,
        "y": y,
        "search_kwargs": search_kwargs,
    }
    if fit_kwargs:
        arguments["fit_kwargs"] = fit_kwargs
    return arguments


def _classification(n=150, classes=2, **options):
    return make_classification(
        n, 8, n_informative=5, n_classes=classes, flip_y=0.1, random_state=11, **options
    )


def _regression(n=150):
    X, y = make_regression(n, 6, n_informative=4, noise=25.0, random_state=12)
    return X, y / 50


def _weights(n=150):
    return np.random.RandomState(13).gamma(0.5, 2.0, n) + 0.01


def _frame(n=150):
    rng = np.random.RandomState(14)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(5, 3, n)})
    X["kind"] = rng.choice(["oak", "elm", "fir"], n)
    y = X["a"] - 0.3 * X["b"] + 2 * (X["kind"] == "elm") + rng.normal(size=n)
    return X, y


def _texts(n=90):
    rng = np.random.RandomState(15)
    words = [a + b for a in ("ka", "lo", "mi", "nu", "pe", "ro") for b in ("dan", "fel", "gor", "sim", "tuv")]
    y = rng.randint(2, size=n)
    documents = [" ".join(rng.choice(words[6 * k : 24 + 6 * k], rng.randint(3, 9))) for k in y]
    return documents, [("red", "blue")[k] for k in y]


def _simplest_near_best(results):
    score = np.asarray(results["mean_test_score"])
    return int(np.flatnonzero(score >= score.max() - 0.2)[0])


# Pipelines


@case
def none_step_and_duplicate_candidates():
    pipeline = Pipeline([("prep", None), ("m", LogisticRegression())])
    grid = [{"m__C": [0.02, 0.02, 1.0]}, {"prep": [MinMaxScaler(), None]}]
    return _search(pipeline, grid, *_classification(), return_train_score=True)


@case
def passthrough_step():
    pipeline = Pipeline([("scale", "passthrough"), ("reduce", PCA()), ("m", SVC())])
    grid = [
        {"reduce": ["passthrough"], "scale": ["passthrough", MinMaxScaler()]},
        {"reduce": [PCA(svd_solver="full")], "reduce__n_components": [0.6, 3]},
    ]
    return _search(pipeline, grid, *_classification())


def _union_pipeline():
    union = FeatureUnion([("pca", PCA(2)), ("best", SelectKBest(k=2))])
    return Pipeline([("u", union), ("m", KNeighborsClassifier())])


@case
def feature_union_drop():
    grid = [{"u__pca": ["drop", PCA(3)]}, {"u__best": ["drop", "passthrough"]}]
    return _search(_union_pipeline(), grid, *_classification())


@case
def imputer_scaler_forest():
    X, y = _regression()
    X[np.random.RandomState(1).rand(*X.shape) < 0.1] = np.nan
    model = ExtraTreesRegressor(5, random_state=0)
    pipeline = Pipeline([("fill", SimpleImputer(strategy="median")), ("s", StandardScaler()), ("m", model)])
    return _search(pipeline, {"m__max_features": [0.4, 1.0], "m__min_samples_leaf": [2, 9]}, X, y)


@case
def sampler_pipeline_subclass():
    pipeline = ResamplingPipeline([("under", Undersampler()), ("m", LogisticRegression())])
    grid = {"under__ratio": [1.0, 2.5], "m__C": [0.05, 1]}
    return _search(pipeline, grid, *_classification(weights=[0.8]), scoring="balanced_accuracy")


@case
def target_encoder_cross_fitting():
    rng = np.random.RandomState(2)
    X = np.c_[rng.randint(70, size=180), rng.randint(4, size=180)]
    y = X[:, 1] + rng.normal(size=180)
    folds = {"cv": KFold(3, shuffle=True, random_state=0)} if VERSION >= (1, 9) else {"random_state": 0}
    encoder = TargetEncoder(target_type="continuous", **folds)
    pipeline = Pipeline([("te", encoder), ("m", Ridge())])
    return _search(pipeline, {"te__smooth": [0.1, "auto"], "m__alpha": [0.1, 30]}, X, y)


@case
def text_list_of_strings():
    pipeline = Pipeline([("v", CountVectorizer()), ("t", TfidfTransformer()), ("m", MultinomialNB())])
    grid = {"v__ngram_range": [(1, 1), (1, 2)], "t__use_idf": [True, False], "m__alpha": [0.05, 2]}
    return _search(pipeline, grid, *_texts())


# Parameter values


@case
def estimators_as_values():
    pipeline = Pipeline([("s", StandardScaler()), ("m", LinearRegression())])
    grid = [{"m": [Ridge()], "m__alpha": [0.1, 80]}, {"m": [KNeighborsRegressor(3), KNeighborsRegressor(15)]}]
    return _search(pipeline, grid, *_regression())


@case
def tuple_values():
    net = MLPClassifier(solver="lbfgs", max_iter=15, random_state=0)
    return _search(net, {"hidden_layer_sizes": [(3,), (4, 2), (2, 4)]}, *_classification())


@case
def dict_values():
    grid = {"class_weight": [None, "balanced", {0: 1, 1: 9}, {0: 9, 1: 1}]}
    return _search(LogisticRegression(), grid, *_classification(), scoring="f1")


# Fit parameters, groups, cv


@case
def sample_weight_reaches_scorer():
    grid = {"C": [0.01, 0.1, 10]}
    return _search(
        LogisticRegression(), grid, *_classification(), {"sample_weight": _weights()}, scoring="accuracy"
    )


@case
def sample_weight_in_pipeline():
    pipeline = Pipeline([("s", StandardScaler()), ("m", Ridge())])
    fit = {"s__sample_weight": _weights()[::-1].copy(), "m__sample_weight": list(_weights())}
    return _search(pipeline, {"m__alpha": [0.1, 60]}, *_regression(), fit)


@case
def short_list_fit_param():
    pipeline = Pipeline([("s", StandardScaler()), ("m", OptionsRidge())])
    return _search(pipeline, {"m__alpha": [0.1, 60]}, *_regression(), {"m__columns": [0, 2, 5]})


@case
def scalar_fit_params():
    return _search(OptionsRidge(), {"alpha": [0.1, 60]}, *_regression(), {"shrink": 0.8, "clip": True})


@case
def string_groups():
    groups = [f"site{k}" for k in np.random.RandomState(5).randint(7, size=150)]
    return _search(Ridge(), {"alpha": [0.1, 60]}, *_regression(), {"groups": groups}, cv=GroupKFold(3))


@case
def generator_cv():
    X, y = _classification()
    splits = ShuffleSplit(3, test_size=0.3, random_state=0).split(X)
    return _search(LogisticRegression(), {"C": [0.01, 1]}, X, y, cv=splits)


# Kinds of X and y


@case
def precomputed_kernel():
    X, y = _classification()
    return _search(SVC(kernel="precomputed"), {"C": [0.001, 0.1]}, X @ X.T, y)


@case
def sparse_coo_X():
    X, y = _classification()
    return _search(LogisticRegression(), {"C": [0.01, 1]}, sp.coo_matrix(np.where(X > 0, X, 0)), y)


@case
def frame_with_odd_index():
    X, y = _frame()
    index = np.random.RandomState(6).randint(1000, 1060, len(X))  # unsorted, with repeats
    X, y = X[["a", "b"]].set_axis(index), y.set_axis(index)
    rows = np.arange(len(X))
    cv = [(rows[rows % 3 != k], rows[rows % 3 == k]) for k in range(3)]
    fit = {"m__sample_weight": pd.Series(_weights(), index=index)}
    return _search(Pipeline([("m", Ridge())]), {"m__alpha": [0.1, 90]}, X, y, fit, cv=cv)


@case
def frame_with_object_column():
    X, y = _frame()
    X["kind"] = X["kind"].astype(object)
    prep = ColumnTransformer([("cat", OneHotEncoder(), ["kind"])], remainder="passthrough")
    return _search(Pipeline([("p", prep), ("m", Ridge())]), {"m__alpha": [0.1, 50]}, X, y)


@case
def multilabel_dense_y():
    X, Y = make_multilabel_classification(120, 10, n_classes=3, random_state=0)
    model = OneVsRestClassifier(LogisticRegression())
    return _search(model, {"estimator__C": [0.005, 1]}, X, Y, scoring="f1_micro")


# Failures, scoring, refit


@case
def some_fits_fail():
    return _search(PLSRegression(), {"n_components": [40, 1, 3]}, *_regression(), error_score=np.nan)


@case
def scoring_fails_for_one_candidate():
    return _search(
        KNeighborsClassifier(), {"n_neighbors": [120, 3, 9]}, *_classification(), error_score=np.nan
    )


@case
def one_of_several_scorers_fails():
    X, y = _regression()
    y = np.exp(y / 2)  # positive, but the lightly penalised model predicts below zero
    scoring = {"r2": "r2", "dev": "neg_mean_poisson_deviance"}
    return _search(Ridge(), {"alpha": [0.01, 1e5]}, X, y, scoring=scoring, refit="r2", error_score=np.nan)


@case
def callable_refit():
    tree = DecisionTreeClassifier(random_state=0)
    return _search(tree, {"max_depth": [1, 3, 6]}, *_classification(), refit=_simplest_near_best)


@case
def refit_false():
    return _search(LogisticRegression(), {"C": [0.001, 1]}, *_classification(), refit=False)


@case
def config_metadata_routing():
    X, y = _frame()
    with sklearn.config_context(enable_metadata_routing=True):
        scale = StandardScaler().set_fit_request(sample_weight=False)
        model = Ridge().set_fit_request(sample_weight=True)
        scorer = get_scorer("r2").set_score_request(sample_weight=True)
    prep = ColumnTransformer([("num", scale, ["a", "b"]), ("cat", OneHotEncoder(), ["kind"])])
    fit = {"sample_weight": _weights(), "groups": np.arange(150) % 6}
    pipeline = Pipeline([("p", prep), ("m", model)])
    return _search(pipeline, {"m__alpha": [0.1, 50]}, X, y, fit, cv=GroupKFold(3), scoring=scorer)


# Traps for work sharing


@case
def share_inplace_transformers():
    steps = [("s", StandardScaler(copy=False)), ("b", Binarizer(copy=False)), ("m", LogisticRegression())]
    grid = {"s__with_mean": [True, False], "b__threshold": [-0.5, 0.0, 1.0], "m__C": [0.1, 10]}
    return _search(Pipeline(steps), grid, *_classification())


@case
def share_one_vs_one_point_zero():
    # 1 == 1.0 == True and they hash alike, but mean one feature, all features, one feature.
    forest = RandomForestRegressor(5, random_state=0)
    return _search(forest, {"max_features": [1, 1.0, True]}, *_regression(), error_score=np.nan)


@case
def share_randomstate_instance():
    forest = RandomForestRegressor(random_state=np.random.RandomState(0))
    return _search(forest, {"n_estimators": [6, 2, 4], "max_depth": [2, None]}, *_regression())


@case
def share_warm_start_forest():
    forest = RandomForestRegressor(warm_start=True, random_state=0)
    return _search(forest, {"n_estimators": [7, 2, 4], "max_depth": [2, None]}, *_regression())


@case
def share_forest_subclass_predict():
    return _search(CautiousForest(random_state=0), {"n_estimators": [2, 5, 9]}, *_classification())


@case
def share_knn_tied_distances():
    rng = np.random.RandomState(8)
    X = rng.randint(3, size=(150, 3)).astype(float)
    y = (X[:, 0] + rng.normal(size=150) > 1).astype(int)
    grid = {
        "n_neighbors": [1, 2, 5, 12],
        "weights": ["uniform", "distance"],
        "algorithm": ["brute", "kd_tree"],
    }
    return _search(KNeighborsClassifier(), grid, X, y)


@case
def share_adaboost_stops_early():
    X, _ = _classification(90)
    y = (X[:, 0] + X[:, 1] > 0).astype(int)  # deep trees fit this exactly, ending boosting
    model = AdaBoostClassifier(DecisionTreeClassifier(), random_state=0)
    return _search(model, {"n_estimators": [1, 4, 12], "estimator__max_depth": [1, 8]}, X, y)


@case
def share_gradient_boosting_early_stopping():
    model = GradientBoostingClassifier(
        learning_rate=0.6, n_iter_no_change=2, validation_fraction=0.25, random_state=0
    )
    return _search(model, {"n_estimators": [2, 6, 60]}, *_classification(), scoring="neg_log_loss")


@case
def share_one_invalid_n_estimators():
    model = GradientBoostingRegressor(random_state=0)
    return _search(model, {"n_estimators": [3, 0, 8, 12.0]}, *_regression(), error_score=np.nan)
