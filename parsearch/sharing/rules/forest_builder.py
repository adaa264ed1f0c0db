"""Grows the trees of one forest, or one tree, under many limits, and each distinct tree only once.

It drives scikit-learn's own tree builder on data that is checked once rather than for each tree.
"""

import copy
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral, Real
from time import thread_time
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, check_random_state
from sklearn.utils.class_weight import compute_sample_weight

from parsearch._compat.sklearn import VERSION
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.specs import parameters, replaced
from parsearch.sharing.rule import Training

_MAX_INT32 = np.iinfo(np.int32).max
_MIN_IMPURITY = np.finfo(np.float64).eps


class Limits(NamedTuple):
    """The builder tries to split an impure node above this depth that has this many rows."""

    depth: int
    rows: int


@dataclass(frozen=True)
class FittedTree:
    tree: Any
    limits: Limits
    seconds: float

    @cached_property
    def depths(self) -> Array:
        return self.tree.compute_node_depths() - 1

    @cached_property
    def _reach(self) -> tuple[int, int, Array, Array]:
        impure, rows = self.tree.impurity > _MIN_IMPURITY, self.tree.n_node_samples
        tried = impure & (self.depths < self.limits.depth) & (rows >= self.limits.rows)
        stopped = impure & ~tried
        return (
            self.depths[tried].max(initial=-1),
            rows[tried].min(initial=_MAX_INT32),
            self.depths[stopped],
            rows[stopped],
        )

    def holds_under(self, limits: Limits) -> bool:
        """Whether the builder would try the very same nodes, and so draw the same random numbers."""
        if limits == self.limits:
            return True
        deepest, fewest, depths, rows = self._reach
        if deepest >= limits.depth or fewest < limits.rows:
            return False
        return not ((depths < limits.depth) & (rows >= limits.rows)).any()

    @cached_property
    def _parents(self) -> Array:
        inner = np.flatnonzero(self.tree.children_left >= 0)
        parents = np.zeros(self.tree.node_count, dtype=np.intp)
        parents[self.tree.children_left[inner]] = parents[self.tree.children_right[inner]] = inner
        return parents

    def cut(self, leaves: Array, limits: Limits) -> Array:
        """The nodes in which the rows of ``leaves`` would have ended under tighter limits."""
        if limits == self.limits:
            return leaves
        splits = (self.depths < limits.depth) & (self.tree.n_node_samples >= limits.rows)
        reached = splits[self._parents]
        reached[0] = True
        # Nodes are numbered depth first, so a leaf's last reached predecessor is its lowest reached ancestor.
        return np.maximum.accumulate(reached * np.arange(len(reached)))[leaves]


def _kind(spec: UntypedEstimator, training: Training) -> str:
    """What chooses the builder's path: each parameter, but of a number just its type and if it is zero."""
    choices = {
        name: (type(value).__name__, not value) if isinstance(value, Real) else value
        for name, value in parameters(spec).items()
        if name != "random_state"
    }
    return training.describe([type(spec).__name__, choices])


