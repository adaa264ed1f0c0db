"""Which rules have passed their check in a search, and which have been dropped."""

from dataclasses import dataclass, field


@dataclass
class Verdicts:
    """The caller holds one for the search, and each worker one of its own. Tasks and reports carry copies."""

    #: A rule's name, with the name of an estimator class on which it agreed with a plain fit.
    passed: set[tuple[str, str]] = field(default_factory=set)
    #: The reason for each rule that is no longer used, by its name.
    dropped: dict[str, str] = field(default_factory=dict)

    def copy(self) -> "Verdicts":
        return Verdicts(set(self.passed), dict(self.dropped))

    def update(self, other: "Verdicts") -> list[str]:
        """Add what another process found, and name the rules that this drops."""
        self.passed |= other.passed
        new = [name for name in other.dropped if name not in self.dropped]
        self.dropped.update({name: other.dropped[name] for name in new})
        return new
