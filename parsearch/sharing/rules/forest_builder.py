"""Grows the trees of one forest, or one tree, under many limits, and each distinct tree only once."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral, Real
from time import thread_time
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight

from parsearch._compat.sklearn import VERSION, count_rows
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.sizes import size_of
from parsearch.core.specs import parameters, replaced
from parsearch.sharing.rule import Training
from parsearch.sharing.rules.tree_builder import MAX_INT32, Limits, TreeBuilder, suits_kernel
from parsearch.sharing.threads import map_on_threads

_MIN_IMPURITY = np.finfo(np.float64).eps
# Ranking larger rows again costs little beside their trees, and keeping them for each fold would cost memory.
_MAX_KEPT_BYTES = 2**24
_MIN_BYTES_FOR_FEW_TREES = 2**17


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
            rows[tried].min(initial=MAX_INT32),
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


class _Bags:
    """The bootstrap samples of a forest's first trees, as counts. Drawing one can cost more than its tree."""

    nbytes = 2**22

    def __init__(self) -> None:
        self.counts: dict[int, Array] = {}


def _kind(spec: UntypedEstimator, training: Training) -> str:
    """What chooses the builder's path: each parameter, but of a number just its type and if it is zero."""
    choices = {
        name: (type(value).__name__, not value) if isinstance(value, Real) else value
        for name, value in parameters(spec).items()
        if name != "random_state"
    }
    return training.describe([type(spec).__name__, choices])


def repays(spec: UntypedEstimator, X: Any, y: Any) -> bool:
    """Whether one model has enough work for the builder to make up for its preparations."""
    size = getattr(spec, "n_estimators", 1)
    if size >= 10:
        return True
    deep = size * (spec.max_depth or MAX_INT32) > 3
    return deep and suits_kernel(spec) and has_exact_sums(spec, y) and size_of(X) >= _MIN_BYTES_FOR_FEW_TREES


def has_exact_sums(spec: UntypedEstimator, y: Any) -> bool:
    """A quick guess, for a tree or a forest."""
    return hasattr(spec, "predict_proba") or not np.any(np.asarray(y, dtype=float) % 0.25)


def tree_builder(member: UntypedEstimator, training: Training) -> TreeBuilder:
    classes = len(getattr(member, "classes_", ()))
    build = partial(TreeBuilder, member, training.X, np.asarray(training.y).ravel(), classes)
    if training.memory and size_of(training.X) > _MAX_KEPT_BYTES:
        return build()
    return training.remember(("tree builder", classes), build)


def pruned(member: UntypedEstimator, unpruned: Any, alpha: float) -> Any:
    if not alpha:
        return unpruned
    model = replaced(member, tree_=unpruned, ccp_alpha=alpha)
    model._prune_tree()
    return model.tree_


