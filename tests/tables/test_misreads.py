"""Tables that a careless reader would take for something else."""

import datetime
import io
from dataclasses import asdict

import numpy as np
import openpyxl
import pandas as pd
import pytest

from parsearch.tables.errors import InputError
from parsearch.tables.options import Column
from tests.tables.samples import as_text, read

NOW = datetime.date.today().year
SALES = [[region, units, units * 2.5 + at] for at, region in enumerate("NSE") for units in (3, 8, 5, 14)]


def column(folder, name, cells, **options):
    return read(folder, as_text([[name, "y"], *([cell, at] for at, cell in enumerate(cells))]), **options)


def values(table):
    return [None if pd.isna(value) else value for value in table.frame.iloc[:, 0]]


def summary(label, rows, statistic=np.sum):
    return [label, *np.round(statistic([row[1:] for row in rows], axis=0), 2)]


@pytest.mark.parametrize("label", ["Total {}", "{} Total", "Subtotal", "Summe {}:", "{} Average"])
@pytest.mark.parametrize("above", [False, True])
def test_subtotals_and_averages_are_left_out(tmp_path, label, above):
    rows = []
    for group in (SALES[:4], SALES[4:8], SALES[8:]):
        total = summary(label.format(group[0][0]), group, np.mean if "Average" in label else np.sum)
        rows += [total, *group] if above else [*group, total]
    rows += [summary("Grand Total", SALES), summary("Mean", SALES, np.mean)]
    text = as_text([["region", "units", "sales"], *rows])
    assert read(tmp_path, text).frame.to_numpy().tolist() == SALES
    assert len(read(tmp_path, text, types={"region": "category"}).frame) == len(rows)


@pytest.mark.parametrize("labels", [["Shell", "BP", "Total"], ["Up", "Total Recall", "Mean Girls"]])
def test_a_row_that_is_only_called_a_total_is_kept(tmp_path, labels):
    rows = [*SALES, *([label, 7 + at, 31.5] for at, label in enumerate(labels))]
    assert read(tmp_path, as_text([["name", "a", "b"], *rows])).frame.to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("last", "rows"), [(summary("", SALES), 12), (["", 7, 31.5], 13), (["Source: us", "", ""], 12)]
)
def test_a_last_row_without_a_label_or_numbers(tmp_path, last, rows):
    assert len(read(tmp_path, as_text([["name", "a", "b"], *SALES, last])).frame) == rows


