import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from parsearch.automl.candidates import Family, draw_candidates
from parsearch.automl.families import choose_families
from parsearch.automl.preparation import prepare
from parsearch.automl.respelling import respell_categories
from parsearch.spaces.axes import Range
from parsearch.tables.errors import InputError
from tests.tables.samples import customers, pose

NAMES = ["boosting", "linear", "svm", "extra-trees", "forest", "neighbours", "adaboost", "bagging"]


@pytest.fixture(scope="module")
def problem():
    return pose(customers(), "churn")


@pytest.mark.parametrize(
    ("target", "question"),
    [("churn", {"scoring": "f1"}), ("spend", {"ignore": ["remark", "joined"]})],
)
def test_every_family_fits_its_starts_and_draws(target, question):
    # The last column has a value only in rows that the models are not trained on.
    problem = pose(customers().assign(rare=[np.nan] * 157 + [1, 2, 3]), target, **question)
    families = choose_families(problem, [], [])
    assert [family.name for family in families] == NAMES
    for family in families:
        step = prepare(problem, family.preparation)
        train, test = step.fit_transform(problem.X[:120]), step.transform(problem.X[120:])
        candidates = draw_candidates([family], 14, 0)
        for _, params in (candidates[0], candidates[-1]):
            model = clone(family.estimator).set_params(**params).fit(train, problem.y[:120])
            assert len(model.predict(test)) == 40
        assert set(family.grid_space()) <= set(family.estimator.get_params())


@pytest.mark.parametrize("style", ["scaled", "trees", "filled"])
def test_a_row_is_prepared_the_same_whatever_comes_with_it(problem, style):
    step = prepare(problem, style).fit(problem.X[:100])
    new = problem.X[100:].copy()
    new.loc[100, ["plan", "remark", "joined", "age"]] = ["unheard of", None, pd.NaT, np.nan]
    together, alone = step.transform(new), step.transform(new[:1])
    if style == "scaled":
        together, alone = together.toarray(), alone.toarray()
    np.testing.assert_allclose(alone[0], together[0], atol=1e-9)
    assert style == "trees" or np.isfinite(together).all()


def test_categories_are_matched_to_their_spelling_in_training(problem):
    step, notes = prepare(problem, "trees").fit(problem.X), []
    new = problem.X[:2].assign(member=["TRUE", "false"], plan=["Basic", "gold"])
    respelt = respell_categories(step, new, notes)
    assert respelt[["member", "plan"]].to_dict("list") == {
        "member": ["True", "False"],
        "plan": ["basic", "gold"],
    }
    assert notes == ["The model has never seen 'gold' in 'plan'."]


def test_a_short_search_compares_the_families_and_starts_with_untuned_boosting(problem):
    candidates = draw_candidates(choose_families(problem, [], []), 8, 0)
    assert [family.name for family, _ in candidates] == NAMES
    assert candidates[0][1] == {}


@settings(max_examples=15)
@given(n_iter=st.integers(1, 150), seed=st.integers(0, 99))
def test_n_iter_counts_distinct_candidates_and_a_longer_search_extends_a_shorter(problem, n_iter, seed):
    families = choose_families(problem, [], [])
    short, long = (
        [
            (family.name, repr(sorted(params.items())))
            for family, params in draw_candidates(families, size, seed)
        ]
        for size in (n_iter, n_iter + 9)
    )
    assert len(set(short)) == n_iter
    assert long[:n_iter] == short


def test_a_small_space_is_exhausted():
    family = Family("own", None, "none", {"a": Range(1, 3), "b": ["x", "y"]}, starts=())
    assert len(draw_candidates([family], 50, 0)) == 6


@given(low=st.floats(1e-6, 1e3), ratio=st.floats(1.0001, 1e4), log=st.booleans(), share=st.floats(0, 1))
def test_draws_stay_in_their_range(low, ratio, log, share):
    assert low <= Range(low, low * ratio, log).rounded(share) <= low * ratio
    whole = Range(int(low) + 1, int(low * ratio) + 2, log)
    assert whole.rounded(share) in range(whole.low, whole.high + 1)


def test_default_families_suit_the_table_and_the_metric():
    def names(problem, asked=()):
        return [family.name for family in choose_families(problem, asked, [])]

    assert names(pose(customers()[["remark", "churn"]], "churn")) == ["linear", "svm"]
    large = pd.DataFrame(np.random.default_rng(0).normal(size=(200_000, 2)), columns=["x", "y"])
    assert {"svm", "neighbours"}.isdisjoint(names(pose(large, "y")))
    assert names(pose(large, "y"), ["svm"]) == ["svm"]
    by_loss = pose(customers(), "churn", scoring="neg_log_loss")
    assert "svm" not in names(by_loss)
    with pytest.raises(InputError, match="needs probabilities"):
        names(by_loss, ["svm"])
