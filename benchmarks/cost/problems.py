"""The tables on which search cost is weighed: the problems of `benchmarks.bayes.problems`, and four more."""

from sklearn.base import is_classifier
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.bayes.problems import EVEN, LOG, MIXED_COLUMNS, PROBLEMS, Problem
from benchmarks.common import datasets

_MORE = [
    Problem(
        datasets.breast_cancer,
        400,
        Pipeline([("scale", StandardScaler()), ("model", LogisticRegression(max_iter=1000))]),
        [{"model__C": (1e-4, 1e4, LOG), "model__class_weight": [None, "balanced"]}],
        "neg_log_loss",
    ),
    Problem(
        datasets.diamonds,
        3000,
        ExtraTreesRegressor(random_state=0),
        [{"n_estimators": (5, 60, LOG), "max_features": (0.1, 1.0, EVEN), "min_samples_leaf": (1, 30, LOG)}],
        "neg_mean_absolute_error",
    ),
    Problem(
        datasets.ames,
        1500,
        Pipeline([("prepare", MIXED_COLUMNS), ("model", ElasticNet(tol=1e-3))]),
        [{"model__alpha": (1e-4, 1.0, LOG), "model__l1_ratio": (0.05, 1.0, EVEN)}],
        "neg_root_mean_squared_error",
    ),
    Problem(
        datasets.deliveries,
        2000,
        Pipeline([("scale", StandardScaler()), ("model", MLPRegressor(max_iter=40, random_state=0))]),
        [
            {
                "model__hidden_layer_sizes": [8, 32, 128],
                "model__learning_rate_init": (1e-3, 0.3, LOG),
                "model__alpha": (1e-4, 30.0, LOG),
            }
        ],
        "neg_mean_absolute_error",
    ),
]

#: By the name of the table. Where two problems have one table, the later is used.
TABLES = {problem.load.__name__: problem for problem in (*PROBLEMS.values(), *_MORE)}


def splitter(problem: Problem) -> KFold | StratifiedKFold:
    return (StratifiedKFold if is_classifier(problem.estimator) else KFold)(5, shuffle=True, random_state=0)
