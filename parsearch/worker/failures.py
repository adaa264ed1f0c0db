"""Tells a candidate's own failure from that of a sharing rule."""

from collections.abc import Iterator
from contextlib import contextmanager
from traceback import format_exception

from parsearch.core.protocols import Estimator


class FitFailed(Exception):
    """The user's own code failed in a plain fit, as it would in scikit-learn's. So it is not run again."""

    def __init__(self, spec: Estimator, error: BaseException) -> None:
        self.spec = spec
        self.error = error
        #: Among the variants of its stage.
        self.position = 0
        self.traceback = "".join(format_exception(error))


class SuspectRule(Exception):
    """A model that a rule derived has failed. The rule is to blame if a plain fit of the candidate works."""

    def __init__(self, rule: str, reason: str) -> None:
        self.rule = rule
        self.reason = reason


@contextmanager
def own_failures(spec: Estimator) -> Iterator[None]:
    try:
        yield
    except MemoryError:  # A fit with nothing cached beside it may succeed.
        raise
    except (Exception, SystemExit) as error:
        raise FitFailed(spec, error) from error
