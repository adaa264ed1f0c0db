"""Fits the variants of one stage on one fold, through its rule where there is one."""

import copy
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from time import perf_counter, process_time
from traceback import format_exception_only
from typing import Any, TypeVar

from sklearn import config_context
from sklearn.utils.validation import check_is_fitted

from parsearch._compat.sklearn import slice_parameters, take
from parsearch.core import specs
from parsearch.core.keys import digest
from parsearch.core.records import Array, Estimator, FoldId
from parsearch.core.sizes import size_of
from parsearch.planning.plan import Stage
from parsearch.sharing.registry import find_rule
from parsearch.sharing.rule import Declined, Methods, SharingRule, Variant
from parsearch.sharing.threads import spread_over
from parsearch.worker.context import WorkerContext
from parsearch.worker.failures import FitFailed, SuspectRule, own_failures
from parsearch.worker.rows import WritesToInput, protect_from_writes, require_equal
from parsearch.worker.rule_check import Mismatch, check_rule

T = TypeVar("T")


#: These say that a rule cannot serve these rows, and not that it is broken.
_DECLINES = (Declined, WritesToInput, MemoryError)


class StageTraining:
    """The `parsearch.sharing.rule.Training` that rules receive.

    X may be written to if it is ``owned``. If it is ``watched``, scikit-learn would use it again as the fit
    left it, so a fit that writes to it cannot be shared.
    """

    def __init__(
        self,
        context: WorkerContext,
        place: tuple[Hashable, ...],
        stage: Stage,
        data: tuple[Any, Any, Mapping[str, Any]],
        *,
        test: Any = None,
        fold: FoldId,
        transformer: bool,
        owned: bool = False,
        watched: bool = False,
        ends_pipeline: bool = False,
    ) -> None:
        self.X, self.y, self.params = data
        #: The test rows, where they are at hand, for the check.
        self.test = test
        self.transformer = transformer
        self.outputs_only = context.outputs_only
        self.memory = 2 * context.cache.limit
        self.cores = context.cores
        self.describe = context.describe
        #: Estimator fits made so far.
        self.fits = 0
        self._context = context
        self._place = place
        self._stage = stage
        self._fold = fold
        self._owned = owned and stage.rule is None and not watched
        self._watched = watched and not stage.never_mutates_input
        self._ends_pipeline = ends_pipeline
        self._recalled_seconds = 0.0
        self._seed = stage.family
        #: The latest fit with nothing replaced: its spec, and the model.
        self._latest_plain: tuple[Estimator, Estimator] = (None, None)
        self._derived: set[int] = set()
        #: A trial keeps what it remembers here, apart from the real fits.
        self._scratch: dict[Hashable, Any] | None = None
        self._part = ["train"]  # Shared with the trainings of branches.

    def variants(self, variants: Sequence[Estimator], keys: Sequence[int]) -> Iterator[Variant | FitFailed]:
        """Every variant, fitted, each with its seconds. ``keys`` seed those that the rule leaves out."""
        rule, context = self._stage.rule, self._context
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
            self.begin(keys[position])
            context.report.fallbacks += falls_back
            try:
                yield self.fit_plainly(variants[position], position)
            except FitFailed as failure:
                failure.position, crash = position, None
                yield failure
        if rule is not None and crash is not None:  # No plain fit failed, so the rule did.
            context.report.fallbacks += len(left)
            context.drop_rule(rule.name, _describe(crash))

    def _answers(
        self, rule: SharingRule, variants: Sequence[Estimator], left: dict[int, None]
    ) -> Iterator[Variant]:
        """The rule's answers, which are taken out of ``left``. None is derived before it has been checked."""
        context, name = self._context, rule.name
        verdict = (name, type(variants[0]).__qualname__)
        unchecked = not rule.approximate and verdict not in context.verdicts.passed and self._scratch is None
        began = self._clock()
        for answer in rule.fit(variants, self):
            if answer.seconds is None:
                answer = replace(answer, seconds=self._clock() - began + self._recalled_seconds)
            spec, model = self._latest_plain
            if spec is variants[answer.position]:  # Really fitted, so scored through the untouched model.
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
            began, self._recalled_seconds = self._clock(), 0.0

    def _clock(self) -> float:
        """Stands still during checks, such as that of a branch's own rule."""
        return perf_counter() - self._context.check_seconds

    def _check(self, rule: SharingRule, variants: Sequence[Estimator], answer: Variant) -> None:
        context, began, cpu_began = self._context, perf_counter(), process_time()
        latest, self._part[0] = self._latest_plain, "check"
        try:
            check_rule(rule, variants, answer, self)
        finally:
            self._latest_plain, self._part[0] = latest, "train"
            context.check_seconds += perf_counter() - began
            context.check_cpu_seconds += process_time() - cpu_began
            context.heartbeat()

    def begin(self, key: int | None = None) -> None:
        self._context.heartbeat()
        self._seed = self._stage.family + self.fits if key is None else key
        self._context.seed(self._fold, self._seed)
        self.fits += 1

    def begin_check(self) -> None:
        """Announce a fit that is made only as a check. It gets the seed of the latest real one."""
        self._context.heartbeat()
        self._context.seed(self._fold, self._seed)
        self._context.report.checks += 1

    def trial(self, rows: Array | None) -> "StageTraining":
        """For a check on some of the training rows, or on all. It shares nothing with this one."""
        trial = copy.copy(self)
        trial._scratch, trial._owned, trial._part, trial.cores = {}, False, ["check"], 1
        if rows is not None:
            trial.X, trial.y = take(self.X, rows), None if self.y is None else take(self.y, rows)
            trial.params = slice_parameters(self.X, self.params, rows)
        return trial

    def is_plain(self, variants: Sequence[Estimator], answer: Variant) -> bool:
        """Whether a rule's answer is the untouched model from a plain fit of that variant."""
        spec, model = self._latest_plain
        return spec is variants[answer.position] and model is answer.model

    def fit_plainly(self, spec: Estimator, position: int = 0) -> Variant:
        return Variant(position, *self._fit(spec, None, self.transformer))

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
        if self._stage.rule is None or variant.position not in self._derived or declined:
            return None
        return SuspectRule(self._stage.rule.name, reason)

    def fit(
        self, spec: Estimator, X: Any = None, order: Any = None, methods: Methods | None = None
    ) -> tuple[Estimator, float]:
        self.begin()
        return self._fit(spec, X, transform=False, order=order, methods=methods)[:2]

    def fit_transform(self, spec: Estimator) -> tuple[Estimator, float, Any]:
        self.begin()
        return self._fit(spec, None, transform=True)

    def part(self) -> str:
        return self._part[0]

    def transform(self, model: Estimator, X: Any, part: str, watched: bool) -> Any:
        """Apply a fitted variant to the test or training rows."""
        self._part[0] = part
        return _transform(model, X, self._stage.never_mutates_input, watched)

    def _fit(
        self, spec: Estimator, X: Any, transform: bool, order: Any = None, methods: Methods | None = None
    ) -> tuple[Estimator, float, Any]:
        began = perf_counter()
        model, read_only, output = specs.fresh(spec), self._stage.never_mutates_input, None
        plain = X is None and not methods
        original = self.X if X is None else X
        if X is None and not self._owned:
            X = protect_from_writes(self.X, read_only)
        X = original if X is None else X
        y, params = protect_from_writes(self.y, read_only), protect_from_writes(dict(self.params), read_only)
        if order is not None:
            y, params = take(y, order), slice_parameters(self.X, params, order)
        checked = config_context(skip_parameter_validation=True) if self._stage.checked else nullcontext()
        # scikit-learn's own code gets read-only rows, which may be why it fails. Nobody can see it run again.
        with checked, own_failures(spec) if plain and not read_only else nullcontext():
            if transform:
                output = specs.fit_transform(model, X, y, params)
            else:
                # A pipeline always passes y on, even None. A search leaves it out.
                arguments = (X,) if y is None and len(self._place) == 1 else (X, y)
                with spread_over(model, self.cores), _overridden(model, methods or {}):
                    model.fit(*arguments, **params)
        seconds = perf_counter() - began
        if self._watched:
            require_equal(original, X)
        if order is None and not read_only and (self.transformer or self._watched):
            require_equal(self.y, y)
        if self._ends_pipeline and not specs.is_native(model):
            check_is_fitted(model)
        self._latest_plain = (spec, model) if plain else (None, None)
        return model, seconds, output

    def branch(self, whole: Estimator, index: int, X: Any, name: str, key: Hashable) -> Variant:
        path, spec = specs.stages(whole, name)[index]
        if specs.is_native(spec):
            spec._validate_params()
        seed = digest(self._stage.family, path)
        inner = StageTraining(
            self._context,
            (*self._place, key),
            Stage(seed, seed, find_rule(spec), specs.never_mutates_input(spec)),
            (X, self.y, {}),
            fold=self._fold,
            transformer=True,
            watched=index == 0,  # In scikit-learn the other branches may see what this one writes.
            ends_pipeline=specs.ends_pipeline(whole, index),
        )
        inner._part, inner._scratch = self._part, self._scratch
        (variant,) = inner.variants([spec], [seed])
        if isinstance(variant, FitFailed):
            raise variant.error
        self.fits += inner.fits
        output = self.apply(variant.model, X, index == 0) if variant.output is None else variant.output
        return replace(variant, output=output)

    def apply(self, model: Estimator, X: Any, first: bool) -> Any:
        return _transform(model, X, specs.never_mutates_input(model), first)

    def remember(self, key: Hashable, compute: Callable[[], T], across_folds: bool = False) -> T:
        key = (key,) if across_folds else (self._fold, self._place, key)
        if self._scratch is not None:
            if key not in self._scratch:
                self._scratch[key] = compute()
            return self._scratch[key]
        entry = self._context.cache.get(key)
        if entry is not None:
            self._recalled_seconds += entry[1]
            return entry[0]
        began = perf_counter()
        value = compute()
        if size_of(value) <= self._context.cache.limit:
            seconds = perf_counter() - began
            self._context.cache.put(key, (value, seconds), float("inf") if across_folds else seconds)
        return value


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, Mismatch) else format_exception_only(error)[-1].strip()


@contextmanager
def _overridden(model: Estimator, methods: Methods) -> Iterator[None]:
    for name, method in methods.items():
        setattr(model, name, partial(method, model))
    yield
    for name in methods:
        delattr(model, name)


def _transform(model: Estimator, X: Any, read_only: bool, watched: bool) -> Any:
    protected = protect_from_writes(X, read_only)
    output = model.transform(protected)
    if watched and not read_only:
        require_equal(X, protected)
    return output
