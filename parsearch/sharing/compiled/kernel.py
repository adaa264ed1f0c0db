"""Grows the tree that scikit-learn would, from the ranks of each column's values and with no sorting.

This is the source that numba compiles. Its arrays are bare pointers, and it allocates nothing.

Weights and targets are whole numbers, so their sums do not depend on the order of the rows. Columns are drawn
in scikit-learn's order, and wherever two splits are nearly as good, its floating-point expression decides.

A *cell* is a rank and a class, ``rank << class_bits | class``. A *tally* is ``rows << 32 | weight``.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Float32s = NDArray[np.float32]
Float64s = NDArray[np.float64]

GINI, ENTROPY, SQUARED_ERROR = range(3)
#: What is written for each node. Its values follow.
NODE_FIELDS = (
    "left_child",
    "right_child",
    "feature",
    "threshold",
    "impurity",
    "n_node_samples",
    "weighted_n_node_samples",
    "missing_go_to_left",
)
MAX_SMALL_RANKS = 256
_FIELDS = len(NODE_FIELDS)
_WEIGHT = 2**32 - 1
_EPSILON = 2.0**-52


class Task(NamedTuple):
    """The arguments of `grow`. The annotations tell the compiler their types."""

    #: For each column, the rank of each row among its distinct ``values``, which begin at ``starts``.
    ranks: Int32s
    #: Instead, for a column with few values.
    small_ranks: Bytes
    values: Float32s
    starts: Int64s
    #: Its one item: scikit-learn never splits between values that are this close.
    same_value: Float32s
    targets: Int64s
    weights: Int64s
    #: The column for each of the tree's features.
    columns: Int64s
    #: ``x * log(x)`` for each whole x, scaled and rounded.
    x_log_x: Int64s
    nodes: Float64s
    # Working space for each row, of which a node has a range.
    rows: Int32s
    right_rows: Int32s
    # For each row of the present node: its class, its tally, and the amount that it adds to a sum.
    labels: Int32s
    tallies: Int64s
    amounts: Int64s
    # For each cell. The first four are all zero between columns.
    cell_tallies: Int64s
    cell_amounts: Int64s
    cell_bits: Int64s
    word_bits: Int64s
    found: Int32s
    # Each class's weight, or the sum of the targets: in the node, left of a split, and left of the best.
    total: Int64s
    left: Int64s
    best_left: Int64s
    features: Int64s
    constants: Int64s
    stack: Int64s
    n_rows: int
    n_features: int
    n_classes: int
    class_bits: int
    criterion: int
    max_features: int
    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    seed: int
    min_weight_leaf: float
    min_impurity_decrease: float
    target_unit: float
    #: Zero if the sums are exact. Otherwise a share of the sum of squares that no rounding reaches.
    doubt: float


class Node(NamedTuple):
    start: int
    size: int
    weight: int
    amount: int
    #: The sum of `_term` over the classes.
    terms: int
    #: The weighted sum of the squares of the targets.
    squares: float


class Column(NamedTuple):
    #: Where its ranks begin.
    first: int
    n_ranks: int


class Split(NamedTuple):
    score: float
    feature: int
    #: The ranks on either side.
    below: int
    above: int
    left_weight: int
    #: Whether another split is nearly as good.
    tied: bool


def lowest_bit(word: int) -> int:
    return (word & -word).bit_length() - 1


def _term(task: Task, weight: int) -> int:
    return task.x_log_x[weight] if task.criterion == ENTROPY else weight * weight


def _gather(task: Task, start: int, size: int) -> Node:
    for label in range(task.n_classes):
        task.total[label] = 0
    node_weight, node_amount, terms, squares = 0, 0, 0, 0.0
    for at in range(size):
        row = task.rows[start + at]
        weight, target = task.weights[row], task.targets[row]
        task.tallies[at] = tally = 1 << 32 | weight
        if task.criterion == SQUARED_ERROR:
            amount = weight * target
            squares += float(amount) * target
        else:
            amount = tally * (target & 1)
            task.labels[at] = target
            task.total[target] += weight
        task.amounts[at] = amount
        node_weight += weight
        node_amount += amount
    if task.criterion == SQUARED_ERROR:
        task.total[0] = node_amount
    else:
        for label in range(task.n_classes):
            terms += _term(task, task.total[label])
    return Node(start, size, node_weight, node_amount, terms, squares)


def _impurity(task: Task, sums: Int64s, weight: int, rest: bool) -> float:
    """Of the classes' weights in ``sums``, or of the ``rest`` of the node."""
    result = 0.0
    for label in range(task.n_classes):
        count = float(task.total[label] - sums[label] if rest else sums[label])
        if task.criterion == GINI:
            result += count * count
        elif count > 0:
            result -= count / weight * (math.log(count / weight) / math.log(2.0))
    return 1.0 - result / (float(weight) * weight) if task.criterion == GINI else result


