"""Bagging of decision trees: scikit-learn makes each member with only a root, and then its tree is grown."""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from parsearch._compat.ensembles import member_template
from parsearch._compat.estimators import validate_params
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.sizes import size_of
from parsearch.core.specs import is_native, replaced
from parsearch.sharing.rule import Training
from parsearch.sharing.rules.forest_builder import has_exact_sums, pruned, tree_builder
from parsearch.sharing.rules.tree_builder import MAX_INT32, suits_kernel
from parsearch.sharing.threads import map_on_threads

_MIN_BYTES = 2**14


def bags_trees(spec: UntypedEstimator, X: Any, y: Any) -> bool:
    """Whether `fit_bagged_trees` can serve this bagging model, and gain by it."""
    tree = member_template(spec)
    if not is_native(spec) or type(tree) not in (DecisionTreeClassifier, DecisionTreeRegressor):
        return False
    validate_params(tree)
    unusual = ("class_weight", "monotonic_cst", "categorical_features")
    return (
        all(getattr(tree, name, None) is None for name in unusual)
        and (spec.bootstrap or not spec.oob_score)
        and not get_config()["enable_metadata_routing"]
        and suits_kernel(tree)
        and np.ndim(y) == 1
        and has_exact_sums(tree, y)
        and size_of(X) >= _MIN_BYTES
    )


def fit_bagged_trees(spec: UntypedEstimator, training: Training) -> UntypedEstimator | None:
    """The fitted model, with no out-of-bag score. None if a root is not the one that scikit-learn made."""
    tree = member_template(spec)
    roots = replaced(tree, min_samples_split=MAX_INT32)
    fitted = training.fit(replaced(spec, estimator=roots, oob_score=False, n_jobs=None))[0]
    builder = tree_builder(fitted.estimators_[0], training)

    def grow(index: int) -> bool:
        member, columns = fitted.estimators_[index], fitted.estimators_features_[index]
        (sample,) = replaced(fitted, _seeds=fitted._seeds[index : index + 1]).estimators_samples_
        weights = np.bincount(sample, minlength=fitted._n_samples)
        root, member.min_samples_split = member.tree_, tree.min_samples_split
        grown = builder.grow(
            member,
            builder.limits(member),
            weights,
            np.random.RandomState(member.random_state),
            columns=None if np.array_equal(columns, np.arange(fitted.n_features_in_)) else columns,
        )
        member.tree_ = pruned(member, grown, tree.ccp_alpha)
        return all(
            np.array_equal(getattr(grown, name)[0], getattr(root, name)[0])
            for name in ("value", "weighted_n_node_samples")
        )

    same = all(map_on_threads(grow, range(spec.n_estimators), training.cores))
    return replaced(fitted, **vars(spec), estimator_=tree) if same else None
