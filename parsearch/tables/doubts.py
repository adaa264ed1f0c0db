"""Point out values that were read as they stand, but may have been meant otherwise."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from parsearch.tables.cells import sample
from parsearch.tables.errors import listing, quoted
from parsearch.tables.options import Column

_RECENT_DAYS = (36_526, 51_136)  # The years 2000 to 2039, as a spreadsheet counts days.
_MAX_COMPARED = 100


def find_doubts(columns: Sequence[tuple[Column, pa.Array]]) -> list[str]:
    notes, days = [], []
    stand_ins: dict[float, list[str]] = {}
    for column, cells in columns:
        if column.type == "category" and (twins := _twins(cells)):
            notes.append(
                f"In {quoted(column.name)}, {' and '.join(map(quoted, twins))} are different categories."
            )
        if column.type != "number" or column.clock or not len(values := cells.drop_null().to_numpy()):
            continue
        low, high = values.min(), values.max()
        if _RECENT_DAYS[0] <= low < high <= _RECENT_DAYS[1] and not (values % 1).any():
            days.append(column.name)
        # A code such as -999 is whole, repeats, and lies far below every real value.
        if low <= -99 and low % 1 == 0 and 1 < np.sum(values == low) == np.sum(values < low / 2):
            stand_ins.setdefault(low, []).append(column.name)
    if days:
        notes.append(f"The numbers in {listing(days)} may be a spreadsheet's dates (--type).")
    for code, names in stand_ins.items():
        notes.append(
            f"Check {listing(names, 3)}: {code:.0f} may mean 'no value'. If so, pass --missing {code:.0f}."
        )
    return notes


def _twins(cells: pa.Array) -> tuple[str, str] | None:
    """Find two categories that differ only in letter case or in a final point."""
    if len(sample(cells).unique()) > _MAX_COMPARED:
        return None
    distinct = cells.unique().drop_null()
    seen: dict[str, str] = {}
    for value in distinct.to_pylist() if len(distinct) <= _MAX_COMPARED else ():
        if len(value) > 1 and (twin := seen.setdefault(value.casefold().rstrip("."), value)) != value:
            return twin, value
    return None
