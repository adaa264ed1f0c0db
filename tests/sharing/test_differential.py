"""Every rule must agree with separate fits, whatever the data, the scoring and the other parameters."""

import pytest

from parsearch.sharing import inert
from tests.sharing.cases import constructor_parameters, rules_of
from tests.sharing.differential import RULES, compare, mode_of
from tests.sharing.families import COMMON, ESTIMATORS

_MAX_CASES = 30


def test_every_estimator_that_shares_work_has_an_entry():
    assert {kind.__name__ for kind, _ in RULES} | set(inert._IGNORED) == {*ESTIMATORS, "Pipeline"}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_parameter_has_been_considered(name):
    kind, family = ESTIMATORS[name]
    new = set(constructor_parameters(kind)) - set(COMMON | family.values)
    assert not new, f"Decide whether the rules of {name} hold under {new}, and give values in families.py."


def assert_agrees_and_is_used(name, mode, rules, fewest_cases):
    """It goes on until each rule has answered, since one that always declined would pass unnoticed."""
    unused = set(rules)
    for seed in range(_MAX_CASES):
        if seed < fewest_cases or unused:
            unused -= compare(name, seed, mode)
    assert not unused


@pytest.mark.parametrize("name", ESTIMATORS)
def test_drawn_searches_agree_with_scikit_learn(name):
    kind, family = ESTIMATORS[name]
    exact = {rule.name for rule in rules_of(kind) if mode_of(rule) == "exact"}
    assert_agrees_and_is_used(name, "exact", exact, family.cases)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "ExtraTreeRegressor"])
def test_cut_trees_have_the_distribution_of_separate_ones(name):
    assert_agrees_and_is_used(name, "unseeded", {"CutTrees"}, 1)


@pytest.mark.parametrize("name", ["LogisticRegression", "Lasso", "ElasticNet"])
def test_warm_paths_are_close(name):
    assert_agrees_and_is_used(name, "approximate", {"WarmPath"}, 2)
