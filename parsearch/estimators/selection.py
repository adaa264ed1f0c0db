"""What can be learnt from a finished search beyond its winner."""

from typing import Any

from parsearch.estimators.search_run import SearchRun


class Selection:
    """A mixin for searches."""

    def _watch(self, run: SearchRun) -> None:
        """Called before the first fit."""

    def _summarise(self, run: SearchRun, results: dict[str, Any]) -> None:
        """Called when the search has ended, early or not, and before the refit."""
