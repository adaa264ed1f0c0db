"""Generated pipelines and grids give scikit-learn's results, wherever they run."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn import model_selection
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import Binarizer, MinMaxScaler, StandardScaler

import parsearch
from tests.search.parity.compare import assert_same_results


class Doubler(TransformerMixin, BaseEstimator):
    """Writes to its input."""

    def __init__(self, factor=2.0):
        self.factor = factor

    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        X *= self.factor
        return X


STEPS = [
    (StandardScaler(), {"with_mean": [True, False]}),
    (StandardScaler(copy=False), {"with_std": [True, False]}),
    (Binarizer(copy=False), {"threshold": [0.0, 0.5]}),
    (Doubler(), {"factor": [2.0, -1.0]}),
    (PCA(2), {"n_components": [1, 2, 40]}),
    (SelectKBest(k=2), {"k": [1, 2]}),
    (Pipeline([("a", MinMaxScaler()), ("b", PCA(2))]), {"a": ["passthrough", StandardScaler()]}),
    (FeatureUnion([("a", Doubler()), ("b", MinMaxScaler())]), {"a__factor": [3.0, 0.5], "b": ["drop"]}),
    (FeatureUnion([("a", PCA(1)), ("b", MinMaxScaler())]), {"b__clip": [True, False]}),
    ("passthrough", {"": [None, MinMaxScaler()]}),
]
MODELS = [
    (LogisticRegression(), {"C": [0.01, 1, 1.0], "max_iter": [100, 200]}),
    (RidgeClassifier(), {"alpha": [0.1, 10, 100, -1]}),
    (KNeighborsClassifier(), {"n_neighbors": [1, 4], "weights": ["uniform", "distance"]}),
    (RandomForestClassifier(2, random_state=0), {"n_estimators": [2, 3], "max_depth": [2, None]}),
    (GradientBoostingClassifier(n_estimators=2, random_state=0), {"n_estimators": [1, 3]}),
]
SCORING = [
    {},
    {"scoring": "roc_auc"},
    {"scoring": ["accuracy", "f1", "roc_auc"], "refit": "f1"},
    {"scoring": lambda model, X, y: np.mean(model.predict(X) == y)},
]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=25, phases=[Phase.generate])
@given(
    steps=st.lists(st.sampled_from(STEPS), max_size=3),
    model=st.sampled_from(MODELS),
    scoring=st.sampled_from(SCORING),
    train=st.booleans(),
    frame=st.booleans(),
    random=st.booleans(),
    data=st.data(),
)
def test_generated_searches(where, steps, model, scoring, train, frame, random, data):
    parts = [*steps, model]
    choices = {
        f"s{index}__{name}".rstrip("_"): values
        for index, (_, space) in enumerate(parts)
        for name, values in space.items()
    }
    names = st.lists(st.sampled_from(sorted(choices)), min_size=1, max_size=3, unique=True)
    grid = [
        {name: choices[name] for name in chosen}
        for chosen in data.draw(st.lists(names, min_size=1, max_size=2))
    ]
    pipeline = Pipeline([(f"s{index}", step) for index, (step, _) in enumerate(parts)])
    options = {
        "cv": 2,
        "return_train_score": train,
        **scoring,
        **({"n_iter": 5, "random_state": 0} if random else {}),
    }

    def fit(library, **keywords):
        X, y = make_classification(60, 5, random_state=0)
        search = library.RandomizedSearchCV if random else library.GridSearchCV
        return search(pipeline, grid, **options, **keywords).fit(pd.DataFrame(X) if frame else X, y)

    try:
        theirs = fit(model_selection)
    except ValueError:
        with pytest.raises(ValueError):
            fit(parsearch, **where)
    else:
        assert_same_results(fit(parsearch, **where), theirs, tolerance=1e-9)
