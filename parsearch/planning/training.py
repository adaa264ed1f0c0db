"""Fits the variants of one stage on one fold, through its rule where there is one."""

import copy
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from time import perf_counter, process_time
from traceback import format_exception, format_exception_only
from typing import Any, TypeVar

from sklearn import config_context
from sklearn.utils.validation import check_is_fitted

from parsearch.core import specs
from parsearch.core.keys import digest
from parsearch.core.records import Array, Estimator
from parsearch.core.sizes import size_of
from parsearch.core.sklearn_private import slice_parameters, take
from parsearch.planning.bench import Bench
from parsearch.planning.plan import Stage
from parsearch.planning.rows import WritesToInput, lend, require_equal
from parsearch.planning.rule_check import Mismatch, check_rule
from parsearch.sharing.registry import find_rule
from parsearch.sharing.rule import Declined, Methods, SharingRule, Variant
from parsearch.sharing.threads import spread_over

T = TypeVar("T")


#: These say that a rule cannot serve these rows, and not that it is broken.
_DECLINES = (Declined, WritesToInput, MemoryError)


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


class StageTraining:
    """The `parsearch.sharing.rule.Training` that rules receive.

    X may be written to if it is ``owned``. If it is ``watched``, scikit-learn would use it again as the fit
    left it, so a fit that writes to it cannot be shared.
    """

    def __init__(
        self,
        bench: Bench,
        place: tuple[Hashable, ...],
        stage: Stage,
        data: tuple[Any, Any, Mapping[str, Any]],
        *,
        test: Any = None,
        fold: int,
        transformer: bool,
        owned: bool = False,
        watched: bool = False,
        ends_pipeline: bool = False,
    ) -> None:
        self.X, self.y, self.params = data
        #: The test rows, where they are at hand, for the check.
        self.test = test
        self.transformer = transformer
        self.outputs_only = bench.outputs_only
        self.memory = 2 * bench.cache.limit
        self.cores = bench.cores
        self.describe = bench.describe
        #: Estimator fits made so far.
        self.fits = 0
        self._bench = bench
        self._place = place
        self._stage = stage
        self._fold = fold
        self._owned = owned and stage.rule is None and not watched
        self._watched = watched and not stage.harmless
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
        rule, bench = self._stage.rule, self._bench
        if rule is not None and len(variants) == 1 and not rule.fits_faster:
            rule = None
        left = dict.fromkeys(range(len(variants)))
        crash: BaseException | None = None
        try:
            if rule is not None and rule.name not in bench.verdicts.dropped:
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
            bench.drop_rule(rule.name, str(mismatch))
        except (Exception, SystemExit) as error:
            crash = error
        falls_back = rule is not None and rule.name in bench.verdicts.dropped
        for position in left:
            self.begin(keys[position])
            bench.report.fallbacks += falls_back
            try:
                yield self.fit_plainly(variants[position], position)
            except FitFailed as failure:
                failure.position, crash = position, None
                yield failure
        if rule is not None and crash is not None:  # No plain fit failed, so the rule did.
            bench.report.fallbacks += len(left)
            bench.drop_rule(rule.name, _describe(crash))

    def _answers(
        self, rule: SharingRule, variants: Sequence[Estimator], left: dict[int, None]
    ) -> Iterator[Variant]:
        """The rule's answers, which are taken out of ``left``. None is derived before it has been checked."""
        bench, name = self._bench, rule.name
        verdict = (name, type(variants[0]).__qualname__)
        unchecked = not rule.approximate and verdict not in bench.verdicts.passed and self._scratch is None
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
                    bench.verdicts.passed.add(verdict)
                self._derived.add(answer.position)
                bench.report.rules_used.add(name)
            del left[answer.position]
            yield answer
            bench.heartbeat()
            began, self._recalled_seconds = self._clock(), 0.0

    def _clock(self) -> float:
        """Stands still during checks, such as that of a branch's own rule."""
        return perf_counter() - self._bench.check_seconds

    def _check(self, rule: SharingRule, variants: Sequence[Estimator], answer: Variant) -> None:
        bench, began, cpu_began = self._bench, perf_counter(), process_time()
        latest, self._part[0] = self._latest_plain, "check"
        try:
            check_rule(rule, variants, answer, self)
        finally:
            self._latest_plain, self._part[0] = latest, "train"
            bench.check_seconds += perf_counter() - began
            bench.check_cpu_seconds += process_time() - cpu_began
            bench.heartbeat()

    def begin(self, key: int | None = None) -> None:
        self._bench.heartbeat()
        self._seed = self._stage.family + self.fits if key is None else key
        self._bench.seed(self._fold, self._seed)
        self.fits += 1

    def begin_check(self) -> None:
        """Announce a fit that is made only as a check. It gets the seed of the latest real one."""
        self._bench.heartbeat()
        self._bench.seed(self._fold, self._seed)
        self._bench.report.checks += 1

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
        return _transform(model, X, self._stage.harmless, watched)

    def _fit(
        self, spec: Estimator, X: Any, transform: bool, order: Any = None, methods: Methods | None = None
    ) -> tuple[Estimator, float, Any]:
        began = perf_counter()
        model, harmless, output = specs.fresh(spec), self._stage.harmless, None
        plain = X is None and not methods
        original = self.X if X is None else X
        if X is None and not self._owned:
            X = lend(self.X, harmless)
        X = original if X is None else X
        y, params = lend(self.y, harmless), lend(dict(self.params), harmless)
        if order is not None:
            y, params = take(y, order), slice_parameters(self.X, params, order)
        checked = config_context(skip_parameter_validation=True) if self._stage.checked else nullcontext()
        # scikit-learn's own code gets read-only rows, which may be why it fails. Nobody can see it run again.
        with checked, _own_failures(spec) if plain and not harmless else nullcontext():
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
        if order is None and not harmless and (self.transformer or self._watched):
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
            self._bench,
            (*self._place, key),
            Stage(seed, seed, find_rule(spec), specs.is_harmless(spec)),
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
        return _transform(model, X, specs.is_harmless(model), first)

    def remember(self, key: Hashable, compute: Callable[[], T], across_folds: bool = False) -> T:
        key = (key,) if across_folds else (self._fold, self._place, key)
        if self._scratch is not None:
            if key not in self._scratch:
                self._scratch[key] = compute()
            return self._scratch[key]
        entry = self._bench.cache.get(key)
        if entry is not None:
            self._recalled_seconds += entry[1]
            return entry[0]
        began = perf_counter()
        value = compute()
        if size_of(value) <= self._bench.cache.limit:
            seconds = perf_counter() - began
            self._bench.cache.put(key, (value, seconds), float("inf") if across_folds else seconds)
        return value


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, Mismatch) else format_exception_only(error)[-1].strip()


@contextmanager
def _own_failures(spec: Estimator) -> Iterator[None]:
    try:
        yield
    except MemoryError:  # A fit with nothing cached beside it may succeed.
        raise
    except (Exception, SystemExit) as error:
        raise FitFailed(spec, error) from error


@contextmanager
def _overridden(model: Estimator, methods: Methods) -> Iterator[None]:
    for name, method in methods.items():
        setattr(model, name, partial(method, model))
    yield
    for name in methods:
        delattr(model, name)


def _transform(model: Estimator, X: Any, harmless: bool, watched: bool) -> Any:
    lent = lend(X, harmless)
    output = model.transform(lent)
    if watched and not harmless:
        require_equal(X, lent)
    return output
