"""The compiled builder grows scikit-learn's trees, and nothing but speed depends on whether it is at hand."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, model_selection
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import parsearch
from parsearch._compat.sklearn import VERSION
from parsearch.sharing.compiled import cache
from parsearch.sharing.compiled.ranked import RankedTable
from parsearch.sharing.fitting import fit_faster
from parsearch.sharing.rules import tree_builder, whole_trees
from tests.search.parity.compare import assert_same_results

pytest.importorskip("llvmlite")

X, y = make_classification(1700, 10, n_informative=5, n_classes=3, flip_y=0.1, random_state=0)


@pytest.fixture
def compiled(monkeypatch):
    """The number of rows of each tree that the kernel has grown."""
    sizes, grow = [], RankedTable.grow

    def counted(table, *arguments):
        nodes = grow(table, *arguments)
        sizes.extend([len(table.y)] * (nodes is not None))
        return nodes

    monkeypatch.setattr(RankedTable, "grow", counted)
    return sizes


def use_new_kernel(monkeypatch, on):
    kernel = cache.Kernel()
    kernel.get(seconds=60) if on else kernel.turn_off()
    monkeypatch.setattr(tree_builder, "KERNEL", kernel)


def assert_same_tree(ours, theirs):
    ours, theirs = ours.__getstate__(), theirs.__getstate__()
    assert (ours["max_depth"], ours["node_count"]) == (theirs["max_depth"], theirs["node_count"])
    np.testing.assert_array_equal(ours["values"], theirs["values"])
    inner = theirs["nodes"]["left_child"] >= 0
    for name in set(theirs["nodes"].dtype.names) - {"left_cat_bitset"}:
        nodes = inner if name == "missing_go_to_left" else slice(None)
        np.testing.assert_array_equal(ours["nodes"][name][nodes], theirs["nodes"][name][nodes], err_msg=name)


def assert_same_model(ours, theirs):
    assert type(ours) is type(theirs) and vars(ours).keys() == vars(theirs).keys()
    for name, expected in vars(theirs).items():
        value = getattr(ours, name)
        if name == "tree_":
            assert_same_tree(value, expected)
        elif name == "estimators_":
            for pair in zip(value, expected, strict=True):
                assert_same_model(*pair)
        elif hasattr(expected, "fit"):
            assert repr(value) == repr(expected)
        else:
            np.testing.assert_equal(value, expected, err_msg=name)


def draw_column(random, rows):
    kinds = [
        lambda: random.normal(size=rows),
        lambda: random.randint(random.choice([1, 2, 3, 20, 70]), size=rows) - 1.0,
        lambda: random.rand(rows) < 0.03,
        lambda: random.randint(12, size=rows) * 4e-8,  # Some too close to split between.
        lambda: random.normal(size=rows) * 1e30,
    ]
    return kinds[random.randint(len(kinds))]()


@pytest.mark.parametrize("seed", range(120))
def test_drawn_trees_equal_those_of_scikit_learn(seed, compiled):
    random = np.random.RandomState(seed)

    def pick(*options):
        return options[random.randint(len(options))]

    rows, classes = pick(12, 90, 700), pick(0, 0, 2, 2, 3, 9)
    data = np.column_stack([draw_column(random, rows) for _ in range(pick(1, 4, 15))]).astype(np.float32)
    data = pick(np.asarray, np.asarray, sparse.csr_array)(data)
    target = random.randint(classes or pick(3, 1000), size=rows)
    target = target if classes else (target - 1) * pick(1, 0.25, 1024)
    weights = pick(None, np.r_[1, random.randint(4, size=rows - 1)], random.randint(1, 9, size=rows) / 4)
    plain = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(
        criterion=pick("gini", "entropy") if classes else "squared_error",
        max_features=pick(None, "sqrt", 1),
        max_depth=pick(None, None, 4),
        min_samples_split=pick(2, 7, 0.1),
        min_samples_leaf=pick(1, 1, 3, 0.05),
        min_weight_fraction_leaf=pick(0.0, 0.0, 0.04),
        min_impurity_decrease=pick(0.0, 0.0, 0.002),
        random_state=seed,
    ).fit(data, target, weights)
    builder = tree_builder.TreeBuilder(plain, data, target, len(getattr(plain, "classes_", ())))
    ours = builder.grow(plain, builder.limits(plain), weights, np.random.RandomState(seed))
    assert len(compiled) == 2  # The check, and the tree.
    assert_same_tree(ours, plain.tree_)


def test_a_column_with_very_many_values_and_classes(compiled):
    random = np.random.RandomState(0)
    data, target = random.rand(70_000, 1), random.randint(5, size=70_000)
    model = DecisionTreeClassifier(max_depth=7, random_state=0)
    assert_same_model(fit_faster(clone(model), data, target, {}), model.fit(data, target))
    assert 70_000 in compiled


MODELS = [
    DecisionTreeClassifier(criterion="entropy", ccp_alpha=0.002, class_weight={0: 0.5, 1: 3, 2: 1}),
    ensemble.RandomForestClassifier(20, max_depth=6, oob_score=True, n_jobs=2),
    ensemble.RandomForestRegressor(4, max_samples=0.5, min_samples_leaf=3),
    ensemble.BaggingClassifier(n_estimators=20, max_features=0.4, bootstrap_features=True, oob_score=True),
    ensemble.BaggingRegressor(DecisionTreeRegressor(min_samples_split=30), 3, max_samples=800),
]


@pytest.mark.filterwarnings("error:Warm-start")
@pytest.mark.parametrize("seed", [3, None])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_faster_fit_gives_the_plain_model_and_draws_as_much(model, seed, compiled):
    model, frame = clone(model).set_params(random_state=seed), pd.DataFrame(X).add_prefix("x")
    np.random.seed(1)
    ours, our_next = fit_faster(clone(model), frame, y, {}), np.random.rand()
    assert compiled.count(len(X)) >= getattr(model, "n_estimators", 1)
    np.random.seed(1)
    assert_same_model(pickle.loads(pickle.dumps(ours)), model.fit(frame, y))
    assert our_next == np.random.rand()


@pytest.mark.parametrize("model", [MODELS[2], MODELS[4]], ids=["forest", "bagging"])
def test_a_search_its_refit_and_fit_ensemble_use_the_kernel(model, compiled):
    pipeline = make_pipeline(StandardScaler(), clone(model).set_params(random_state=0))
    name = pipeline.steps[-1][0]
    grid, weights = {f"{name}__n_estimators": [2, 5]}, {f"{name}__sample_weight": 1 + np.arange(len(y)) % 2}
    ours = parsearch.GridSearchCV(pipeline, grid, cv=2, n_jobs=1).fit(X, y)
    theirs = model_selection.GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    assert_same_results(ours, theirs)
    assert_same_model(ours.best_estimator_[-1], theirs.best_estimator_[-1])
    assert compiled.count(len(X) // 2) >= 10 and compiled.count(len(X)) >= 5
    compiled.clear()
    parsearch.GridSearchCV(pipeline, grid, cv=2, n_jobs=1, share=False).fit(X, y)
    assert not compiled
    fitted = parsearch.fit_ensemble(pipeline, X, y, n_jobs=1, **weights)
    assert_same_model(fitted[-1], pipeline.fit(X, y, **weights)[-1])
    assert len(X) in compiled


@pytest.mark.parametrize(
    ("data", "target", "weights"),
    [
        (np.where(X > 2, np.nan, X), y, None),
        (X, y + X[:, 0], None),
        (X, y * 1e9 + 1, None),
        (X, y, 1 / (1 + y)),
    ],
    ids=["missing values", "fractions", "large targets", "fractional weights"],
)
def test_it_steps_aside_where_sums_are_not_exact(data, target, weights, compiled):
    model = ensemble.RandomForestRegressor(10, bootstrap=False, max_depth=3, max_features=2, random_state=0)
    ours = fit_faster(clone(model), data, target, {"sample_weight": weights})
    assert_same_model(ours, model.fit(data, target, weights))
    assert len(X) not in compiled


@pytest.mark.parametrize(("seed", "share"), [(None, True), (0, "approximate")])
def test_scores_on_fractions_do_not_depend_on_the_kernel(seed, share, compiled, monkeypatch):
    data, target = make_friedman1(400, noise=1, random_state=0)
    forest, scores = ensemble.RandomForestRegressor(10, random_state=seed), []
    for on in (False, True):
        use_new_kernel(monkeypatch, on)
        np.random.seed(0)
        search = parsearch.GridSearchCV(forest, {"max_depth": [2, 5, None]}, cv=2, n_jobs=1, share=share)
        scores.append(search.set_params(refit=False).fit(data, target).cv_results_["mean_test_score"])
        assert (compiled.count(200) >= 20) == on
        assert search.work_.shared >= 4  # One forest for each fold was cut.
    assert np.array_equal(*scores)
    plain = model_selection.GridSearchCV(forest, search.param_grid, cv=2).fit(data, target)
    np.testing.assert_allclose(scores[0], plain.cv_results_["mean_test_score"], atol=0.1)


def test_rounding_leaves_the_values_of_the_true_targets():
    data, target = make_friedman1(400, noise=1, random_state=0)
    weights = np.arange(400) % 3
    plain = DecisionTreeRegressor(min_samples_leaf=15, random_state=0).fit(data, target, weights)
    builder = tree_builder.TreeBuilder(plain, data, target, 0)
    ours = builder.grow(plain, builder.limits(plain), weights, np.random.RandomState(0), may_round=True)
    assert not np.array_equal(ours.impurity, plain.tree_.impurity)
    np.testing.assert_allclose(ours.value, plain.tree_.value, rtol=1e-13)


def test_targets_are_not_rounded_if_an_outlier_would_make_that_coarse(compiled):
    data, target = make_friedman1(400, random_state=0)
    target[0] = 1e9
    plain = DecisionTreeRegressor(random_state=0).fit(data, target)
    builder = tree_builder.TreeBuilder(plain, data, target, 0)
    ours = builder.grow(plain, builder.limits(plain), None, np.random.RandomState(0), may_round=True)
    assert_same_tree(ours, plain.tree_)


@pytest.mark.parametrize(
    "settings",
    [{"max_features": 3, "subsample": 0.8}, {"n_iter_no_change": 3}, {"min_impurity_decrease": 0.004}],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_boosting_leaves_near_ties_to_scikit_learn(classes, settings, compiled):
    # Two columns tie on the training rows, and differ on the test rows.
    data, target = np.column_stack([X, np.r_[-X[:1400, 0], X[1400:, 1]]]), y % classes
    model = ensemble.GradientBoostingClassifier(n_estimators=12, random_state=0, **settings)
    options = {"cv": [np.split(np.arange(len(X)), [1400])], "scoring": "neg_log_loss", "refit": False}
    ours = parsearch.GridSearchCV(model, {"max_depth": [2, 4]}, n_jobs=1, **options).fit(data, target)
    theirs = model_selection.GridSearchCV(model, ours.param_grid, **options).fit(data, target)
    assert list(ours.cv_results_["mean_test_score"]) == list(theirs.cv_results_["mean_test_score"])
    assert not ours.work_.fallbacks
    if VERSION >= (1, 9):  # Before, its trees have another criterion.
        assert sum(rows > 1000 for rows in compiled) >= 5


def test_forests_share_a_bootstrap_sample_only_if_they_draw_alike():
    grid = {"max_samples": [None, 0.5], "class_weight": [None, "balanced"], "random_state": [0, 1]}
    search = ensemble.RandomForestClassifier(10, max_depth=3), grid | {"max_features": [1, 2]}
    options = {"cv": 2, "scoring": "neg_log_loss", "refit": False}
    ours = parsearch.GridSearchCV(*search, n_jobs=1, **options).fit(X[:100], y[:100])
    assert_same_results(ours, model_selection.GridSearchCV(*search, **options).fit(X[:100], y[:100]))


def test_a_kernel_that_differs_is_turned_off(monkeypatch, caplog):
    use_new_kernel(monkeypatch, on=True)
    grow = RankedTable.grow
    monkeypatch.setattr(
        RankedTable,
        "grow",
        lambda table, function, settings, *rest: grow(table, function, settings._replace(max_depth=3), *rest),
    )
    model = ensemble.RandomForestClassifier(3, random_state=0)
    assert_same_model(fit_faster(clone(model), X, y, {}), model.fit(X, y))
    assert caplog.text.count("The compiled tree builder is off") == 1


def test_a_faster_fit_that_differs_is_not_used(monkeypatch, caplog):
    monkeypatch.setattr(whole_trees, "pruned", lambda member, tree, alpha: tree)
    model = ensemble.RandomForestClassifier(3, ccp_alpha=0.02, random_state=0)
    assert_same_model(fit_faster(clone(model), X, y, {}), model.fit(X, y))
    assert "differs from a plain fit" in caplog.text


_FIRST_USE = """
import fcntl, json, multiprocessing, sys
from parsearch.sharing.compiled import cache

