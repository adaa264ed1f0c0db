"""Times a fit without the time in which it was paused or the machine slept."""

from time import monotonic

# It is read several times as often as this, so a longer gap means that the reader was not running either.
_MAX_STEP_SECONDS = 0.25


class Stopwatch:
    def __init__(self) -> None:
        self._last = monotonic()
        self._began: float | None = None
        self._seconds = 0.0

    def read(self, began: float | None, now: float, paused: bool) -> float:
        """The seconds that the fit which began at ``began`` has run, or for None those spent outside fits."""
        if began != self._began:
            self._began, self._seconds = began, 0.0
        if not paused:
            self._seconds += min(now - max(self._last, began or 0.0), _MAX_STEP_SECONDS)
        self._last = now
        return self._seconds