def _variance(task: Task, squares: float, amount: int, weight: int) -> float:
    mean = amount / weight
    return (squares / weight - mean * mean) * task.target_unit * task.target_unit


def _exact_score(task: Task, node: Node, left: Int64s, left_weight: int) -> float:
    right_weight = node.weight - left_weight
    if task.criterion == SQUARED_ERROR:
        on_left, on_right = float(left[0]), float(node.amount - left[0])
        return on_left * on_left / left_weight + on_right * on_right / right_weight
    on_right = right_weight * _impurity(task, left, right_weight, True)
    return -on_right - left_weight * _impurity(task, left, left_weight, False)


def _rank(task: Task, node: Node, column: Column, at: int) -> int:
    place = column.first + task.rows[node.start + at]
    return task.small_ranks[place] if column.n_ranks <= MAX_SMALL_RANKS else task.ranks[place]


def _column(task: Task, feature: int) -> Column:
    index = task.columns[feature]
    return Column(index * task.n_rows, task.starts[index + 1] - task.starts[index])


def _add_row(task: Task, node: Node, column: Column, at: int) -> int:
    cell = _rank(task, node, column, at) << task.class_bits | task.labels[at]
    task.cell_tallies[cell] += task.tallies[at]
    if task.criterion == SQUARED_ERROR:
        task.cell_amounts[cell] += task.amounts[at]
    return cell


def _list_bits(task: Task, word: int, first: int, count: int) -> int:
    while word:
        bit = lowest_bit(word)
        word ^= 1 << bit
        task.found[count] = first + bit
        count += 1
    return count


def _fill_cells(task: Task, node: Node, column: Column) -> int:
    """Add the node's rows to their cells, list those in ascending order in ``found``, and count them."""
    n_cells, count = column.n_ranks << task.class_bits, 0
    if column.n_ranks == 2 and task.n_classes <= 2:  # As after one-hot encoding. Two sums tell everything.
        tally = amount = 0
        for at in range(node.size):
            mask = -_rank(task, node, column, at)
            tally += task.tallies[at] & mask
            amount += task.amounts[at] & mask
        others = (node.size << 32 | node.weight) - tally, node.amount - amount
        for rank, (rank_tally, rank_amount) in enumerate((others, (tally, amount))):
            if task.class_bits:
                task.cell_tallies[2 * rank] = rank_tally - rank_amount
                task.cell_tallies[2 * rank + 1] = rank_amount
            else:
                task.cell_tallies[rank], task.cell_amounts[rank] = rank_tally, rank_amount
    elif n_cells <= 2 * node.size:
        for at in range(node.size):
            _add_row(task, node, column, at)
    elif n_cells <= 64:
        word = 0
        for at in range(node.size):
            word |= 1 << _add_row(task, node, column, at)
        return _list_bits(task, word, 0, 0)
    else:
        return _fill_few_cells(task, node, column, n_cells)
    for cell in range(n_cells):
        task.found[count] = cell
        count += task.cell_tallies[cell] != 0
    return count


def _fill_few_cells(task: Task, node: Node, column: Column, n_cells: int) -> int:
    """Three levels of bits lead to the cells in use: for each cell, each word of those, and each block."""
    block_bits = blocks = count = 0
    while n_cells > 1 << 18 + block_bits:
        block_bits += 1
    for at in range(node.size):
        cell = _add_row(task, node, column, at)
        task.cell_bits[cell >> 6] |= 1 << (cell & 63)
        task.word_bits[cell >> 12] |= 1 << (cell >> 6 & 63)
        blocks |= 1 << (cell >> 12 + block_bits)
    while blocks:
        block = lowest_bit(blocks)
        blocks ^= 1 << block
        for group in range(block << block_bits, block + 1 << block_bits):
            words, task.word_bits[group] = task.word_bits[group], 0
            while words:
                bit = lowest_bit(words)
                words ^= 1 << bit
                word = group << 6 | bit
                count = _list_bits(task, task.cell_bits[word], word << 6, count)
                task.cell_bits[word] = 0
    return count


