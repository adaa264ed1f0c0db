"""Set the holdout aside and cut the rest into folds: at random, by group, by time or by both.

With a ``holdout`` of 0, all the rows are in the folds.
"""

import warnings
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from parsearch.tables.errors import InputError, listing, quoted

Rows = NDArray[np.intp]
Folds = list[tuple[Rows, Rows]]

#: Balancing the classes takes a Python loop over the groups, and among more groups chance does as well.
MAX_STRATIFIED_GROUPS = 2000
_TIME_BLOCKS = 20
_KEPT_PER_CLASS = 20


@dataclass(frozen=True)
class TableSplit:
    """Positions of the training and holdout rows. The folds count positions within the training rows.

    Holdout rows with the same entry in ``units`` are not independent of each other.
    """

    train: Rows
    holdout: Rows
    folds: Folds
    units: Rows
    #: The group of every row, in a split by group.
    groups: Rows | None = None
    #: Whether ``train`` and then ``holdout`` are in the order of time.
    by_time: bool = False


def split_at_random(y: pd.Series, stratify: bool, holdout: float, folds: int, seed: int) -> TableSplit:
    """Shuffle the rows. With ``stratify``, every class has its share of the holdout and of each fold."""
    order = np.random.default_rng(seed).permutation(len(y))
    strata = pd.Series(y.to_numpy()[order] if stratify else 0, index=order)
    members = strata.groupby(strata)
    sizes = members.transform("size")
    held = members.cumcount() < (sizes * holdout).round().clip(int(holdout > 0), sizes - 2)
    train, test = np.sort(order[~held.to_numpy()]), np.sort(order[held.to_numpy()])
    most = y.iloc[train].value_counts().max() if stratify else len(train) // 2
    if folds > most:
        raise InputError(f"There are too few rows for {folds} folds. Pass --folds {max(most, 2)} or fewer.")
    splitter = (StratifiedKFold if stratify else KFold)(folds, shuffle=True, random_state=seed)
    return TableSplit(train, test, _folds(splitter, y.iloc[train]), np.arange(len(test)))


def split_by_group(
    y: pd.Series, groups: pd.Series, stratify: bool, holdout: float, folds: int, seed: int
) -> TableSplit:
    """Keep each group's rows on one side of every cut."""
    codes, names = pd.factorize(groups, use_na_sentinel=False)
    if len(names) <= folds:
        raise InputError(
            f"{quoted(groups.name)} has {len(names)} groups ({listing(names, 5)}), and a holdout with "
            f"{folds} folds needs {folds + 1}. Use fewer --folds, or another --group."
        )
    order = np.random.default_rng(seed).permutation(len(names))
    reached = np.cumsum(np.bincount(codes)[order])
    count = min(int(np.abs(reached - holdout * len(y)).argmin()) + 1, len(names) - folds)
    held = np.isin(codes, order[: count if holdout else 0])
    train, test = np.flatnonzero(~held), np.flatnonzero(held)
    balance = stratify and len(names) <= MAX_STRATIFIED_GROUPS
    splitter = (StratifiedGroupKFold if balance else GroupKFold)(folds, shuffle=True, random_state=seed)
    cuts = [cut for cut in _folds(splitter, y.iloc[train], codes[train]) if len(cut[1])]
    return TableSplit(train, test, cuts, codes[test], codes)


def split_by_time(times: pd.Series, holdout: float, folds: int) -> TableSplit:
    """Hold out the latest rows, and test each fold on rows later than all that it was trained on."""
    order = np.argsort(times.to_numpy(), kind="stable")
    sorted_times = times.to_numpy()[order]
    # Cuts fall only where the time changes, so that no moment is on both sides.
    changes = np.flatnonzero(sorted_times[1:] != sorted_times[:-1]) + 1
    if len(changes) < 3:
        raise InputError(f"{quoted(times.name)} has too few different values to split by time. It needs 4.")

    def nearest(allowed: Rows, position: float) -> int:
        return int(allowed[np.abs(allowed - position).argmin()])

    end = nearest(changes[2:], len(order) * (1 - holdout)) if holdout else len(order)
    # Every fold trains on at least the first half: a model of a short past says little about the final one.
    starts = {nearest(changes[changes < end], at) for at in np.linspace(end / 2, end, folds + 1)[:-1]}
    cuts = [(np.arange(start), np.arange(start, stop)) for start, stop in pairwise([*sorted(starts), end])]
    blocks = np.arange(len(order) - end) * _TIME_BLOCKS // max(len(order) - end, 1)
    return TableSplit(order[:end], order[end:], cuts, blocks, by_time=True)


