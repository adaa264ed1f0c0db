"""The result of a search, read from its journal."""

import os

from parsearch.journal.store import history_of, stored_results
from parsearch.results.search_result import SearchResult


def from_journal(path: str | os.PathLike[str], n_splits: int = 0) -> SearchResult:
    """The section that was written to last. The search may still be running.

    A journal does not say how many folds there are to come, so pass ``n_splits`` if it is known.
    """
    stored = stored_results(path)
    stored = [each for each in stored if each.section == stored[-1].section]
    # An outcome has its candidate's number in one run, and a resumed run may have numbered it otherwise.
    params = {each.candidate_id: each.params for each in stored}
    numbers = {candidate_id: number for number, candidate_id in enumerate(sorted(params))}
    for each in stored:
        each.outcome.candidate = numbers[each.candidate_id]
    folds_seen = 1 + max((each.fold for each in stored), default=-1)
    return SearchResult(history_of(stored), [params[each] for each in numbers], max(n_splits, folds_seen))
