"""Lets ordinary blocking code pause. A thread holds its stack, but only one side ever runs."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Generic, TypeVar

import sklearn

T = TypeVar("T")


class Coroutine(Generic[T]):
    def __init__(self, function: Callable[[], object]) -> None:
        #: What the function raised, if it did.
        self.error: Exception | None = None
        self._go: SimpleQueue[bool] = SimpleQueue()
        self._stops: SimpleQueue[T | None] = SimpleQueue()
        config = sklearn.get_config()  # It is local to each thread.

        def run() -> None:
            try:
                self._wait()
                with sklearn.config_context(**config):
                    function()
            except Exception as error:
                self.error = error
            except GeneratorExit:
                pass
            finally:
                self._stops.put(None)

        threading.Thread(target=run, daemon=True, name="parsearch-nested").start()

    def advance(self) -> T | None:
        """Run the function until it pauses, and give what it paused with. None means that it has ended."""
        self._go.put(True)
        return self._stops.get()

    def pause(self, value: T) -> None:
        """For the function itself to call."""
        self._stops.put(value)
        self._wait()

    def close(self) -> None:
        """Unwind the function, if it has not ended."""
        self._go.put(False)

    def _wait(self) -> None:
        if not self._go.get():
            raise GeneratorExit