def _differ(task: Task, feature: int, below: int, above: int) -> bool:
    first = task.starts[task.columns[feature]]
    return task.values[first + above] > task.values[first + below] + task.same_value[0]


def _scan(task: Task, node: Node, feature: int, count: int, best: Split) -> Split:
    """Move the cells to the left one by one, which empties them, and give the best split so far."""
    for label in range(task.n_classes):
        task.left[label] = 0
    # Far more than the rounding in a score.
    margin = 8.0 * task.n_classes + 8 if task.criterion == ENTROPY else 1e-12 * node.weight
    if task.criterion == SQUARED_ERROR:
        margin = 1e-12 * node.squares
    if task.doubt:  # Each target is also up to half a unit off.
        margin = task.doubt * node.squares + 4 * math.sqrt(node.squares * node.weight)
    tally = amount = left_terms = 0
    right_terms, above = node.terms, task.found[0] >> task.class_bits
    for at in range(count):
        cell = task.found[at]
        below, above = above, cell >> task.class_bits
        if above != below:
            left_weight, right_weight = tally & _WEIGHT, node.weight - (tally & _WEIGHT)
            if task.criterion == ENTROPY:
                score = float(left_terms + right_terms - _term(task, left_weight) - _term(task, right_weight))
            elif task.criterion == GINI:
                score = left_terms / left_weight + right_terms / right_weight
            else:
                score = float(amount) ** 2 / left_weight + float(node.amount - amount) ** 2 / right_weight
                task.left[0] = amount
            if (
                score >= best.score - margin
                and min(tally >> 32, node.size - (tally >> 32)) >= task.min_samples_leaf
                and min(left_weight, right_weight) >= task.min_weight_leaf
                and _differ(task, feature, below, above)
            ):
                tied = score <= best.score + margin
                if tied and not _wins_near_tie(task, node, left_weight, best):
                    best = Split(best.score, best.feature, best.below, best.above, best.left_weight, True)
                else:
                    best = Split(score, feature, below, above, left_weight, tied)
                    for label in range(task.n_classes):
                        task.best_left[label] = task.left[label]
        moved, task.cell_tallies[cell] = task.cell_tallies[cell], 0
        tally += moved
        if task.criterion == SQUARED_ERROR:
            amount += task.cell_amounts[cell]
            task.cell_amounts[cell] = 0
        else:
            label = cell - (above << task.class_bits)
            before, whole = task.left[label], task.total[label]
            task.left[label] = after = before + (moved & _WEIGHT)
            left_terms += _term(task, after) - _term(task, before)
            right_terms += _term(task, whole - after) - _term(task, whole - before)
    return best


def _wins_near_tie(task: Task, node: Node, left_weight: int, best: Split) -> bool:
    ours = _exact_score(task, node, task.left, left_weight)
    return ours > _exact_score(task, node, task.best_left, best.left_weight)


def _best_split(task: Task, node: Node, known: int, seed: int) -> tuple[Split, int, int]:
    """Also gives the number of features now ``known`` to be constant, and the generator's next ``seed``.

    ``features`` holds in turn the known constants that were drawn, the other known ones, those found here,
    the features not yet drawn, and those that were tried.
    """
    best, features = Split(-math.inf, -1, 0, 0, 0, False), task.features
    untried, visited, drawn, found = task.n_features, 0, 0, 0
    while untried > known + found and (visited < task.max_features or visited <= found + drawn):
        visited += 1
        seed ^= seed << 13 & 0xFFFFFFFF
        seed ^= seed >> 17
        seed ^= seed << 5 & 0xFFFFFFFF
        at = drawn + (seed & 0x7FFFFFFF) % (untried - found - drawn & 0x7FFFFFFF)
        if at < known:
            to = drawn
            drawn += 1
        else:
            at += found
            count = _fill_cells(task, node, _column(task, features[at]))
            best = _scan(task, node, features[at], count, best)
            lowest, highest = task.found[0] >> task.class_bits, task.found[count - 1] >> task.class_bits
            if _differ(task, features[at], lowest, highest):
                to = untried = untried - 1
            else:
                to = known + found
                found += 1
        features[at], features[to] = features[to], features[at]
    for at in range(known):
        features[at] = task.constants[at]
    for at in range(known, known + found):
        task.constants[at] = features[at]
    return best, known + found, seed


