"""Whether a library's answer is scikit-learn's. A faster wrong answer fails the benchmark."""

from dataclasses import dataclass

import numpy as np

from benchmarks.common.harness import Record
from benchmarks.speed.workloads import Agreement


@dataclass(frozen=True)
class Tolerance:
    """The largest difference in one fold's score, in a candidate's mean, and in the mean of all scores."""

    fold: float
    candidate: float
    overall: float


TOLERANCES: dict[Agreement, Tolerance] = {
    "rounding": Tolerance(1e-9, 1e-9, 1e-9),
    # A solver that stops elsewhere within its tolerance may flip two of a fold's 360 digits, but seldom.
    "solver": Tolerance(0.006, 0.002, 0.0002),
    # About five standard deviations of the difference in R² between two runs of the noisiest candidate.
    "noise": Tolerance(0.07, 0.022, 0.007),
}


def disagreement(answer: Record, reference: Record, agreement: Agreement) -> str | None:
    """Say how `answer` departs from scikit-learn's `reference`, or return None if it does not."""
    tolerance = TOLERANCES[agreement]
    for metric, expected in reference["scores"].items():
        if np.shape(answer["scores"].get(metric)) != np.shape(expected):
            return f"{metric} does not have a score for each candidate and fold"
        difference = np.subtract(answer["scores"][metric], expected)
        for what, gap, allowed in [
            ("on one fold", np.abs(difference).max(), tolerance.fold),
            ("for one candidate", np.abs(difference.mean(axis=0)).max(), tolerance.candidate),
            ("on average", abs(difference.mean()), tolerance.overall),
        ]:
            # Written so that NaN fails: no workload has a fit that should.
            if not gap <= allowed:
                return f"{metric} differs by {gap:.3g} {what}, over the {allowed:g} allowed"

    ours, theirs = answer["best_index"], reference["best_index"]
    if ours == theirs:
        gap = abs(answer["refit_score"] - reference["refit_score"])
        return None if gap <= tolerance.fold else f"the refitted model's score differs by {gap:.3g}"
    means = np.mean(reference["scores"][reference["deciding_metric"]], axis=0)
    lead = means[theirs] - means[ours]
    # A near tie may fall either way, but an exact tie must go to the same candidate.
    if lead > 2 * tolerance.candidate or (lead == 0 and agreement != "noise"):
        return f"candidate {ours} won instead of candidate {theirs}"
    return None
