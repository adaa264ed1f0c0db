"""One parameter's values, laid along the interval from 0 to 1 so that an even draw follows the prior."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from parsearch.core.keys import Describer
from parsearch.core.records import Array

# An unbounded distribution is searched between these quantiles.
_TAIL = 1e-3


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


class Axis(ABC):
    """Converts between a parameter's values and positions. A random search can draw from it too."""

    #: Whether neighbouring positions have similar values.
    ordered = True
    #: How many values there are. None for a continuum.
    size: int | None = None

    @abstractmethod
    def value(self, position: float) -> Any: ...

    @abstractmethod
    def locate(self, value: Any) -> float | None:
        """The position of a value, or None if it is not on this axis."""

    @abstractmethod
    def snap(self, positions: Array) -> Array:
        """Move positions that have the same value to the same place."""

    @abstractmethod
    def level(self, number: int) -> float:
        """The position of one of `size` values."""

    def extrapolate(self, value: Any) -> float | None:
        """Where a value that is not on this axis lies, perhaps beyond its ends. None if it has no place."""
        return None

    def rvs(self, random_state: int | np.random.RandomState | None = None) -> Any:
        """One random value. It is what scikit-learn's sampler asks of a distribution."""
        return self.value(check_random_state(random_state).uniform())


class Numbers(Axis):
    """An axis that is defined by a rising function and its inverse."""

    low: float
    high: float
    whole: bool

    @abstractmethod
    def numbers(self, positions: Array) -> Array: ...

    @abstractmethod
    def positions(self, numbers: Array) -> Array: ...

    def value(self, position: float) -> Any:
        number = self.numbers(np.asarray(position))
        return int(number) if self.whole else float(number)

    def locate(self, value: Any) -> float | None:
        if not (is_number(value) and self.low <= value <= self.high) or (self.whole and value % 1):
            return None
        return float(self.positions(np.array([value], dtype=float))[0])

    @property
    def log(self) -> bool:
        """Whether the values are spread by ratio, which puts their median near the lower end."""
        return bool(self.low > 0 and self.value(0.5) < self.low + (self.high - self.low) / 4)

    def extrapolate(self, value: Any) -> float | None:
        if not (is_number(value) and np.isfinite(value)) or self.low == self.high:
            return None
        if self.log and value <= 0:
            return 0.0
        scale = self if self.low <= value <= self.high else Range(self.low, self.high, self.log, self.whole)
        return float(scale.positions(np.array([value], dtype=float))[0])

    def snap(self, positions: Array) -> Array:
        return self.positions(self.numbers(positions)) if self.size else positions

    def level(self, number: int) -> float:
        return float(self.positions(np.array([self.low + number], dtype=float))[0])


class Range(Numbers):
    """Numbers from ``low`` to ``high``, evenly spread, or by ratio if ``log``.

    Unless ``whole`` says otherwise, they are integers if both bounds are.
    """

    log: bool = False

    def __init__(self, low: float, high: float, log: bool = False, whole: bool | None = None) -> None:
        if whole is None:
            whole = isinstance(low, Integral) and isinstance(high, Integral)
        if not (np.isfinite([low, high]).all() and low < high):
            raise ValueError(f"a range needs finite bounds with low < high, not {low} and {high}")
        if log and low <= 0:
            raise ValueError(f"a log-uniform range needs bounds above zero, not {low} and {high}")
        self.low, self.high, self.log, self.whole = low, high, log, whole
        self.size = int(high - low + 1) if whole else None
        # The first and the last whole number get a full share of the axis.
        ends = np.array([low - whole / 2, high + whole / 2], dtype=float)
        self._start, self._stop = np.log(ends) if log else ends

    def numbers(self, positions: Array) -> Array:
        numbers = self._start + positions * (self._stop - self._start)
        numbers = np.exp(numbers) if self.log else numbers
        return np.clip(np.rint(numbers) if self.whole else numbers, self.low, self.high)

    def positions(self, numbers: Array) -> Array:
        return ((np.log(numbers) if self.log else numbers) - self._start) / (self._stop - self._start)

    def rounded(self, position: float) -> float:
        """The value at a position, to three digits, which are easier to read and to type."""
        if self.whole:
            # Just under a half, so that neither end rounds to a number outside the range.
            return round(Range(self.low - 0.499, self.high + 0.499, self.log).value(position))
        value = float(self.high if position else self.low) if position in (0, 1) else self.value(position)
        short = float(f"{value:.3g}")
        return short if self.low <= short <= self.high else value

    def __repr__(self) -> str:
        return f"Range({self.low!r}, {self.high!r}, log={self.log}, whole={self.whole})"


