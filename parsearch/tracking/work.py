"""The count of what a run did and what it was spared."""

from dataclasses import dataclass

from parsearch.core.records import Outcome


@dataclass
class Work:
    """Fits are counted by candidate and fold, without the refit.

    Attributes
    ----------
    asked : int
        The fits that scikit-learn would have run.
    run, shared, resumed : int
        Those that had a fit of their own, were answered from another's, or were read from the journal.
    raced_out : int
        Those skipped because their candidate was clearly behind.
    failed : int
        Those, among the above, whose fit or scoring failed.
    fallbacks : int
        Plain fits that were made because a sharing rule crashed or failed its check.
    checks : int
        Fits that were made only to check a sharing rule or a journal. They are in no other count.
    steps_run : int
        Fits of shared pipeline steps before the last.
    cpu_seconds : float
        Processor time in the workers, with the refit and the checks.
    """

    asked: int = 0
    run: int = 0
    shared: int = 0
    raced_out: int = 0
    resumed: int = 0
    failed: int = 0
    steps_run: int = 0
    cpu_seconds: float = 0.0
    checks: int = 0
    fallbacks: int = 0

    @property
    def done(self) -> int:
        return self.run + self.shared + self.resumed + self.raced_out

    def count(self, outcome: Outcome) -> None:
        if outcome.resumed:
            self.resumed += 1
        elif outcome.shared:
            self.shared += 1
        else:
            self.run += 1
        self.failed += outcome.error is not None
