"""Training rows in the form that the kernel takes, and the call that grows a tree on them."""

import math
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from parsearch._compat.sklearn import VERSION
from parsearch.core.ignoring import ignore_warnings
from parsearch.core.records import Array
from parsearch.sharing.compiled import kernel
from parsearch.sharing.compiled.cache import Grow
from parsearch.sharing.compiled.compiler import RECORD

CRITERIA = {
    "gini": kernel.GINI,
    "entropy": kernel.ENTROPY,
    "log_loss": kernel.ENTROPY,
    "squared_error": kernel.SQUARED_ERROR,
}
#: scikit-learn never splits between values that are this close. Before 1.8 it meant not to, but did.
SAME_VALUE = np.float32(1e-7 if VERSION >= (1, 8) else 0)
# Up to here the square of a total weight is exact.
_MAX_WEIGHT = 2**26
_MAX_CELLS = 2**24
_MAX_NODE_VALUES = 2**27
# For each row, far more than adding it can make a score err by, as a share of the sum of squares.
_DOUBT = 1e-13
_SAMPLE_SHAPE = (300, 12)
_MAX_INT32 = np.iinfo(np.int32).max


class Settings(NamedTuple):
    """As scikit-learn passes them to its builder."""

    criterion: str
    max_features: int
    max_depth: int = _MAX_INT32
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_leaf: float = 0.0
    min_impurity_decrease: float = 0.0


class Nodes(NamedTuple):
    fields: dict[str, Array]
    values: Array
    depth: int


def exact_unit(y: Array) -> float:
    """A power of two. If the targets are multiples of it, the sum of their squares is exact."""
    with np.errstate(over="ignore"):
        squares = float(y @ y)
    return 2.0 ** math.ceil(math.log2(squares) / 2 - 26) if 1e-200 < squares < 1e200 else 1.0


def _in_whole_units(y: Array) -> tuple[float, Array]:
    """The largest power of two that divides the targets, and their multiples. Those may have been cut."""
    unit = exact_unit(y)
    multiples = np.clip(y / unit, -(2**27), 2**27).astype(np.int64)
    spare = max(kernel.lowest_bit(int(np.bitwise_or.reduce(multiples))), 0)
    return unit * 2**spare, multiples >> spare


