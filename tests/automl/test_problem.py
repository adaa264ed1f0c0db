import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parsearch.automl.problem import Question, pose_problem
from parsearch.automl.splitting import split_at_random, split_by_group, split_by_time
from parsearch.tables.errors import InputError
from tests.tables.samples import customers, pose, read


def with_target(values):
    return pd.DataFrame({"x": np.random.default_rng(0).normal(size=len(values)), "y": values})


def said(problem, text):
    return any(text in note for note in problem.notes)


@pytest.mark.parametrize(
    ("values", "question", "task", "scoring", "positive"),
    [
        (["no", "yes", "yes"], {}, "classification", "accuracy", "yes"),
        (["ham", "ham", "spam"], {}, "classification", "accuracy", "spam"),
        (["ham", "ham", "spam"], {"pos_label": "ham"}, "classification", "accuracy", "ham"),
        ([-1, 1, 1], {}, "classification", "accuracy", 1),
        ([1, 1, 2], {}, "classification", "accuracy", 2),
        ([0.5, 1.5, 1.5], {}, "classification", "accuracy", "0.5"),
        ([0] * 9 + [1], {}, "classification", "balanced_accuracy", 1),
        ([1, 2, 3], {}, "classification", "accuracy", None),
        ([1, 2, 3], {"pos_label": "3", "scoring": "f1"}, "classification", "f1", 3),
        ([1, 2, 3], {"scoring": "neg_mean_absolute_error"}, "regression", "neg_mean_absolute_error", None),
        ([1, 2, 3.5], {}, "regression", "r2", None),
        (list(range(12)), {}, "regression", "r2", None),
        (list(range(12)), {"task": "classification"}, "classification", "accuracy", None),
    ],
)
def test_task_metric_and_positive_class(values, question, task, scoring, positive):
    problem = pose(with_target(values * 10), "y", **question)
    assert (problem.task, problem.scoring, problem.pos_label) == (task, scoring, positive)


