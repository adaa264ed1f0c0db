"""Find the rows that only sum up other rows."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from parsearch.tables.cells import Positions, holds, matches, tidy
from parsearch.tables.numbers import NUMBER_GAPS, study_numbers

_SUM = (
    "totals?|sum|summe|gesamt|gesamtergebnis|ergebnis|totale|totaal|totaux|suma|"
    "итого|всего|合計|合计|小計|小计|总计"
)
_MEAN = "average|avg|mean|mittelwert|durchschnitt|moyenne|promedio|среднее|平均"
TOTAL = rf"(?i:(grand |sub-? ?)?({_SUM})):?"

_LAST_ROWS = 10

Floats = npt.NDArray[np.float64]
Mask = npt.NDArray[np.bool_]


def find_totals(labels: Sequence[pa.Array], numbers: Sequence[pa.Array]) -> tuple[Positions, Positions]:
    """Return the rows that are totals or averages, and those that are only called "Total".

    A name is not enough, since Total is a company and "average" a rating: the row's numbers must be the
    sums or the means of the rows next to it, or of all rows.
    """
    none = np.array([], np.int64)
    # Spreadsheets often end in sums that have no label at all.
    unlabelled = (
        labels and len(labels[0]) > _LAST_ROWS and not any(cells[-1].as_py().strip() for cells in labels)
    )
    last = [(labels[0], np.array([len(labels[0]) - 1]), none)] if unlabelled else []
    labels = [cells for cells in labels if holds(cells, f"(?i:{_SUM}|{_MEAN})")]
    named = [(cells, _called(cells, _SUM), _called(cells, _MEAN)) for cells in labels]
    named = [(cells, sums, _rare(cells, means, sums)) for cells, sums, means in named] + last
    candidates = np.unique(np.concatenate([none, *(rows for _, *both in named for rows in both)]))
    if not len(candidates) or not numbers:
        return none, none
    values = [_values(cells) for cells in numbers]
    length = len(values[0])
    totals, doubtful = [none], [none]
    for cells, sums, means in named:
        for rows, mean in ((sums, False), (means, True)):
            if not len(rows) or (mean and len(rows) == 1 and rows[0] < length - _LAST_ROWS):
                continue
            agree = _agree(values, rows, candidates, mean)
            # Among many rows that are merely called so, a few agree by chance.
            if agree.mean() > 0.5:
                totals.append(rows[agree])
                rows = rows[~agree]
            doubtful.append(rows[np.asarray(matches(pc.utf8_trim_whitespace(cells.take(rows)), TOTAL))])
    found = np.unique(np.concatenate(totals))
    return found, np.setdiff1d(np.concatenate(doubtful), found)


def _called(cells: pa.Array, words: str) -> Positions:
    word = rf"(?i:(sub|zwischen)?({words}))"
    return np.flatnonzero(matches(cells, rf"\PL*{word}(\PL.{{0,50}})?|.{{0,50}}\PL{word}\PL*"))


def _rare(cells: pa.Array, rows: Positions, sums: Positions) -> Positions:
    """Leave out the rows whose label repeats as a category does, unless they stand next to a total."""
    codes = cells.take(rows).dictionary_encode().indices.to_numpy()
    return rows[(np.bincount(codes)[codes] == 1) | np.isin(rows - 1, sums) | np.isin(rows + 1, sums)]


def _values(cells: pa.Array) -> Floats:
    numbers = study_numbers(tidy(cells, ["", *NUMBER_GAPS]))
    return numbers.values(numbers.decimal or ".", strict=False).to_numpy(zero_copy_only=False)


def _agree(columns: Sequence[Floats], rows: Positions, candidates: Positions, mean: bool) -> Mask:
    """Say for each row whether at least half of its numbers sum up one stretch of the other rows."""
    length = len(columns[0])
    top, bottom = np.zeros_like(rows), np.full_like(rows, length)
    stretches = [(top, rows), (top, bottom)]
    # A row's own level of subtotals may have another between its rows.
    for bounds in (np.r_[0, candidates, length], np.r_[0, rows, length]):
        at = np.searchsorted(bounds[1:], rows) + 1
        stretches += [(bounds[at - 1], rows), (rows, bounds[at + 1])]
    starts, stops = np.array(stretches).transpose(1, 0, 2)
    hits, filled = np.zeros(starts.shape), np.zeros(len(rows))
    for values in columns:
        stated, counted = values[rows], ~np.isnan(values)
        counted[candidates] = False
        sums, counts = (np.r_[0, np.cumsum(part)] for part in (np.where(counted, values, 0), counted))
        total, count = sums[stops] - sums[starts], counts[stops] - counts[starts]
        decimals = sum(np.round(stated, digits) != stated for digits in range(7))
        rounding = 0.51 * 10.0**-decimals + 1e-9 * abs(stated)
        is_mean = (abs(total / np.maximum(count, 1) - stated) <= rounding) & (count > 2)
        is_sum = abs(total - stated) <= rounding * np.where(decimals, np.sqrt(count), 1)
        telling = np.nan_to_num(stated) != 0
        # A row of totals gives the mean of a rate or a price, which then counts neither way.
        hits += telling & (is_mean if mean else is_sum & (count >= (1 if len(rows) > 2 else 2)))
        filled += telling & (mean | ~is_mean.any(axis=0) | is_sum.any(axis=0))
    return np.asarray(((hits > 0) & (2 * hits >= filled)).any(axis=0))