class Steps(Range):
    """The numbers ``low``, ``low + step`` and so on, as far as ``high``."""

    def __init__(self, low: float, high: float, step: float, log: bool, whole: bool) -> None:
        super().__init__(low, high, log, whole)
        if not (is_number(step) and 0 < step < np.inf) or (whole and step % 1):
            raise ValueError(f"step must be a {'whole ' * whole}number above zero, not {step!r}")
        # As decimals, three steps of 0.1 make 0.3.
        first, last, stride = (Decimal(str(each)) for each in (low, high, step))
        count = int((last - first) / stride + Decimal("1e-9"))
        if not count:
            raise ValueError(f"step={step} is wider than the range from {low} to {high}")
        self.step, self.size, self.high = step, count + 1, min(float(first + count * stride), high)
        self._decimals = -min(int(each.as_tuple().exponent) for each in (first, stride))
        ends = np.array([low - step / 2, self.high + step / 2], dtype=float)
        self._start, self._stop = np.log(np.maximum(ends, low / 2)) if log else ends

    def nearest(self, numbers: Array) -> Array:
        stepped = self.low + np.rint((numbers - self.low) / self.step) * self.step
        return np.clip(np.round(stepped, self._decimals), self.low, self.high)

    def numbers(self, positions: Array) -> Array:
        numbers = self._start + positions * (self._stop - self._start)
        return self.nearest(np.exp(numbers) if self.log else numbers)

    def locate(self, value: Any) -> float | None:
        on_a_step = is_number(value) and abs(self.nearest(np.array(float(value))) - value) <= 1e-9 * self.step
        return super().locate(value) if on_a_step else None

    def level(self, number: int) -> float:
        return float(self.positions(self.nearest(np.array([self.low + number * self.step], dtype=float)))[0])

    def rounded(self, position: float) -> float:
        return self.value(position)

    def __repr__(self) -> str:
        return f"Steps({self.low!r}, {self.high!r}, {self.step!r}, log={self.log}, whole={self.whole})"


class Quantiles(Numbers):
    """A scipy distribution."""

    def __init__(self, distribution: Any) -> None:
        self._distribution = distribution
        self.whole = hasattr(distribution, "pmf")
        first, last = distribution.support()
        self.low = float(first if np.isfinite(first) else distribution.ppf(_TAIL))
        self.high = float(last if np.isfinite(last) else distribution.ppf(1 - _TAIL))
        if not self.low <= self.high:
            raise ValueError("the distribution's own parameters are invalid")
        self.size = int(self.high - self.low + 1) if self.whole else None

    def numbers(self, positions: Array) -> Array:
        # The ends stay out, as they do in a random search: uniform(0, 1) is often given for a positive value.
        return np.clip(self._distribution.ppf(np.clip(positions, 1e-6, 1 - 1e-6)), self.low, self.high)

    def positions(self, numbers: Array) -> Array:
        below = self._distribution.cdf(numbers)
        return below - self._distribution.pmf(numbers) / 2 if self.whole else below


class Choice(Axis):
    """Values of any kind. Three or more numbers are put in order."""

    def __init__(self, values: Sequence[Any], weights: Sequence[float] | None = None) -> None:
        if not len(values):
            raise ValueError("there are no values to choose from")
        shares = np.ones(len(values)) if weights is None else np.asarray(weights, dtype=float)
        if shares.shape != (len(values),) or not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
            raise ValueError("the prior needs one probability for each category")
        kept: list[int] = np.flatnonzero(shares).tolist()
        self.ordered = len(kept) > 2 and all(is_number(value) and value == value for value in values)
        if self.ordered:
            kept.sort(key=lambda at: values[at])
        self.values = [values[at] for at in kept]
        self.size = len(kept)
        shares = shares[kept] / shares.sum()
        self._edges, self._middles = np.cumsum(shares)[:-1], np.cumsum(shares) - shares / 2

    def indices(self, positions: Array) -> Array:
        return np.searchsorted(self._edges, positions, side="right")

    def value(self, position: float) -> Any:
        return self.values[int(self.indices(np.asarray(position)))]

    def locate(self, value: Any) -> float | None:
        describe = Describer()
        texts, text = [describe(each) for each in self.values], describe(value)
        if text in texts:
            return self.level(texts.index(text))
        equal = (at for at, each in enumerate(self.values) if np.isscalar(each) and each == value)
        return next(map(self.level, equal), None) if np.isscalar(value) else None

    def extrapolate(self, value: Any) -> float | None:
        if not self.ordered:
            return -1.0  # A further category.
        return (
            float(np.interp(value, self.values, self._middles))
            if is_number(value) and value == value
            else None
        )

    def snap(self, positions: Array) -> Array:
        return self._middles[self.indices(positions)]

    def level(self, number: int) -> float:
        return float(self._middles[number])
