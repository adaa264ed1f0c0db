"""Every form of ``cv`` means the same rows in every function."""

import threading

import numpy as np
import pytest
import sklearn
from sklearn import model_selection as sk
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import parsearch
from parsearch import GridSearchCV, Holdout, compare_searches, evaluate

X, y = load_iris(return_X_y=True)
TREE, GRID = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3]}


class Thirds:
    def __init__(self, masks):
        self.masks = masks

    def get_n_splits(self, X=None, y=None, groups=None):
        return 3

    def split(self, X, y=None, groups=None):
        for part in range(3):
            test = np.arange(len(X)) % 3 == part
            yield (~test, test) if self.masks else (np.flatnonzero(~test), np.flatnonzero(test))


@pytest.mark.parametrize("inner", [3, Thirds(masks=True)])
def test_masks_in_nested_cross_validation(inner):
    search, masks = sk.GridSearchCV(TREE, GRID, cv=inner), list(Thirds(masks=True).split(X))
    options = {"params": {"sample_weight": 1.0 + np.arange(150) % 4}, "n_jobs": 1}
    expected = sk.cross_val_score(search, X, y, cv=masks, **options)
    assert np.array_equal(parsearch.cross_val_score(search, X, y, cv=masks, **options), expected)
    assert np.allclose(evaluate(search, X, y, cv=masks, **options).scores["accuracy"], expected)
    assert np.array_equal(
        parsearch.cross_val_predict(search, X, y, cv=masks, **options),
        sk.cross_val_predict(search, X, y, cv=Thirds(masks=False), **options),
    )


def test_masks_give_the_same_comparisons_as_positions():
    def findings(cv):
        search = GridSearchCV(TREE, GRID, cv=cv, n_jobs=1).fit(X, y)
        (run,) = compare_searches(TREE, GRID, X, y, searches=["halving"], seeds=1, cv=cv, n_jobs=1).runs
        return search.compare()["p_value"].tolist(), [leader.cv_score for leader in run.leaders]

    assert findings(Thirds(masks=True)) == findings(Thirds(masks=False))


@pytest.mark.parametrize("kind", ["many whole numbers", "few whole numbers", "fractions"])
def test_a_holdout_gives_every_function_the_same_rows(kind):
    rows, target = load_diabetes(return_X_y=True)
    target = {"many whole numbers": target, "few whole numbers": target // 100, "fractions": target / 7}[kind]
    stratify = target if kind == "few whole numbers" else None
    train, test = sk.train_test_split(np.arange(len(rows)), stratify=stratify, random_state=0)
    data, options, grid = (rows, target), {"cv": Holdout(), "n_jobs": 1}, {"alpha": [1.0]}
    comparison = compare_searches(Ridge(), grid, *data, searches=["grid"], seeds=1, n_jobs=1)
    scores = [
        evaluate(Ridge(), *data, **options).scores["r2"][0],
        parsearch.cross_val_score(Ridge(), *data, **options)[0],
        sk.cross_val_score(Ridge(), *data, **options)[0],
        GridSearchCV(Ridge(), grid, **options).fit(*data).best_score_,
        comparison.runs[0].leaders[-1].held_out_score,
    ]
    np.testing.assert_allclose(
        scores, Ridge().fit(rows[train], target[train]).score(rows[test], target[test])
    )


GROUPS = np.random.RandomState(0).permutation(np.arange(120) // 4)
GROUPED = GROUPS[:, np.newaxis].astype(float), GROUPS % 2


class Strict(KNeighborsClassifier):
    """Its only feature is the group, and it refuses to predict one that it was trained on."""

    def predict(self, X):
        assert self.kneighbors(X, 1)[0].min() > 0, "A group was split."
        return super().predict(X)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", [3, None, sk.KFold(3, shuffle=True, random_state=0), Holdout()], ids=repr)
def test_evaluate_splits_no_group_outside_or_inside_a_search(cv, routing):
    grid, options = {"n_neighbors": [1, 3]}, {"cv": cv, "error_score": "raise", "n_jobs": 1}
    ours = GridSearchCV(Strict(), grid, **options)
    models = [
        Strict(),
        ours,
        sk.GridSearchCV(Strict(), grid, **options),
        parsearch.HalvingGridSearchCV(Strict(), grid, return_train_score=False, random_state=0, **options),
        make_pipeline(StandardScaler(), ours),
    ]
    with sklearn.config_context(enable_metadata_routing=routing):
        for model in models:
            result = evaluate(model, *GROUPED, cv=cv, groups=GROUPS, n_jobs=1)
            assert len(set(zip(GROUPS[result.rows], result.folds, strict=True))) == len(result.rows) / 4
    assert ours.cv is cv


@pytest.mark.parametrize("cv", [sk.ShuffleSplit(2, random_state=0), Thirds(masks=True)])
def test_a_splitter_that_divides_a_group_is_refused(cv):
    options = {"groups": GROUPS, "n_jobs": 1}
    for call in (
        lambda: evaluate(TREE, *GROUPED, cv=cv, **options),
        lambda: evaluate(GridSearchCV(TREE, GRID, cv=cv), *GROUPED, **options),
        lambda: compare_searches(TREE, GRID, *GROUPED, cv=cv, **options),
    ):
        with pytest.raises(ValueError, match=r"group \d+ in both training and test"):
            call()


def test_given_folds_that_keep_groups_whole_are_used():
    folds = list(sk.GroupKFold(3).split(*GROUPED, GROUPS))
    found = evaluate(TREE, *GROUPED, cv=iter(folds), groups=GROUPS, n_jobs=1).scores["accuracy"]
    np.testing.assert_allclose(found, sk.cross_val_score(TREE, *GROUPED, cv=folds))


def test_fewer_groups_than_folds_are_named():
    with pytest.raises(ValueError, match="number of groups"):
        evaluate(Ridge(), *GROUPED, groups=GROUPS % 3, n_jobs=1)


def test_drop_ins_ignore_groups_as_scikit_learn_does():
    with pytest.warns(UserWarning, match="groups parameter is ignored"):
        ours, theirs = (
            library.cross_val_score(TREE, *GROUPED, groups=GROUPS, n_jobs=1) for library in (parsearch, sk)
        )
    assert np.array_equal(ours, theirs)


class LockedAccuracy:
    def __init__(self):
        self.lock = threading.Lock()

    def __call__(self, model, X, y):
        return model.score(X, y)


@pytest.mark.parametrize("scoring", [None, LockedAccuracy()])
def test_a_search_over_a_generator_of_folds_can_be_explained_and_analysed(scoring):
    def findings(cv):
        search = GridSearchCV(TREE, GRID, cv=cv, scoring=scoring, n_jobs=1)
        plan = str(search.explain(X, y))
        return plan, analysed(search)

    def analysed(search):
        search.fit(X, y)
        blended, predicted = search.ensemble(X, y).predict_proba(X), search.out_of_fold(0, X, y).predicted
        return blended.tolist(), predicted.tolist(), search.corrected_score(X, y), search.simplest(None, X, y)

    folds = sk.StratifiedKFold(3)
    expected = findings(folds)
    assert findings(folds.split(X, y)) == expected
    assert analysed(GridSearchCV(TREE, GRID, cv=folds.split(X, y), scoring=scoring, n_jobs=1)) == expected[1]
