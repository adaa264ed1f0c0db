"""Fits the variants of a stage through its sharing rule, checks the rule, and falls back to plain fits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter, process_time
from traceback import format_exception_only
from typing import TYPE_CHECKING

from parsearch.core.protocols import Estimator
from parsearch.sharing.rule import Declined, SharingRule, Variant
from parsearch.worker.context import WorkerContext
from parsearch.worker.failures import FitFailed, SuspectRule
from parsearch.worker.rows import WritesToInput
from parsearch.worker.rule_check import Mismatch, check_rule

if TYPE_CHECKING:
    from parsearch.worker.training import StageTraining

#: These say that a rule cannot serve these rows, and not that it is broken.
_DECLINES = (Declined, WritesToInput, MemoryError)


class RuleRunner:
    def __init__(self, context: WorkerContext, training: "StageTraining") -> None:
        self._context = context
        self._training = training
        self._rule = training.stage.rule
        #: The positions of the variants that the rule derived, and did not fit.
        self._derived: set[int] = set()

    def variants(self, variants: Sequence[Estimator], keys: Sequence[int]) -> Iterator[Variant | FitFailed]:
        """Every variant, fitted, each with its seconds. ``keys`` seed those that the rule leaves out."""
        rule, context = self._rule, self._context
        if rule is not None and len(variants) == 1 and not rule.fits_faster:
            rule = None
        left = dict.fromkeys(range(len(variants)))
        crash: BaseException | None = None
        try:
            if rule is not None and rule.name not in context.verdicts.dropped:
                yield from self._answers(rule, variants, left)
        except FitFailed as failure:
            failed = [position for position in left if variants[position] is failure.spec]
            if failed:
                failure.position = failed[0]
                del left[failure.position]
                yield failure
        except _DECLINES:
            pass
        except Mismatch as mismatch:
            assert rule is not None
            context.drop_rule(rule.name, str(mismatch))
        except (Exception, SystemExit) as error:
            crash = error
        falls_back = rule is not None and rule.name in context.verdicts.dropped
        for position in left:
            self._training.begin(keys[position])
            context.report.fallbacks += falls_back
            try:
                yield self._training.fit_plainly(variants[position], position)
            except FitFailed as failure:
                failure.position, crash = position, None
                yield failure
        # If no plain fit failed, the rule did.
        if rule is not None and crash is not None and not self._training.needed_writable_rows:
            context.report.fallbacks += len(left)
            context.drop_rule(rule.name, _describe(crash))

    def _answers(
        self, rule: SharingRule, variants: Sequence[Estimator], left: dict[int, None]
    ) -> Iterator[Variant]:
        """The rule's answers, which are taken out of ``left``. None is derived before it has been checked."""
        context, training, name = self._context, self._training, rule.name
        verdict = (name, type(variants[0]).__qualname__)
        unchecked = not rule.approximate and verdict not in context.verdicts.passed and not training.is_trial
        began = self._clock()
        for answer in rule.fit(variants, training):
            if answer.seconds is None:
                answer = replace(answer, seconds=self._clock() - began + training.recalled_seconds)
            model = training.plain_model(variants[answer.position])
            if model is not None:  # Really fitted, so scored through the untouched model.
                answer = replace(answer, model=model, same_as=None, extends=None)
            else:
                if unchecked and (answer.check or not self._derived):
                    self._check(rule, variants, answer)
                    context.verdicts.passed.add(verdict)
                self._derived.add(answer.position)
                context.report.rules_used.add(name)
            del left[answer.position]
            yield answer
            context.heartbeat()
            began, training.recalled_seconds = self._clock(), 0.0

    def _clock(self) -> float:
        """Stands still during checks, such as that of a branch's own rule."""
        return perf_counter() - self._context.check_seconds

    def _check(self, rule: SharingRule, variants: Sequence[Estimator], answer: Variant) -> None:
        context, began, cpu_began = self._context, perf_counter(), process_time()
        try:
            with self._training.checking():
                check_rule(rule, variants, answer, self._training)
        finally:
            context.check_seconds += perf_counter() - began
            context.check_cpu_seconds += process_time() - cpu_began
            context.heartbeat()

    @contextmanager
    def using(self, variant: Variant) -> Iterator[None]:
        """Surrounds the use of a model, so that a failure of a derived one points to its rule."""
        try:
            yield
        except Exception as error:
            raise (self.suspect(variant, _describe(error)) or error) from None

    def suspect(self, variant: Variant, error: str) -> SuspectRule | None:
        """What to raise when a model has failed with this error, if its rule may be to blame."""
        reason = error.strip().rpartition("\n")[2]
        declined = any(kind.__name__ in reason.partition(":")[0] for kind in _DECLINES)
        if self._rule is None or variant.position not in self._derived or declined:
            return None
        return SuspectRule(self._rule.name, reason)


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, Mismatch) else format_exception_only(error)[-1].strip()