def test_a_rating_of_average_is_kept_where_it_happens_to_be_one(tmp_path):
    rows = [
        [rating, score]
        for _ in range(5)
        for rating, score in zip(["a", "b", "c", "average"], [1, 2, 3, 2], strict=True)
    ]
    assert len(read(tmp_path, as_text([["rating", "score"], *rows])).frame) == 20


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        ("land,2000,2005\nPeru,5,7\nChad,3,9\n", ["land", "2000", "2005"], ["Peru", 5, 7]),
        (
            "land,2024,2019,2020\nPeru,5,7,1\nChad,3,9,1\n",
            ["land", "2024", "2019", "2020"],
            ["Peru", 5, 7, 1],
        ),
        ("land,2024-01,2024-02\nPeru,5,7\nChad,3,9\n", ["land", "2024-01", "2024-02"], ["Peru", 5, 7]),
        ("Ann,1990,2005\nBo,1985,2001\n", ["column_1", "column_2", "column_3"], ["Ann", 1990, 2005]),
        ('a,b\n"x, y" ,1\n"z" ,2\n', ["a", "b"], ["x, y", 1]),
        ('a, b\n1, "x, ""y"""\n2, "z"\n', ["a", "b"], [1, 'x, "y"']),
        ('"a","b"\n"r1",5,6\n"r2",7,8\n', ["column_1", "a", "b"], ["r1", 5, 6]),
        ('"a" "b"\n"1" 5 "x y"\n"2" 7 "z"\n"3" 7 "z"\n', ["column_1", "a", "b"], [1, 5, "x y"]),
        ("a\tb\nr1\tx\tu\nr2\ty\tv\n", ["column_1", "a", "b"], ["r1", "x", "u"]),
        ("a,b,c\n,$,-\nx,5,1\ny,7,2\n", ["a", "b", "c"], ["x", 5, 1]),
        ("n,a,b\nAnn,n/k,n/k\nBo,1,2\nCy,3,4\n", ["n", "a", "b"], ["Ann", "n/k", "n/k"]),
        ("a,b\n1,5,\n2,7,\n", ["a", "b"], [1, 5]),
        ("n,a,b\nAnn,-,-\nBo,1,2\nCy,3,4\n", ["n", "a", "b"], ["Ann", -1, -1]),
    ],
)
def test_the_header_and_the_first_row(tmp_path, text, names, first):
    frame = read(tmp_path, text).frame
    assert (list(frame), frame.fillna(-1).iloc[0].tolist()) == (names, first)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("a", ["$ -", "$ (3.00)", "($4.50)", "-$2", "$ 1,200.50"], [0, -3, -4.5, -2, 1200.5]),
        ("a", ["12,50 €", "- €"], [12.5, 0]),
        ("a", ["USD 5.25", "7 USD", "USD -1", "US$2"], [5.25, 7, -1, 2]),
        ("a", ["R$ 1.200,50", "R$ 3,00"], [1200.5, 3]),
        ("a", ["(5%)", "20%", "0"], [-0.05, 0.2, 0]),
        (
            "a",
            ["2:41:31", "100:00:00.5", "", "-0:00:30", "1 day, 0:00:01"],
            [9691, 360000.5, None, -30, 86401],
        ),
        ("a", ["1:00:05", "45:10", "3:07"], [3605, 2710, 187]),
        ("a", ["12:30 AM", "12:30 PM", "1:00 pm"], [1800, 45000, 46800]),
        ("a", ["Mar-01", "Mar-31"], ["Mar-01", "Mar-31"]),
        ("a", ["1:10", "1:20"], ["1:10", "1:20"]),
        ("a", ["NA", "EMEA", "APAC", ""], ["NA", "EMEA", "APAC", None]),
        ("continent", ["NA", "Asia"], ["NA", "Asia"]),
        ("a", ["NA", "red", "blue"], [None, "red", "blue"]),
        ("a", ["NA", "YES", "NO"], [None, "YES", "NO"]),
        ("ZipCode", ["95838", "95823"], ["95838", "95823"]),
        ("people per zip", ["95838", "95823"], [95838, 95823]),
        ("a", [*["60614"] * 99, "02134"], [*["60614"] * 99, "02134"]),
    ],
)
def test_cells_are_read_as(tmp_path, name, cells, expected):
    assert values(column(tmp_path, name, cells)) == expected


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        (
            "a",
            ["01JAN2024", "15feb24", "03MAR2024:10:30:00"],
            ["2024-01-01", "2024-02-15", "2024-03-03 10:30"],
        ),
        ("a", ["Jan-24", "Dec-99", "Mar-2023"], ["2024-01-01", "1999-12-01", "2023-03-01"]),
        ("a", ["03/15/55", "01/14/48", "05/19/85"], ["1955-03-15", "1948-01-14", "1985-05-19"]),
        ("a", ["15-Mar-55", "14-Jan-02"], ["1955-03-15", "2002-01-14"]),
        ("born", [f"03/15/{(NOW + 2) % 100:02}"], [f"{NOW - 98}-03-15"]),
        ("expiry", [f"03/15/{(NOW + 30) % 100:02}"], [f"{NOW + 30}-03-15"]),
    ],
)
def test_dates_are_read_as(tmp_path, name, cells, expected):
    assert values(column(tmp_path, name, cells)) == list(map(pd.Timestamp, expected))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\nUSD 5,1\nEUR 6,2\n", "'USD', 'EUR'"),
        ("a,b\n5%,1\n21,2\n", "line 3: '21' has no % sign"),
        ("a,b\n24-01-15,1\n24-01-16,2\n24-02-03,3\n", "year or the day first"),
        ("a,b\n1,2,5\n2,3,5\n", "Line 2 has 3 cells"),
        ('a,b\n1,"x\ny"\n2,z\n3,4,5\n6,z\n', "Line 5 has 3 cells"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "Line 2 has a quote"),
    ],
)
def test_a_guess_that_could_change_data_stops(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("trained", "later", "expected"),
    [
        (["5%", "30%"], ["21", "1"], [0.21, 0.01]),
        (["5%", "30%"], ["0.21"], [0.21]),
        (["NA", "EU"], ["NA"], ["NA"]),
        (["NA", "red"], ["NA", "EU"], [None, "EU"]),
        (["1:00:05", "45:10"], ["3:07"], [187]),
        (["03/15/55", "03/15/62"], ["03/15/50"], [pd.Timestamp("1950-03-15")]),
    ],
)
def test_later_rows_are_read_as_the_training_rows_were(tmp_path, trained, later, expected):
    like = [Column(**asdict(found)) for found in column(tmp_path, "a", trained).columns.values()]
    assert values(column(tmp_path, "a", later, like=like)) == expected


