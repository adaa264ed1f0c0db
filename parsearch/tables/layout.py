"""Find the table among a file's rows: its header, its body, and the titles and totals around it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsearch.tables.cells import Positions, trim
from parsearch.tables.dates import ANY_DATE
from parsearch.tables.errors import InputError, counted, listing, quoted
from parsearch.tables.numbers import CURRENCY, NUMBER_GAPS
from parsearch.tables.options import ReadOptions, loose_name, match_name, plain_name
from parsearch.tables.sources import Source
from parsearch.tables.splitting import Rows, too_many_cells
from parsearch.tables.totals import TOTAL, find_totals

_HEAD_ROWS = 200
_TITLE_ROWS = 40
_FOOTER_ROWS = 10
_DATE = re.compile(ANY_DATE)
_VALUE = re.compile(
    rf"[-+\u2212( ]*((?:{CURRENCY})[-+\u2212( ]*)?[.,]?\d[-+\d\s.,:/'eETZ%)]*({CURRENCY}|[AP]M)?\)?"
    rf"|({CURRENCY})\s*-|\d{{1,2}}[ -]\w{{3,9}}[ -]\d{{2,4}}|{ANY_DATE}"
)
_YEAR = re.compile(r"(18|19|20)\d\d|2100")
_NOTE = re.compile(r"(?i)(sources?|notes?|quelle|fuente) ?:")
_NO_LABEL = re.compile(r"|[(\[].*[)\]]|(?i:units?|text|string|name|date|id):?")

Row = tuple[int, list[str]]
"""A line number, counted from 1, and the cells that start on it."""


@dataclass(frozen=True)
class Grid:
    """Named columns whose types are not settled yet. ``lines`` gives each row's place in the file."""

    columns: dict[str, pa.Array]
    lines: Positions
    has_header: bool
    notes: list[str]
    empty_rows: Sequence[int] = ()


def lay_out(source: Source, options: ReadOptions) -> Grid:
    """Separate the header from the data, and leave out the rows that are not data."""
    rows, notes = source.rows, list(source.notes)
    everything = np.arange(len(rows.lines))
    filled = np.delete(everything, _rows_like(rows.columns, everything, [""] * len(rows.columns)))
    if not len(filled):
        raise InputError("The file is empty.")
    head = _numbered(rows, filled[:_HEAD_ROWS])
    profile = _Profile(head, options)
    if source.may_name_rows and options.header_row in (None, 1) and _names_rows(rows, filled, profile):
        head[0][1].insert(0, "")
        profile, start, has_header = _Profile(head, options), 0, True
        notes.append("The header has one cell too few, so the first column is taken for the rows' names.")
    else:
        start, has_header = profile.find_start()

    if start:
        title = quoted(" ".join(head[0][1]).strip())
        notes.append(f"Skipped {counted(start, 'line')} above the table, from {title} (--header-row).")
    first = start + has_header
    if not has_header:
        notes.append("Found no header, so the columns are named column_1, column_2 and so on (--header-row).")
    elif first + 1 < len(head) and profile.is_units(first):
        notes.append(f"Skipped line {head[first][0]}, which holds units and no values.")
        first += 1
    header = head[start][1] if has_header else [""] * max(len(cells) for _, cells in head[first:])

    body = _without_footer(rows, filled[first:], len(header), notes)
    if has_header and len(repeats := _rows_like(rows.columns, body, header)):
        notes.append(f"Skipped {counted(len(repeats), 'line')} repeating the header.")
        body = np.setdiff1d(body, repeats, assume_unique=True)
    if not len(body):
        raise InputError("The file has a header but no rows of data.")
    _check_widths(rows, body, header, notes)
    body = _without_totals(rows, body, header, profile, notes)

    used = [at for at, name in enumerate(header) if name.strip() or not _is_blank(rows.columns[at], body)]
    names = unique_names([header[at] for at in used], notes if has_header else [])
    kept = _with_gaps(body, filled[first - 1] if has_header else None) if options.every_row else body
    empty = np.isin(kept, body, invert=True) if len(kept) > len(body) else None
    columns = {name: _take(rows.columns[at], kept, empty) for name, at in zip(names, used, strict=True)}
    return Grid(
        columns, rows.lines[kept], has_header, notes, [] if empty is None else np.flatnonzero(empty).tolist()
    )


def unique_names(header: Sequence[str], notes: list[str]) -> list[str]:
    """Give every column a name of its own, and note the ones that needed a new name."""
    given = [plain_name(name) for name in header]
    taken, uses = set(given), Counter[str]()
    names, renamed = [], []
    for position, name in enumerate(given, start=1):
        uses[name] += 1
        if not name or uses[name] > 1:
            name = f"{name}_{uses[name]}" if name else f"column_{position}"
            while name in taken:
                name += "_"
            taken.add(name)
            renamed.append(name)
        names.append(name)
    if renamed:
        notes.append(f"Named the columns whose names were empty or repeated: {listing(renamed)}.")
    return names


