"""The eleven searches that `benchmarks.speed.run` times.

Each is sized so that scikit-learn with ``n_jobs=-1`` needs a little over 20 s on two cores, the small search
excepted. scikit-learn is imported inside the functions, so that a timed run pays for just what it uses.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

FOLDS = 5

# How closely two libraries' scores must agree: see `benchmarks.common.agreement`.
Agreement = Literal["rounding", "solver", "noise"]


@dataclass(frozen=True)
class Search:
    """The arguments of a search, for any library. With ``n_iter`` among the options it is a random search."""

    estimator: Any
    space: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)

    def build(self, library: Any, **keywords: Any) -> Any:
        """Make the search from the classes of the module `library`."""
        from sklearn.base import is_classifier
        from sklearn.model_selection import KFold, StratifiedKFold

        splitter = StratifiedKFold if is_classifier(self.estimator) else KFold
        search = library.RandomizedSearchCV if "n_iter" in self.options else library.GridSearchCV
        folds = splitter(FOLDS, shuffle=True, random_state=0)
        return search(self.estimator, self.space, **{"cv": folds, **self.options}, **keywords)


@dataclass(frozen=True)
class Workload:
    """A search, and the name of the function in `benchmarks.common.datasets` that gives its data."""

    dataset: str
    define: Callable[[], Search]
    agreement: Agreement = "rounding"
    shares: bool = True
    #: How many of the table's rows to take, in a shuffled order. None takes the table as it is.
    rows: int | None = None
    #: Nothing is tuned on it.
    set_aside: bool = False

    def data(self) -> tuple[Any, Any]:
        import numpy as np

        from benchmarks.common import datasets

        X, y = getattr(datasets, self.dataset)()
        if self.rows is None:
            return X, y
        chosen = np.random.default_rng(0).permutation(len(y))[: self.rows]
        return X[chosen], y[chosen]


def _forest() -> Search:
    from sklearn.ensemble import RandomForestClassifier

    grid = {"n_estimators": [50, 100, 200], "max_depth": [4, 8, 12, None], "max_features": ["sqrt", "log2"]}
    return Search(RandomForestClassifier(random_state=0), grid)


def _unseeded_forest() -> Search:
    from sklearn.ensemble import RandomForestRegressor

    grid = {
        "n_estimators": [50, 100, 200],
        "max_depth": [5, 10, 15, 20, None],
        "min_samples_split": [2, 5, 10],
    }
    return Search(RandomForestRegressor(), grid)


def _boosting() -> Search:
    from sklearn.ensemble import HistGradientBoostingRegressor

    # Early stopping is left at its default, which turns it on for a table of this size.
    grid = {"max_iter": [100, 200, 300], "learning_rate": [0.05, 0.1], "max_leaf_nodes": [15, 31]}
    return Search(HistGradientBoostingRegressor(random_state=0), grid)


def _adaboost() -> Search:
    from sklearn.ensemble import AdaBoostClassifier

    grid = {"n_estimators": [50, 100, 200, 300], "learning_rate": [0.01, 0.1, 1.0]}
    return Search(AdaBoostClassifier(random_state=0), grid, {"scoring": "roc_auc"})


def _svm() -> Search:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    # Fits are short, so only a wide grid reaches the size. The linear third of it ignores gamma.
    grid = {
        "svc__C": [0.01, 0.1, 1, 10, 100, 1000, 10000],
        "svc__gamma": [1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.1, 1, 10],
        "svc__kernel": ["linear", "rbf", "poly"],
    }
    return Search(make_pipeline(StandardScaler(), SVC()), grid)


def _neighbours() -> Search:
    from sklearn.decomposition import PCA
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    steps = [("scale", StandardScaler()), ("pca", PCA(random_state=0)), ("model", KNeighborsRegressor())]
    # A fine grid, though a usual one: trying every k is what reaches the size, and it favours sharing.
    grid = {
        "pca__n_components": [5, 10, 20],
        "model__n_neighbors": list(range(1, 31)),
        "model__weights": ["uniform", "distance"],
    }
    return Search(Pipeline(steps), grid)


def _text() -> Search:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import Pipeline

    # The texts are short, so only a fine grid of alpha reaches the size. That favours sharing the vectoriser.
    grid = {
        "tfidf__ngram_range": [(1, 1), (1, 2), (1, 3)],
        "tfidf__min_df": [1, 2, 3, 5],
        "tfidf__use_idf": [True, False],
        "model__alpha": [0.001, 0.005, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 5.0],
    }
    return Search(Pipeline([("tfidf", TfidfVectorizer()), ("model", MultinomialNB())]), grid)


def _mixed_table() -> Search:
    from sklearn.compose import ColumnTransformer, make_column_selector
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = Pipeline([("impute", SimpleImputer()), ("scale", StandardScaler())])
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    categories = Pipeline([("impute", SimpleImputer()), ("encode", encoder)])
    columns = ColumnTransformer(
        [
            ("numbers", numbers, make_column_selector(dtype_include="number")),
            ("categories", categories, make_column_selector(dtype_exclude="number")),
        ]
    )
    # A fine grid of alpha, in half decades, reaches the size. That favours sharing the preparation.
    grid = {
        "columns__numbers__impute__strategy": ["mean", "median"],
        "columns__categories__impute__strategy": ["most_frequent", "constant"],
        "columns__categories__encode__min_frequency": [None, 5, 20],
        "model__alpha": [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000],
    }
    pipeline = Pipeline([("columns", columns), ("model", Ridge())])
    return Search(pipeline, grid, {"scoring": "neg_root_mean_squared_error"})


def _tiny_fits() -> Search:
    from sklearn.tree import DecisionTreeClassifier

    grid = {
        "criterion": ["gini", "entropy"],
        "max_depth": [2, 3, 4, 5, 6, 8, 10, None],
        "min_samples_split": [2, 5, 10, 20],
        "min_samples_leaf": [1, 2, 4, 6, 8, 10],
        "max_features": ["sqrt", "log2", None],
    }
    scoring = ["accuracy", "precision", "recall", "f1", "roc_auc"]
    return Search(DecisionTreeClassifier(random_state=0), grid, {"scoring": scoring, "refit": "f1"})


def _nothing_to_share() -> Search:
    from scipy.stats import loguniform, uniform
    from sklearn.ensemble import GradientBoostingClassifier

    space = {
        "learning_rate": loguniform(0.01, 0.5),
        "subsample": uniform(0.5, 0.5),
        "max_features": uniform(0.1, 0.5),
    }
    return Search(GradientBoostingClassifier(random_state=0), space, {"n_iter": 16, "random_state": 0})


def _small_search() -> Search:
    from sklearn.svm import SVC

    return Search(SVC(), {"kernel": ["linear", "rbf"], "C": [0.1, 1, 10]})


WORKLOADS = {
    "forest": Workload("cells", _forest),
    "forest-unseeded": Workload("concrete", _unseeded_forest, agreement="noise"),
    "boosting": Workload("diamonds", _boosting),
    "adaboost": Workload("churn", _adaboost),
    "svm": Workload("digits", _svm, agreement="solver"),
    "neighbours": Workload("deliveries", _neighbours),
    "text": Workload("tate", _text),
    "mixed-table": Workload("ames", _mixed_table),
    "tiny-fits": Workload("breast_cancer", _tiny_fits),
    "nothing-to-share": Workload("hpc_jobs", _nothing_to_share, shares=False),
    "small-search": Workload("iris", _small_search, shares=False),
}
