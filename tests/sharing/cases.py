"""Draws a search from a seed: an estimator with all its parameters, a grid, data and scorers."""

import inspect
import pickle
import zlib
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from parsearch.sharing import registry
from parsearch.sharing.inert import inert_parameters
from parsearch.sharing.wrapper import InsideWrapper
from tests.sharing.data import CHANCES, make_data, make_weights
from tests.sharing.families import COMMON, ESTIMATORS

#: Fits of each candidate, where only their distribution can be compared.
REPEATS = 40
# Only then does the search check a rule on a sample of the rows. It is too slow for the quick test's seeds.
_SEEDS_FOR_EACH_WITH_MANY_ROWS = 32


@dataclass
class Case:
    estimator: object
    settings: dict
    grids: list
    #: For the search, in both libraries.
    options: dict
    traits: set
    X: object
    y: object
    fit_params: dict

    def __str__(self):
        return f"settings {self.settings}\ngrids {self.grids}\n{len(self.y)} rows, {sorted(self.traits)}"


class Probe(RegressorMixin, BaseEstimator):
    """Follows a transformer. It predicts from every cell that it was given, and from its place."""

    def fit(self, X, y, sample_weight=None):
        self.offset_ = checksum(None, _dense(X))
        return self

    def predict(self, X):
        X = _dense(X)
        return self.offset_ + (X * np.sqrt(np.arange(2, X.shape[1] + 2))).sum(axis=1)


def _dense(X):
    return np.array(X.toarray() if sparse.issparse(X) else X, dtype=float, order="C")


def checksum(true, output):
    """A score that changes with every entry of a model's output."""
    output = np.concatenate(output, axis=None) if isinstance(output, list) else np.ravel(output)
    if output.dtype.kind in "OU":
        output = np.array([zlib.crc32(label.encode()) % 7 for label in output])
    return float(np.mean(output * (1 + np.sin(np.arange(len(output)))))) if len(output) else 0.0


def whole_model_score(model, X, y):
    """A custom scorer, which needs a real model: it survives pickling and has the candidate's parameters."""
    sizes = [value for value in model.get_params().values() if type(value) is int]
    copy = pickle.loads(pickle.dumps(model))
    method = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(copy, name))
    return checksum(y, getattr(copy, method)(X)) + checksum(y, getattr(model, method)(X)) + sum(sizes)


def _as_categories(frame):
    """Each fold gets the categories that it holds, so their codes differ between folds."""
    return frame.astype({"x4": "category"})


def constructor_parameters(kind):
    """With those that the constructor passes on to a parent's."""
    family = ESTIMATORS[kind.__name__][1]
    if family.open_ended:
        return sorted(family.values)
    named = inspect.signature(kind).parameters.values()
    if any(each.kind is each.VAR_KEYWORD for each in named):
        return sorted(kind().get_params(deep=False))
    return [each.name for each in named]


def rules_of(kind):
    return registry._built_in(kind)


