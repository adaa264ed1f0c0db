# ruff: noqa: RUF001
import bz2
import csv
import datetime
import gzip
import io
import lzma
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parsearch.tables import sources, splitting
from parsearch.tables.errors import InputError
from parsearch.tables.options import ReadOptions
from parsearch.tables.reading import read_table
from tests.tables.samples import ROWS, as_text, read, respelt

CLEAN = as_text()
HEADER, *BODY = ROWS


def dates(form):
    return as_text(respelt(joined=lambda cell: datetime.date.fromisoformat(cell).strftime(form)))


def numbers(spell, **dialect):
    return as_text(respelt(income=spell, score=spell), **dialect)


def grouped(thousands, decimal):
    return lambda cell: f"{float(cell):,}".translate({ord(","): thousands, ord("."): decimal})


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def assert_is_the_sample(table):
    frame = table.frame
    assert list(frame) == HEADER
    types = ["number", "date", "category", "number", "number", "text", "category"]
    assert [column.type for column in table.columns.values()] == types
    np.testing.assert_array_equal(frame["income"], [52000.5, 1200, np.nan, 73000, 810.25])
    assert frame["score"].tolist() == [0.25, -1.5, 3.125, 2, 0.5]
    assert frame["joined"].tolist() == [pd.Timestamp(row[1]) for row in BODY]
    assert frame["city"].tolist() == [row[2] for row in BODY]
    assert frame["note"].fillna("").tolist() == [row[5] for row in BODY]
    assert table.columns["income"].missing == 1


