"""Valid but awkward searches, in which a shortcut could silently differ from scikit-learn."""

import numpy as np
import pytest
import sklearn
from sklearn import model_selection
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import parsearch
from parsearch._compat.sklearn import VERSION

pytestmark = pytest.mark.filterwarnings("ignore")

X, y = make_classification(120, 6, n_informative=4, flip_y=0.1, random_state=0)
Xr, yr = make_regression(120, 5, noise=20, random_state=0)
Xb, yb = make_classification(450, 8, flip_y=0.1, random_state=0)


def same(estimator, grid, X=X, y=y, fit=None, atol=1e-9, **options):
    options = {"cv": 3, "n_jobs": 1, "refit": False, **options}
    theirs = model_selection.GridSearchCV(estimator, grid, **options).fit(X, y, **fit or {}).cv_results_
    search = parsearch.GridSearchCV(estimator, grid, **options)
    try:
        search.fit(X, y, **fit or {})
    except ValueError as error:  # The documented difference, which keeps the results.
        if "No candidate has a usable score" not in str(error):
            raise
    for key in theirs:
        if key.startswith(("mean_test", "mean_train", "rank_")):
            np.testing.assert_allclose(search.cv_results_[key], theirs[key], rtol=0, atol=atol, err_msg=key)


# Hand-written estimators


class Smoother(RegressorMixin, BaseEstimator):
    def __init__(self, gamma=1.0):
        self.gamma = gamma
        self.kernel = self._rbf

    def _rbf(self, A, B):
        return np.exp(-self.gamma * ((A[:, None] - B) ** 2).sum(2))

    def fit(self, X, y):
        self.X_, self.y_ = X, y
        return self

    def predict(self, X):
        K = self.kernel(X, self.X_)
        return K @ self.y_ / K.sum(1)


class LambdaSmoother(Smoother):
    def __init__(self, gamma=1.0):
        self.gamma = gamma
        self.kernel = lambda A, B: self._rbf(A, B)


@pytest.mark.parametrize("kind", [Smoother, LambdaSmoother])
def test_constructor_binds_to_self(kind):
    same(kind(), {"gamma": [0.01, 0.3, 3]}, Xr, yr)


class Wrapper(RegressorMixin, BaseEstimator):
    def __init__(self, **options):
        self.options = options

    def set_params(self, **options):
        self.options.update(options)
        return self

    def fit(self, X, y):
        self.model_ = Ridge(**self.options).fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def test_parameter_that_get_params_does_not_show():
    same(Wrapper(), {"alpha": [1000, 10, 0.1]}, Xr, yr)


class RandomFeatures(RegressorMixin, BaseEstimator):
    def __init__(self, width=5, seed=0):
        self.width, self.seed = width, seed
        np.random.seed(seed)

    def fit(self, X, y):
        self.W_ = np.random.randn(X.shape[1], self.width)
        self.model_ = Ridge().fit(np.tanh(X @ self.W_), y)
        return self

    def predict(self, X):
        return self.model_.predict(np.tanh(X @ self.W_))


def test_constructor_seeds_numpy():
    same(RandomFeatures(), {"width": [3, 10]}, Xr, yr)


# Rules


def test_svm_with_a_timestamp_column():
    same(SVC(gamma=0.1), {"C": [1, 10]}, Xb + np.eye(8)[0] * 1.7e9, yb)


def test_svm_on_discrete_features():
    rows = np.random.RandomState(0).randint(0, 3, (450, 5)) / 10
    same(SVC(), {"C": [1e-3, 1, 100], "kernel": ["rbf", "linear"]}, rows, yb)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_neighbours_tied_up_to_rounding(metric):
    for seed in range(6):
        rows = np.random.RandomState(seed).randint(0, 4, (200, 20 if metric == "euclidean" else 6)) / 10 + 0.1
        same(KNeighborsClassifier(metric=metric), {"n_neighbors": [1, 2, 5, 8]}, rows, yb[:200])


def test_neighbours_with_nan_distances():
    rows = np.where(np.random.RandomState(0).rand(120, 2) < 0.4, np.nan, X[:, :2])
    same(KNeighborsClassifier(metric="nan_euclidean"), {"n_neighbors": [1, 3, 5]}, rows, y)


def test_boolean_counts_with_max_features():
    random = np.random.RandomState(0)
    texts = [" ".join(random.choice(["aa", "bb", "cc", "dd", "ee"], 6)) for _ in range(120)]
    model = make_pipeline(CountVectorizer(dtype=bool), MultinomialNB())
    same(model, {"countvectorizer__max_features": [2, 3, 4]}, texts, y, scoring="neg_log_loss")


# Scorers that change the model


def stability(model, X, y):
    before = model.predict(X)
    return np.mean(before == model.fit(X, y).predict(X))


def prequential(model, X, y):
    score = model.score(X, y)
    model.partial_fit(X, y)
    return score


def test_scorer_that_refits_the_shared_prefix():
    same(make_pipeline(PCA(3), LogisticRegression()), {"logisticregression__C": [1, 2, 3]}, scoring=stability)


