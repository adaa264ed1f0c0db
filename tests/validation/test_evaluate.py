import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics, model_selection
from sklearn.datasets import load_iris, make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parsearch import GridSearchCV, Holdout, cross_validate, evaluate

pytestmark = pytest.mark.filterwarnings("ignore")

LABELS = [[0, 1], [3, 7], ["no", "yes"], [False, True], ["a", "b", "c"], [1, 3, 5, 9]]
SPLITTERS = [
    3,
    Holdout(0.3),
    model_selection.ShuffleSplit(3, test_size=0.3, random_state=0),
    model_selection.TimeSeriesSplit(3),
    model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
]


def labelled(labels, seed=0):
    X, y = make_classification(90, 6, n_informative=4, n_classes=len(labels), random_state=seed)
    return X, np.array(labels)[y]


@settings(max_examples=40)
@given(st.sampled_from(LABELS), st.sampled_from(SPLITTERS), st.integers(0, 99), st.booleans(), st.data())
def test_classification_equals_scikit_learn(labels, cv, seed, weighted, data):
    X, y = labelled(labels, seed)
    positive = data.draw(st.sampled_from([None, *labels]))
    weights = np.random.default_rng(seed).uniform(0.1, 2, len(y)) if weighted else None
    result = evaluate(GaussianNB(), X, y, cv, positive, sample_weight=weights, n_jobs=1)
    if positive is None and labels == [0, 1]:
        positive = 1
    matrices = []
    for fold, (train, test) in enumerate(model_selection.check_cv(cv, y, classifier=True).split(X, y)):
        own, tested = (None, None) if weights is None else (weights[train], weights[test])
        pair = y[test], GaussianNB().fit(X[train], y[train], own).predict(X[test])
        only = None if positive is None else [positive]
        *expected, _ = metrics.precision_recall_fscore_support(
            *pair, labels=only, average="macro", sample_weight=tested
        )
        found = [result.scores[name][fold] for name in ("precision", "recall", "f1", "accuracy")]
        assert found == pytest.approx([*expected, metrics.accuracy_score(*pair, sample_weight=tested)])
        matrices.append(metrics.confusion_matrix(*pair, labels=labels, sample_weight=tested))
        assert np.array_equal(result.predictions[result.folds == fold], pair[1][np.argsort(test)])
    np.testing.assert_allclose(result.confusion_matrices, matrices)
    np.testing.assert_allclose(result.confusion_matrix, sum(matrices))
    pooled = None if weights is None else weights[result.rows]
    by_class = metrics.f1_score(
        result.actual, result.predictions, labels=labels, average=None, sample_weight=pooled
    )
    np.testing.assert_allclose(result.per_class["f1"], by_class)


def test_regression_equals_scikit_learn(where):
    X, y = make_regression(60, 4, noise=30, random_state=0)
    result = evaluate(Ridge(), X, y, **where)
    names = {"r2": "r2", "mae": "neg_mean_absolute_error", "rmse": "neg_root_mean_squared_error"}
    expected = model_selection.cross_validate(Ridge(), X, y, scoring=names)
    for name in names:
        np.testing.assert_allclose(result.scores[name], abs(expected[f"test_{name}"]))
    np.testing.assert_allclose(result.predictions, model_selection.cross_val_predict(Ridge(), X, y))
    assert result.pooled["r2"] == pytest.approx(metrics.r2_score(y, result.predictions))
    assert not hasattr(result, "confusion_matrix")
    assert result.plot().axes


@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2]])
def test_an_ambiguous_positive_class_is_not_guessed(labels):
    with pytest.warns(UserWarning, match="pos_label"):
        result = evaluate(GaussianNB(), *labelled(labels), n_jobs=1)
    assert result.pos_label is None
    assert "means over the classes" in str(result)


