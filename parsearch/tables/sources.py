"""Turn delimited text and workbooks into rows of text cells."""

import codecs
import lzma
import re
import tarfile
import zipfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np
import pyarrow as pa

from parsearch._compat.pandas import get_handle
from parsearch.tables.errors import InputError, listing, quoted, unknown
from parsearch.tables.options import ReadOptions
from parsearch.tables.splitting import Rows, check_width, split

MAX_TEXT_BYTES = 2 * 1024**3

# Guessing among all legacy encodings misreads tables that are mostly numbers.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]
_SEPARATORS = [",", ";", "\t", "|"]
_BLOCK_BYTES = 1 << 27
_DAMAGE = (
    EOFError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)


@dataclass(frozen=True)
class Source:
    """The rows of a file, and how they were obtained."""

    rows: Rows
    details: dict[str, str]
    notes: tuple[str, ...] = ()
    may_name_rows: bool = False
    """Whether a cell that every row has beyond the header's can be the row's name, as R writes it."""


def open_text(path: Path, options: ReadOptions) -> Source:
    """Read delimited text, which may be compressed."""
    text, encoding = _decode(_read_bytes(path), options.encoding)
    text = text.replace(b"\0", b"")
    if not text or text.isspace():
        raise InputError("The file is empty.")
    lines = text[:200_000].decode(errors="ignore").splitlines(keepends=True)
    separator, quote = _sniff("".join(islice(filter(str.strip, lines), 100))[:50_000], options)
    details = {"format": "text", "encoding": encoding.replace("_", "-"), "separator": separator}
    # Between commas and without quotes, the further cell may as well come from a decimal comma.
    return Source(split(text, separator, quote), details, may_name_rows=separator != "," or text[:1] == b'"')