def draw(name, seed, mode="exact"):
    """``mode`` may also be "unseeded", for a case with many repeats, or "approximate"."""
    kind, family = ESTIMATORS[name]
    rng = np.random.RandomState([seed, zlib.crc32(name.encode())])
    known = COMMON | family.values
    values = {key: known[key] for key in constructor_parameters(kind)}
    if name.startswith(("MultiOutput", "OneVsRest")):  # On threads, members that write to X would race.
        values["n_jobs"] = [None, 1]
    fixed = _fixed(mode, values)
    values = {key: options for key, options in values.items() if key not in fixed}
    if mode == "unseeded" and "n_estimators" in values:
        values["n_estimators"] = [1, 2, 3]
    usual = {key: value for key, value in family.usual.items() if key in values or key == "verbose"}
    # Few changes leave most rules in use. Many find what parameters do to each other.
    boldness = _pick(rng, [0.1, 0.25, 0.6])
    settings = usual | {key: _pick(rng, options) for key, options in values.items() if rng.rand() < boldness}
    if family.together and rng.rand() < 0.5:
        settings |= _pick(rng, family.together)
    model = kind(**settings | fixed)
    grids = _grids(rng, model, values, mode)

    traits = {trait for trait, chance in (CHANCES | family.chances).items() if rng.rand() < chance}
    if mode == "approximate":  # Solvers would stop short of the optimum.
        traits -= {"large", "wide", "float16", "float32"}
    if "feature_weights" in {*settings, *grids[0]}:  # XGBoost reads past the end of too few weights.
        traits -= {"wide"}
    transformer = not hasattr(model, "predict")
    if transformer:
        traits -= {"named classes", "two outputs"}
    classes = _pick(rng, family.classes) if transformer or is_classifier(model) else 0
    many = mode == "exact" and (seed + 1) % _SEEDS_FOR_EACH_WITH_MANY_ROWS == 0
    X, y = make_data(
        traits, family.many_rows if many else _pick(rng, family.rows), classes, rng.randint(2**31)
    )
    estimator, prefix, last = model, "", ""
    if transformer:
        estimator, prefix, last = Pipeline([("step", model), ("model", Probe())]), "step__", "model__"
    elif "categories" in traits:
        estimator = Pipeline([("step", FunctionTransformer(_as_categories)), ("model", model)])
        prefix = last = "model__"
    weighted = "weights" in traits and (transformer or "sample_weight" in _fit_parameters(kind))
    fit_params = {f"{last}sample_weight": make_weights(traits, len(y), seed)} if weighted else {}

    splits = list(ShuffleSplit(2, test_size=0.3, random_state=seed % 2**32).split(y))
    options = {
        "cv": splits[:1] * REPEATS if mode == "unseeded" else splits,
        "scoring": _scoring(rng, estimator, mode),
        "return_train_score": mode == "exact" and rng.rand() < 0.25,
        "refit": False,
    }
    grids = [{prefix + key: choices for key, choices in grid.items()} for grid in grids]
    return Case(estimator, settings | fixed, grids, options, traits, X, y, fit_params)


def _fit_parameters(kind):
    return inspect.signature(kind.fit).parameters


def _fixed(mode, values):
    wanted = {
        "exact": {},
        "unseeded": {"random_state": None, "n_jobs": None, "verbose": 0},
        "approximate": {"max_iter": 3000, "tol": 1e-6},
    }
    return {key: value for key, value in wanted[mode].items() if key in values}


def _grids(rng, model, values, mode):
    rules = [rule for rule in rules_of(type(model)) if rule.approximate == (mode == "approximate")]
    shared = sorted({key for rule in rules for key in (*rule.parameters, *rule.sequential)} & set(values))
    shared += [rule.holder for rule in rules if isinstance(rule, InsideWrapper)]
    keys = _some(rng, shared, 1 if mode == "unseeded" else rng.randint(1, 3))
    grid = {key: _some(rng, values[key], 3 if key == keys[0] else 2) for key in keys}
    if mode == "unseeded":
        return [grid]
    if not grid or (len(grid) < 2 and rng.rand() < 0.4):  # Any other parameter may be missing from a key.
        key = _pick(rng, sorted(values))
        grid.setdefault(key, _some(rng, values[key], 2))
    key = _pick(rng, list(grid))
    # An invalid value must fail alone. In place of an estimator, it would stop scikit-learn's whole search.
    if rng.rand() < 0.1 and key not in ("estimator", "regressor", "steps"):
        grid[key].insert(rng.randint(2), _pick(rng, [-7, "nonsense"]))
    inert = sorted(set(inert_parameters(model, model.get_params(deep=False))) & set(values))
    if not inert or (shared and rng.rand() < 0.5):
        return [grid]
    # Two grids that differ in every parameter that is held to have no effect.
    pairs = {key: _some(rng, values[key], 2) for key in inert}
    return [grid | {key: [pair[side]] for key, pair in pairs.items()} for side in (0, 1)]


def _scoring(rng, estimator, mode):
    methods = [name for name in ("predict_proba", "decision_function") if hasattr(estimator, name)]
    smooth = {name: make_scorer(checksum, response_method=name) for name in methods or ["predict"]}
    if mode != "exact":
        return dict([*smooth.items()][:1])
    if rng.rand() < 0.25:
        return whole_model_score
    if not is_classifier(estimator):
        return smooth | {"squared error": "neg_mean_squared_error"}
    named = {"log loss": "neg_log_loss"} if "predict_proba" in methods else {}
    counted = _pick(rng, ["accuracy", "f1_macro", "roc_auc", make_scorer(checksum)])
    return smooth | named | {"counted": counted}


def _pick(rng, options):
    return options[rng.randint(len(options))]


def _some(rng, options, count):
    return [options[index] for index in rng.permutation(len(options))[:count]]
