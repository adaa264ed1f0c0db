"""The lines that scikit-learn prints for ``verbose`` above 1."""

from collections.abc import Mapping
from typing import Any

from joblib.logger import short_format_time

from parsearch.core.records import Outcome

_WIDTH = 80


def describe_fit(
    verbose: int, outcome: Outcome, params: Mapping[str, Any], fold: tuple[int, int], candidates: int
) -> str:
    """``fold`` is the split's number and the number of splits."""
    position = f" {fold[0] + 1}/{fold[1]}" if verbose > 2 else ""
    if verbose > 9 and params:
        position += f"; {outcome.candidate + 1}/{candidates}"
    settings = ", ".join(f"{name}={params[name]}" for name in sorted(params))
    text = settings + ";" * bool(settings)
    for name in sorted(outcome.scores) if verbose > 2 else ():
        figures = f"test={outcome.scores[name]:.3f}"
        if outcome.train_scores:
            figures = f"train={outcome.train_scores[name]:.3f}, {figures}"
        if outcome.named:
            text += f" {name}: ({figures})"
        else:
            text += f", score=({figures})" if outcome.train_scores else f", score={outcome.scores[name]:.3f}"
    text += f" total time={short_format_time(outcome.fit_time + outcome.score_time)}"
    end = f"[CV{position}] END ".ljust(_WIDTH - len(text), ".") + text
    return f"[CV{position}] START {settings}".ljust(_WIDTH, ".") + "\n" + end if verbose > 9 else end