@pytest.mark.parametrize(
    ("target", "question", "message"),
    [
        ("chrun", {}, "Did you mean 'churn'"),
        ("joined", {}, "holds dates"),
        ("customer_id", {}, "right column"),
        ("churn", {"task": "regression"}, "needs numbers.*'stayed'"),
        ("churn", {"pos_label": "lefft"}, "Did you mean 'left'"),
        ("churn", {"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ("spend", {"scoring": "rmse"}, "neg_root_mean_squared_error"),
        ("spend", {"scoring": "r2", "pos_label": "1"}, "r2 is for regression, but --pos-label"),
        ("plan", {"scoring": "f1"}, "--pos-label.*f1_macro"),
        ("churn", {"group": "plan"}, "3 groups"),
        ("churn", {"time": "plan"}, "dates or numbers"),
        ("churn", {"group": "age", "shuffle": True}, "cannot go with"),
        ("churn", {"weight": "plan"}, "needs numbers"),
        ("churn", {"weight": "age"}, "missing or negative in 10 rows"),
        ("churn", {"folds": 100}, "too few rows for 100 folds"),
    ],
)
def test_a_mistake_names_its_cause(target, question, message):
    with pytest.raises(InputError, match=message):
        pose(customers(), target, **question)


def test_unusable_rows_and_columns_are_left_out_and_reported():
    frame = customers().assign(country="CH", line=range(1, 161), order_no=np.arange(160)[::-1] * 7 + 50)
    frame.loc[:2, "churn"] = None
    frame.loc[3:4, "churn"] = "died"
    problem = pose(frame, "churn", ignore=["Spend"])
    assert list(problem.X) == ["age", "plan", "member", "joined", "remark"]
    assert problem.y.index.tolist() == list(range(5, 160))
    for text in (
        "3 rows with no value",
        "2 rows of 1 class",
        "'country'",
        "'customer_id', 'line', 'order_no'",
    ):
        assert said(problem, text)


def test_a_column_that_restates_the_target_is_pointed_out():
    frame = customers().assign(gone=lambda f: f["churn"] == "left", cents=lambda f: f["spend"] * 100)
    assert said(pose(frame, "churn"), "'gone': it gives the target away")
    assert said(pose(frame, "spend"), "'cents': it gives the target away")
    assert not said(pose(customers(), "churn"), "Check")


def test_a_column_that_nearly_gives_the_target_away_is_named_with_the_score_without_it():
    random = np.random.default_rng(0)
    answer = random.choice(["no", "perhaps", "yes"], 400)
    frame = with_target((answer != "no") ^ (random.random(400) < 0.03)).assign(answer=answer)
    (note,) = [note for note in pose(frame, "y").notes if "'answer': it gives the target away" in note]
    alone, without = map(float, re.findall(r"\d\.\d\d", note))
    assert alone > 0.94 and without < 0.7


@pytest.mark.parametrize(
    "numbers",
    [
        np.arange(3, 163),
        np.arange(9000, 8840, -1),
        np.random.default_rng(0).permutation(160) + 40,
        np.sort(np.random.default_rng(0).permutation(500)[:160]),
    ],
)
def test_row_numbers_are_left_out_wherever_they_start(numbers):
    frame = customers()[["age", "churn"]].assign(n=numbers, income=np.arange(160) ** 3 % 99_991)
    assert list(pose(frame, "churn").X) == ["age", "income"]
    assert "n" in pose(frame, "churn", types={"n": "number"}).X


@pytest.mark.parametrize("capped", [1, 30])
def test_a_target_that_cannot_be_read_in_some_rows_stops_and_names_them(tmp_path, capped):
    prices = [str(100 + 7 * row) for row in range(100 - capped)] + ["900+"] * capped
    text = with_target(prices).to_csv(index=False)
    with pytest.raises(InputError, match=rf"in {capped} rows?: '900\+' \(line {102 - capped}.*--missing"):
        pose_problem(read(tmp_path, text), Question("y"))
    assert len(pose_problem(read(tmp_path, text, missing=["900+"]), Question("y")).y) == 100 - capped


def test_a_count_with_rare_values_is_regression_on_every_row():
    problem = pose(with_target([0, 1, 2] * 10 + [3, 7]), "y")
    assert (problem.task, len(problem.y)) == ("regression", 32)


def test_labels_that_differ_only_in_case_are_one_class():
    problem = pose(with_target(["Yes", "Yes", "yes", "No", "NO", "No"] * 6), "y", pos_label="yes")
    assert problem.y.value_counts().to_dict() == {"Yes": 18, "No": 18}
    assert problem.pos_label == "Yes"


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("in_parts", [True, False])
def test_rows_sorted_by_date_are_split_by_time(ascending, in_parts):
    frame = customers().sort_values("joined", ascending=ascending, ignore_index=True)
    joined = frame["joined"]
    if in_parts:
        frame = frame.drop(columns="joined").assign(Year=joined.dt.year, Month=joined.dt.month)
    split = pose(frame, "spend").split
    assert joined.iloc[split.train].max() < joined.iloc[split.holdout].min()
    assert "at random" in pose(frame, "spend", shuffle=True).split_reason


def test_the_group_column_is_not_a_feature():
    problem = pose(customers().assign(shop=np.arange(160) % 16), "churn", group="shop")
    assert "shop" not in problem.X
    assert not set(problem.split.train % 16) & set(problem.split.holdout % 16)


@settings(max_examples=40)
@given(
    keys=st.lists(st.integers(0, 30), min_size=30, max_size=90).filter(lambda keys: len(set(keys)) > 5),
    holdout=st.floats(0.05, 0.6),
    folds=st.integers(2, 5),
    kind=st.sampled_from(["random", "group", "time"]),
)
def test_no_row_group_or_moment_is_on_both_sides_of_a_cut(keys, holdout, folds, kind):
    y, keys = pd.Series(np.arange(len(keys)) % 2), np.array(keys)
    if kind == "random":
        split, keys = split_at_random(y, True, holdout, folds, 0), np.arange(len(keys))
    elif kind == "group":
        split = split_by_group(y, pd.Series(keys), True, holdout, folds, 0)
    else:
        split = split_by_time(pd.Series(keys), holdout, folds)
    assert sorted([*split.train, *split.holdout]) == list(range(len(keys)))
    assert split.folds
    for train, test in [
        (split.train, split.holdout),
        *((split.train[a], split.train[b]) for a, b in split.folds),
    ]:
        assert len(train) and len(test)
        assert not set(keys[train]) & set(keys[test])
        assert kind != "time" or keys[train].max() < keys[test].min()