def _numbered(rows: Rows, chosen: Positions) -> list[Row]:
    return list(zip(rows.lines[chosen].tolist(), rows.cells(chosen), strict=True))


def _take(cells: pa.Array, chosen: Positions, empty: np.ndarray | None = None) -> pa.Array:
    """Take rows in ascending order, as nulls where they are ``empty``. A plain range needs no copy."""
    if empty is None and len(chosen) and chosen[-1] - chosen[0] + 1 == len(chosen):
        return cells.slice(chosen[0], len(chosen))
    return cells.take(pa.array(chosen, mask=empty))


def _rows_like(columns: Sequence[pa.Array], among: Positions, cells: Sequence[str]) -> Positions:
    """Return the rows that have these cells, but for spaces around them."""
    for column, cell in zip(columns, cells, strict=False):
        if len(among):
            among = among[np.asarray(pc.equal(trim(_take(column, among)), cell.strip()))]
    return among


def _is_blank(column: pa.Array, among: Positions) -> bool:
    return len(_rows_like([column], among, [""])) == len(among)


def _names_rows(rows: Rows, filled: Positions, profile: "_Profile") -> bool:
    """Say whether every row starts with a name of its own, for which the header has no cell."""
    width, body = rows.widths[filled[0]], filled[1:]
    if width < 2 or not len(body) or (rows.widths[body] != width + 1).any() or profile.count(1)[1]:
        return False
    distinct = pc.count_distinct(_take(rows.columns[0], body)).as_py()
    return distinct == len(body) and not _is_blank(rows.columns[width], body)


def _check_widths(rows: Rows, body: Positions, header: list[str], notes: list[str]) -> None:
    width, widths = len(header), rows.widths[body]
    long = body[widths > width]
    long = np.setdiff1d(long, _rows_like(rows.columns[width:], long, [""] * len(rows.columns)))
    if len(long):
        raise too_many_cells(rows.lines[long[0]], rows.widths[long[0]], width)
    named = max((at for at, name in enumerate(header, start=1) if name), default=width)
    if len(short := body[widths < named]):
        notes.append(
            f"Read the absent cells of {counted(len(short), 'short line')} as missing, "
            f"first on line {rows.lines[short[0]]}."
        )


def _without_footer(rows: Rows, body: Positions, width: int, notes: list[str]) -> Positions:
    last = _numbered(rows, body[-_HEAD_ROWS:])
    for _ in range(_FOOTER_ROWS):
        if len(last) < 2 or not _is_footer(last[-1], last[:-1], width):
            break
        line, cells = last.pop()
        notes.append(f"Skipped line {line}, a total or a footnote: {quoted(' '.join(cells).strip())}.")
        body = body[:-1]
    return body


def _is_footer(row: Row, above: list[Row], width: int) -> bool:
    """Say whether the last row is a note, or a total that could not be data even if its sums are wrong."""
    cells = row[1]
    labels = [(at, cell.strip()) for at, cell in enumerate(cells) if cell.strip()]
    if not labels:
        return True
    (position, label), *rest = labels
    if any(other[position : position + 1] == [label] for _, other in above):
        return False
    lines = [line for line, _ in [*above[-3:], row]]
    gaps = [later > earlier + 1 for earlier, later in pairwise(lines)]
    set_apart = (
        len(cells) < width or (any(gaps) and (len(gaps) < 3 or not all(gaps))) or bool(_NOTE.match(label))
    )
    if re.fullmatch(TOTAL, label):
        among_values = all(
            _VALUE.fullmatch("".join(other[position : position + 1])) for _, other in above[-3:]
        )
        sparse = len(labels) < min(sum(bool(cell.strip()) for cell in other) for _, other in above)
        return (set_apart or among_values or sparse) and all(_VALUE.fullmatch(cell) for _, cell in rest)
    return set_apart and not rest and width > 2 and not _VALUE.fullmatch(label)


def _without_totals(
    rows: Rows, body: Positions, header: list[str], profile: "_Profile", notes: list[str]
) -> Positions:
    names = [plain_name(name) for name in header]
    declared = {match_name(name, names) for name, kind in profile.options.types.items() if kind == "category"}
    labelled = [
        at for at, name in enumerate(names) if (at == 0 or at not in profile.typed) and name not in declared
    ]
    totals, doubtful = find_totals(
        [_take(rows.columns[at], body) for at in labelled],
        [_take(rows.columns[at], body) for at in sorted(profile.typed) if at < len(header)],
    )
    for found, message in (
        (
            totals,
            "Skipped {} of totals or averages, first line {}: {}. "
            "--type COLUMN=category on their labels keeps them.",
        ),
        (doubtful, "Kept {} called a total whose numbers do not add up, first line {}: {}."),
    ):
        if len(found):
            ((line, cells),) = _numbered(rows, body[found[:1]])
            notes.append(message.format(counted(len(found), "line"), line, quoted(" ".join(cells).strip())))
    return np.delete(body, totals)