@pytest.mark.parametrize("labels", LABELS)
def test_pos_label_in_searches_and_cross_validate(labels):
    X, y = labelled(labels)
    names = ["average_precision", "roc_auc", "f1", "precision", "recall", "jaccard", "neg_brier_score"]
    for positive in (labels[0], labels[-1]):
        ours = cross_validate(GaussianNB(), X, y, cv=3, scoring=names, pos_label=positive, n_jobs=1)
        search = GridSearchCV(GaussianNB(), {}, cv=3, scoring=names, refit="f1", pos_label=positive, n_jobs=1)
        results = search.fit(X, y).cv_results_
        train, test = next(model_selection.StratifiedKFold(3).split(X, y))
        model, truth = GaussianNB().fit(X[train], y[train]), y[test] == positive
        chance, called = (
            model.predict_proba(X[test])[:, labels.index(positive)],
            model.predict(X[test]) == positive,
        )
        for name in names:
            metric = getattr(metrics, f"{name}_score", lambda *pair: -metrics.brier_score_loss(*pair))
            expected = metric(truth, called if name in names[2:6] else chance)
            assert ours[f"test_{name}"][0] == pytest.approx(expected), name
            assert results[f"split0_test_{name}"][0] == pytest.approx(expected), name


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"pos_label": "1"}, "not a label of y. Its labels are 0, 1, 2"),
        ({"cv": 0.25}, r"Holdout\(0.25\)"),
        ({"sample_weight": -np.ones(150)}, "none negative"),
        ({"groups": [1, 2]}, "inconsistent"),
        ({"y": np.eye(3)[load_iris().target]}, "one label for each row"),
        ({"y": ["a", None] * 75}, "none missing"),
        ({"estimator": StandardScaler()}, "classifier or a regressor"),
        ({"estimator": Ridge(), "pos_label": 1}, "regressor"),
        ({"estimator": LogisticRegression(C=-1)}, "'C' parameter"),
    ],
)
def test_bad_input_is_named(keywords, message):
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match=message):
        evaluate(**{"estimator": GaussianNB(), "X": X, "y": y, "n_jobs": 1, **keywords})


def test_frames_weights_for_pipelines_and_markup_in_labels():
    X, y = labelled(["<b>", "\x1b[2J"])
    index, weights = np.arange(90)[::-1], np.linspace(0.1, 5, 90)
    model = make_pipeline(StandardScaler(copy=False), GaussianNB())
    frame, target = pd.DataFrame(X, index=index), pd.Series(y, index=index, dtype="category")
    result = evaluate(
        model, frame, target, pos_label="<b>", sample_weight=weights, scoring="roc_auc", n_jobs=1
    )
    expected = model_selection.cross_val_predict(model, X, y, params={"gaussiannb__sample_weight": weights})
    assert list(result.predictions) == list(expected)
    assert "<b>" not in result._repr_html_() and "\x1b" not in str(result)
    assert result.plot().axes


def test_evaluate_resumes_from_a_journal(tmp_path):
    X, y = labelled(["a", "b", "c"])
    first, second = (evaluate(GaussianNB(), X, y, journal=tmp_path / "journal", n_jobs=1) for _ in range(2))
    assert (first.work.run, second.work.resumed) == (5, 5)
    assert np.array_equal(first.predictions, second.predictions)


@settings(max_examples=30)
@given(st.lists(st.integers(1, 30), min_size=2, max_size=5), st.floats(0.1, 0.5))
def test_holdout_keeps_each_class_in_proportion(counts, share):
    y = np.repeat(np.arange(len(counts)), counts)
    ((train, test),) = Holdout(share).split(y, y)
    assert sorted([*train, *test]) == list(range(len(y)))
    assert len(test) == np.ceil(share * len(y))
    assert (
        np.abs(np.bincount(y[test], minlength=len(counts)) - np.array(counts) * len(test) / len(y)).max() <= 1
    )


def test_holdout_follows_train_test_split_groups_and_order():
    rows, y, groups = np.arange(40), np.arange(40) % 2, np.arange(40) // 5
    expected = model_selection.train_test_split(rows, test_size=0.3, stratify=y, random_state=4)
    assert np.array_equal(next(Holdout(0.3, random_state=4).split(rows, y))[1], expected[1])
    train, test = next(Holdout().split(rows, y, groups))
    assert len(test) == 10 and not set(groups[train]) & set(groups[test])
    assert list(next(Holdout(3, shuffle=False).split(rows, y))[1]) == [37, 38, 39]
    with pytest.raises(ValueError, match="test_size"):
        Holdout(1.5)