class RankedTable:
    """``X`` is an array or a CSC matrix, in single precision and with no missing value.

    ``y`` has the number of each row's class, unless ``classes`` is 0.
    """

    def __init__(self, X: Any, y: Array, classes: int) -> None:
        self.X, self.y, self.classes = X, y, classes
        self._width = classes or 1
        self._class_bits = (self._width - 1).bit_length()
        self._targets: Array
        self._unit, self._targets = (1.0, y.astype(np.int64)) if classes else _in_whole_units(y)
        self._squares = np.square(self._targets[: 0 if classes else None], dtype=np.float64)
        #: Whether the kernel can take these targets.
        self.usable = (
            np.array_equal(self._targets * self._unit, y) and len(y) * self._width <= _MAX_NODE_VALUES
        )
        self._spaces: list[tuple[Array, dict[str, Array]]] = []

    def _column(self, index: int) -> Array:
        if not sparse.issparse(self.X):
            return self.X[:, index]
        column, stored = np.zeros(len(self.y), np.float32), slice(*self.X.indptr[index : index + 2])
        column[self.X.indices[stored]] = self.X.data[stored]
        return column

    @cached_property
    def _shared(self) -> dict[str, Array]:
        # Each column goes in one of the two. Only the pages that are used take memory.
        shape, values = self.X.shape[::-1], []
        small_ranks, ranks = np.empty(shape, np.uint8), np.empty(shape, np.int32)
        for index in range(len(ranks)):
            distinct, found = _rank(self._column(index))
            (small_ranks if len(distinct) <= kernel.MAX_SMALL_RANKS else ranks)[index] = found
            values.append(distinct)
        return {
            "ranks": ranks,
            "small_ranks": small_ranks,
            "values": np.concatenate(values, dtype=np.float32),
            "starts": np.cumsum([0, *map(len, values)], dtype=np.int64),
            "same_value": np.array([SAME_VALUE]),
        }

    @cached_property
    def _n_cells(self) -> int:
        return int(np.diff(self._shared["starts"]).max()) << self._class_bits

    def _new_space(self) -> tuple[Array, dict[str, Array]]:
        """A task, and the arrays that it points to. Only the pages that are used take memory."""
        (n_rows, n_columns), n_cells = self.X.shape, self._n_cells
        sizes = {
            np.int32: {"rows right_rows labels": n_rows + 1, "found": n_cells + 1},
            np.int64: {
                "targets weights tallies amounts": n_rows,
                "cell_tallies cell_amounts": n_cells,
                "cell_bits word_bits": n_cells // 64 + 64,
                "total left best_left": self._width,
                "columns features constants": n_columns,
                "stack": 4 * n_rows,
            },
            np.float64: {"nodes": (2 * n_rows, len(kernel.NODE_FIELDS) + self._width)},
        }
        arrays = self._shared | {
            name: np.zeros(size, dtype)
            for dtype, groups in sizes.items()
            for names, size in groups.items()
            for name in names.split()
        }
        task = np.zeros((), RECORD)
        for name, array in arrays.items():
            task[name] = array.ctypes.data
        task["n_rows"] = n_rows
        task["n_classes"], task["class_bits"] = self._width, self._class_bits
        return task, arrays

    def grow(
        self,
        function: Grow,
        settings: Settings,
        weights: Array | None,
        generator: np.random.RandomState,
        columns: Array | None = None,
        residuals: Array | None = None,
    ) -> Nodes | None:
        """A tree on some ``columns``, or on all. None if its sums might not be exact.

        Any ``residuals`` take the place of the targets. Then only the splits are exact, and None also means
        that rounding could decide one. The ``generator`` moves on only with a tree.
        """
        weights = np.ones(len(self.y), np.int64) if weights is None else weights
        # Weights such as 0.5 are doubled until they are whole, which changes no rounding.
        scale = (
            1 if weights.dtype.kind == "i" else next((s for s in (1, 2, 4, 8) if _is_whole(weights * s)), 0)
        )
        weights = weights if scale == 1 else weights * scale
        total, criterion = weights.sum(), CRITERIA[settings.criterion]
        most = max(2**20, 16 * len(weights)) if criterion == kernel.ENTROPY else _MAX_WEIGHT
        if not self.usable or not 0 < total <= min(most, _MAX_WEIGHT) or weights.min() < 0:
            return None
        if (not self.classes and weights @ self._squares >= 0.99 * 2**53) or self._n_cells > _MAX_CELLS:
            return None
        unit, targets, doubt, state = self._unit, self._targets, 0.0, None
        if residuals is not None:
            largest = float(np.abs(residuals).max() * total)
            if not 1e-100 < largest < 1e100:
                return None
            unit, doubt, state = 2.0 ** (math.frexp(largest)[1] - 61), _DOUBT * total, generator.get_state()
            targets = np.rint(residuals / unit)
        try:
            task, arrays = space = self._spaces.pop()
        except IndexError:  # Each thread needs its own.
            task, arrays = space = self._new_space()
        columns = np.arange(self.X.shape[1]) if columns is None else columns
        arrays["weights"][:], arrays["columns"][: len(columns)] = weights, columns
        arrays["targets"][:], task["target_unit"], task["doubt"] = targets, unit, doubt
        given = settings._replace(min_weight_leaf=settings.min_weight_leaf * scale)._asdict()
        given.update(criterion=criterion, n_features=len(columns), seed=generator.randint(_MAX_INT32))
        for name, value in given.items():
            task[name] = value
        if criterion == kernel.ENTROPY:
            arrays["x_log_x"] = _x_log_x(int(total).bit_length())
            task["x_log_x"] = arrays["x_log_x"].ctypes.data
        depth, count = divmod(function(task.ctypes.data), 2**32)
        nodes = arrays["nodes"][:count].copy()
        self._spaces.append(space)
        if state is not None and not count:
            generator.set_state(state)
            return None
        fields = dict(zip(kernel.NODE_FIELDS, nodes.T, strict=False))
        fields["weighted_n_node_samples"] /= scale
        return Nodes(fields, np.ascontiguousarray(nodes[:, np.newaxis, len(fields) :]), depth)

    def sample(self) -> "RankedTable":
        rows, columns = (
            np.sort(np.random.default_rng(0).choice(size, min(size, most), replace=False))
            for size, most in zip(self.X.shape, _SAMPLE_SHAPE, strict=True)
        )
        return RankedTable(self.X[np.ix_(rows, columns)], self.y[rows], self.classes)

    def grows_plain_tree(self, function: Grow, criterion: str) -> bool:
        """Whether a whole tree equals that of a plain fit, node for node. True if the kernel steps aside."""
        weights, drawn = np.arange(1, len(self.y) + 1) % 3, max(self.X.shape[1] // 2, 1)
        ours = self.grow(function, Settings(criterion, drawn), weights, np.random.RandomState(0))
        if ours is None:
            return True
        kind = DecisionTreeClassifier if self.classes else DecisionTreeRegressor
        with ignore_warnings():
            plain = kind(criterion=criterion, max_features=drawn, random_state=0).fit(self.X, self.y, weights)
        theirs = plain.tree_.__getstate__()
        values = ours.values[..., np.unique(self.y).astype(np.intp)] if self.classes else ours.values
        compared = kernel.NODE_FIELDS[:-1]  # scikit-learn leaves the last unset in leaves.
        return np.array_equal(values, theirs["values"]) and all(
            np.array_equal(ours.fields[name], theirs["nodes"][name]) for name in compared
        )


def _rank(column: Array) -> tuple[Array, Array]:
    """The distinct values, and each row's place among them. Sorting is slow where most rows are equal."""
    distinct = np.unique(column)
    if len(distinct) > 64:
        return np.unique(column, return_inverse=True)
    return distinct, column > distinct[0] if len(distinct) == 2 else np.searchsorted(distinct, column)


def _is_whole(values: Array) -> bool:
    return bool((values == np.rint(values)).all())


@lru_cache(maxsize=4)
def _x_log_x(bits: int) -> Array:
    """Scaled as far as leaves its rounding, and scikit-learn's, within the kernel's margin."""
    x = np.arange(2**bits)
    return np.rint(x * np.log2(np.maximum(x, 1)) * 2.0 ** (40 - bits)).astype(np.int64)
