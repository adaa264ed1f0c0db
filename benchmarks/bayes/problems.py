"""The problems on which adaptive searches are compared. Fits take tens of milliseconds.

A seed chooses the rows to search on, the folds, and the search's own random numbers. All other rows are
held out. Spaces are written as every contender can read them: ``(low, high, prior)`` or a list.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lightgbm import LGBMRegressor
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from xgboost import XGBClassifier

from benchmarks.common import datasets

LOG, EVEN = "log-uniform", "uniform"


@dataclass(frozen=True)
class Problem:
    load: Callable[[], datasets.Data]
    rows: int
    estimator: Any
    spaces: list[dict[str, Any]]
    scoring: str

    def split(self, seed: int, n_folds: int = 5) -> "Split":
        X, y = self.load()
        labels = y if is_classifier(self.estimator) else None
        X, X_held, y, y_held = train_test_split(
            X, y, train_size=self.rows, stratify=labels, random_state=seed
        )
        splitter = (KFold if labels is None else StratifiedKFold)(n_folds, shuffle=True, random_state=seed)
        return Split(self, X, y, list(splitter.split(X, y)), X_held, y_held)


@dataclass(frozen=True)
class Split:
    problem: Problem
    X: Any
    y: Any
    folds: list[tuple[Any, Any]]
    X_held: Any
    y_held: Any

    def score(self, params: dict[str, Any], train: datasets.Data, test: datasets.Data) -> float:
        model = clone(self.problem.estimator).set_params(**clone(params, safe=False))
        return float(get_scorer(self.problem.scoring)(model.fit(*train), *test))

    def held_out_score(self, params: dict[str, Any]) -> float:
        return self.score(params, (self.X, self.y), (self.X_held, self.y_held))


MIXED_COLUMNS = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
    remainder=OneHotEncoder(handle_unknown="ignore"),
    sparse_threshold=0,
)

PROBLEMS = {
    "LightGBM": Problem(
        datasets.concrete,
        700,
        LGBMRegressor(subsample_freq=1, random_state=0, n_jobs=1, verbose=-1),
        [
            {
                "n_estimators": (20, 400, LOG),
                "learning_rate": (0.01, 0.5, LOG),
                "num_leaves": (4, 64, LOG),
                "min_child_samples": (2, 60, LOG),
                "subsample": (0.5, 1.0, EVEN),
                "colsample_bytree": (0.3, 1.0, EVEN),
                "reg_lambda": (1e-3, 30.0, LOG),
            }
        ],
        "neg_root_mean_squared_error",
    ),
    "forest": Problem(
        datasets.hpc_jobs,
        600,
        RandomForestClassifier(random_state=0),
        [
            {
                "n_estimators": (5, 50, EVEN),
                "max_depth": (2, 20, EVEN),
                "max_features": (0.05, 1.0, EVEN),
                "min_samples_leaf": (1, 20, LOG),
                "criterion": ["gini", "entropy"],
            }
        ],
        "f1_macro",
    ),
    "SVM": Problem(
        datasets.digits,
        800,
        Pipeline([("scale", StandardScaler()), ("model", SVC())]),
        [
            {
                "model__C": (1e-2, 1e3, LOG),
                "model__gamma": (1e-5, 1.0, LOG),
                "model__kernel": ["rbf", "poly", "sigmoid"],
            }
        ],
        "accuracy",
    ),
    "text pipeline": Problem(
        datasets.tate,
        1500,
        Pipeline([("words", TfidfVectorizer()), ("model", LogisticRegression(solver="liblinear"))]),
        [
            {
                "words__ngram_range": [(1, 1), (1, 2), (1, 3)],
                "words__min_df": (1, 5, EVEN),
                "words__use_idf": [True, False],
                "words__sublinear_tf": [True, False],
                "model__C": (1e-2, 1e3, LOG),
            }
        ],
        "neg_log_loss",
    ),
    "families": Problem(
        datasets.cells,
        700,
        Pipeline([("scale", StandardScaler()), ("model", SVC())]),
        [
            {"model": [SVC()], "model__C": (1e-2, 1e3, LOG), "model__gamma": (1e-5, 1.0, LOG)},
            {
                "model": [KNeighborsClassifier()],
                "model__n_neighbors": (1, 60, LOG),
                "model__weights": ["uniform", "distance"],
            },
            {
                "model": [RandomForestClassifier(random_state=0)],
                "model__n_estimators": (5, 50, EVEN),
                "model__max_features": (0.02, 0.3, LOG),
                "model__min_samples_leaf": (1, 20, LOG),
            },
        ],
        "roc_auc",
    ),
    "histogram boosting": Problem(
        datasets.churn,
        1000,
        HistGradientBoostingClassifier(max_bins=63, random_state=0),
        [
            {
                "max_iter": (10, 80, LOG),
                "learning_rate": (0.02, 1.0, LOG),
                "max_leaf_nodes": (3, 24, LOG),
                "min_samples_leaf": (2, 60, LOG),
                "l2_regularization": (1e-3, 30.0, LOG),
            }
        ],
        "neg_log_loss",
    ),
    "XGBoost": Problem(
        datasets.credit,
        2000,
        XGBClassifier(random_state=0, n_jobs=1),
        [
            {
                "n_estimators": (20, 300, LOG),
                "learning_rate": (0.01, 0.5, LOG),
                "max_depth": (2, 8, EVEN),
                "min_child_weight": (0.5, 30.0, LOG),
                "subsample": (0.5, 1.0, EVEN),
                "colsample_bytree": (0.3, 1.0, EVEN),
                "reg_lambda": (1e-2, 30.0, LOG),
            }
        ],
        "roc_auc",
    ),
    "mixed table": Problem(
        datasets.ames,
        800,
        Pipeline([("prepare", MIXED_COLUMNS), ("model", SVR())]),
        [
            {
                "prepare__remainder__min_frequency": [1, 5, 20],
                "model__C": (1e-2, 1e2, LOG),
                "model__gamma": (1e-5, 0.1, LOG),
                "model__epsilon": (1e-2, 0.5, LOG),
            }
        ],
        "neg_root_mean_squared_error",
    ),
}

#: No choice in parsearch's search was made on these.
HELD_BACK = ("XGBoost", "mixed table")
