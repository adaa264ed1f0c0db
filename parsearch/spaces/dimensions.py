"""The dimensions of a Bayesian search. They are scikit-optimize's, which work here too."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.utils import check_random_state
from skopt import space

from parsearch.spaces.axes import Steps


class _Numeric(space.Dimension):
    """What `Real` and `Integer` add to scikit-optimize's classes."""

    step: float | None = None

    def __init__(
        self,
        low: float,
        high: float,
        prior: str,
        base: int,
        transform: str | None,
        name: str | None,
        dtype: DTypeLike,
        log: bool,
        step: float | None,
    ) -> None:
        prior = "log-uniform" if log and prior == "uniform" else prior
        super().__init__(low, high, prior, base, transform, name, dtype)
        self.step = step
        if step is not None:
            self._steps()  # Refuses a bad step at once.

    def _steps(self) -> Steps:
        assert self.step is not None
        return Steps(self.low, self.high, self.step, self.prior == "log-uniform", isinstance(self, Integer))

    def rvs(self, n_samples: int | None = None, random_state: Any = None) -> Any:
        """A list of ``n_samples`` values, or else one value, which is what a random search asks for."""
        count = 1 if n_samples is None else n_samples
        if self.step is None:
            drawn = super().rvs(count, random_state)
        else:
            drawn = list(map(self._steps().value, check_random_state(random_state).uniform(size=count)))
        return drawn[0] if n_samples is None else drawn

    def inverse_transform(self, Xt: ArrayLike) -> Any:
        values = super().inverse_transform(Xt)
        return (
            values
            if self.step is None
            else self._steps().nearest(np.array(values)).astype(self.dtype).tolist()
        )

    def __contains__(self, point: float) -> bool:
        return super().__contains__(point) if self.step is None else self._steps().locate(point) is not None

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) and self.step == getattr(other, "step", None)

    def __repr__(self) -> str:
        text = super().__repr__()
        return text if self.step is None else f"{text.removesuffix(')')}, step={self.step})"


class Real(_Numeric, space.Real):
    """Real numbers between two bounds, both included.

    Parameters
    ----------
    low, high : float
        The bounds.
    prior : {"uniform", "log-uniform"}, default="uniform"
        "log-uniform" searches ratios rather than differences, as suits a rate or a penalty.
    base, transform, name, dtype
        As in scikit-optimize.
    log : bool, default=False
        True means ``prior="log-uniform"``.
    step : float, default=None
        Search only ``low``, ``low + step`` and so on, as far as ``high``.

    Examples
    --------
    >>> from parsearch import Real
    >>> 0.5 in Real(1e-3, 1e3, log=True)
    True
    """

    def __init__(
        self,
        low: float,
        high: float,
        prior: str = "uniform",
        base: int = 10,
        transform: str | None = None,
        name: str | None = None,
        dtype: DTypeLike = float,
        *,
        log: bool = False,
        step: float | None = None,
    ) -> None:
        super().__init__(low, high, prior, base, transform, name, dtype, log, step)


class Integer(_Numeric, space.Integer):
    """Whole numbers between two bounds, both included.

    Parameters
    ----------
    low, high : int
        The bounds.
    prior : {"uniform", "log-uniform"}, default="uniform"
        "log-uniform" searches ratios rather than differences.
    base, transform, name, dtype
        As in scikit-optimize.
    log : bool, default=False
        True means ``prior="log-uniform"``.
    step : int, default=None
        Search only ``low``, ``low + step`` and so on, as far as ``high``.

    Examples
    --------
    >>> from parsearch import Integer
    >>> Integer(10, 500).bounds
    (10, 500)
    """

    def __init__(
        self,
        low: float,
        high: float,
        prior: str = "uniform",
        base: int = 10,
        transform: str | None = None,
        name: str | None = None,
        dtype: DTypeLike = np.int64,
        *,
        log: bool = False,
        step: int | None = None,
    ) -> None:
        super().__init__(low, high, prior, base, transform, name, dtype, log, step)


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
