"""Turns a run's job, folds and tasks into what child processes read, wherever those run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from uuid import uuid4

from parsearch.core.records import Array, Fold
from parsearch.executors.isolation import blobs
from parsearch.executors.isolation.messages import TaskMessage, caller
from parsearch.executors.modules.sending import Packer
from parsearch.planning.plan import FitTask, Task

# A refit has more rows than any fold, and should not fail where the folds narrowly passed.
_REFIT_ALLOWANCE = 3


@dataclass(frozen=True)
class FitOptions:
    max_slots: int | None
    fit_timeout: float | None
    #: scikit-learn modules worth importing once, before children are forked.
    modules: tuple[str, ...]
    #: Whether one task's output can be passed to another.
    exports: bool
    #: For small data, starting BLAS's and OpenMP's threads costs more than they save.
    small: bool


@dataclass(frozen=True, eq=False)
class Input:
    """Data that tasks read. A child knows by the name whether it has read it before."""

    array: Array
    name: str = field(default_factory=lambda: uuid4().hex)


class PackedRun:
    def __init__(self, job: Array, packer: Packer, options: FitOptions) -> None:
        self.id = uuid4().hex[:16]
        self.options = options
        self._packer = packer
        self._caller = caller()
        #: The job, and then an item for each of ``_fold_batches``.
        self._data = [Input(job)]
        self._fold_batches: list[Mapping[int, Fold]] = []
        #: The state of the user's modules, if the run uses any.
        self._modules: list[Input] = []

    @property
    def inputs(self) -> list[Input]:
        """What every task needs, the job first."""
        return self._data + self._modules

    def add_folds(self, folds: Mapping[int, Fold]) -> None:
        # Each batch is an open file, and one message to a child holds at most 250. Merging batches of like
        # size leaves a logarithm of their number.
        while self._fold_batches and len(self._fold_batches[-1]) < 2 * len(folds):
            folds = {**self._fold_batches.pop(), **folds}
            self._data.pop()
        self._fold_batches.append(folds)
        self._data.append(Input(blobs.as_array(blobs.write(folds))))

    def pack(self, task: Task) -> bytes:
        """It may change `inputs`, since a task can bring further modules."""
        pickled = self._packer.pack_task(task)
        state = self._packer.modules
        if state is not None and not any(item.array is state for item in self._modules):
            self._modules = [Input(state)]
        return pickled

    def message(self, task: Task, pickled: bytes, prefixes: Sequence[int], spare: int = 1) -> TaskMessage:
        """``prefixes`` are the tasks whose exports follow `inputs`. A slot has ``spare`` cores."""
        options, timeout = self.options, self.options.fit_timeout
        if timeout is not None and isinstance(task, FitTask) and task.is_refit:
            timeout *= _REFIT_ALLOWANCE
        return TaskMessage(
            run=self.id,
            task=pickled,
            inputs=(*(item.name for item in self.inputs), *map(str, prefixes)),
            fold_batches=len(self._fold_batches),
            has_module_state=bool(self._modules),
            timeout=timeout,
            threads=1 if options.small else task.threads * spare,
            closing=task.closing and options.max_slots is None,
            modules=options.modules,
            caller=self._caller,
        )

    def close(self) -> None:
        self._data, self._fold_batches, self._modules, self._packer.modules = [], [], [], None
