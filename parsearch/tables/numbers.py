"""Read numbers as people write them: 1,234.5 and 1.234,5, (12), 12-, $5 and 7%."""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from parsearch.tables.cells import first, is_ascii, map_distinct, matches, only, sample, share

# Among numbers these mean "no value". Among categories, "None" and "-" are categories like any other.
NUMBER_GAPS = (
    *("-", "--", "\u2013", "\u2014", ".", "None", "none", "na", "n.a.", "NAN", "missing"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
    *(sign + word for sign in ("", "-", "+") for word in ("inf", "Inf", "INF", "Infinity", "infinity")),
)

_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_GRAMMARS = {
    ".": rf"{_PLAIN}|[-+]?[1-9]\d{{0,2}}((,\d\d)*(,\d{{3}})+|([ ']\d{{3}})+)(\.\d*)?",
    ",": r"[-+]?(\d+(,\d+)?|,\d+)([eE][-+]?\d+)?|[-+]?[1-9]\d{0,2}((\.\d{3})+|([ ']\d{3})+)(,\d+)?",
}
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_CODE = r"0\d+|\d{16,}"


@dataclass(frozen=True)
class NumberCells:
    """A column's cells with signs and symbols in standard form, and what they show of the decimal mark."""

    cells: pa.Array
    percent: pa.Array | None
    floats: pa.Array | None
    """The values, if every cell is a bare number whose point can only be a decimal one."""
    decimal: str | None
    undecided: int | None
    """The position of a value such as 1.234, if nothing in the column says which mark is the decimal one."""

    def values(self, decimal: str, *, strict: bool) -> pa.Array:
        """Return floats, with nulls for what is not a number.

        ``decimal`` settles the values that read both ways. With ``strict``, no other mark is accepted.
        """
        if self.floats is not None and decimal == ".":
            return self.floats
        marks = [decimal] if strict else [decimal, "," if decimal == "." else "."]
        values = pc.coalesce(*(self._read(mark) for mark in marks))
        if self.percent is not None:
            values = pc.if_else(self.percent, pc.divide(values, 100), values)
        return only(values, pc.is_finite(values))

    def _read(self, decimal: str) -> pa.Array:
        cells = only(self.cells, matches(self.cells, _GRAMMARS[decimal]))
        digits = pc.replace_substring_regex(cells, "[ ',]" if decimal == "." else "[ '.]", "")
        return pc.cast(pc.replace_substring(digits, ",", "."), pa.float64())


def looks_numeric(cells: pa.Array) -> bool:
    """Say whether most cells are numbers, other than postcodes and long keys, whose digits are a name."""
    standard, _ = _standardise(sample(cells))
    return share(standard, "|".join(_GRAMMARS.values())) > 0.5 and share(standard, _CODE) < 0.02


def study_numbers(cells: pa.Array) -> NumberCells:
    """Look through a column for its decimal mark."""
    with suppress(pa.ArrowInvalid):
        floats, pointed = pc.cast(cells, pa.float64()), cells.filter(pc.match_substring(cells, "."))
        if pc.all(pc.is_finite(floats), min_count=0).as_py() and share(pointed, _EITHER_WAY) < 1:
            return NumberCells(cells, None, floats, "." if len(pointed) else None, None)
    cells, percent = _standardise(cells)
    either = matches(cells, _EITHER_WAY)
    point, comma = (matches(cells, grammar) for grammar in _GRAMMARS.values())
    votes = {".": pc.sum(pc.and_not(point, comma)).as_py(), ",": pc.sum(pc.and_not(comma, point)).as_py()}
    decimal = max(votes, key=votes.__getitem__) if any(votes.values()) else None
    return NumberCells(cells, percent, None, decimal, None if decimal else first(either))


def _standardise(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    if not is_ascii(cells):
        signs = str.maketrans("\u2212\u2013\u2019", "--'")
        cells = map_distinct(cells, lambda text: unicodedata.normalize("NFKC", text).translate(signs))
    percent = pc.ends_with(cells, "%")
    if pc.any(pc.match_substring_regex(cells, r"[$€£¥₹%)]|-$")).as_py():
        cells = pc.replace_substring_regex(cells, r" ?[$€£¥₹] ?| ?%$", "")
        cells = pc.replace_substring_regex(cells, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    return cells, percent
