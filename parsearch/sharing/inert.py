"""Parameters that cannot change a model's predictions, given its other parameters."""

from collections.abc import Callable, Mapping
from typing import Any

from parsearch.core.protocols import UntypedEstimator
from parsearch.core.specs import configure, is_native, parameters

Params = Mapping[str, Any]

_KERNEL_IGNORES = {
    "linear": ("gamma", "degree", "coef0"),
    "rbf": ("degree", "coef0"),
    "sigmoid": ("degree",),
}


def _kernel(params: Params) -> tuple[str, ...]:
    return _KERNEL_IGNORES.get(params["kernel"], ()) if isinstance(params["kernel"], str) else ()


def _neighbours(params: Params) -> tuple[str, ...]:
    named = params["metric"] in ("euclidean", "manhattan", "chebyshev", "cosine")
    return ("p",) * (named and not params["metric_params"]) + ("leaf_size",) * (
        params["algorithm"] == "brute"
    )


def _perceptron(params: Params) -> tuple[str, ...]:
    descent = ("learning_rate", "momentum", "nesterovs_momentum", "power_t")
    adam = ("beta_1", "beta_2", "epsilon")
    return {"adam": descent, "sgd": adam, "lbfgs": (*descent, *adam, "learning_rate_init")}[params["solver"]]


def _descent(params: Params) -> tuple[str, ...]:
    return ("l1_ratio",) * (params["penalty"] != "elasticnet")


def _logistic(params: Params) -> tuple[str, ...]:
    by_penalty = {"l1": ("l1_ratio",), "l2": ("l1_ratio",), None: ("l1_ratio", "C")}
    deterministic = params["solver"] in ("lbfgs", "newton-cg", "newton-cholesky")
    return (
        "warm_start",
        *by_penalty.get(params.get("penalty", "deprecated"), ()),
        *("random_state",) * deterministic,
        *("intercept_scaling",) * (params["solver"] != "liblinear"),
    )


def _weighting(params: Params) -> tuple[str, ...]:
    return ("smooth_idf",) * (not params["use_idf"])


def _boosted_loss(params: Params) -> tuple[str, ...]:
    return ("alpha",) * (params["loss"] not in ("huber", "quantile"))


_IGNORED: dict[str, Callable[[Params], tuple[str, ...]]] = {
    **dict.fromkeys(("SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM", "KernelRidge"), _kernel),
    **dict.fromkeys(("KNeighborsClassifier", "KNeighborsRegressor"), _neighbours),
    **dict.fromkeys(("MLPClassifier", "MLPRegressor"), _perceptron),
    **dict.fromkeys(("SGDClassifier", "SGDRegressor"), _descent),
    **dict.fromkeys(("TfidfVectorizer", "TfidfTransformer"), _weighting),
    "LogisticRegression": _logistic,
    "GradientBoostingRegressor": _boosted_loss,
}


def inert_parameters(estimator: UntypedEstimator, params: Params) -> tuple[str, ...]:
    """The names in ``params``, which must be valid, that have no effect on this estimator."""
    find = _IGNORED.get(type(estimator).__name__)
    return find(params) if find and is_native(estimator) else ()


def inert_in_candidate(estimator: UntypedEstimator, params: Params) -> set[str]:
    """The names among a valid candidate's ``params``, such as ``svc__gamma``, that have no effect."""
    spec = configure(estimator, params)
    paths = {name.rpartition("__")[0] for name in params}
    parts = spec.get_params(deep=True) if paths - {""} else {}
    inert: set[str] = set()
    for path in paths:
        part, prefix = (parts.get(path), f"{path}__") if path else (spec, "")
        if is_native(part):
            inert.update(prefix + name for name in inert_parameters(part, parameters(part)))
    return inert & set(params)
