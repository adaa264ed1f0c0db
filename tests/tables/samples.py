"""Small generated tables, and the ways that people save them."""

import csv
import io

import numpy as np
import pandas as pd

from parsearch.automl.problem import Question, pose_problem
from parsearch.tables.options import ReadOptions
from parsearch.tables.reading import from_frame, read_table

ROWS = [
    ["id", "joined", "city", "income", "score", "note", "churn"],
    ["1", "2024-01-15", "Zürich", "52000.5", "0.25", "likes tea, not coffee", "yes"],
    ["2", "2024-02-03", "Paris", "1200", "-1.5", 'said "call me" twice', "no"],
    ["3", "2024-02-20", "Paris", "", "3.125", "", "no"],
    ["4", "2024-03-28", "Köln", "73000", "2", "new to the bank", "yes"],
    ["5", "2024-04-02", "Zürich", "810.25", "0.5", "moved away last year", "no"],
]


def as_text(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def respelt(**changes):
    """ROWS with a function applied to the filled cells of some columns."""
    header, *body = ROWS
    return [
        header,
        *(
            [cell and changes.get(name, str)(cell) for name, cell in zip(header, row, strict=True)]
            for row in body
        ),
    ]


def read(folder, content, name="table.csv", **options):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, ReadOptions(**options))


def customers(rows=160, seed=0):
    """A table with every type of column. Churn follows from plan and age, and spend from age."""
    random = np.random.default_rng(seed)
    age = random.integers(18, 80, rows).astype(float)
    plan = random.choice(["basic", "plus", "pro"], rows)
    frame = pd.DataFrame(
        {
            "customer_id": [f"C{number:05}" for number in range(rows)],
            "age": age,
            "plan": plan,
            "member": random.choice([True, False], rows),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
            "remark": [" ".join(random.choice(list("abcdefgh"), 4) + "ing") for _ in range(rows)],
            "spend": (3 * age + random.normal(0, 5, rows)).round(2),
            "churn": np.where((plan == "basic") & (age < 65), "left", "stayed"),
        }
    )
    frame.loc[::17, "age"] = np.nan
    frame.loc[5::23, "remark"] = None
    return frame


def pose(frame, target, **question):
    return pose_problem(from_frame(frame, "test"), Question(target, **question))
