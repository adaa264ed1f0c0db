"""Read numbers as people write them: 1,234.5 and 1.234,5, (12), 12-, $5, 5 EUR and 7%."""

import unicodedata
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from parsearch.tables.cells import (
    first,
    holds,
    holds_any,
    is_ascii,
    map_distinct,
    matches,
    only,
    replace_character,
    sample,
    share,
)

# Among numbers these mean "no value". Among categories, "None" and "-" are categories like any other.
NUMBER_GAPS = (
    *("-", "--", "\u2013", "\u2014", ".", "None", "none", "na", "n.a.", "NAN", "missing"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
    *(sign + word for sign in ("", "-", "+") for word in ("inf", "Inf", "INF", "Infinity", "infinity")),
)

_SYMBOLS = "[$€£¥₹₩₽₺₪₫₱฿₴₦]"
_CURRENCY_CODES = (
    "AED|ARS|AUD|BDT|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|GHS|HKD|HUF|IDR|ILS|INR|ISK|JPY|KES|KRW|"
    "KWD|KZT|LKR|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RMB|RON|RSD|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|"
    "VND|ZAR"
)
CURRENCY = (
    rf"(?:US|CA|AU|NZ|HK|NT|MX|[ACRS])\$|{_SYMBOLS}|{_CURRENCY_CODES}|usd|eur|gbp|[Kk]r\.?|Rs\.?|zł|Kč|円|元"
)

_PLAIN = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_BARE = {".": _PLAIN, ",": r"[-+]?(\d+(,\d+)?|,\d+)([eE][-+]?\d+)?"}
_GRAMMARS = {
    ".": rf"{_PLAIN}|[-+]?[1-9]\d{{0,2}}((,\d\d)*(,\d{{3}})+|([ ']\d{{3}})+)(\.\d*)?",
    ",": rf"{_BARE[',']}|[-+]?[1-9]\d{{0,2}}((\.\d{{3}})+|([ ']\d{{3}})+)(,\d+)?",
}
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_CODE = r"0\d+|\d{16,}"
_POSTCODE = r"\d{3,8}(\.0)?|\d{5}-\d{3,4}|\d{3} \d\d"


@dataclass(frozen=True)
class NumberCells:
    """A column's cells with signs and symbols in standard form, and what they show of the decimal mark."""

    cells: pa.Array
    percent: pa.Array | None
    floats: pa.Array | None
    """The values, if every cell is a bare number whose mark can only be a decimal one."""
    decimal: str | None
    undecided: int | None
    """The position of a value such as 1.234, if nothing in the column says which mark is the decimal one."""

    def values(self, decimal: str, *, strict: bool) -> pa.Array:
        """Return floats, with nulls for what is not a number.

        ``decimal`` settles the values that read both ways. With ``strict``, no other mark is accepted.
        """
        if self.floats is not None and self.decimal in (decimal, None):
            return self.floats
        values = self._read(decimal)
        if not strict and values.null_count > self.cells.null_count:
            values = pc.coalesce(values, self._read("," if decimal == "." else "."))
        if self.percent is not None:
            values = pc.if_else(self.percent, pc.divide(values, 100), values)
        return only(values, pc.is_finite(values))

    def _read(self, decimal: str) -> pa.Array:
        cells = only(self.cells, matches(self.cells, _GRAMMARS[decimal]))
        for mark in " '," if decimal == "." else " '.":
            if holds_any(cells, mark):
                cells = pc.replace_substring(cells, mark, "")
        return pc.cast(replace_character(cells, ",", "."), pa.float64())


def looks_numeric(cells: pa.Array) -> bool:
    """Say whether most cells are numbers, other than postcodes and long keys, whose digits are a name."""
    some = sample(cells)
    standard = some if share(some, _PLAIN) == 1 else _standardise(some)[0]
    if share(standard, "|".join(_GRAMMARS.values())) <= 0.5 or share(standard, _CODE) >= 0.02:
        return False
    # Among codes of one length, a single leading zero shows that they are not quantities.
    one_length = len(pc.binary_length(standard).unique()) <= 2 and share(standard, r"\d{4,}") > 0.95
    return not (one_length and pc.any(matches(cells, r"0\d{3,}")).as_py())


def may_be_postcodes(cells: pa.Array) -> bool:
    return share(cells, _POSTCODE) > 0.9


def currencies(cells: pa.Array) -> list[str]:
    """Return the currencies of a column's amounts if there are several. A code and a symbol may be one."""
    for pattern in (_CURRENCY_CODES, _SYMBOLS):
        if holds(cells, pattern):
            amounts = cells.filter(pc.match_substring_regex(cells, r"\d"))
            found = (
                pc.struct_field(pc.extract_regex(amounts, f"(?P<unit>{pattern})"), "unit")
                .drop_null()
                .unique()
            )
            if len(found) > 1:
                return found.to_pylist()
    return []


def plain_numbers(cells: pa.Array) -> NumberCells | None:
    """Read a column in one step if every cell is a bare number whose mark can only be a decimal one."""
    some = sample(cells)
    mark, other = ",." if holds_any(some, ",") else ".,"
    if share(some, _BARE[mark]) < 1 or (
        mark == "," and holds_any(cells, other)
    ):  # A cast that fails is slow.
        return None
    marked = some.filter(pc.match_substring(some, mark))
    if (not len(marked) or share(marked, _EITHER_WAY) == 1) and holds_any(cells, mark):
        marked = cells.filter(pc.match_substring(cells, mark))
    if len(marked) and share(marked, _EITHER_WAY) == 1:
        return None
    with suppress(pa.ArrowInvalid):
        floats = pc.cast(cells if mark == "." else replace_character(cells, ",", "."), pa.float64())
        if pc.all(pc.is_finite(floats), min_count=0).as_py():
            return NumberCells(cells, None, floats, mark if len(marked) else None, None)
    return None


def study_numbers(cells: pa.Array) -> NumberCells:
    """Look through a column for its decimal mark."""
    if plain := plain_numbers(cells):
        return plain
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
    percent = pc.or_(pc.ends_with(cells, "%"), pc.ends_with(cells, "%)"))
    if holds(cells, CURRENCY):
        # Accounting formats show zero as a dash.
        cells = pc.replace_substring_regex(cells, rf"^(({CURRENCY}) *-+|-+ *({CURRENCY}))$", "0")
        cells = pc.replace_substring_regex(
            cells, rf"^([-+(]?) *(?:{CURRENCY}) *| *(?:{CURRENCY})(\)?)$", r"\1\2"
        )
    if holds_any(cells, "%)") or pc.any(pc.ends_with(cells, "-")).as_py():
        cells = pc.replace_substring_regex(cells, r" ?%(\)?)$", r"\1")
        cells = pc.replace_substring_regex(cells, r"^\( *(.*\d) *\)$|^(.+)-$", r"-\1\2")
    return cells, percent
