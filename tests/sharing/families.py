"""For each estimator whose work is shared: values to draw for every one of its parameters.

To add an estimator, add a `Family`, or name it in one. A parameter that the installed release lacks is
passed over. One that it has and that is not listed here fails the tests.
"""

from dataclasses import dataclass, field

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, feature_selection, linear_model, naive_bayes, svm, tree
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler


@dataclass(frozen=True)
class Family:
    kinds: tuple
    #: For each parameter, values to draw. Otherwise it has its value in ``usual``, or its default.
    values: dict
    usual: dict = field(default_factory=dict)
    #: Settings that do little unless they come together. Half of the cases start from one of them.
    together: tuple = ()
    #: Changes to `data.CHANCES`.
    chances: dict = field(default_factory=dict)
    rows: tuple = (60, 90)
    many_rows: int = 3000
    classes: tuple = (2, 2, 3)
    #: How far two of scikit-learn's own searches may be apart.
    noise: float = 0.0
    #: Cases for each estimator in the quick test.
    cases: int = 2
    #: The rules step aside for parameters that they do not know, so only those in ``values`` are drawn.
    open_ended: bool = False


def _inverse_square(distances):
    return 1 / (1 + distances**2)


def _dot(rows, columns):
    return rows @ columns.T


def _mean_hit(true, predicted):
    return np.mean(true == predicted)


def _own_score(model, X, y):
    return model.score(X, y)


def _spread(X, y):
    return np.asarray(abs(X).mean(axis=0), dtype=float).ravel().round()  # Ties, and no p-values.


def _with_end_mark(tokens):
    return [*tokens, "."] if isinstance(tokens, list) else [*tokens.split(), "."]


def _squared_error(true, predicted):
    return predicted - true, np.ones(len(true))


BOTH = [True, False]
SEEDED = {"random_state": 0}
WITH_GAPS = {"missing": 0.2}
WITH_CATEGORIES = {"missing": 0.2, "categories": 0.4}
DENSE = {"sparse": 0.02}

#: Parameters that mean the same wherever they occur.
COMMON = {
    "random_state": [1, 2, np.random.RandomState(3)],
    "n_jobs": [None, 1, 1, 2],
    "verbose": [0, 0, 1],
    "warm_start": BOTH,
    "class_weight": [None, "balanced", {0: 3.0, 1: 0.5}],
    "fit_intercept": BOTH,
    "positive": BOTH,
    "copy_X": BOTH,
    "shuffle": BOTH,
    "early_stopping": BOTH,
    "validation_fraction": [0.2, 0.4],
    "n_iter_no_change": [1, 3],
    "tol": [1e-5, 1e-3, 0.1],
}