def test_a_percent_sign_that_training_lacked_stops(tmp_path):
    like = list(column(tmp_path, "a", [5, 30]).columns.values())
    with pytest.raises(InputError, match="trained on numbers up to 30"):
        column(tmp_path, "a", ["21%"], like=like)


def test_a_description_without_the_newer_fields_reads_as_its_model_was_trained(tmp_path):
    like = [Column("a", "date", day_first=False), Column("b", "category"), Column("c", "category")]
    frame = read(tmp_path, "a,b,c\n03/15/55,NA,1:00:00\n03/15/70,EU,2:00:00\n", like=like).frame
    assert frame["a"].dt.year.tolist() == [2055, 1970]
    assert frame[["b", "c"]].fillna("").to_numpy().tolist() == [["", "1:00:00"], ["EU", "2:00:00"]]


@pytest.mark.parametrize(
    ("text", "expected", "empty"),
    [
        ("a,b\n1,x\n,\n2,y\n\n3,z\n\n,\n", [1, None, 2, None, 3], [1, 3]),
        ("a,b\n1,x\na,b\n2,y\nNA,NA\n", [1, None, 2, None], [1]),
        ("a\n1\n\n2\n", [1, None, 2], [1]),
        ("a,b\r\r\n1,x\r\r\n2,y\r\r\n", [1, 2], []),
    ],
)
def test_every_row_keeps_its_place(tmp_path, text, expected, empty):
    table = read(tmp_path, text, every_row=True)
    assert (values(table), table.empty_rows) == (expected, empty)


def test_cells_as_typed_and_those_that_are_no_numbers(tmp_path):
    cells = ["NA", " 1.50", "500+", *map(str, range(30))]
    table = column(tmp_path, "a", cells)
    assert table.as_typed("a").tolist() == cells
    assert (table.unreadable("a").to_dict(), table.lines[2]) == ({2: "500+"}, 4)


@pytest.mark.parametrize(("encoding", "city"), [("cp1251", "Москва"), ("cp932", "東京"), ("cp1252", "Köln")])
def test_only_text_in_a_guessed_encoding_needs_confirming(tmp_path, encoding, city):
    text = f"city,plan\nParis,a\n{city},b\n"
    guessed = read(tmp_path, text.encode(encoding))
    guessed.require_known_encoding("plan")
    with pytest.raises(InputError, match=r"'city', line 3.*--encoding"):
        guessed.require_known_encoding("city")
    for known, options in ((encoding, {"encoding": encoding}), ("utf-8", {}), ("utf-16", {})):
        table = read(tmp_path, text.encode(known), **options)
        table.require_known_encoding("city")
        assert values(table) == ["Paris", city]


@pytest.mark.parametrize(
    ("usual", "rare", "expected"),
    [("7", "NA", None), ("7", "2,5", 2.5), ("7,5", "1.200,5", 1200.5), ("7.5", " 3 ", 3), ("", "2.5", 2.5)],
)
def test_one_cell_among_thousands_may_be_spelt_otherwise(tmp_path, usual, rare, expected):
    cells = [usual] * 5000
    cells[2502] = rare
    found = values(column(tmp_path, "a", cells))
    assert found.pop(2502) == expected
    assert set(found) == {float(usual.replace(",", ".")) if usual else None}


def test_a_workbook_is_read_as_it_looks(tmp_path):
    book, content = openpyxl.Workbook(), io.BytesIO()
    old, sheet = book.active, book.create_sheet("Data")
    for row in [["region", "a", "b"], *SALES]:
        old.append(row)
    old.sheet_state, book.active = "hidden", 1
    for row in [["Sales"], ["region", "a", "b"], ["N", 1, 2], [None, 3, 4], ["S", 5], [None, 7, 8]]:
        sheet.append(row)
    for cells in ("A1:C1", "A3:A4", "B5:C5"):
        sheet.merge_cells(cells)
    book.save(content)
    frame = read(tmp_path, content.getvalue(), "t.xlsx").frame.fillna({"region": ""})
    assert frame.to_dict("list") == {"region": ["N", "N", "S", ""], "a": [1, 3, 5, 7], "b": [2, 4, 5, 8]}