def test_scorer_that_updates_shared_counts():
    same(MultinomialNB(), {"alpha": [1, 2, 3]}, abs(X), y, scoring=prequential)


# What scikit-learn cannot score


class Doubler(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X * 2


class NoUnderscore(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1):
        self.alpha = alpha

    def fit(self, X, y):
        self.model = Ridge(self.alpha).fit(X, y)
        return self

    def predict(self, X):
        return self.model.predict(X)


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ((StandardScaler(), NoUnderscore()), "nounderscore"),
        ((make_pipeline(StandardScaler(), Doubler()), Ridge()), "ridge"),
        ((make_column_transformer((make_pipeline(StandardScaler(), Doubler()), [0, 1])), Ridge()), "ridge"),
    ],
    ids=["last", "nested", "branch"],
)
def test_pipeline_that_does_not_count_as_fitted(steps, name):
    same(make_pipeline(*steps), {f"{name}__alpha": [1, 2]}, Xr, yr)


def test_f1_when_the_training_fold_lacks_the_positive_class():
    rare = (np.arange(120) < 5).astype(int)
    tree, folds = DecisionTreeClassifier(random_state=0), model_selection.KFold(3)
    same(tree, {"max_depth": [1, 2]}, X, rare, scoring="f1", cv=folds)


class NoClasses(ClassifierMixin, BaseEstimator):
    def __init__(self, line=0):
        self.line = line

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return (X[:, 0] > self.line).astype(int)


def test_classifier_without_classes():
    same(NoClasses(), {"line": [0, 1]}, scoring="accuracy")


def test_invalid_pipeline_memory():
    same(make_pipeline(StandardScaler(), Ridge()), {"memory": [None, 3]}, Xr, yr)


@pytest.mark.skipif(VERSION < (1, 8), reason="scikit-learn's own search refuses it.")
def test_routing_where_the_pipeline_cannot_score():
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        last = LogisticRegression().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        same(make_pipeline(scaler, last), {"logisticregression__C": [1, 2]}, fit={"sample_weight": 1.0 + y})


# Folds


def test_empty_test_fold_with_an_out_of_bag_scorer():
    forest, folds = (
        RandomForestClassifier(20, oob_score=True, random_state=0),
        [(np.arange(120), np.arange(0))],
    )
    same(forest, {"max_depth": [1, 3]}, cv=folds, scoring=lambda model, X, y: model.oob_score_)


# Writes to the input


class ClipTarget(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        np.clip(y, -50, 50, out=y)
        return self

    def transform(self, X):
        return X


def test_step_that_writes_to_y():
    same(make_pipeline(ClipTarget(), Ridge()), {"ridge__alpha": [1, 2]}, Xr, yr)


class WritesInTransform(Doubler):
    def fit_transform(self, X, y=None):
        return X.copy()

    def transform(self, X):
        X *= 2
        return X / 2


def test_branch_that_writes_in_transform():
    model = make_pipeline(make_union(WritesInTransform(), StandardScaler()), LogisticRegression())
    same(model, {"logisticregression__C": [1, 2]}, scoring="neg_log_loss")


def test_train_score_when_the_last_step_writes_through_an_identity_step():
    model = make_pipeline(FunctionTransformer(), Ridge(copy_X=False))
    same(model, {"ridge__alpha": [1, 2]}, Xr + 5, yr, return_train_score=True)


# Small things


def test_r2_of_float32_targets_after_a_perfect_score():
    tree = DecisionTreeRegressor(random_state=0)
    same(tree, {"max_depth": [None, 2, 3]}, Xr, yr.astype("f4"), return_train_score=True, atol=1e-12)


def test_fitted_estimator_inside_a_tuple_is_cloned():
    fitted = RandomForestRegressor(3, warm_start=True, random_state=0).fit(Xr, yr)
    same(make_pipeline(Ridge()), {"steps": [(("forest", fitted),)]}, Xr, yr)


def test_svm_scores_do_not_depend_on_the_worker_count():
    rows, folds = Xb + np.eye(8)[0] * 3e7, model_selection.ShuffleSplit(1, test_size=0.3, random_state=0)
    one, two = (
        parsearch.GridSearchCV(
            SVC(gamma=0.1), {"C": [1, 10]}, cv=folds, scoring="roc_auc", n_jobs=n_jobs, refit=False
        )
        .fit(rows, yb)
        .cv_results_["mean_test_score"]
        for n_jobs in (1, 2)
    )
    np.testing.assert_array_equal(one, two)


def test_tied_neighbours_among_more_rows_than_one_chunk():
    random = np.random.RandomState(0)
    rows, labels = random.randint(0, 4, (1400, 17)) / 10 + 0.1, random.randint(3, size=1400)
    same(
        KNeighborsClassifier(),
        {"n_neighbors": [1, 2, 8], "weights": ["uniform", "distance"]},
        rows,
        labels,
        cv=2,
    )