def _partition(task: Task, node: Node, best: Split) -> int:
    """Put the rows that go left first, in the order that they had, and count them."""
    column, n_left = _column(task, best.feature), 0
    for at in range(node.size):
        row, rank = task.rows[node.start + at], _rank(task, node, column, at)
        task.rows[node.start + n_left] = task.right_rows[at - n_left] = row
        n_left += rank <= best.below
    for at in range(node.size - n_left):
        task.rows[node.start + n_left + at] = task.right_rows[at]
    return n_left


def _decrease(task: Task, node: Node, best: Split, n_left: int, impurity: float) -> float:
    left_weight, right_weight = best.left_weight, node.weight - best.left_weight
    if task.criterion == SQUARED_ERROR:
        squares = 0.0
        for at in range(node.start, node.start + n_left):
            squares += task.weights[task.rows[at]] * float(task.targets[task.rows[at]]) ** 2
        left = _variance(task, squares, task.best_left[0], left_weight)
        right = _variance(task, node.squares - squares, node.amount - task.best_left[0], right_weight)
    else:
        left = _impurity(task, task.best_left, left_weight, False)
        right = _impurity(task, task.best_left, right_weight, True)
    share = node.weight / task.nodes[6]  # Of the root's weight.
    return share * (impurity - right_weight / node.weight * right - left_weight / node.weight * left)


def grow(task: Task) -> int:
    """Write the ``nodes`` depth first. Gives ``depth << 32 | nodes``, or 0 if a choice is in ``doubt``."""
    start = size = depth = known = deepest = waiting = n_nodes = 0
    for row in range(task.n_rows):
        task.rows[size] = row
        size += task.weights[row] != 0
    for feature in range(task.n_features):
        task.features[feature] = feature
    seed, nodes, stack, error = max(task.seed, 1), task.nodes, task.stack, 0.0
    while True:
        node, at = _gather(task, start, size), n_nodes * (_FIELDS + task.n_classes)
        n_nodes, deepest = n_nodes + 1, max(deepest, depth)
        if task.criterion == SQUARED_ERROR:
            impurity = _variance(task, node.squares, node.amount, node.weight)
        else:
            impurity = _impurity(task, task.total, node.weight, False)
        for field, value in enumerate(
            (-1.0, -1.0, -2.0, -2.0, impurity, float(size), float(node.weight), 0.0)
        ):
            nodes[at + field] = value
        for label in range(task.n_classes):
            nodes[at + _FIELDS + label] = task.total[label] * task.target_unit / node.weight
        error = max(error, task.doubt * node.squares * task.target_unit**2)  # The root has the most.
        allowed = depth < task.max_depth and size >= task.min_samples_split
        allowed = allowed and node.weight >= 2 * task.min_weight_leaf
        if allowed and task.doubt and impurity <= _EPSILON + error / node.weight:
            return 0
        if allowed and impurity > _EPSILON:
            best, known, seed = _best_split(task, node, known, seed)
            n_left = _partition(task, node, best) if best.feature >= 0 else 0
            decrease = _decrease(task, node, best, n_left, impurity) + _EPSILON if n_left else -math.inf
            if task.doubt and (best.tied or abs(decrease - task.min_impurity_decrease) <= error / nodes[6]):
                return 0
            if decrease >= task.min_impurity_decrease:
                first = task.starts[task.columns[best.feature]]
                threshold = task.values[first + best.below] / 2.0 + task.values[first + best.above] / 2.0
                nodes[at], nodes[at + 2], nodes[at + 3] = n_nodes, best.feature, threshold
                nodes[at + 7] = 2 * n_left > size
                for item in (at, size - n_left, depth + 1, known):  # The right child waits.
                    stack[waiting] = item
                    waiting += 1
                size, depth = n_left, depth + 1
                continue
        if not waiting:
            return deepest << 32 | n_nodes
        start, waiting = start + size, waiting - 4
        nodes[stack[waiting] + 1] = n_nodes
        size, depth, known = stack[waiting + 1], stack[waiting + 2], stack[waiting + 3]