small = cache.KERNEL.get(seconds=0.2), cache.writable_path().with_suffix(".log").exists()
children = [multiprocessing.get_context("fork").Process(target=cache.KERNEL.get, args=(5,)) for _ in range(3)]
[child.start() for child in children]
[child.join() for child in children]
with cache.writable_path().with_suffix(".log").open() as log:
    fcntl.flock(log, fcntl.LOCK_EX)
print(json.dumps([small, cache.KERNEL.get(seconds=0) is not None, "numba" in sys.modules]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The user's cache is moved by a variable of Linux.")
def test_it_is_compiled_once_in_the_background_even_if_the_installation_cannot_be_written(tmp_path):
    package = tmp_path / "parsearch"
    shutil.copytree(Path(parsearch.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "sharing/compiled/__pycache__").touch(0o444)  # Not even root can put a file in this.
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", _FIRST_USE], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert json.loads(result.stdout) == [[None, False], True, False], result.stderr
    assert result.stderr.count("compiling its faster tree builder") == 1
    assert len(list((tmp_path / "cache/parsearch").glob("*.o"))) == 1


def test_a_damaged_file_is_never_run(tmp_path, monkeypatch):
    code, path = cache.installed(), tmp_path / "trees.o"
    monkeypatch.setattr(cache, "_paths", lambda: (path,))
    cache.store(code, path)
    assert cache.Kernel().get(seconds=0.1) is not None
    path.write_bytes(path.read_bytes()[:-100])
    assert cache.Kernel().get(seconds=0.1) is None
