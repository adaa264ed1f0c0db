"""The default split is cautious where rows depend on each other, and only there."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from parsearch.automl.splitting import split_at_random, split_by_group_and_time, thinned
from parsearch.tables.errors import InputError
from tests.tables.samples import pose

START = pd.Timestamp("2021-01-01")


def noise(rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 3)), columns=["a", "b", "c"])


def visits(people, each=5):
    """Each person has traits and an outcome of their own, which have nothing to do with each other."""
    random = np.random.default_rng(1)
    who = random.permutation(np.arange(people).repeat(each))
    frame = noise(people).iloc[who].reset_index(drop=True) + noise(len(who), 2) / 20
    return frame.assign(who=who, y=random.choice(["ill", "well"], people)[who])


def drifting(rows):
    random = np.random.default_rng(0)
    dates = START + pd.to_timedelta(np.arange(rows), "D")
    return noise(rows).assign(when=dates, y=random.normal(size=rows).cumsum())


def sides(values, problem):
    return (values.iloc[rows] for rows in (problem.split.train, problem.split.holdout))


@pytest.mark.parametrize(("people", "spelling"), [(80, "{}"), (80, "P-{}"), (80, "Dr Jo No{}"), (4000, "{}")])
def test_subjects_are_kept_on_one_side_whatever_their_column_is_called(people, spelling):
    frame = visits(people).assign(who=lambda frame: frame["who"].map(spelling.format))
    problem = pose(frame, "y")
    trained, held = sides(frame["who"], problem)
    assert set(trained).isdisjoint(held)
    (trial,) = problem.trials
    assert trial.cautious_score < 0.65 < 0.8 < trial.score
    for text in (f"{trial.score:.2f}", f"{trial.cautious_score:.2f}", "--shuffle"):
        assert text in problem.split_reason


def test_a_few_large_groups_are_subjects_if_the_other_columns_tell_them_apart():
    frame = visits(14, each=60).assign(who=lambda frame: frame["who"].map("device {}".format))
    frame["y"] = (frame["y"] == "ill") * 4 + noise(840, 3)["a"]
    assert set.isdisjoint(*map(set, sides(frame["who"], pose(frame, "y"))))
    assert pose(frame.assign(**noise(840)), "y").split.groups is None


@pytest.mark.parametrize("rows", [300, 12_000])
def test_dates_in_any_order_are_split_by_time_if_the_target_drifts(rows):
    frame = drifting(rows).sample(frac=1, random_state=0, ignore_index=True)
    trained, held = sides(frame["when"], pose(frame, "y"))
    assert trained.max() < held.min()


def test_copies_are_kept_on_one_side():
    once = noise(200).assign(y=np.arange(200) % 2)
    frame = pd.concat([once, once[:120]], ignore_index=True)
    trained, held = sides(frame["a"], pose(frame.assign(id=frame.index), "y"))
    assert set(trained).isdisjoint(held)


@pytest.mark.parametrize("seed", range(3))
def test_independent_rows_are_split_at_random_whatever_their_columns_are_called(seed):
    random = np.random.default_rng(seed)
    frame = noise(400, seed).assign(
        customer_id=random.integers(90, size=400),
        region=random.choice(list("abcdefghijkl"), 400),
        age=random.integers(18, 80, 400),
        joined=START + pd.to_timedelta(random.integers(900, size=400), "D"),
    )
    frame["y"] = frame["age"] / 10 + frame["region"].map(ord) % 4 + random.normal(size=400)
    problem = pose(frame, "y")
    assert len(problem.trials) >= 2
    assert problem.split_reason.startswith("Split at random")


def test_the_options_decide_and_a_split_that_flatters_is_pointed_out():
    frame = visits(80).assign(day=np.arange(400) // 4)
    assert pose(frame, "y", shuffle=True).split.groups is None
    problem = pose(frame, "y", time="day")
    assert problem.split.groups is None
    assert any(note.startswith("Check the split") and "--group 'who'" in note for note in problem.notes)
    problem = pose(frame, "y", time="day", group="who")
    assert set.isdisjoint(*map(set, sides(frame["who"], problem)))
    trained, held = sides(frame["day"], problem)
    assert trained.max() < held.min()


def test_subjects_are_kept_apart_in_rows_that_are_sorted_by_date():
    frame = visits(150).assign(when=START + pd.to_timedelta(np.arange(750), "D"))
    problem = pose(frame, "y")
    assert problem.split.by_time and set.isdisjoint(*map(set, sides(frame["who"], problem)))


def test_a_forecast_for_the_same_shops_keeps_the_shops():
    random, shop = np.random.default_rng(0), np.tile(np.arange(30), 20)
    weeks = START + pd.to_timedelta(7 * np.arange(20).repeat(30), "D")
    sales = 10 * random.normal(size=30)[shop] + random.normal(size=600)
    problem = pose(pd.DataFrame({"week": weeks, "shop": [f"S{each}" for each in shop], "y": sales}), "y")
    assert problem.split.by_time and problem.split.groups is None and "shop" in problem.X


@settings(max_examples=40)
@given(
    rows=st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), min_size=40, max_size=120),
    holdout=st.floats(0.1, 0.5),
    folds=st.integers(2, 4),
)
def test_a_split_by_both_tests_only_later_rows_of_other_groups(rows, holdout, folds):
    groups, times = np.array(rows).T
    try:
        split = split_by_group_and_time(pd.Series(groups), pd.Series(times), holdout, folds, 0)
    except InputError:
        assume(False)
    for train, test in [
        (split.train, split.holdout),
        *((split.train[a], split.train[b]) for a, b in split.folds),
    ]:
        assert set(groups[train]).isdisjoint(groups[test])
        assert times[train].max() < times[test].min()


def test_thinned_folds_are_bounded_and_keep_a_rare_class():
    y = pd.Series(np.arange(5000) % 500 == 0)
    split = split_at_random(y, True, 0.2, 3, 0)
    for (train, test), (few, tested) in zip(split.folds, thinned(split, y, 100, 0).folds, strict=True):
        assert set(few) < set(train) and set(tested) < set(test)
        assert len(few) < 110 and len(tested) == 100
        assert y.iloc[split.train[few]].sum() == y.iloc[split.train[train]].sum()