class ForestBuilder:
    def __init__(self, spec: UntypedEstimator, training: Training) -> None:
        """Fits the smallest model of this kind, which checks the data and shows how it is encoded."""
        self.forest = hasattr(spec, "n_estimators")
        state = np.random.randint(_MAX_INT32) if spec.random_state is None else spec.random_state
        smallest = (
            {"n_estimators": 1, "oob_score": False, "n_jobs": None, "verbose": 0} if self.forest else {}
        )
        spec = replaced(spec, max_depth=1, min_samples_split=2, ccp_alpha=0.0, random_state=state, **smallest)
        # One split costs as much as a whole level of a tree. Once one has been reproduced, a root will do.
        self._reproduced: set[str] = training.remember("reproduced splits", set, across_folds=True)
        self._kind = _kind(spec, training)
        if self._kind in self._reproduced:
            spec = replaced(spec, min_samples_split=_MAX_INT32)
        self.template = training.fit(spec)[0]
        self.member = self.template.estimators_[0] if self.forest else self.template
        self._training = training
        self._state = state
        self._generator = check_random_state(copy.deepcopy(state))
        self.seeds: list[Any] = [] if self.forest else [state]
        self._known: dict[int, list[FittedTree]] = {}
        self._bytes = 0

    def usable(self) -> bool:
        """Whether this builder reproduces the template's tree. If not, whole fits must be used."""
        template, training = self.template, self._training
        if template.n_outputs_ != 1 or template.monotonic_cst is not None or sparse.issparse(training.X):
            return False
        if getattr(template, "is_categorical_", None) is not None:
            return False
        self._X = check_array(training.X, dtype=np.float32, order="F", ensure_all_finite=False)
        # Its own answer, since before scikit-learn 1.9 that can overlook a column, which changes the trees.
        self._missing = self.member._compute_missing_values_in_feature_mask(self._X)
        y = np.asarray(training.y).ravel()
        self._classes = len(getattr(template, "classes_", ()))
        self._y = np.ascontiguousarray(
            np.unique(y, return_inverse=True)[1] if self._classes else y, np.float64
        )[:, None]
        weights = training.params.get("sample_weight")
        self._weights = None if weights is None else np.asarray(weights, dtype=np.float64)
        if getattr(template, "class_weight", None) is not None:
            if template.class_weight == "balanced_subsample":
                return False
            self._weights = compute_sample_weight(template.class_weight, y) * (
                1 if weights is None else self._weights
            )
        self._leaf_rows = self._rows(template.min_samples_leaf)
        self._draw_seeds(1)
        (ours,), theirs = self._grow(self.limits(template), [0]), self.member.tree_
        fields = ("feature", "threshold", "value", "weighted_n_node_samples")
        same = all(np.array_equal(getattr(ours.tree, name), getattr(theirs, name)) for name in fields)
        if same and theirs.node_count > 1:
            self._reproduced.add(self._kind)
        return same and set(training.params) <= {"sample_weight"}

    def limits(self, variant: UntypedEstimator) -> Limits:
        rows = max(self._rows(variant.min_samples_split), 2 * self._leaf_rows)
        return Limits(_MAX_INT32 if variant.max_depth is None else variant.max_depth, rows)

    def _rows(self, value: float) -> int:
        return int(value) if isinstance(value, Integral) else math.ceil(value * len(self._X))

    def trees(self, limits: Limits, count: int) -> list[FittedTree]:
        self._draw_seeds(count)
        if self._bytes > self._training.memory:
            self._known, self._bytes = {}, 0
        found = {
            index: grown
            for index in range(count)
            for grown in self._known.get(index, ())
            if grown.holds_under(limits)
        }
        missing = [index for index in range(count) if index not in found]
        if missing:
            self._training.begin()
        for index, grown in zip(missing, self._grow_together(limits, missing), strict=True):
            found[index] = grown
            self._known.setdefault(index, []).append(grown)
            self._bytes += grown.tree.node_count * (80 + 8 * self._classes)
        return [found[index] for index in range(count)]

    def _draw_seeds(self, count: int) -> None:
        self.seeds += self._generator.randint(_MAX_INT32, size=max(count - len(self.seeds), 0)).tolist()

    def _bag(self, index: int, generator: np.random.RandomState) -> Array:
        """How often each row is in a tree's bootstrap sample."""
        generator.seed(self.seeds[index])
        sampler = replaced(self.template, estimators_=[SimpleNamespace(random_state=generator)])
        return np.bincount(sampler.estimators_samples_[0], minlength=self.template._n_samples)

    def min_trees_for_out_of_bag(self, most: int) -> int:
        """How many trees it takes to leave each row out of some bag, or one more than ``most``."""
        self._draw_seeds(most)
        always, generator = np.ones(self.template._n_samples, dtype=bool), np.random.RandomState()
        for index in range(most):
            always &= self._bag(index, generator) > 0
            if not always.any():
                return index + 1
        return most + 1

    def _grow_together(self, limits: Limits, indices: Sequence[int]) -> list[FittedTree]:
        threads = min(self._training.cores, len(indices) // 8)
        if threads < 2:
            return self._grow(limits, indices) if indices else []
        with ThreadPoolExecutor(threads) as pool:
            parts = pool.map(partial(self._grow, limits), np.array_split(indices, 4 * threads))
            return [grown for part in parts for grown in part]

    def _grow(self, limits: Limits, indices: Any) -> list[FittedTree]:
        from sklearn.tree import _classes as internals  # Slow to import.

        member, (n_rows, n_features) = self.member, self._X.shape
        widths = np.array([self._classes or 1], dtype=np.intp)
        no_categories = [np.full(n_features, -1, dtype=np.intp)] if VERSION >= (1, 10) else []
        generator = _generators.pop() if _generators else np.random.RandomState()
        grown = []
        for index in indices:
            began = thread_time()
            weights = self._weights
            if self.forest and self.template.bootstrap:
                counts = self._bag(index, generator).astype(np.float64)
                # From scikit-learn 1.9 the weights decide the draw. Before, they multiply its counts.
                weights = counts if weights is None or VERSION >= (1, 9) else weights * counts
            if isinstance(self.seeds[index], Integral):
                generator.seed(self.seeds[index])
            else:
                generator.set_state(self.seeds[index].get_state())
            lightest = member.min_weight_fraction_leaf * (n_rows if weights is None else np.sum(weights))
            if self._classes:
                criterion = internals.CRITERIA_CLF[member.criterion](1, widths)
            else:
                criterion = internals.CRITERIA_REG[member.criterion](1, n_rows)
            splitter = internals.DENSE_SPLITTERS[member.splitter](
                criterion, member.max_features_, self._leaf_rows, lightest, generator, None
            )
            stops = (splitter, limits.rows, self._leaf_rows, lightest, limits.depth)
            if member.max_leaf_nodes is None:
                builder = internals.DepthFirstTreeBuilder(*stops, member.min_impurity_decrease)
            else:
                builder = internals.BestFirstTreeBuilder(
                    *stops, member.max_leaf_nodes, member.min_impurity_decrease
                )
            tree = internals.Tree(n_features, widths, 1, *no_categories)
            builder.build(tree, self._X, self._y, weights, self._missing)
            grown.append(FittedTree(tree, limits, thread_time() - began))
        _generators.append(generator)
        return grown


# Making a generator takes ten times as long as seeding one, and longer than growing a small tree.
_generators: list[np.random.RandomState] = []
