"""Without any one private name, a plain search still gives scikit-learn's scores."""

import ast
import json
import subprocess
import sys
from pathlib import Path

from tests.compat.private_names import PACKAGE, private_names

SCRIPT = Path(__file__).with_name("without_name.py")


def failures(names, within="parsearch", n_jobs=1):
    command = [sys.executable, SCRIPT, within, str(n_jobs), *sorted(names)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def names_in(*files):
    return set().union(*(private_names(ast.parse((PACKAGE / file).read_text())) for file in files))


def test_without_a_name_of_scikit_learn():
    names = names_in("_compat/sklearn.py", "_compat/scorers.py", "_compat/estimators.py")
    assert {"_safe_indexing", "_score_func", "_scorers", "_get_param_names"} <= names
    # A rule imports the first. The second is one that subclassing needs, and shows that a failure is seen.
    assert failures({"_openmp_helpers", "_get_scorers", *names}) == ["_get_scorers"]


def test_without_a_name_of_dask():
    names = {"http_server", "batched_stream", "state", "memory_manager"} | names_in("_compat/dask.py")
    assert failures(names, "parsearch._compat.dask", n_jobs=2) == []
