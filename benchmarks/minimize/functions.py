"""Standard test functions of global optimisation, with their ranges and least values.

A search starts in the middle of its space, so ranges that have the minimum there are moved off it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import rosen
from skopt.benchmarks import branin, hart6


@dataclass(frozen=True)
class Problem:
    function: Callable[[np.ndarray], float]
    bounds: list[tuple[float, float]]
    least: float = 0.0

    def __call__(self, **params: float) -> float:
        """How far the value lies above the least."""
        return float(self.function(np.array([params[name] for name in self.space]))) - self.least

    @property
    def space(self) -> dict[str, tuple[float, float]]:
        return {f"x{at}": (float(low), float(high)) for at, (low, high) in enumerate(self.bounds)}


def ackley(x: np.ndarray) -> float:
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))


def rastrigin(x: np.ndarray) -> float:
    return np.sum(10 + x**2 - 10 * np.cos(2 * np.pi * x))


def styblinski_tang(x: np.ndarray) -> float:
    return np.sum(x**4 - 16 * x**2 + 5 * x) / 2


PROBLEMS = {
    "Branin": Problem(branin, [(-5, 10), (0, 15)], 0.3978873),
    "Hartmann": Problem(hart6, [(0, 1)] * 6, -3.32237),
    "Rosenbrock": Problem(rosen, [(-5, 10)] * 4),
    "Ackley": Problem(ackley, [(-15, 45)] * 5),
    "Rastrigin": Problem(rastrigin, [(-2.6, 7.6)] * 4),
    "Styblinski-Tang": Problem(styblinski_tang, [(-5, 5)] * 4, -39.16617 * 4),
}
