"""Other libraries' private names stay inside _compat and the sharing rules."""

import ast

import pytest

from tests.compat.private_names import PACKAGE, foreign_names, unguarded_files


def test_no_other_file_uses_a_private_name():
    found = {str(path.relative_to(PACKAGE)): foreign_names(tree) for path, tree in unguarded_files().items()}
    assert {path: names for path, names in found.items() if names} == {}, "Add an adapter to _compat."


@pytest.mark.parametrize(
    "source",
    [
        "scorer._sign",
        "self._sign",
        "from sklearn.utils import _safe_indexing",
        "from sklearn.metrics._scorer import get_scorer",
        "import numpy._core",
        "getattr(scorer, '_kwargs', None)",
        "vars(scorer)['_kwargs']",
        "replaced(scorer, _kwargs={})",
        "import_module('sklearn.tree._classes')",
    ],
)
def test_each_way_of_using_one_is_noticed(source):
    assert len(foreign_names(ast.parse(source))) == 1