def _read_bytes(path: Path) -> bytes:
    path.open("rb").close()  # A file that cannot be opened is not a damaged one.
    try:
        with ExitStack() as stack:
            if path.suffix.lower() == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(path))
                file = stack.enter_context(archive.open(_only_member(archive)))
            else:
                file = stack.enter_context(get_handle(path, "rb", compression="infer", is_text=False)).handle
            blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
            content = b"".join(islice(blocks, MAX_TEXT_BYTES // _BLOCK_BYTES + 1))
    except InputError:
        raise
    except (OSError, ImportError, *_DAMAGE) as error:
        raise InputError(f"The file is damaged, or is not what its name says: {error}.") from None
    if len(content) > MAX_TEXT_BYTES:
        raise InputError(f"The text is past the limit of {MAX_TEXT_BYTES >> 30} GB. Save it as Parquet.")
    return content


def _only_member(archive: zipfile.ZipFile) -> str:
    # macOS adds a hidden companion for each file that it zips, and pandas refuses such an archive.
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if len(names) != 1:
        raise InputError(f"The archive must hold one table, but holds: {listing(names) or 'nothing'}.")
    return names[0]


def _decode(content: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return the text in UTF-8, and the encoding that it had."""
    from charset_normalizer import from_bytes

    if encoding is None:
        found = from_bytes(content, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
        names = [name for match in found for name in match.could_be_from_charset]
        if "utf_8" in names:  # Bytes are not valid UTF-8 by chance, however untidy the text looks.
            return content.removeprefix(codecs.BOM_UTF8), "utf_8"
        encoding = names[0] if names else "utf_8"
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"The text cannot be read as {encoding}: {error}. Name its encoding with --encoding, such as "
            "cp1251 or gb18030."
        ) from None


def _sniff(sample: str, options: ReadOptions) -> tuple[str, str]:
    separator = "\t" if options.separator in ("tab", "\\t") else options.separator
    marks = (separator or "") + (options.quote or "")
    if (
        separator == ""
        or len({"\n", "\r", separator or ",", options.quote or '"'}) < 4
        or max(len(separator or ""), len(options.quote or "")) > 1
        or not marks.isascii()
    ):
        raise InputError(
            "--separator and --quote each take one ASCII character (or 'tab' for the separator)."
        )
    dialect = None
    lines = sample.splitlines()
    even = [mark for mark in _SEPARATORS if mark in sample and len({line.count(mark) for line in lines}) == 1]
    if len(even) == 1 and '"' not in sample:
        separator = separator or even[0]
    elif any(other in sample for other in _SEPARATORS[1:]):  # Else there is nothing to decide.
        from clevercsv import Detector  # Importing it takes as long as reading 100,000 rows.

        # Without these characters, the detector cannot take them for quotes or escapes.
        sample = re.sub(r"['~\\\0]", "", sample)
        dialect = Detector().detect(sample, delimiters=[separator] if separator else _SEPARATORS)
    separator = separator or (dialect and dialect.delimiter) or (" " if _is_spaced(sample) else ",")
    # Many programs write tab-separated text with no quoting, so a quote there may be part of a sentence.
    unquoted = separator == "\t" and '"' in sample and dialect is not None and dialect.quotechar != '"'
    return separator, ("" if unquoted else '"') if options.quote is None else options.quote


def _is_spaced(sample: str) -> bool:
    """Say whether all lines have as many words, without commas and with a column of numbers."""
    lines = [line.split() for line in re.sub(r'"[^"]*"', "x", sample).splitlines()]
    if len(lines) < 4 or any("," in word for line in lines for word in line):
        return False
    header, *body, _ = lines
    alike = all(len(line) == len(body[0]) for line in body) and len(body[0]) - len(header) in (0, 1)
    numbers = (
        all(re.fullmatch(r"-?[\d.]+|NA", word) for word in column) for column in zip(*body, strict=True)
    )
    return alike and len(header) > 1 and any(numbers)


def open_workbook(path: Path, options: ReadOptions) -> Source:
    """Read one sheet of an Excel or OpenDocument workbook."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    knows_merges = path.suffix.lower() != ".ods"
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        if options.sheet is not None and options.sheet not in workbook.sheet_names:
            raise unknown("sheet", options.sheet, workbook.sheet_names)
        visible = [
            sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
        ]
        names = [options.sheet] if options.sheet is not None else visible or workbook.sheet_names
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=knows_merges) for name in names]
    except CalamineError as error:
        raise InputError(f"The file is not a workbook that can be opened: {error}.") from None

    # A cover or a page of notes is much smaller than the data that it describes.
    largest = max(sheet.height * sheet.width for sheet in sheets)
    sheet = next(sheet for sheet in sheets if sheet.height * sheet.width * 4 >= largest)
    others = [other.name for other in sheets if other is not sheet and other.height]
    if options.sheet is None:
        others += [name for name in workbook.sheet_names if name not in names]
    notes = (f"Read sheet {quoted(sheet.name)}, not {listing(others)} (--sheet).",) if others else ()
    cells: list[list[object]] = [list(row) for row in sheet.to_python(skip_empty_area=False)]
    if not cells:
        raise InputError(" ".join([f"Sheet {quoted(sheet.name)} is empty.", *notes]))
    check_width(len(cells[0]))
    for start, end in sheet.merged_cell_ranges if knows_merges else ():
        _fill_merged(cells, start, end)
    columns = [pa.array(map(_cell_text, column), pa.large_string()) for column in zip(*cells, strict=True)]
    rows = Rows(columns, np.arange(1, len(cells) + 1), np.full(len(cells), len(columns)))
    return Source(rows, {"format": "workbook", "sheet": sheet.name}, notes)


def _fill_merged(cells: list[list[object]], start: tuple[int, int], end: tuple[int, int]) -> None:
    """Give every cell of a merged range its value. A title or a footnote is not spread over the columns."""
    (top, left), (bottom, right) = start, end
    if top >= len(cells) or left >= len(cells[top]):
        return
    filled = [cell for cell in cells[top] if cell != ""]
    among_numbers = len(filled) > 1 and any(isinstance(cell, int | float) for cell in filled)
    columns = range(left, min(right + 1, len(cells[top]))) if among_numbers else [left]
    for row, column in product(cells[top : bottom + 1], columns):
        row[column] = cells[top][left]


def _cell_text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    text = repr(value).removesuffix(".0")
    # A stored 1.234 is certain, but as text it could be taken for a thousand and more.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text
