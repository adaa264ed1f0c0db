"""From scikit-learn 1.10, a halving search's ``cv_results_`` leaves out the rounds before its last.

Its history still numbers the candidates of all rounds, and so does everything that is computed from that.
"""

from collections.abc import Mapping
from typing import Any


def all_results(search: Any) -> Mapping[str, Any]:
    """A row for each candidate in the search's history."""
    return getattr(search, "all_cv_results_", search.cv_results_)


def rows_left_out(search: Any) -> int:
    """How many of `all_results` come before the first row of ``cv_results_``."""
    return len(all_results(search)["params"]) - len(search.cv_results_["params"])


def winner_of(search: Any) -> int | None:
    """The winner's row in `all_results`, if there is one."""
    return int(search.best_index_) + rows_left_out(search) if hasattr(search, "best_index_") else None


def round_of(search: Any, candidate: int) -> int:
    results = all_results(search)
    return int(results["iter"][candidate]) if "iter" in results else 0
