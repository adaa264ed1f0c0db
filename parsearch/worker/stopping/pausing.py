"""A fit that can be paused between rounds. It has a thread, which runs only while its caller waits."""

from collections.abc import Callable
from contextvars import copy_context
from functools import cache
from queue import SimpleQueue
from threading import Thread

import sklearn
from threadpoolctl import LibController, ThreadpoolController


class _Abandoned(BaseException):
    """Ends a fit from inside its callback."""


@cache
def _openmp_libraries(module: str) -> list[LibController]:
    """Those that are loaded once ``module`` is. Finding them takes longer than many rounds."""
    return ThreadpoolController().select(user_api="openmp").lib_controllers


class PausableFit:
    """``fit`` must call `checkpoint` after each round. ``module`` is the library that it uses."""

    def __init__(self, fit: Callable[[], object], module: str) -> None:
        self.ended = False
        self._abandoned = False
        self._resumed: SimpleQueue[None] = SimpleQueue()
        self._paused: SimpleQueue[BaseException | None] = SimpleQueue()
        # A new thread has neither this one's limits nor its configuration.
        limits = [(library, library.get_num_threads()) for library in _openmp_libraries(module)]
        arguments = (self._run, fit, limits, sklearn.get_config())
        self._thread = Thread(target=copy_context().run, args=arguments, daemon=True)
        self._thread.start()

    def resume(self) -> None:
        """Returns when the fit pauses or ends, and raises what it raises."""
        self._resumed.put(None)
        if (error := self._paused.get()) is not None:
            raise error

    def checkpoint(self, pause: bool) -> None:
        if pause and not self._abandoned:
            self._paused.put(None)
            self._resumed.get()
        if self._abandoned:
            raise _Abandoned

    def abandon(self) -> None:
        self._abandoned = True
        self._resumed.put(None)
        self._thread.join()

    def _run(
        self, fit: Callable[[], object], limits: list[tuple[LibController, int]], config: dict[str, object]
    ) -> None:
        error = None
        try:
            self._resumed.get()
            self.checkpoint(pause=False)
            for library, threads in limits:
                library.set_num_threads(threads)
            with sklearn.config_context(**config):
                fit()
        except _Abandoned:
            pass
        except BaseException as raised:
            error = raised
        self.ended = True
        self._paused.put(error)
