"""Fingerprints are equal across processes, and differ for whatever behaves differently."""

import copy
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from parsearch.journal.fingerprint import fingerprint

SOURCE = """
import dataclasses, enum, functools, logging, re, threading
import numpy as np, pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

SCALE, WORDS, LOCK, LOG = 101, {"a", "b", "c"}, threading.Lock(), logging.getLogger("own")

class Mode(enum.Enum):
    FAST = 102

@dataclasses.dataclass(frozen=True)
class Options:
    size: int = 103

@functools.lru_cache
def helper(x, power=104):
    return helper(x - 1) if x else x**power * SCALE + 105

class Base(TransformerMixin, BaseEstimator):
    limit = 106

    @property
    def width(self):
        return 107

    def transform(self, X):
        with LOCK:
            LOG.debug(re.sub("a", "b", "a") in {"x", "y", "z"} | WORDS)
        return [helper(x) + Options().size + Mode.FAST.value + 108 for x in X]

class Step(Base):
    def fit(self, X, y=None, sample_weight=None):
        return super().fit(X, y)

def adder(amount):
    return lambda X: np.log1p(X) + amount

tree = DecisionTreeClassifier(random_state=0).fit([[0], [109]], [0, 1])
columns = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_include=object)))
columns.set_output(transform="pandas")
steps = columns, Step(), FunctionTransformer(adder(110)), FunctionTransformer(np.sqrt), FrozenEstimator(tree)
value = make_pipeline(*steps), make_scorer(fbeta_score, beta=111)
value += (pd.DataFrame({"text": ["a", None], "when": pd.to_datetime([112, 0], utc=True)}),)
"""


def value_of(source):
    scope = {"__name__": "__main__"}
    exec(source, scope)
    return scope["value"]


def test_equal_in_another_process():
    program = f"{SOURCE}\nfrom parsearch.journal.fingerprint import fingerprint\nprint(fingerprint(value))"
    environment = {**os.environ, "PYTHONHASHSEED": "123"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed.strip() == fingerprint(value_of(SOURCE))


def test_comments_and_use_change_nothing():
    value = value_of(SOURCE)
    before = fingerprint(value)
    copy.deepcopy(value), repr(value)
    assert (
        before == fingerprint(value) == fingerprint(value_of(SOURCE.replace("\nclass", "\n# Note.\nclass")))
    )


@pytest.mark.parametrize("number", range(101, 113))
def test_each_edit_shows(number):
    assert fingerprint(value_of(SOURCE)) != fingerprint(value_of(SOURCE.replace(str(number), "200")))


def datasets():
    numbers = np.arange(6).reshape(2, 3)
    columns = [[1, 2], [2, 1], [1.0, 2.0], [1.0, None], ["1", "2"], ["12", ""], ["1", None], [True, False]]
    kinds = ["object", "category", "Int64", "Float64", "int32", "Sparse[int]", "int64[pyarrow]"]
    return [
        *(numbers, numbers.T, numbers.reshape(3, 2), numbers.astype(float), numbers.tolist()),
        *(np.ma.masked_equal(numbers, 1), np.ma.masked_equal(numbers, 2)),
        *(sparse.csr_array(numbers), sparse.csr_matrix(numbers), sparse.csr_array(numbers[::-1])),
        *(library.DataFrame({"a": column}) for library in (pd, pl) for column in columns),
        *(pd.DataFrame({"a": column}, dtype=kind) for kind in kinds for column in columns[:2]),
        *(pd.Series([2**60 + step, None], dtype="Int64") for step in (0, 1)),
        *(pd.Series(pd.Categorical(["a"], categories=list(names))) for names in ("ab", "ba")),
        pd.DataFrame({"b": [1, 2]}),
        pd.DataFrame({"a": [1, 2]}, index=[1, 0]),
        pd.DataFrame({"a": [1, 2]}, index=pd.MultiIndex.from_tuples([(0, 0), (0, 1)])),
    ]


def test_data_counts_by_content():
    first, second = ([fingerprint(data) for data in datasets()] for _ in range(2))
    assert first == second
    assert len(set(first)) == len(first)
    numbers = np.random.default_rng(0).random((9000, 100))
    assert fingerprint(numbers) == fingerprint(np.asfortranarray(numbers))
    assert fingerprint(numbers) != fingerprint(np.vstack([numbers[:-1], numbers[:1]]))


VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 0.0, 1.0, "", "1", "list", "'"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["1", ""]), inner),
    max_leaves=3,
)


@given(VALUES, VALUES)
def test_equal_exactly_when_written_alike(first, second):
    assert fingerprint(first) == fingerprint(copy.deepcopy(first))
    assert (fingerprint(first) == fingerprint(second)) == (json.dumps(first) == json.dumps(second))