class ForestBuilder:
    def __init__(self, spec: UntypedEstimator, training: Training, may_round: bool = False) -> None:
        """Fits the smallest model of this kind, which checks the data and shows how it is encoded.

        ``may_round`` is as for `TreeBuilder.grow`.
        """
        self.forest = hasattr(spec, "n_estimators")
        seeded = isinstance(spec.random_state, Integral)
        state = np.random.randint(MAX_INT32) if spec.random_state is None else spec.random_state
        smallest = (
            {"n_estimators": 1, "oob_score": False, "n_jobs": None, "verbose": 0} if self.forest else {}
        )
        spec = replaced(spec, max_depth=1, min_samples_split=2, ccp_alpha=0.0, random_state=state, **smallest)
        # One split costs as much as a whole level of a tree. Once one has been reproduced, a root will do.
        self._reproduced: set[str] = training.remember("reproduced splits", set, across_folds=True)
        self._kind = _kind(spec, training)
        if self._kind in self._reproduced:
            spec = replaced(spec, min_samples_split=MAX_INT32)
        self.template = training.fit(spec)[0]
        self.member = self.template.estimators_[0] if self.forest else self.template
        self._training = training
        self._may_round = may_round
        self._generator = check_random_state(copy.deepcopy(state))
        self._seeds: list[Any] = [] if self.forest else [state]
        self._known: dict[int, list[FittedTree]] = {}
        self._bytes = 0
        self._bags = _Bags()
        if self.forest and seeded:
            drawn = training.describe([state, spec.max_samples, getattr(spec, "class_weight", None)])
            self._bags = training.remember(("bags", drawn), _Bags)

    def usable(self) -> bool:
        """Whether this builder reproduces the template's tree. If not, whole fits must be used."""
        template, training = self.template, self._training
        if template.n_outputs_ != 1 or template.monotonic_cst is not None:
            return False
        if getattr(template, "is_categorical_", None) is not None:
            return False
        weights = training.params.get("sample_weight")
        self._weights = None if weights is None else np.asarray(weights, dtype=np.float64)
        if getattr(template, "class_weight", None) is not None:
            if template.class_weight == "balanced_subsample":
                return False
            by_class = compute_sample_weight(template.class_weight, np.asarray(training.y).ravel())
            self._weights = by_class * (1 if weights is None else self._weights)
        if self._weights is not None and self._weights.shape != (count_rows(training.X),):
            return False
        self._builder = tree_builder(self.member, training)
        self._draw_seeds(1)
        ours, theirs = self._grow(self.limits(template), 0, may_round=False), self.member.tree_
        fields = ("feature", "threshold", "value", "weighted_n_node_samples")
        same = all(np.array_equal(getattr(ours.tree, name), getattr(theirs, name)) for name in fields)
        if same and theirs.node_count > 1:
            self._reproduced.add(self._kind)
        return same and set(training.params) <= {"sample_weight"}

    def limits(self, variant: UntypedEstimator) -> Limits:
        return self._builder.limits(variant)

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
        grow = partial(self._grow, limits, may_round=self._may_round)
        for index, grown in zip(missing, map_on_threads(grow, missing, self._training.cores), strict=True):
            found[index] = grown
            self._known.setdefault(index, []).append(grown)
            self._bytes += grown.tree.node_count * (80 + 8 * grown.tree.max_n_classes)
        return [found[index] for index in range(count)]

    def model(self, variant: UntypedEstimator, trees: Sequence[Any]) -> UntypedEstimator:
        """The fitted variant, from at least as many trees as it has."""
        if not self.forest:
            return replaced(self.template, **vars(variant), tree_=trees[0])
        varied = {name: getattr(variant, name) for name in ("max_depth", "min_samples_split", "ccp_alpha")}
        members = [
            replaced(self.member, **varied, tree_=trees[index], random_state=self._seeds[index])
            for index in range(variant.n_estimators)
        ]
        return replaced(self.template, **vars(variant), estimators_=members)

    def _draw_seeds(self, count: int) -> None:
        self._seeds += self._generator.randint(MAX_INT32, size=max(count - len(self._seeds), 0)).tolist()

    def _bag(self, index: int, generator: np.random.RandomState) -> Array:
        """How often each row is in a tree's bootstrap sample."""
        if (known := self._bags.counts.get(index)) is not None:
            return known.astype(np.intp)
        generator.seed(self._seeds[index])
        sampler = replaced(self.template, estimators_=[SimpleNamespace(random_state=generator)])
        counts = np.bincount(sampler.estimators_samples_[0], minlength=self.template._n_samples)
        if (index + 1) * len(counts) <= _Bags.nbytes and counts.max() < 128:
            self._bags.counts[index] = counts.astype(np.int8)
        return counts

    def min_trees_for_out_of_bag(self, most: int) -> int:
        """How many trees it takes to leave each row out of some bag, or one more than ``most``."""
        self._draw_seeds(most)
        always, generator = np.ones(self.template._n_samples, dtype=bool), np.random.RandomState()
        for index in range(most):
            always &= self._bag(index, generator) > 0
            if not always.any():
                return index + 1
        return most + 1

    def _grow(self, limits: Limits, index: int, may_round: bool) -> FittedTree:
        began, weights, seed = thread_time(), self._weights, self._seeds[index]
        try:
            generator = _generators.pop()
        except IndexError:
            generator = np.random.RandomState()
        if self.forest and self.template.bootstrap:
            counts = self._bag(index, generator)
            # From scikit-learn 1.9 the weights decide the draw. Before, they multiply its counts.
            weights = counts if weights is None or VERSION >= (1, 9) else weights * counts
        if isinstance(seed, Integral):
            generator.seed(int(seed))
        else:
            generator.set_state(seed.get_state())
        tree = self._builder.grow(self.member, limits, weights, generator, may_round=may_round)
        _generators.append(generator)
        return FittedTree(tree, limits, thread_time() - began)


# Making a generator takes ten times as long as seeding one, and longer than growing a small tree.
_generators: list[np.random.RandomState] = []
