"""Grows single trees on rows that are checked once: by the compiled kernel, or by scikit-learn's builder.

Both give the same tree, so nothing depends on whether the kernel is at hand.
"""

import logging
import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.tree import _classes as internals
from sklearn.tree._tree import NODE_DTYPE
from sklearn.utils import check_array

from parsearch._compat.sklearn import VERSION
from parsearch.core.protocols import UntypedEstimator
from parsearch.core.records import Array
from parsearch.core.sizes import size_of
from parsearch.sharing.compiled.cache import KERNEL, Grow
from parsearch.sharing.compiled.ranked import CRITERIA, Nodes, RankedTable, Settings, exact_unit

logger = logging.getLogger("parsearch")

MAX_INT32 = np.iinfo(np.int32).max
# What scikit-learn takes for one value at one level of a tree.
_SECONDS_PER_VALUE = 3e-8
# The ranks of a sparse matrix are dense.
_MAX_SPARSE_SIZE = 2**23
_MAX_ZEROS_PER_VALUE = 12
# Rounding may move a target by at most this share of the usual distance from the median.
_MAX_ROUNDING = 1e-4
# Trees on residuals that may be lost to near ties before the kernel is spared. A success makes up for four.
_PATIENCE = 10


class Limits(NamedTuple):
    """The builder tries to split an impure node above this depth that has this many rows."""

    depth: int
    rows: int


def suits_kernel(model: UntypedEstimator) -> bool:
    """Whether the kernel knows the parameters of this tree or random forest."""
    return (
        model.criterion in CRITERIA
        and getattr(getattr(model, "estimator", model), "splitter", None) == "best"
        and model.max_leaf_nodes is None
    )


