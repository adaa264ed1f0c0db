"""Read durations and times of day, such as 2:41:31, as seconds."""

import pyarrow as pa
import pyarrow.compute as pc

from parsearch.tables.cells import matches, only, sample, share
from parsearch.tables.options import Clock

_PARTS = (
    r"(?P<sign>-?)(?:(?P<days>\d+) days?,? )?(?P<left>\d+):(?P<middle>[0-5]\d(?:\.\d+)?)"
    r"(?::(?P<right>[0-5]\d(?:\.\d+)?))?(?: ?(?P<half>[AaPp])\.?[Mm]\.?)?"
)
_SHORT = r"-?\d+:[0-5]\d(\.\d+)?"


def looks_like_durations(cells: pa.Array) -> bool:
    """Say whether most cells are times. A few values such as 1:10 and 1:20 may as well be ratios."""
    some = sample(cells)
    return share(some, _PARTS) > 0.5 and (share(some, _SHORT) < 1 or pc.count_distinct(some).as_py() > 10)


def study_clock(cells: pa.Array) -> Clock:
    short = cells.filter(matches(cells, _SHORT))
    if not len(short):
        return "H:MM:SS"
    if pc.any(pc.match_substring(short, ".")).as_py():
        return "M:SS"
    if not pc.any(matches(cells, r".*:.*:.*")).as_py():
        return "H:MM"  # As spreadsheets read it.
    # Players and stopwatches leave out the hours when there are none.
    past_a_day = pc.any(matches(short, r"(2[4-9]|[3-5]\d):..")).as_py()
    return "M:SS" if past_a_day and not pc.any(matches(cells, "0+:.*:.*")).as_py() else "H:MM:SS"


def to_seconds(cells: pa.Array, clock: Clock) -> pa.Array:
    """Return floats, with nulls for what is not a time."""
    parts = pc.extract_regex(cells, f"^{_PARTS}$")
    days, left, middle, right = (
        pc.utf8_lpad(pc.struct_field(parts, name), 1, "0").cast(pa.float64()).to_numpy(zero_copy_only=False)
        for name in ("days", "left", "middle", "right")
    )
    negative, morning, afternoon, short = (
        matches(text, pattern).to_numpy(zero_copy_only=False)
        for text, pattern in (
            (pc.struct_field(parts, "sign"), "-"),
            (pc.struct_field(parts, "half"), "[Aa]"),
            (pc.struct_field(parts, "half"), "[Pp]"),
            (cells, _SHORT),
        )
    )
    hours = left - 12 * ((morning | afternoon) & (left == 12)) + 12 * (afternoon & (left <= 12))
    seconds = (hours * 3600 + middle * 60 + right) / (1 + 59 * (short & (clock == "M:SS")))
    # In "-1 day, 23:00:00", the sign is that of the days alone.
    signed = (1 - 2 * negative) * days * 86_400 + (1 - 2 * (negative & (days == 0))) * seconds
    values = pa.array(signed, from_pandas=True)
    return only(values, pa.array(~short)) if clock == "H:MM:SS" else values
