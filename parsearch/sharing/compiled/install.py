"""Compiles the kernel, and stores it only if it grows scikit-learn's trees on this kind of machine."""

from pathlib import Path

import numpy as np

from parsearch.sharing.compiled.cache import load, store
from parsearch.sharing.compiled.compiler import compile_kernel
from parsearch.sharing.compiled.ranked import RankedTable


def install(path: str | Path) -> None:
    code = compile_kernel()
    grow, random = load(code), np.random.RandomState(0)
    # Noise gives thousands of ties, which show if scikit-learn was built to round otherwise.
    X = np.column_stack([random.randint(levels, size=3000) for levels in (2, 3, 10, 40, 500, 10**6)])
    X = np.column_stack([X, X[:, 3] * 3e-8]).astype(np.float32)
    for criterion, classes in [
        ("gini", 2),
        ("gini", 5),
        ("entropy", 2),
        ("entropy", 5),
        ("squared_error", 0),
    ]:
        table = RankedTable(X, random.randint(classes or 9, size=len(X)).astype(np.float64), classes)
        if not table.grows_plain_tree(grow, criterion):
            raise RuntimeError(f"The compiled builder's trees differ from scikit-learn's with {criterion}.")
    store(code, Path(path))
