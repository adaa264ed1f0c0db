"""The contract between a search algorithm and the engine."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from parsearch.core.records import Outcome, Request


class Strategy(ABC):
    """Decides what to evaluate. A run ends when nothing is in flight and nothing more is proposed."""

    @abstractmethod
    def propose(self, slots: int, running: int) -> Sequence[Request]:
        """Called whenever all earlier requests have been handed out and the engine has room for more.

        ``slots`` fits can run at once, and ``running`` tasks are in flight. Ask for as much as possible
        in one request: the planner can only merge what it sees together.
        """

    def observe(self, outcome: Outcome) -> None:  # noqa: B027
        """Called once for each candidate and fold that was requested, in order of arrival."""

    def has_more(self) -> bool:
        """Whether much is still to be proposed, so that a short queue does not mean idle cores."""
        return False

    def satisfied(self) -> bool:
        """Whether to end the run now and abandon the work in flight."""
        return False
