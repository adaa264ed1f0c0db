"""Pickles a run's job and tasks, and keeps the state of the modules that they refer to."""

import pickle
from collections.abc import Callable

from parsearch.core.records import Array
from parsearch.executors.isolation import blobs
from parsearch.executors.modules.capture import capture
from parsearch.executors.modules.origins import is_own, libraries_of
from parsearch.executors.modules.references import References


class Packer:
    """``models`` holds the estimator, the scorer and the candidates' values."""

    def __init__(self, models: object) -> None:
        self._references = References()
        self._references.add_text(self._references.dumps(models, lambda buffer: None))
        self._of_models = set(self._references.modules)
        self.modules: Array | None = None

    def pack_job(self, job: object) -> Array:
        packed = blobs.as_array(blobs.write(job, self._dumps_job))
        self.modules = self._capture()
        return packed

    def _dumps_job(self, job: object, keep: Callable[[pickle.PickleBuffer], object]) -> bytes:
        pickled = self._references.dumps(job, keep)
        self._references.add_text(pickled)
        return pickled

    def pack_task(self, task: object) -> bytes:
        """A candidate that is proposed during the run may bring further modules, which renews `modules`."""
        found = References()
        pickled = found.dumps(task)
        new = {name for name in found.modules - self._references.modules if is_own(name)}
        new |= libraries_of(found.modules) - libraries_of(self._of_models)
        if new or not found.names <= self._references.names:
            self._references.add_text(self._references.dumps(task))
            self._of_models |= new
            self.modules = self._capture()
        return pickled

    def _capture(self) -> Array | None:
        state = capture(self._references, self._of_models)
        return None if state is None else blobs.as_array(blobs.write(state))
