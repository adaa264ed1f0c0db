"""The contract between a Bayesian search and the model that proposes its points."""

from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from parsearch.core.records import Array

#: What a proposal is for: small gains near the best, broad trends, or a category that is not the leader's.
Aim: TypeAlias = Literal["fine", "broad", "rival"]


@dataclass(frozen=True)
class Evidence:
    """What is known about one space."""

    points: Array
    #: Estimated scores, on a scale that all spaces share and with about unit variance. Higher is better.
    values: Array
    #: For each value and fold, the fold's weight in the value less its weight in a mean over all folds.
    fold_weights: Array
    #: The value to beat, from any space.
    best: float
    #: Points that have no result yet.
    pending: Array
    #: Every proposal so far, and the processor seconds of one fit of each: NaN where not to be used.
    proposed: Array
    seconds: Array
    aim: Aim


class Surrogate(Protocol):
    def suggest(self, evidence: Evidence) -> tuple[Array, float]:
        """Points to try, best first, and the first one's acquisition value, to compare spaces by."""