def _with_gaps(body: Positions, header: int | None) -> Positions:
    """Return all rows from the header to the last one of data, but for the gaps of a double-spaced file."""
    step = (
        2
        if len(body) > (2 if header is None else 1)
        and not ((body - (body[0] if header is None else header)) % 2).any()
        else 1
    )
    return np.arange(body[0] if header is None else header + step, body[-1] + 1, step)


class _Profile:
    """Judges the first rows of a file against the rows below them, which are taken to be data."""

    def __init__(self, head: list[Row], options: ReadOptions) -> None:
        self.options = options
        self.marks = options.missing_marks | set(NUMBER_GAPS)
        self.lines = [line for line, _ in head]
        width = max(len(cells) for _, cells in head)
        self.rows = [[cell.strip() for cell in cells] + [""] * (width - len(cells)) for _, cells in head]
        data = self.rows[len(head) // 2 :]
        columns = [[cell for cell in column if cell not in self.marks] for column in zip(*data, strict=True)]
        self.used = sum(map(bool, columns))
        self.usual = median(sum(map(bool, row)) for row in data)
        # Columns of numbers or dates, in which a word stands out.
        self.typed = {
            position
            for position, cells in enumerate(columns)
            if 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in cells) > len(cells)
        }

    def find_start(self) -> tuple[int, bool]:
        """Return the index of the table's first row, and whether that row is a header."""
        if line := self.options.header_row:
            if line not in self.lines:
                raise InputError(f"--header-row is {line}, but that line is empty or is not near the top.")
            return self.lines.index(line), True
        top = range(min(len(self.rows), _TITLE_ROWS))
        if line is None and (known := {loose_name(column.name) for column in self.options.like}):
            for index in top:
                if 2 * len(known & {loose_name(cell) for cell in self.rows[index]}) > len(known):
                    return index, True

        start = next((index for index in top if self._is_wide(index)), 0)
        if line == 0:
            return start, False
        for index in top[start:]:
            values, words = self.count(index)
            if values and sum(map(bool, self.rows[index])) >= self.used:
                break
            if index > start and words > values and self._outranks(index, start):
                start = index
        return start, self._is_header(start)

    def is_units(self, index: int) -> bool:
        values, words = self.count(index)
        # A row with labels, and one word such as "unknown" for all its numbers, is data.
        labels = [
            cell
            for at, cell in enumerate(self.rows[index])
            if at not in self.typed and cell not in self.marks
        ]
        units = {self.rows[index][at] for at in self.typed} - self.marks
        unlabelled = all(map(_NO_LABEL.fullmatch, labels)) or (len(units) > 1 and not self._repeats(index))
        return not values and unlabelled and (words > 1 or (words == 1 and not labels))

    def count(self, index: int) -> tuple[int, int]:
        """Count the values, and the words, that a row has in the columns of numbers and dates."""
        cells = [cell for position in self.typed if (cell := self.rows[index][position]) not in self.marks]
        values = sum(bool(_VALUE.fullmatch(cell)) for cell in cells)
        return values, len(cells) - values

    def _repeats(self, index: int) -> int:
        """Count a row's labels that occur again further down their column, as categories do."""
        row = self.rows[index]
        later = [other for other in self.rows[index + 1 :] if other != row]
        return sum(
            any(other[position] == cell for other in later)
            for position, cell in enumerate(row)
            if position not in self.typed and cell not in self.marks
        )

    def _is_wide(self, index: int) -> bool:
        row = self.rows[index]
        filled = sum(map(bool, row)) + (not row[0])  # An index column often has no name.
        if not self.typed:
            return filled >= self.usual
        return 2 * filled > self.usual or self.count(index)[0] > 1

    def _outranks(self, index: int, earlier: int) -> bool:
        """Say whether a row of words is a better header than one above it, such as a row of group names."""
        names, earlier_names = ({*self.rows[at]} - {""} for at in (index, earlier))
        after_gap = self.lines[index] > self.lines[index - 1] + 1 and not self.is_units(index - 1)
        return len(names) > len(earlier_names) or (
            after_gap and len(names) == len(earlier_names) and names != earlier_names and index > earlier + 1
        )

    def _is_header(self, index: int) -> bool:
        values, words = self.count(index)
        if words:
            return words >= values or not self._repeats(index)
        if not values:
            return self._repeats(index) < 2
        # Years, months, or the 0, 1, 2 that pandas writes for an array, name columns too.
        named = [at for at in sorted(self.typed) if self.rows[index][at] not in self.marks]
        cells, *below = ([row[at] for at in named] for row in self.rows[index:])
        if len(set(cells)) < len(cells):
            return False
        for pattern in (_YEAR, _DATE):
            if all(map(pattern.fullmatch, cells)) and not any(
                all(map(pattern.fullmatch, row)) for row in below
            ):
                return not self._repeats(index) or len(cells) > 2
        return _counts_up(cells) and not any(map(_counts_up, below))


def _counts_up(cells: list[str]) -> bool:
    if len(cells) < 3 or not all(cell.isdecimal() and len(cell) < 6 for cell in cells):
        return False
    return all(int(right) - int(left) == 1 for left, right in pairwise(cells))