_TREE = {
    "max_depth": [1, 2, 4, 30, None],
    "min_samples_split": [2, 5, 9, 0.2],
    "ccp_alpha": [0.0, 0.004, 0.03],
    "min_samples_leaf": [1, 3, 0.1],
    "max_features": ["sqrt", "log2", None, 2, 0.7],
    "max_leaf_nodes": [None, 3, 8],
    "min_weight_fraction_leaf": [0.0, 0.1],
    "min_impurity_decrease": [0.0, 0.01],
    "monotonic_cst": [None, None, [1, -1, 0, 0, 0]],
    "categorical_features": [None, None, [3]],
    "splitter": ["best", "random"],
}
_FOREST = {
    **_TREE,
    "n_estimators": [1, 2, 4, 11, 17],
    "bootstrap": BOTH,
    "max_samples": [None, 0.6, 25],
    "oob_score": [False, True, True, _mean_hit],
}
_GINI = {"criterion": ["gini", "entropy", "log_loss"]}
_SQUARES = {"criterion": ["squared_error", "absolute_error", "poisson", "friedman_mse"]}
_GRADIENT = {
    **_TREE,
    "n_estimators": [1, 2, 5, 9],
    "criterion": ["squared_error", "friedman_mse"],
    "learning_rate": [0.0, 0.3, 0.9],
    "subsample": [1.0, 0.6],
    "n_iter_no_change": [None, 1, 2],
    "alpha": [0.3, 0.6, 0.9],
}
_HISTOGRAM = {
    "max_iter": [1, 2, 5, 9],
    "categorical_features": ["from_dtype", None, [4]],
    "early_stopping": ["auto", True, False],
    "interaction_cst": [None, "pairwise", "no_interactions", [[0, 1]]],
    "l2_regularization": [0.0, 2.0],
    "learning_rate": [0.3, 0.9],
    "max_bins": [4, 16, 255],
    "max_depth": [1, 3, None],
    "max_features": [0.5, 1.0],
    "max_leaf_nodes": [3, 31, None],
    "min_samples_leaf": [1, 5, 20],
    "monotonic_cst": _TREE["monotonic_cst"],
    "validation_fraction": [0.3, 12, None],
    "quantile": [0.3, 0.5],
}
_BAGGING = {
    "n_estimators": [1, 2, 3, 6],
    "bootstrap": BOTH,
    "bootstrap_features": BOTH,
    "max_features": [0.6, 1.0, 2],
    "max_samples": [6, 0.5, 1.0],
    "oob_score": [False, False, True],
}
_ADABOOST = {
    "n_estimators": [1, 2, 4, 12],
    "learning_rate": [0.01, 1.0, 2.5],
    "loss": ["linear", "square", "exponential"],
    "algorithm": ["SAMME"],
}
_CLASSIFIERS = [
    None,
    tree.DecisionTreeClassifier(max_depth=1),
    tree.ExtraTreeClassifier(max_depth=3),
    naive_bayes.GaussianNB(),
    linear_model.RidgeClassifier(),
]
_REGRESSORS = [None, tree.ExtraTreeRegressor(max_depth=2), linear_model.Ridge(), KNeighborsRegressor(2)]
_LIGHTGBM = {
    "n_estimators": [1, 3, 6, 12, 25],
    "boosting_type": ["gbdt", "gbdt", "dart", "rf"],
    "colsample_bytree": [0.3, 1.0],
    "importance_type": ["split", "gain"],
    "learning_rate": [0.1, 0.6],
    "max_depth": [-1, 2, 3, 6, 12],
    "min_child_samples": [1, 5, 15],
    "min_child_weight": [0.001, 2.0],
    "min_split_gain": [0.0, 0.5, 3.0],
    "num_leaves": [2, 7, 12, 40],
    "reg_alpha": [0.0, 1.0],
    "reg_lambda": [0.0, 3.0],
    "subsample": [0.5, 1.0],
    "subsample_for_bin": [30, 200_000],
    "subsample_freq": [0, 1, 3],
    "verbose": [-1],
    "n_jobs": [1, 1, 1, 2],
}
_LIGHTGBM_OPTIONS = {
    "usual": {"n_estimators": 4, "min_child_samples": 3, "n_jobs": 1, "verbose": -1, **SEEDED},
    "together": (
        {"min_split_gain": 1.0, "colsample_bytree": 0.3},  # Some rounds find no split.
        {"min_split_gain": 2.0, "colsample_bytree": 0.3, "subsample": 0.5, "subsample_freq": 1},
        {"min_child_samples": 12, "subsample": 0.5, "subsample_freq": 1, "extra_trees": True},
        {"data_sample_strategy": "goss", "learning_rate": 0.6},
        {"linear_tree": True, "min_data_per_group": 2},
        {"num_iterations": 3},
        {"min_child_samples": 8, "feature_fraction_bynode": 0.5, "extra_trees": True},
    ),
    "chances": WITH_CATEGORIES,
    "cases": 10,
}
_KERNEL = {
    "kernel": ["linear", "poly", "rbf", "sigmoid"],
    "gamma": ["scale", "auto", 0.01, 0.05],
    "degree": [0, 2, 3],
    "coef0": [0.0, 0.5, -1.0],
}
_SVM = {
    **_KERNEL,
    "kernel": [*_KERNEL["kernel"], _dot],
    "C": [0.03, 0.3, 1.0, 3.0],
    "nu": [0.2, 0.5, 0.7],
    "epsilon": [0.0, 0.1, 0.5],
    "tol": [1e-5, 1e-4, 1e-3],
    "break_ties": BOTH,
    "cache_size": [1, 200],
    "decision_function_shape": ["ovr", "ovo"],
    "max_iter": [-1, -1, 40],
    "probability": BOTH,
    "shrinking": BOTH,
}
_DESCENT = {
    "max_iter": [1, 4, 12, 60, 80],
    "alpha": [1e-4, 0.05],
    "average": [False, True, 20],
    "epsilon": [0.1, 0.5],
    "eta0": [0.001, 0.02],
    "l1_ratio": [0.0, 0.15, 1.0],
    "learning_rate": ["optimal", "constant", "invscaling", "adaptive", "pa1"],
    "penalty": ["l2", "l1", "elasticnet", None],
    "power_t": [0.1, 0.5],
    "tol": [None, 1e-3, 0.1],
}
_TEXT = {
    "min_df": [1, 3, 0.2],
    "max_df": [1.0, 0.3, 20],
    "max_features": [None, 5, 20],
    "binary": BOTH,
    "norm": ["l1", "l2", None],
    "use_idf": BOTH,
    "smooth_idf": BOTH,
    "sublinear_tf": BOTH,
    "analyzer": ["word", "char", "char_wb", _with_end_mark],
    "decode_error": ["strict", "ignore"],
    "dtype": [np.float64, np.float32, np.int64, np.int8],
    "encoding": ["utf-8", "latin-1"],
    "input": ["content"],  # The others read files, and the rule does not apply to them.
    "lowercase": BOTH,
    "ngram_range": [(1, 1), (1, 2), (2, 3)],
    "preprocessor": [None, str.upper],
    "stop_words": [None, "english", ["dan"]],
    "strip_accents": [None, "ascii", "unicode"],
    "token_pattern": [r"\w+", r"(\w)\w+"],
    "tokenizer": [None, str.split],
    "vocabulary": [None, None, ["dan", "kafel", "a"]],
}
_BRANCHES = {
    "transformer_weights": [None, {"first": 3.0}, {"first": 0.5, "second": 2}],
    "verbose_feature_names_out": BOTH,
}
_FILLED = [make_pipeline(SimpleImputer(strategy=how), StandardScaler()) for how in ("mean", "median")]
_COLUMNS = [
    [("first", numbers, columns), ("second", kinds, ["x4"]), ("third", TfidfVectorizer(min_df=2), "note")]
    for numbers, columns in [
        (_FILLED[0], ["x0", "x1"]),
        (_FILLED[1], ["x0", "x1"]),
        (_FILLED[0], make_column_selector(dtype_include="number")),
        (make_pipeline(SimpleImputer(), "passthrough"), slice(0, 3)),
        (SimpleImputer(), []),
    ]
    for kinds in ("drop", OneHotEncoder(handle_unknown="ignore"))
]
_UNIONS = [
    [("first", first), ("second", second)]
    for first in (PCA(1, random_state=0), PCA(3, random_state=0), feature_selection.SelectKBest(k=2))
    for second in ("drop", "passthrough", MaxAbsScaler(), MaxAbsScaler(copy=False))
]
# Each list has variants that one rule serves, an estimator without a rule, and a pipeline.
_WRAPPED_CLASSIFIERS = [
    *(ensemble.RandomForestClassifier(size, random_state=0) for size in (1, 2, 4)),
    *(make_pipeline(MaxAbsScaler(), naive_bayes.BernoulliNB(alpha=alpha, binarize=0.3)) for alpha in (1, 9)),
    linear_model.LogisticRegression(),
    LinearDiscriminantAnalysis(),
]
_WRAPPED_REGRESSORS = [
    *(ensemble.GradientBoostingRegressor(n_estimators=size, random_state=0) for size in (1, 2, 4)),
    *(make_pipeline(MaxAbsScaler(copy=False), linear_model.Lasso(0.01, max_iter=n)) for n in (200, 300)),
    LGBMRegressor(**_LIGHTGBM_OPTIONS["usual"]),
    linear_model.LinearRegression(),
]

