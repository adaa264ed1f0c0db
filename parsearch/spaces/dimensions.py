"""The dimensions of a Bayesian search. They are scikit-optimize's, which work here too."""

from contextlib import suppress
from typing import Any

from skopt import space


class _Drawable(space.Dimension):
    def rvs(self, n_samples: int | None = None, random_state: Any = None) -> Any:
        """A list of ``n_samples`` values, or else one value, which is what a random search asks for."""
        drawn = super().rvs(1 if n_samples is None else n_samples, random_state)
        return drawn[0] if n_samples is None else drawn


class Real(_Drawable, space.Real):
    """Real numbers between two bounds, both included.

    Parameters
    ----------
    low, high : float
        The bounds.
    prior : {"uniform", "log-uniform"}, default="uniform"
        "log-uniform" searches ratios rather than differences, as suits a rate or a penalty.

    Examples
    --------
    >>> from parsearch import Real
    >>> 0.5 in Real(1e-3, 1e3, prior="log-uniform")
    True
    """


class Integer(_Drawable, space.Integer):
    """Whole numbers between two bounds, both included.

    Parameters
    ----------
    low, high : int
        The bounds.
    prior : {"uniform", "log-uniform"}, default="uniform"
        "log-uniform" searches ratios rather than differences.

    Examples
    --------
    >>> from parsearch import Integer
    >>> Integer(10, 500).bounds
    (10, 500)
    """


class Categorical(space.Categorical):
    """A choice among values of any kind, such as tuples, dicts, None or estimators.

    Parameters
    ----------
    categories : list
        The values.
    prior : list of float, default=None
        How often each is drawn while the search is still exploring. None makes them equal.

    Examples
    --------
    >>> from parsearch import Categorical
    >>> Categorical([None, "balanced", {0: 1, 1: 5}]).categories
    (None, 'balanced', {0: 1, 1: 5})
    """

    def set_transformer(self, transform: str = "onehot") -> None:
        # scikit-optimize's encoders need hashable values. Searches here use only the categories' positions.
        with suppress(TypeError):
            super().set_transformer(transform)