SAVED_FORMS = {
    "clean": CLEAN,
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": as_text(delimiter="\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "semicolons": as_text(delimiter=";"),
    "tabs": as_text(delimiter="\t"),
    "bars": as_text(delimiter="|"),
    "all quoted": as_text(quoting=csv.QUOTE_ALL),
    "padded": as_text(respelt(city=" {} ".format, income=" {}\u00a0".format)),
    "separator line": "sep=;\n" + as_text(delimiter=";"),
    "title": "Customers, spring 2024\n\n" + as_text(delimiter=";"),
    "padded title": as_text([["Customers", *[""] * 6], [""] * 7, *ROWS]),
    "export details": "Exported,2024-05-01\nRows,5\n" + CLEAN,
    "group names": as_text([["Who", "Who", "Who", "What", "What", "What", "What"], *ROWS]),
    "units": as_text([HEADER, ["", "", "", "EUR", "points", "", ""], *BODY]),
    "total": as_text([*ROWS, ["Total", "", "", "127010.75", "4.375", "", ""]]),
    "footnote": CLEAN + "\nSource: our own records\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "repeated header": as_text([*ROWS[:3], HEADER, *ROWS[3:]]),
    "empty rows": as_text([*ROWS[:3], [], [" "], *ROWS[3:], [""] * 7]),
    "empty columns": as_text([["", *row, "", ""] for row in ROWS]),
    **{
        f"missing as {mark}": CLEAN.replace("Paris,,", f"Paris,{mark},")
        for mark in ("?", "NA", "-", "#DIV/0!", "inf")
    },
    "decimal commas": numbers(grouped("", ","), delimiter=";"),
    "quoted decimal commas": numbers(grouped("", ",")),
    "thousands commas": numbers(grouped(",", ".")),
    "thousands points": numbers(grouped(".", ","), delimiter=";"),
    "thousands spaces": numbers(grouped("\u202f", ","), delimiter=";"),
    "exponents": numbers(lambda cell: f"{float(cell):E}"),
    "currency": numbers("${}".format),
    "percent": as_text(respelt(score=lambda cell: f"{float(cell) * 100}%")),
    "brackets": CLEAN.replace("-1.5", "(1.5)"),
    "trailing minus": CLEAN.replace("-1.5", "1.5-"),
    "typographic minus": CLEAN.replace("-1.5", "\u22121.5"),
    "wide digits": CLEAN.replace("1200", "\uff11\uff12\uff10\uff10"),
    **{
        f"dates as {form}": dates(form)
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y")
    },
    "dates in words": dates("%B %d, %Y"),
    "dates with an offset": dates("%Y-%m-%dT02:00:00+02:00"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_saved_form_gives_the_same_table(tmp_path, form):
    assert_is_the_sample(read(tmp_path, SAVED_FORMS[form]))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.gz", gzip.compress(CLEAN.encode())),
        ("T.CSV.BZ2", bz2.compress(CLEAN.encode())),
        ("t.tsv.xz", lzma.compress(as_text(delimiter="\t").encode())),
        ("t.zip", zipped(**{"t.csv": CLEAN, "__MACOSX/._t.csv": "x"})),
        ("[1] *.xlsx", workbook(Notes=[["See the next sheet"]], Data=[[], *([None, *row] for row in ROWS)])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_container_gives_the_same_table(tmp_path, name, content):
    assert_is_the_sample(read(tmp_path, content, name))


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_stored_types_give_the_same_table(tmp_path, suffix):
    frame = pd.read_csv(io.StringIO(CLEAN), parse_dates=["joined"]).set_axis([9, 4, 5, 1, 0])
    path = tmp_path / f"t.{suffix}"
    frame.to_excel(path, index=False) if suffix == "xlsx" else frame.astype({"city": "category"}).to_parquet(
        path
    )
    assert_is_the_sample(read_table(path))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "a,b\n", "no rows"),
        ("t.csv", "a,b\n1,2\n3,4\n5,6,7\n8,9\n", "Line 4 has 3 cells"),
        ("t.csv", 'a,b\n1,x\n2,"y\n3,z\n', "Line 3 has a quote.*--quote"),
        ("t.csv", "day,n\n01/02/2024,1\n03/04/2024,2\n", "'day', line 2: '01/02/2024'.*--day-first"),
        ("t.csv", "a;b\n1.234;x\n12;y\n", "'a', line 2: 1.234.*--decimal"),
        ("t.csv", 'a,b\n12,y\n"1,234",x\n', "'a', line 3: 1,234.*--decimal"),
        ("t.csv", "город,цена\nМосква,1\nЃ ЌЏ,2\n".encode("cp1251"), "--encoding"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-20], "damaged"),
        ("t.zip", zipped(a=CLEAN, b=CLEAN), "one table.*'a', 'b'"),
        ("t.xlsx", CLEAN, "not a workbook"),
        ("t.parquet", CLEAN, "not Parquet"),
        ("t.json", "{}", "Save the table as CSV"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_file_that_is_unusable_or_ambiguous_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a,b\n01/02/2024,1\n", {"day_first": True}, [pd.Timestamp("2024-02-01")]),
        ("a,b\n01/02/2024,1\n", {"day_first": False}, [pd.Timestamp("2024-01-02")]),
        ("a,b\n01/02/2024,25/02/2024\n", {}, [pd.Timestamp("2024-02-01")]),
        ("a,b\n45322,1\n", {"types": {"a": "date"}}, [pd.Timestamp("2024-01-31")]),
        ("order date,b\n20240131,1\n", {}, [pd.Timestamp("2024-01-31")]),
        ("a;b\n1.234;x\n", {"decimal": ","}, [1234]),
        ("a;b\n1.234;x\n", {"decimal": "."}, [1.234]),
        ("a;b\n1.234;2,5\n", {}, [1234]),
        ("a,b\n1.234,x\n", {}, [1.234]),
        ("a,b\nМосква,1\n".encode("cp1251"), {"encoding": "cp1251"}, ["Москва"]),
        ("a,b\nBië Dînô-Miçgâtî,Zürich\nZürich,Köln\n", {}, ["Bië Dînô-Miçgâtî", "Zürich"]),
        ("a,b\n東京都の天気は晴れです,1\n".encode("cp932"), {}, ["東京都の天気は晴れです"]),
        ('a,b\n"x,1\n', {"quote": ""}, ['"x']),
        ("a   b\n1  2\n", {"separator": " "}, [1]),
        ("a,b\nNA,1\nEU,2\n", {"missing": [""]}, ["NA", "EU"]),
        ("a,b\nNone,1\n-,2\n", {}, ["None", "-"]),
        ("a,b\n01234,1\n20095,2\n", {}, ["01234", "20095"]),
        ("a,b\n1.2.10,1\n1.3.11,2\n", {}, ["1.2.10", "1.3.11"]),
        ("a,b\n0,1\n1,1\n2,1\n3+,1\n", {}, ["0", "1", "2", "3+"]),
        ("7,1\n9,4\n3,3\n", {"header_row": 2}, [3]),
        ("a,b\nc,d\n", {"header_row": 0}, ["a", "c"]),
    ],
)
def test_the_first_column_is_read_as(tmp_path, content, options, expected):
    assert read(tmp_path, content, **options).frame.iloc[:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        (
            "3,?,gas,88.6\n1,164,gas,94.5\n2,158,diesel,99.8\n",
            ["column_1", "column_2", "column_3", "column_4"],
            3,
        ),
        ("1,5;2,5;x\n2,5;3,1;y\n", ["column_1", "column_2", "column_3"], 2),
        ("red,big,yes\nred,small,no\nblue,big,yes\n", ["column_1", "column_2", "column_3"], 3),
        ("text,spam\nwin money now,spam\nsee you soon,ham\n", ["text", "spam"], 2),
        ("land,2019,2020,2021\nPeru,5,7,4\nChad,3,9,8\n", ["land", "2019", "2020", "2021"], 2),
        (",y\n0,5\n1,7\n", ["column_1", "y"], 2),
        ("a,a,a_2\n1,2,3\n", ["a", "a_2_", "a_2"], 1),
        ("kind,n\nTotal,1\nPart,2\nTotal,3\n", ["kind", "n"], 3),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", ["a", "b", "c"], 3),
    ],
)
def test_header_and_rows(tmp_path, content, names, rows):
    frame = read(tmp_path, content).frame
    assert (list(frame), len(frame)) == (names, rows)