def split_by_group_and_time(
    groups: pd.Series, times: pd.Series, holdout: float, folds: int, seed: int
) -> TableSplit:
    """Test on later rows of other groups. Rows that would join the two sides are on neither."""
    codes, names = pd.factorize(groups, use_na_sentinel=False)
    moments, random = pd.factorize(times, sort=True)[0], np.random.default_rng(seed)

    def cut(rows: Rows, share: float) -> tuple[Rows, Rows]:
        """Of several moments, take the one that leaves most rows on the side that is shorter of them."""
        own, ties = codes[rows], random.random(len(names))
        sizes, best, sides = np.bincount(own, minlength=len(names)), 0.0, (rows[:0], rows[:0])
        for moment in np.quantile(moments[rows], 1 - np.linspace(share, np.sqrt(share), 5), method="higher"):
            late = moments[rows] >= moment
            after = np.bincount(own[late], minlength=len(names))
            order = np.lexsort((ties, -after / sizes.clip(1)))
            tested, lost = after[order].cumsum(), (sizes - after)[order].cumsum()
            worth = np.minimum(tested / share, (lost[-1] - lost) / (1 - share))
            if worth.max() > best:
                held = np.isin(own, order[: worth.argmax() + 1])
                best, sides = worth.max(), (rows[~held & ~late], rows[held & late])
        return sides

    order = np.argsort(moments, kind="stable")
    train, test = cut(order, holdout) if holdout else (order, order[:0])
    position, cuts = np.zeros(len(codes), np.intp), []
    position[train] = np.arange(len(train))
    for start, stop in pairwise(np.linspace(len(train) / 2, len(train), folds + 1).astype(int)):
        if stop > start > 0 and len((sides := cut(train[:stop], 1 - start / stop))[1]) > 1:
            cuts.append((position[sides[0]], position[sides[1]]))
    if not cuts:
        raise InputError(
            f"There are too few rows to test on later times ({times.name}) in other groups of "
            f"{quoted(groups.name)}. Pass only one of --group and --time."
        )
    return TableSplit(train, test, cuts, codes[test], codes, by_time=True)


def thinned(split: TableSplit, labels: pd.Series | None, most: int, seed: int) -> TableSplit:
    """Leave each side of each fold about ``most`` rows at most."""
    if all(len(train) <= most for train, _ in split.folds):
        return split
    labels = None if labels is None else labels.iloc[split.train]
    folds = [
        (sampled(train, labels, most, seed), sampled(test, None, most, seed)) for train, test in split.folds
    ]
    return replace(split, folds=folds)


def sampled(rows: Rows, labels: pd.Series | None, most: int, seed: int) -> Rows:
    """Draw ``most`` of the rows, and a few more of each class that would otherwise be nearly lost."""
    if len(rows) <= most:
        return rows
    order = np.random.default_rng(seed).permutation(rows)
    kept = np.arange(len(order)) < most
    if labels is not None:
        classes = pd.Series(labels.to_numpy()[order])
        kept |= classes.groupby(classes).cumcount().to_numpy() < _KEPT_PER_CLASS
    return np.sort(order[kept])


def _folds(splitter: KFold, y: pd.Series, groups: Rows | None = None) -> Folds:
    with warnings.catch_warnings():
        # A small class is absent from some test folds, but is still in every training fold.
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter.split(y, y, groups))
