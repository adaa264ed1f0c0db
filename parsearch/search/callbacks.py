"""The tree of tasks that a search reports to scikit-learn's callbacks, which exist from 1.9 on."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.base import BaseEstimator

from parsearch._compat.estimators import may_have_callbacks
from parsearch.core.records import REFIT, FoldId

Hooks = tuple[BaseEstimator, Mapping[FoldId, Any]]


class CallbackTask:
    """A task of ``search``, with scikit-learn's callback context for it. Without one, it does nothing."""

    def __init__(self, search: BaseEstimator, context: Any = None) -> None:
        self.search = search
        self.context = context
        self._subtask: CallbackTask | None = None

    def begin(self, name: str, max_subtasks: int | None, sequential: bool = False) -> "CallbackTask":
        """Begin a subtask, after ending the one before."""
        if self.context is None:
            return self
        self.end_subtask()
        context = self.context.subcontext(
            task_name=name, max_subtasks=max_subtasks, sequential_subtasks=sequential
        )
        context.call_on_fit_task_begin(estimator=self.search)
        self._subtask = CallbackTask(self.search, context)
        return self._subtask

    def end_subtask(self) -> None:
        subtask, self._subtask = self._subtask, None
        if subtask is not None:
            subtask.end_subtask()
            subtask.context.call_on_fit_task_end(estimator=self.search)

    @property
    def has_callbacks(self) -> bool:
        return self.context is not None and may_have_callbacks(self.context)

    def evaluation_hooks(self, folds: Sequence[int], position: int) -> Hooks | None:
        """What the workers need to report the fits of the task's candidate at ``position``."""
        if not self.has_callbacks:
            return None
        name, first = "candidate-split-evaluation", position * len(folds)
        return self.search, {
            fold: self.context.subcontext(task_name=name, task_id=first + at) for at, fold in enumerate(folds)
        }

    def refit_hooks(self) -> Hooks | None:
        if not self.has_callbacks:
            return None
        return self.search, {REFIT: self.context.subcontext(task_name="refit-with-best-params")}