FAMILIES = [
    Family(
        (OneVsRestClassifier,),
        {"estimator": _WRAPPED_CLASSIFIERS},
        {"estimator": _WRAPPED_CLASSIFIERS[0]},
        chances={"two outputs": 0.2},
    ),
    *(
        Family((kind,), {"estimator": inner}, {"estimator": inner[0]}, chances={"two outputs": 1})
        for kind, inner in [
            (MultiOutputClassifier, _WRAPPED_CLASSIFIERS),
            (MultiOutputRegressor, _WRAPPED_REGRESSORS),
        ]
    ),
    Family(
        (TransformedTargetRegressor,),
        {
            "regressor": [None, *_WRAPPED_REGRESSORS],
            "transformer": [None, StandardScaler()],
            "func": [None, np.log1p],
            "inverse_func": [None, np.expm1],
            "check_inverse": BOTH,
        },
        {"regressor": _WRAPPED_REGRESSORS[0]},
        ({"transformer": StandardScaler()}, {"func": np.log, "inverse_func": np.exp}),
    ),
    Family((tree.DecisionTreeClassifier, tree.ExtraTreeClassifier), _TREE | _GINI, SEEDED, chances=WITH_GAPS),
    Family((tree.DecisionTreeRegressor, tree.ExtraTreeRegressor), _TREE | _SQUARES, SEEDED, (), WITH_GAPS),
    Family(
        (ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier),
        _FOREST | _GINI | {"class_weight": [*COMMON["class_weight"], "balanced_subsample"]},
        {"n_estimators": 3, **SEEDED},
        chances=WITH_GAPS,
    ),
    Family(
        (ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor),
        _FOREST | _SQUARES,
        {"n_estimators": 3, **SEEDED},
        chances=WITH_GAPS,
    ),
    Family((ensemble.BaggingClassifier,), _BAGGING | {"estimator": _CLASSIFIERS}, SEEDED, chances=WITH_GAPS),
    Family((ensemble.BaggingRegressor,), _BAGGING | {"estimator": _REGRESSORS}, SEEDED, chances=WITH_GAPS),
    Family((ensemble.AdaBoostClassifier,), _ADABOOST | {"estimator": _CLASSIFIERS}, SEEDED, cases=6),
    Family((ensemble.AdaBoostRegressor,), _ADABOOST | {"estimator": _REGRESSORS}, SEEDED),
    Family(
        (ensemble.GradientBoostingClassifier,),
        _GRADIENT | {"loss": ["log_loss", "exponential"], "init": [None, "zero", naive_bayes.GaussianNB()]},
        SEEDED,
    ),
    Family(
        (ensemble.GradientBoostingRegressor,),
        _GRADIENT
        | {
            "loss": ["squared_error", "absolute_error", "huber", "quantile"],
            "init": [None, "zero", linear_model.Ridge()],
        },
        {"n_estimators": 4, **SEEDED},
    ),
    *(
        Family(
            (kind,),
            _HISTOGRAM | {"loss": losses, "scoring": ["loss", None, scoring, _own_score]},
            {"max_iter": 4, "min_samples_leaf": 3, "quantile": 0.4, **SEEDED},
            ({"early_stopping": True, "n_iter_no_change": 2}, {"early_stopping": True, "scoring": scoring}),
            WITH_CATEGORIES | DENSE,
            cases=8,
        )
        for kind, scoring, losses in [
            (ensemble.HistGradientBoostingClassifier, "accuracy", ["log_loss"]),
            (
                ensemble.HistGradientBoostingRegressor,
                "neg_mean_absolute_error",
                ["squared_error", "absolute_error", "gamma", "poisson", "quantile"],
            ),
        ]
    ),
    Family((LGBMClassifier,), _LIGHTGBM | {"objective": [None, "cross_entropy"]}, **_LIGHTGBM_OPTIONS),
    Family(
        (LGBMRegressor,),
        _LIGHTGBM | {"objective": [None, "l1", "poisson", _squared_error], "class_weight": [None]},
        **_LIGHTGBM_OPTIONS,
    ),
    Family(
        (svm.SVC, svm.SVR, svm.NuSVC, svm.NuSVR),
        _SVM,
        SEEDED,
        ({"kernel": "sigmoid", "gamma": 0.05}, {"kernel": "poly", "gamma": 0.05}, {"kernel": "linear"}),
        {"large": 0},  # libsvm would take minutes.
        rows=(310,),
        many_rows=1500,
    ),
    Family((svm.OneClassSVM,), _SVM, chances={"large": 0}),
    Family(
        (KernelRidge,),
        {
            **_KERNEL,
            "kernel": [*_KERNEL["kernel"], "laplacian", "cosine"],
            "gamma": [None, 0.01, 0.3],
            "alpha": [0.1, 3.0],
            "kernel_params": [None, {"gamma": 2.0}],
        },
        many_rows=600,
    ),
    Family(
        (KNeighborsClassifier, KNeighborsRegressor),
        {
            "n_neighbors": [1, 2, 4, 5, 9, 25],
            "weights": ["uniform", "distance", "uniform", "distance", None, _inverse_square],
            "algorithm": ["auto", "brute", "kd_tree", "ball_tree"],
            "leaf_size": [2, 30],
            "metric": [
                *("minkowski", "euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "hamming"),
                *("canberra", "braycurtis", "correlation", "jaccard", "nan_euclidean"),
            ],
            "metric_params": [None, None, {"p": 3}, {"w": np.arange(1.0, 6)}],
            "p": [1, 2, 3, 1.5],
        },
        together=(
            {"algorithm": "brute"},
            {"algorithm": "brute", "metric": "manhattan"},
            {"algorithm": "brute", "metric": "chebyshev"},
        ),
        chances={"ties": 0.7, "threads": 0.4},
        rows=(60, 90, 450, 900),  # Distances are computed in chunks of 256 rows.
        many_rows=6000,
        cases=8,
    ),
    Family(
        (linear_model.Ridge, linear_model.RidgeClassifier),
        {
            "alpha": [0.0, 1e-6, 0.3, 2, 50.0],
            "max_iter": [None, 5],
            "solver": ["auto", "cholesky", "cholesky", "svd", "lsqr", "sparse_cg", "sag"],
            "positive": [False, False, True],
        },
        SEEDED,
        chances={"float16": 0.25, "wide": 0.2, "two outputs": 0.15},
        cases=10,
    ),
    Family(
        (
            naive_bayes.MultinomialNB,
            naive_bayes.ComplementNB,
            naive_bayes.BernoulliNB,
            naive_bayes.CategoricalNB,
        ),
        {
            "alpha": [0.0, 1e-12, 0.1, 1, 20.0, np.arange(1.0, 6)],
            "force_alpha": BOTH,
            "fit_prior": BOTH,
            "norm": BOTH,
            "class_prior": [None, [0.3, 0.7]],
            "binarize": [None, 0.0, 1.5],
            "min_categories": [None, 20],
        },
        {"min_categories": 20, "binarize": 1.5},
    ),
    Family(
        (naive_bayes.GaussianNB,),
        {"var_smoothing": [0.0, 1e-9, 0.1, 2], "priors": [None, [0.3, 0.7]]},
        chances=DENSE,
    ),
    Family(
        (linear_model.LogisticRegression,),
        {
            "max_iter": [0, 2, 12, 100, 150],
            "C": [0.01, 0.1, 1.0, 10.0],
            "alpha": [0.001, 0.01, 0.1],
            "dual": [False, False, True],
            "intercept_scaling": [1, 5.0],
            "l1_ratio": [0.0, 0.0, 0.5, 1.0],
            "penalty": ["l2", "l1", "elasticnet", None],
            "solver": ["lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"],
            "multi_class": ["ovr", "multinomial"],
        },
        SEEDED,
    ),
    Family(
        (linear_model.Lasso, linear_model.ElasticNet),
        {
            "max_iter": [1, 3, 12, 300, 400],
            "alpha": [0.003, 0.01, 0.1, 1.0],
            "l1_ratio": [0.0, 0.5, 1.0],
            "precompute": BOTH,
            "selection": ["cyclic", "random"],
        },
        {"alpha": 0.01, **SEEDED},
    ),
    Family(
        (linear_model.SGDClassifier, linear_model.Perceptron),
        _DESCENT | {"loss": ["hinge", "log_loss", "modified_huber", "squared_hinge", "huber"]},
        {"eta0": 0.01, **SEEDED},
    ),
    Family(
        (linear_model.SGDRegressor,),
        _DESCENT | {"loss": ["squared_error", "huber", "epsilon_insensitive"]},
        SEEDED,
    ),
    Family(
        (MLPClassifier, MLPRegressor),
        {
            "max_iter": [1, 3, 12, 20],
            "activation": ["relu", "tanh", "logistic", "identity"],
            "alpha": [1e-4, 1.0],
            "batch_size": ["auto", 16],
            "beta_1": [0.5, 0.9],
            "beta_2": [0.5, 0.999],
            "epsilon": [1e-8, 0.1],
            "hidden_layer_sizes": [(3,), (4, 2)],
            "learning_rate": ["constant", "invscaling", "adaptive"],
            "learning_rate_init": [0.001, 0.03],
            "loss": ["squared_error", "poisson"],
            "max_fun": [4, 15_000],
            "momentum": [0.0, 0.5, 0.9],
            "nesterovs_momentum": BOTH,
            "power_t": [0.1, 0.5],
            "solver": ["adam", "sgd", "lbfgs"],
        },
        {"hidden_layer_sizes": (3,), "max_iter": 8, "tol": 0.1, "n_iter_no_change": 2, **SEEDED},
    ),
    *(
        Family(
            (kind,),
            {
                "max_iter": [0, 2, 12, 300, 400],
                "C": [0.02, 1.0],
                "dual": ["auto", True, False],
                "epsilon": [0.0, 0.3],
                "intercept_scaling": [1, 5.0],
                "loss": [loss, f"squared_{loss}"],
                "multi_class": ["ovr", "crammer_singer"],
                "penalty": ["l1", "l2"],
            },
            SEEDED,
            chances={"large": 0},
        )
        for kind, loss in [(svm.LinearSVC, "hinge"), (svm.LinearSVR, "epsilon_insensitive")]
    ),
    Family(
        (FixedThresholdClassifier,),
        {
            "threshold": ["auto", 0.0, 0.3, 0.8],
            "estimator": [linear_model.LogisticRegression(), *_CLASSIFIERS[3:]],
            "pos_label": [None, 0, 1],
            "response_method": ["auto", "predict_proba", "decision_function"],
        },
        {"estimator": linear_model.LogisticRegression()},
        chances={"weights": 0},
        classes=(2,),
    ),
    Family(
        (PCA,),
        {
            "n_components": [1, 2, 3, 5, 0.7, 0.95, None, "mle"],
            "copy": BOTH,
            "iterated_power": ["auto", 1],
            "n_oversamples": [1, 10],
            "power_iteration_normalizer": ["auto", "QR", "LU", "none"],
            "svd_solver": ["auto", "full", "covariance_eigh", "randomized", "arpack"],
            "whiten": BOTH,
        },
        SEEDED,
        chances={"wide": 0.15},
        noise=1e-9,  # ARPACK restarts without a seed.
        cases=8,
    ),
    Family(
        (
            feature_selection.SelectKBest,
            feature_selection.SelectPercentile,
            feature_selection.SelectFpr,
            feature_selection.SelectFdr,
            feature_selection.SelectFwe,
        ),
        {
            "k": [0, 1, 3, 9, "all"],
            "percentile": [10, 25, 50, 100],
            "alpha": [0.001, 0.05, 0.6, 1.0],
            "score_func": [feature_selection.chi2, feature_selection.f_regression, _spread],
        },
    ),
    Family(
        (CountVectorizer, TfidfVectorizer),
        _TEXT,
        together=({}, {"analyzer": _with_end_mark}),
        chances={"text": 1, "tokens": 0.15},
        cases=8,
    ),
    Family((TfidfTransformer,), _TEXT, together=({"use_idf": False},)),
    Family(
        (ColumnTransformer,),
        {
            **_BRANCHES,
            "transformers": _COLUMNS,
            "remainder": ["drop", "passthrough", SimpleImputer(strategy="most_frequent")],
            "sparse_threshold": [0.0, 0.3, 1.0],
            "force_int_remainder_cols": BOTH,
        },
        {"transformers": _COLUMNS[1]},
        chances={"table": 1, **WITH_GAPS},
    ),
    # On threads, a branch that writes to its input would race with the others, in scikit-learn too.
    Family(
        (FeatureUnion,),
        _BRANCHES | {"transformer_list": _UNIONS, "n_jobs": [None, 1]},
        {"transformer_list": _UNIONS[2]},
    ),
]

try:
    from xgboost import XGBClassifier, XGBRegressor
    from xgboost.callback import LearningRateScheduler
except ImportError:  # Its small CPU build exists only for some platforms.
    pass
else:
    _XGBOOST = {
        "n_estimators": [1, 2, 5, 9],
        "base_score": [None, 0.3],
        "booster": [None, "gbtree", "gbtree", "dart", "gblinear"],
        "callbacks": [None, None, [LearningRateScheduler([0.5, 0.1] * 5)]],
        "colsample_bylevel": [None, 0.6],
        "colsample_bynode": [None, 0.6],
        "colsample_bytree": [None, 0.6],
        "device": [None, "cpu"],
        "early_stopping_rounds": [None, None, None, 2],
        "enable_categorical": [True, True, False],
        "eval_metric": [None, "mae"],
        "feature_types": [None, None, ["q"] * 5],
        "feature_weights": [None, np.arange(1.0, 6)],
        "gamma": [None, 0.5, 5.0],
        "grow_policy": ["depthwise", "lossguide"],
        "importance_type": [None, "weight"],
        "interaction_constraints": [None, "[[0, 1], [2, 3, 4]]"],
        "learning_rate": [0.1, 0.9],
        "max_bin": [4, 256],
        "max_cat_threshold": [2, 64],
        "max_cat_to_onehot": [1, 20],
        "max_delta_step": [None, 0.3],
        "max_depth": [1, 3, 5, 9, 0, None],
        "max_leaves": [0, 3],
        "min_child_weight": [0, 4],
        "missing": [np.nan, np.nan, 0.0],
        "monotone_constraints": [None, (1, -1, 0, 0, 0)],
        "multi_strategy": ["one_output_per_tree", "multi_output_tree"],
        "n_jobs": [1, 1, 1, 2],
        "num_parallel_tree": [1, 3],
        "random_state": [1, 2],  # Each clone would draw another seed from a generator.
        "reg_alpha": [0, 1.0],
        "reg_lambda": [0, 5.0],
        "sampling_method": [None, "uniform"],
        "scale_pos_weight": [1, 3.0],
        "subsample": [0.6, 1.0],
        "tree_method": ["hist", "approx", "exact"],
        "validate_parameters": BOTH,
        "verbosity": [0, 1],
    }
    FAMILIES += [
        Family(
            (kind,),
            _XGBOOST | {"objective": objectives},
            {"n_estimators": 3, "enable_categorical": True, "n_jobs": 1, **SEEDED},
            chances=WITH_CATEGORIES | {"named classes": 0},
            cases=8,
        )
        for kind, objectives in [
            (XGBClassifier, ["binary:logistic", "binary:logitraw", "binary:hinge", "multi:softmax"]),
            (XGBRegressor, ["reg:squarederror", "reg:absoluteerror", "count:poisson", _squared_error]),
        ]
    ]

try:
    from catboost import CatBoostClassifier, CatBoostRegressor
except ImportError:  # It is not built for the newest Python.
    pass
else:
    _CATBOOST = {
        "iterations": [1, 3, 6, 12],
        "learning_rate": [0.1, 0.6],
        "depth": [1, 2, 4],
        "l2_leaf_reg": [1, 9],
        "random_strength": [0, 5],
        "bootstrap_type": ["Bayesian", "Bernoulli", "MVS", "No"],
        "rsm": [0.5, 1],
        "grow_policy": ["SymmetricTree", "Depthwise", "Lossguide"],
        "min_data_in_leaf": [1, 9],
        "leaf_estimation_iterations": [1, 3],
        "border_count": [3, 32],
        "feature_border_type": ["Median", "GreedyLogSum"],
        "nan_mode": ["Min", "Max"],
        "one_hot_max_size": [2, 20],
        "random_state": [1, 2],
        "model_shrink_rate": [0.0, 0.1],
        "verbose": [0],
    }
    _QUIET = {"iterations": 4, "depth": 3, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
    FAMILIES += [
        Family(
            (kind,),
            _CATBOOST | values | {name: [_QUIET[name]] for name in ("thread_count", "allow_writing_files")},
            _QUIET,
            ({"learning_rate": 0.3},),
            WITH_GAPS | {"float16": 0},
            open_ended=True,
        )
        for kind, values in [
            (CatBoostClassifier, {"auto_class_weights": ["Balanced"], "loss_function": ["MultiClass"]}),
            (CatBoostRegressor, {"loss_function": ["RMSE", "MAE", "Poisson"]}),
        ]
    ]

try:
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import Pipeline as SamplingPipeline
    from imblearn.under_sampling import RandomUnderSampler
except ImportError:  # It follows scikit-learn's newest release only after a while.
    pass
else:
    _SAMPLING_STEPS = [
        [("scale", scaler), ("sample", sampler), ("model", model)]
        for scaler, sampler in [
            (MaxAbsScaler(), SMOTE(k_neighbors=2, random_state=0)),
            ("passthrough", RandomUnderSampler(random_state=0)),
        ]
        for model in _WRAPPED_CLASSIFIERS[1:]
    ]
    FAMILIES += [
        Family(
            (
                SamplingPipeline,
            ),  # scikit-learn's has the same name and rule, and is drawn inside the wrappers.
            {
                "steps": _SAMPLING_STEPS,
                "memory": [None],
                "transform_input": [None],
                "verbose": [False, False, True],
            },
            {"steps": _SAMPLING_STEPS[0]},
            chances={"rare class": 0.4},
        ),
    ]

#: By name, each estimator's class and family.
ESTIMATORS = {kind.__name__: (kind, family) for family in FAMILIES for kind in family.kinds}
