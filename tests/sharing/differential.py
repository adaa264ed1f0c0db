"""Runs a drawn search in parsearch and in scikit-learn, and holds each rule to its documented agreement."""

import io
import pkgutil
import warnings
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module
from unittest import mock

import joblib
import numpy as np
from scipy.stats import ks_2samp
from sklearn import model_selection
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

import parsearch.sharing.rules
from tests.sharing.cases import draw, rules_of
from tests.sharing.families import ESTIMATORS

# The modules whose library may be missing, each with an estimator that has an entry if it is not.
_OPTIONAL = {"xgboost": "XGBRegressor", "catboost": "CatBoostRegressor", "imblearn": "Pipeline"}
#: Each estimator class that has a built-in rule, with its rules.
RULES = [
    item
    for module in pkgutil.iter_modules(parsearch.sharing.rules.__path__)
    if module.name not in _OPTIONAL or _OPTIONAL[module.name] in ESTIMATORS
    for item in getattr(import_module(f"parsearch.sharing.rules.{module.name}"), "RULES", {}).items()
]
_RULE_CLASSES = {type(rule) for _, rules in RULES for rule in rules}
assert _RULE_CLASSES, "No rule was found, so none would be watched."

#: How far a score may be off, relative to its size if that is over 1. Other rules must give identical ones.
TOLERANCES = {
    "OneQuery": 1e-9,
    "OneGramMatrix": 1e-9,
    "FirstComponents": 1e-9,
    "SharedKernel": 2e-3,  # Twice the largest tol that is drawn.
    "WarmPath": 5e-3,
}
# Two samples of one distribution are this unlike too rarely for a long run to meet them.
_LEAST_P_VALUE = 1e-7
_POOLS = ThreadpoolController()


def mode_of(rule):
    """The kind of case that it takes to use a rule."""
    return "unseeded" if rule.name.startswith("Cut") else "approximate" if rule.approximate else "exact"


def compare(name, seed, mode="exact"):
    """Raises AssertionError on a mismatch or a false alarm. Gives the names of the rules that were used."""
    with warnings.catch_warnings(action="ignore"):  # Some drawn values are deprecated.
        case = draw(name, seed, mode)
    try:
        return _compare(case, seed, mode, ESTIMATORS[name][1].noise)
    except AssertionError as error:
        again = f"make fuzz ESTIMATOR={name} SEED={seed} MINUTES=0"
        raise AssertionError(f"{error}\n{case}\nRepeat this {mode} case with: {again}") from None


def _compare(case, seed, mode, noise):
    share = "approximate" if mode == "approximate" else True
    search = parsearch.GridSearchCV(case.estimator, case.grids, n_jobs=1, share=share, **case.options)
    plain = model_selection.GridSearchCV(case.estimator, case.grids, **case.options)
    theirs, their_warnings = _scores(plain, case, seed)
    with _watching_rules() as used:
        ours, our_warnings = _scores(search, case, seed + 1)

    alarms = {
        str(each.message)
        for each in our_warnings
        if any(rule.__name__ in str(each.message) for rule in _RULE_CLASSES)
    }
    fallbacks = search.work_.fallbacks if hasattr(search, "work_") else 0
    assert not (alarms or fallbacks), f"{fallbacks} fallbacks: {[alarm[:200] for alarm in alarms]}"
    if isinstance(ours, Exception) or isinstance(theirs, Exception):
        assert _has_no_score(ours), f"Only scikit-learn raised: {theirs!r}"
        assert _has_no_score(theirs), f"Only parsearch raised: {ours!r}"
        return set()
    assert list(ours) == list(theirs)
    if mode == "unseeded":
        _assert_same_distribution(ours, theirs)
    elif mode == "approximate" and any(each.category is ConvergenceWarning for each in their_warnings):
        return set()  # There is no optimum to be close to.
    else:
        _assert_close(ours, theirs, used, case, noise)
    # Only an answer that was not a plain fit is checked. Approximate ones never are.
    return used if search.work_.checks or mode == "approximate" else set()


def _scores(search, case, seed):
    """Each split's scores or else the error, and the warnings."""
    np.random.seed(seed % 2**32)
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        joblib.parallel_config(backend="threading"),
        _POOLS.limit(limits={"openmp": 1 + ("threads" in case.traits), "blas": 1}),
    ):
        try:
            search.fit(case.X, case.y, **case.fit_params)
        except Exception as error:
            # It has all its results if only the choice of the best one failed.
            if not hasattr(search, "cv_results_") or "status" in search.cv_results_:
                return error, caught
    return {key: value for key, value in search.cv_results_.items() if key.startswith("split")}, caught


def _has_no_score(scores):
    return isinstance(scores, Exception) or np.isnan(list(scores.values())).all()


@contextmanager
def _watching_rules():
    used = set()

    def watched(fit):
        def answer(rule, variants, training):
            for variant in fit(rule, variants, training):
                used.add(rule.name)
                yield variant

        return answer

    with ExitStack() as stack:
        for rule, fit in [(rule, rule.fit) for rule in _RULE_CLASSES]:
            stack.enter_context(mock.patch.object(rule, "fit", watched(fit)))
        yield used


def _assert_close(ours, theirs, used, case, noise):
    tolerance = max((TOLERANCES.get(rule, 0) for rule in used), default=0)
    # A forest on several threads adds up its trees in the order in which they finish.
    jobs = [case.estimator.get_params().get("n_jobs"), *case.grids[0].get("n_jobs", ())]
    unordered = 2 in jobs and any(rule.name == "SameTrees" for rule in rules_of(type(case.estimator)))
    tolerance = max(tolerance, noise, 1e-12 * unordered)
    for key, expected in theirs.items():
        # Where outputs need only be close, one row on the boundary may change its class.
        loose = key.endswith("counted") and (unordered or "SharedKernel" in used)
        limit = 0.05 if loose else tolerance
        close = np.isclose(ours[key], expected, rtol=limit, atol=limit, equal_nan=True)
        assert close.all(), f"{key} with {sorted(used)}: {ours[key].tolist()}, not {expected.tolist()}"


def _assert_same_distribution(ours, theirs):
    # Single precision, or equal trees whose sums round differently would count as different ones.
    samples = [np.nan_to_num(list(each.values()), nan=-1).T.astype(np.float32) for each in (ours, theirs)]
    for candidate, (mine, other) in enumerate(zip(*samples, strict=True)):
        chance = ks_2samp(mine, other, method="asymp").pvalue
        assert chance > _LEAST_P_VALUE, f"Candidate {candidate}: mean {mine.mean()}, not {other.mean()}"
