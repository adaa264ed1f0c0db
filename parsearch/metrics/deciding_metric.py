"""Which of a search's metrics counts."""

from collections.abc import Collection

#: The name under which `minimize` stores a function's value. It is the one metric for which lower is better.
FUNCTION_VALUE = "function_value"


def direction(metric: str) -> int:
    """1 if higher is better, and -1 if lower is."""
    return -1 if metric == FUNCTION_VALUE else 1


def named_metric(refit: object) -> str | None:
    """The metric that ``refit`` names, as a string or as in ``one_standard_error(metric=...)``."""
    named = getattr(refit, "metric", refit)
    return named if isinstance(named, str) else None


def deciding_metric(metrics: Collection[str], refit: object = None) -> str:
    """The metric that ranks, races and leads: the one that ``refit`` names, or else the first."""
    named = named_metric(refit)
    return named if named is not None and named in metrics else next(iter(metrics), "score")