def test_a_stray_word_among_numbers_is_missing_and_reported(tmp_path):
    table = read(tmp_path, "a,b\n" + "".join(f"{n if n != 7 else 'about 7'},x\n" for n in range(30)))
    assert table.frame["a"].isna().tolist() == [n == 7 for n in range(30)]
    assert "line 9: 'about 7' is not a number" in table.notes[0]


def test_a_date_in_the_other_order_is_not_swapped_to_fit(tmp_path):
    days = [f"{day}/01/2024" for day in range(13, 30)] + ["01/30/2024"]
    table = read(tmp_path, as_text([["a", "b"], *([day, 1] for day in days)]))
    assert table.frame["a"].dt.day.fillna(0).tolist() == [*range(13, 30), 0]
    assert "'01/30/2024' is not a date" in table.notes[0]


@pytest.mark.parametrize(
    ("values", "doubt"),
    [
        ([-999, 1.5, 2.5, -999, 3], "Check 'a': -999 may mean 'no value'"),
        ([45_300, 45_310, 45_322], "may be a spreadsheet's dates"),
        (["yes", "no", "Yes"], "'yes' and 'Yes' are different"),
        ([-200, -200, -150, 5], None),
    ],
)
def test_what_may_have_been_meant_otherwise_is_pointed_out(tmp_path, values, doubt):
    notes = read(tmp_path, as_text([["a", "b"], *([value, 1] for value in values)])).notes
    assert doubt in notes[0] if doubt else not notes


def test_a_missing_mark_may_be_a_number(tmp_path):
    assert read(tmp_path, "a;b\n-200,0;1\n2,5;-200\n", missing=["-200"]).frame.isna().sum().tolist() == [1, 1]


def test_a_stored_number_keeps_its_value_beside_text_with_decimal_commas(tmp_path):
    content = workbook(Data=[["a", "b"], [1.234, "2,5"], [7, "3,5"]])
    assert read(tmp_path, content, "t.xlsx").frame.to_dict("list") == {"a": [1.234, 7], "b": [2.5, 3.5]}


def test_a_sheet_is_chosen_by_name(tmp_path):
    content = workbook(First=ROWS, Second=[["x", "y"], [1, 5]])
    assert list(read(tmp_path, content, "t.xlsx", sheet="Second").frame) == ["x", "y"]
    with pytest.raises(InputError, match="Did you mean 'Second'"):
        read(tmp_path, content, "t.xlsx", sheet="Secnd")


def test_rows_survive_the_joins_between_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "_BLOCK_BYTES", 256)
    for rows in (499, 500, 501, 1000, 1005):
        text = as_text([["a", "b"], *([n, -n] for n in range(rows - 1)), ["Total", 0]])
        assert read(tmp_path, text).frame["a"].tolist() == list(range(rows - 1))


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="limit is 50,000"):
        read(tmp_path, "a," * 50_001, separator=",")
    monkeypatch.setattr(sources, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(InputError, match="past the limit"):
        read(tmp_path, gzip.compress(b"1,2\n" * 1000), "t.csv.gz")


WORDS = st.text(st.sampled_from(list("abcé日 ,;\"'\n")), max_size=12).map(lambda text: f"w{text}w")


@settings(max_examples=60)
@given(
    rows=st.lists(
        st.tuples(st.floats(-1e12, 1e12), st.integers(-9999, 9999), WORDS), min_size=2, max_size=12
    ),
    separator=st.sampled_from(",;\t"),
    decimal=st.sampled_from(".,"),
)
def test_what_pandas_writes_is_read_back(tmp_path_factory, rows, separator, decimal):
    written, path = pd.DataFrame(rows, columns=["x", "n", "words"]), tmp_path_factory.mktemp("t") / "t.csv"
    written.to_csv(path, sep=separator, decimal=decimal, index=False)
    assert read_table(path, ReadOptions(decimal=decimal)).frame.to_dict("list") == written.to_dict("list")
