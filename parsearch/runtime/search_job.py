"""What a search's first step makes of X, y and the further arguments of ``fit``."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.model_selection import BaseCrossValidator

from parsearch.core.records import Array
from parsearch.planning.job import Job
from parsearch.runtime.inputs import splittable


@dataclass(frozen=True)
class SearchJob:
    """The job of a search, and how its rows are split."""

    job: Job
    splitter: BaseCrossValidator
    #: For the splitter's ``split``, such as ``groups``.
    split_params: Mapping[str, Any]
    n_splits: int

    def splits(self, splitter: BaseCrossValidator | None = None) -> Iterator[tuple[Array, Array]]:
        """The training and test rows of each fold, from the search's own splitter unless one is given."""
        return (splitter or self.splitter).split(splittable(self.job.X), self.job.y, **self.split_params)
