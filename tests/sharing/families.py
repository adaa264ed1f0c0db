"""For each sharing rule: estimators, values that the rule shares, other values, and invalid ones."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble, linear_model, naive_bayes, svm, tree
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, SelectPercentile
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


@dataclass(frozen=True)
class Family:
    rule: str
    estimators: list
    shared: dict
    others: dict = field(default_factory=dict)
    invalid: dict = field(default_factory=dict)
    forms: tuple = ("dense", "ties", "frame", "float32")
    #: The fit parameter that takes weights, if any does.
    weights: str | None = "sample_weight"
    rows: int = 60
    tolerance: float = 0.0


def make_data(form, rows, classes, seed):
    """X, and a target with that many classes, or a continuous one for none."""
    rng = np.random.RandomState(seed)
    X = rng.gamma(2.0, size=(rows, 5))
    signal = X[:, 0] - X[:, 1] + rng.normal(size=rows)
    y = np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes)) if classes else signal
    if form == "ties":
        X = X.round().clip(max=3)
        X[:, 4] = 2 * X[:, 0]
    elif form == "missing":
        X[rng.rand(*X.shape) < 0.1] = np.nan
    elif form == "sparse":
        X = sparse.csr_matrix(np.where(X > 1.5, X, 0))
    elif form == "float32":
        X = X.astype(np.float32)
    elif form == "wide":
        X = np.c_[X, rng.rand(rows, rows)]
    elif form == "text":
        words = [
            first + second for first in ("ka", "Lo", "mi", "nu") for second in ("dan", "fel", "gor", "sim")
        ]
        X = [
            " ".join(rng.choice(words[3 * (value > 0) :], rng.randint(9))) + f" w{row}"
            for row, value in enumerate(signal)
        ]
    elif form == "tokens":
        X = [text.split() for text in make_data("text", rows, classes, seed)[0]]
    elif form in ("frame", "table"):
        X = pd.DataFrame(X, columns=list("abcde"), index=rng.permutation(rows))
        if form == "table":
            X = X.mask(rng.rand(*X.shape) < 0.1).assign(kind=rng.choice(["oak", "elm", "fir"], rows))
            X["note"] = make_data("text", rows, classes, seed)[0]
    return X, y


def _then(step, *models):
    return [Pipeline([("step", step), ("model", model)]) for model in models]


def _with_end_mark(tokens):
    return tokens + ["."]  # noqa: RUF005 - only a list can do this.


_LINEAR = (linear_model.RidgeClassifier(), linear_model.Ridge())
_TREE_FORMS = ("dense", "ties", "frame", "float32", "missing", "sparse")
_TREE_LIMITS = {"max_depth": [2, None, 4, 30], "min_samples_split": [2, 9, 0.2], "ccp_alpha": [0.0, 0.02]}
_TREE_OTHERS = {
    "min_samples_leaf": [1, 3, 0.1],
    "max_features": ["sqrt", None],
    "max_leaf_nodes": [None, 5],
    "min_weight_fraction_leaf": [0.0, 0.1],
    "min_impurity_decrease": [0.0, 0.02],
    "random_state": [1, np.random.RandomState(2)],
}
_COLUMNS = ColumnTransformer(
    [
        ("numbers", Pipeline([("fill", SimpleImputer()), ("scale", StandardScaler())]), list("abcde")),
        ("kind", OneHotEncoder(handle_unknown="ignore"), ["kind"]),
        ("note", TfidfVectorizer(min_df=2), "note"),
    ],
    sparse_threshold=0,
)

FAMILIES = {
    "trees": Family(
        "SameTrees",
        [
            kind(random_state=0)
            for kind in (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor, tree.ExtraTreeRegressor)
        ],
        _TREE_LIMITS,
        _TREE_OTHERS,
        {"max_depth": 0, "min_samples_split": 1},
        _TREE_FORMS,
    ),
    "forests": Family(
        "SameTrees",
        [kind(3, random_state=0) for kind in (ensemble.RandomForestRegressor, ensemble.ExtraTreesClassifier)],
        {"n_estimators": [4, 1, 11], **_TREE_LIMITS},
        {**_TREE_OTHERS, "bootstrap": [True, False], "max_samples": [None, 0.6]},
        {"n_estimators": 12.0},
        _TREE_FORMS,
    ),
    "weighted forests": Family(
        "SameTrees",
        [ensemble.RandomForestClassifier(3, random_state=0)],
        {"n_estimators": [2, 5], "max_depth": [3, None]},
        {"class_weight": ["balanced", "balanced_subsample"], "bootstrap": [True, False], "oob_score": [True]},
    ),
    "bagging": Family(
        "FirstMembers",
        [ensemble.BaggingClassifier(random_state=0), ensemble.BaggingRegressor(random_state=0)],
        {"n_estimators": [3, 1, 6]},
        {"max_features": [0.6, 1.0], "max_samples": [5, 1.0]},
        {"n_estimators": 0},
        _TREE_FORMS,
    ),
    "gradient boosting": Family(
        "GradientStages",
        [
            ensemble.GradientBoostingClassifier(n_estimators=4, random_state=0),
            ensemble.GradientBoostingRegressor(n_estimators=4, random_state=0),
        ],
        {"n_estimators": [3, 1, 9]},
        {"subsample": [0.7], "n_iter_no_change": [1], "learning_rate": [0.9]},
        {"n_estimators": -1},
    ),
    "histogram boosting": Family(
        "HistogramStages",
        [
            kind(max_iter=3, min_samples_leaf=3, n_iter_no_change=1, validation_fraction=0.3, random_state=0)
            for kind in (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
        ],
        {"max_iter": [3, 1, 8]},
        {"early_stopping": [True, False], "max_features": [0.5], "learning_rate": [0.9], "max_bins": [8, 30]},
        {"max_iter": 0},
        ("dense", "frame", "missing"),
    ),
    "AdaBoost": Family(
        "AdaBoostStages",
        [
            ensemble.AdaBoostClassifier(random_state=0),
            ensemble.AdaBoostRegressor(n_estimators=4, random_state=0),
        ],
        {"n_estimators": [4, 1, 14]},
        {"learning_rate": [0.01, 2.5]},
        {"n_estimators": 0},
        ("dense", "ties", "frame", "float32", "sparse"),
    ),
    "LightGBM": Family(
        "LightGBMStages",
        [
            kind(n_estimators=3, min_child_samples=3, verbose=-1, random_state=0, n_jobs=1)
            for kind in (LGBMClassifier, LGBMRegressor)
        ],
        {"n_estimators": [3, 1, 8]},
        {"colsample_bytree": [0.5], "boosting_type": ["dart", "gbdt"]},
        {"n_estimators": 0},
        ("dense", "frame", "missing"),
    ),
    "SVM": Family(
        "SharedKernel",
        [svm.SVC(), svm.SVR()],
        {"C": [0.1, 3.0, 1.0]},
        {"kernel": ["linear", "poly", "rbf"], "gamma": ["auto", 0.05], "degree": [2, 3], "coef0": [0.5]},
        {"C": -1.0},
        ("dense", "frame", "sparse"),
        rows=310,
        tolerance=0.02,
    ),
    "neighbours": Family(
        "OneQuery",
        [KNeighborsClassifier(), KNeighborsRegressor()],
        {"n_neighbors": [4, 1, 2, 9], "weights": ["uniform", "distance"]},
        {"algorithm": ["brute", "kd_tree"], "p": [1, 2], "metric": ["manhattan", "minkowski"]},
        {"n_neighbors": 500},
        ("dense", "ties", "frame", "float32", "sparse"),
        weights=None,
        tolerance=1e-9,
    ),
    "ridge": Family(
        "OneGramMatrix",
        list(_LINEAR),
        {"alpha": [1e-6, 0.3, 2, 50.0]},
        {"fit_intercept": [False], "solver": ["svd", "cholesky"]},
        {"alpha": -1.0},
        ("dense", "ties", "frame", "float32", "wide", "sparse"),
        tolerance=1e-12,
    ),
    "counting naive Bayes": Family(
        "OneCount",
        [naive_bayes.MultinomialNB(), naive_bayes.ComplementNB(), naive_bayes.BernoulliNB()],
        {"alpha": [0.1, 1.0, 20.0], "fit_prior": [True, False]},
        invalid={"alpha": -1.0},
        forms=("dense", "ties", "frame", "sparse"),
    ),
    "Gaussian naive Bayes": Family(
        "OneVariance",
        [naive_bayes.GaussianNB()],
        {"var_smoothing": [1e-9, 0.1, 2.0]},
        invalid={"var_smoothing": -1},
    ),
    "solvers": Family(
        "StoppedEarly",
        [
            linear_model.LogisticRegression(),
            linear_model.ElasticNet(alpha=0.01),
            linear_model.SGDClassifier(loss="log_loss", random_state=0),
            svm.LinearSVC(random_state=0),
            MLPClassifier((3,), tol=0.1, random_state=0),
        ],
        {"max_iter": [300, 2, 400, 12]},
        invalid={"max_iter": -5},
    ),
    "thresholds": Family(
        "OnePrediction",
        [FixedThresholdClassifier(linear_model.LogisticRegression())],
        {"threshold": [0.3, "auto", 0.8]},
        invalid={"threshold": "high"},
        weights=None,
    ),
    "PCA": Family(
        "FirstComponents",
        _then(PCA(random_state=0), *_LINEAR),
        {"step__n_components": [1, 3, 0.7, None]},
        {"step__whiten": [True], "step__svd_solver": ["covariance_eigh", "full", "randomized"]},
        {"step__n_components": 400},
        ("dense", "frame", "float32"),
        weights="model__sample_weight",
        tolerance=1e-9,
    ),
    "selection": Family(
        "OneScoring",
        _then(SelectKBest(k=2), _LINEAR[0]),
        {"step__k": [1, "all", 3, 9]},
        {"model__alpha": [0.1, 30]},
        {"step__k": -1},
        weights="model__sample_weight",
    ),
    "percentiles": Family(
        "OneScoring", _then(SelectPercentile(), _LINEAR[0]), {"step__percentile": [25, 50, 100]}, weights=None
    ),
    "text": Family(
        "TokeniseOnce",
        [*_then(TfidfVectorizer(), *_LINEAR), *_then(CountVectorizer(), naive_bayes.MultinomialNB())],
        {
            "step__min_df": [1, 3, 0.2],
            "step__max_df": [1.0, 0.3],
            "step__max_features": [None, 5],
            "step__binary": [False, True],
        },
        {
            "step__ngram_range": [(1, 1), (1, 2)],
            "step__lowercase": [False],
            "step__analyzer": ["char_wb", "word"],
        },
        {"step__min_df": 1000},
        ("text",),
        weights="model__sample_weight",
    ),
    "token lists": Family(
        "TokeniseOnce",
        _then(TfidfVectorizer(analyzer=_with_end_mark), _LINEAR[0]),
        {"step__min_df": [1, 3, 0.2], "step__binary": [False, True]},
        invalid={"step__min_df": 1000},
        forms=("tokens",),
        weights=None,
    ),
    "columns": Family(
        "SharedBranches",
        _then(_COLUMNS, *_LINEAR),
        {
            "step__numbers__fill__strategy": ["mean", "median"],
            "step__numbers__scale": ["passthrough", StandardScaler(with_mean=False)],
            "step__kind": ["drop", OneHotEncoder(drop="first")],
            "step__note__use_idf": [True, False],
        },
        {"step__sparse_threshold": [1.0], "step__transformer_weights": [{"numbers": 3.0}]},
        {"step__numbers__fill__strategy": "best"},
        ("table",),
        weights="model__sample_weight",
    ),
    "unions": Family(
        "SharedBranches",
        _then(FeatureUnion([("pca", PCA(2)), ("scale", StandardScaler())]), *_LINEAR),
        {
            "step__pca__n_components": [1, 3],
            "step__scale": ["drop", "passthrough", StandardScaler(copy=False)],
        },
        invalid={"step__pca__n_components": 99},
        weights=None,
    ),
}

try:
    from xgboost import XGBClassifier, XGBRegressor
except ImportError:  # Its small CPU build exists only for some platforms.
    pass
else:
    FAMILIES["XGBoost"] = Family(
        "XGBoostStages",
        [kind(n_estimators=3, random_state=0, n_jobs=1) for kind in (XGBClassifier, XGBRegressor)],
        {"n_estimators": [3, 1, 8]},
        {"subsample": [0.6]},
        forms=("dense", "frame", "missing"),
    )