class TreeBuilder:
    def __init__(self, member: UntypedEstimator, X: Any, y: Any, classes: int) -> None:
        """``member`` is a tree that has accepted these rows, and ``classes`` is 0 for regression."""
        options = {"accept_sparse": "csc", "copy": sparse.issparse(X), "ensure_all_finite": False}
        self.X = check_array(X, dtype=np.float32, order="F", **options)
        if sparse.issparse(X):
            self.X.sort_indices()
        # Its own answer, since before scikit-learn 1.9 that can overlook a column, which changes the trees.
        self._missing = member._compute_missing_values_in_feature_mask(self.X)
        self._classes = classes
        self._y = np.ascontiguousarray(np.unique(y, return_inverse=True)[1] if classes else y, np.float64)
        self._table = RankedTable(self.X, self._y, classes) if self._can_rank() else None
        self._checked: set[str] = set()
        self._patience = _PATIENCE
        self.nbytes = 3 * size_of(self.X) + 4 * math.prod(self.X.shape) * (self._table is not None)

    def _can_rank(self) -> bool:
        if not sparse.issparse(self.X):
            return not np.isnan(self.X.min())
        most = max(_MAX_SPARSE_SIZE, _MAX_ZEROS_PER_VALUE * self.X.nnz)
        return self.X.has_canonical_format and math.prod(self.X.shape) <= most

    @cached_property
    def _rounded(self) -> RankedTable | None:
        """With targets rounded until their sums are exact, if they need that and hardly change by it."""
        if self._table is None or self._table.usable or self._classes:
            return None
        y, unit = self._y, 2 * exact_unit(self._y)
        distances = np.abs(y - np.median(y))
        if not distances.any() or unit / 2 > _MAX_ROUNDING * np.median(distances[distances > 0]):
            return None
        return RankedTable(self.X, np.rint(y / unit) * unit, 0)

    def limits(self, model: UntypedEstimator) -> Limits:
        rows = max(self._rows(model.min_samples_split), 2 * self._rows(model.min_samples_leaf))
        return Limits(MAX_INT32 if model.max_depth is None else model.max_depth, rows)

    def _rows(self, value: float) -> int:
        return int(value) if isinstance(value, int | np.integer) else math.ceil(value * len(self._y))

    def grow(
        self,
        member: UntypedEstimator,
        limits: Limits,
        weights: Array | None,
        generator: np.random.RandomState,
        *,
        columns: Array | None = None,
        may_round: bool = False,
        residuals: Array | None = None,
    ) -> Any:
        """The unpruned ``tree_`` that ``member`` would have on some ``columns``, or on all.

        With ``may_round``, splits may be chosen by rounded targets. The values are those of the true ones.
        Any ``residuals`` take the place of the targets, and values and impurities then agree to rounding.
        """
        total = len(self._y) if weights is None else weights.sum()
        settings = Settings(
            member.criterion,
            member.max_features_,
            max_depth=limits.depth,
            min_samples_split=limits.rows,
            min_samples_leaf=self._rows(member.min_samples_leaf),
            min_weight_leaf=member.min_weight_fraction_leaf * total,
            min_impurity_decrease=member.min_impurity_decrease,
        )
        rounded = self._rounded if may_round and suits_kernel(member) else None
        table, width = rounded or self._table, member.n_features_in_
        no_categories = [np.full(width, -1, dtype=np.intp)] if VERSION >= (1, 10) else []
        tree = internals.Tree(width, np.array([self._classes or 1], dtype=np.intp), 1, *no_categories)
        nodes, suits = None, suits_kernel(member) and limits.rows <= len(self._y) and self._patience > 0
        if suits and table is not None and table.usable and (function := self._kernel(table, settings)):
            nodes = table.grow(function, settings, weights, generator, columns, residuals)
            if residuals is not None:
                self._patience = min(self._patience + (-1 if nodes is None else 4), 2 * _PATIENCE)
        if nodes is None:
            y = residuals if residuals is not None else self._y if rounded is None else rounded.y
            self._grow_plainly(tree, member, settings, y, weights, generator, columns)
        else:
            _fill(tree, nodes)
        if rounded is not None:
            self._add_to_values(tree, self._y - rounded.y, weights)
        return tree

    def _kernel(self, table: RankedTable, settings: Settings) -> Grow | None:
        """The compiled function, if it is at hand and reproduces a plain fit on some of these rows."""
        levels = min(settings.max_depth, math.log2(len(self._y)))
        function = KERNEL.get(_SECONDS_PER_VALUE * len(self._y) * settings.max_features * levels)
        if function is None:
            return None
        if settings.criterion not in self._checked:
            if not table.sample().grows_plain_tree(function, settings.criterion):
                logger.warning("The compiled tree builder is off: its tree differs from that of a plain fit.")
                KERNEL.turn_off()
                return None
            self._checked.add(settings.criterion)
        return function

    def _grow_plainly(
        self,
        tree: Any,
        member: UntypedEstimator,
        settings: Settings,
        y: Array,
        weights: Array | None,
        generator: np.random.RandomState,
        columns: Array | None,
    ) -> None:
        X, missing = self.X, self._missing
        if columns is not None:
            X = X[:, columns]
            missing = member._compute_missing_values_in_feature_mask(X)
        if self._classes:
            criterion = internals.CRITERIA_CLF[member.criterion](1, tree.n_classes)
        else:
            criterion = internals.CRITERIA_REG[member.criterion](1, len(y))
        leaf = settings.min_samples_leaf, settings.min_weight_leaf
        splitters = internals.SPARSE_SPLITTERS if sparse.issparse(X) else internals.DENSE_SPLITTERS
        splitter = splitters[member.splitter](criterion, settings.max_features, *leaf, generator, None)
        stops = (splitter, settings.min_samples_split, *leaf, settings.max_depth)
        if member.max_leaf_nodes is None:
            builder = internals.DepthFirstTreeBuilder(*stops, member.min_impurity_decrease)
        else:
            builder = internals.BestFirstTreeBuilder(
                *stops, member.max_leaf_nodes, member.min_impurity_decrease
            )
        weights = None if weights is None else weights.astype(np.float64, copy=False)
        builder.build(tree, X, np.ascontiguousarray(y[:, np.newaxis]), weights, missing)

    @cached_property
    def _by_row(self) -> Any:
        return self.X.tocsr() if sparse.issparse(self.X) else self.X

    def _add_to_values(self, tree: Any, amounts: Array, weights: Array | None) -> None:
        """Add to each node's value the mean of ``amounts`` over its rows."""
        leaves = tree.apply(self._by_row)
        sums = np.bincount(leaves, amounts if weights is None else amounts * weights, tree.node_count)
        sums, rows = np.r_[0, sums.cumsum()], tree.n_node_samples
        # Nodes are numbered depth first, so those below a node follow it until their leaves have its rows.
        before = np.r_[0, (rows * (tree.children_left < 0)).cumsum()]
        ends = np.searchsorted(before, before[:-1] + rows)
        tree.value[:, 0, 0] += (sums[ends] - sums[:-1]) / tree.weighted_n_node_samples


def _fill(tree: Any, grown: Nodes) -> None:
    nodes = np.zeros(len(grown.values), NODE_DTYPE)
    for name, field in grown.fields.items():
        nodes[name] = field
    if VERSION >= (1, 10):
        nodes["split_kind"][nodes["left_child"] < 0] = -1
    state = {"max_depth": grown.depth, "node_count": len(nodes), "nodes": nodes, "values": grown.values}
    tree.__setstate__(state)
