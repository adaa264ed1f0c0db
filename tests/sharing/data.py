"""Small data sets with the traits that make shortcuts go wrong."""

import numpy as np
import pandas as pd
from scipy import sparse

#: How often a drawn data set has each trait. An estimator's entry may change these.
CHANCES = {
    "ties": 0.35,
    "repeated rows": 0.15,
    "constant column": 0.1,
    "large": 0.07,
    "wide": 0.05,
    "missing": 0.02,
    "float16": 0.1,
    "float32": 0.2,
    "integers": 0.07,
    "sparse": 0.12,
    "frame": 0.2,
    "fortran": 0.1,
    "rare class": 0.1,
    "named classes": 0.15,
    "two outputs": 0.05,
    "weights": 0.25,
    "zero weights": 0.3,
    "threads": 0.1,
}

_WORDS = [first + second for first in ("ka", "Lo", "mí", "") for second in ("dan", "fel", "the", "sim")]


def make_data(traits, rows, classes, seed):
    """X with five columns unless it is wide, and a target with that many classes, or a continuous one."""
    rng = np.random.RandomState(seed)
    X = rng.gamma(2.0, size=(rows, 5))
    kinds = np.minimum(rng.geometric(0.25, rows), 15) - 1  # The last ones are rare, so some fold lacks them.
    signal = X[:, 0] - X[:, 1] + rng.normal(size=rows) + 2 * np.sin(2 * kinds) * ("categories" in traits)
    y = _target(signal, traits, classes, rng)
    if traits & {"text", "tokens"}:
        texts = _texts(signal, rng)
        return [text.split() for text in texts] if "tokens" in traits else texts, y
    X = _numbers(X, traits, rng)
    if not traits & {"frame", "categories", "table"}:
        if "sparse" in traits and X.dtype != np.float16:
            container = (sparse.csr_matrix, sparse.csr_array, sparse.csc_matrix)[rng.randint(3)]
            return container(np.where(X < 1.5, 0, X)), y
        return np.asfortranarray(X) if "fortran" in traits else X, y
    X = pd.DataFrame(X, index=rng.permutation(rows)).rename(columns="x{}".format)
    if traits & {"categories", "table"}:
        X["x4"] = [f"kind {kind}" for kind in rng.permutation(15)[kinds]]
    if "table" in traits:
        X["note"] = _texts(signal, rng)
    return X, y


def make_weights(traits, rows, seed):
    rng = np.random.RandomState(seed)
    return rng.gamma(1.0, size=rows) * (rng.rand(rows) > 0.2 * ("zero weights" in traits))


def _numbers(X, traits, rng):
    if "wide" in traits:
        X = np.c_[X, rng.rand(len(X), min(len(X), 120))]
    if "ties" in traits:
        X = X.round().clip(max=3) * (1, 0.7)[rng.randint(2)]  # Sums of the second kind are rounded.
        X[:, 4] = 2 * X[:, 0]
    if "repeated rows" in traits:
        X[::3] = X[rng.randint(len(X), size=len(X[::3]))]
    if "constant column" in traits:
        X[:, 3] = 1
    if "large" in traits:
        X[:, 2] = 100 * X[:, 2] + 1000
    if "missing" in traits:
        X[rng.rand(*X.shape) < 0.1] = np.nan
    elif "integers" in traits:
        return X.round().astype(int)
    return X.astype(next((name for name in ("float16", "float32") if name in traits), "float64"))


def _target(signal, traits, classes, rng):
    if not classes:
        y = np.exp(signal / 4)  # Some losses need it positive.
        y = y.round(1) + 0.1 if "ties" in traits else y
        y = y.astype(np.float32) if "float32" in traits and rng.rand() < 0.5 else y
    else:
        y = np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))
        if "rare class" in traits:
            y[rng.choice(len(y), 3)] = classes
        if "named classes" in traits:
            y = np.array(["oak", "elm", "fir", "ash", "yew"])[y]
    return np.c_[y, y[::-1]] if "two outputs" in traits else y


def _texts(signal, rng):
    return [
        " ".join(rng.choice(_WORDS[3 * (value > 0) :], rng.randint(9))) + f" w{row}" * (row % 7 > 0)
        for row, value in enumerate(signal)
    ]
