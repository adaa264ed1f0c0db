"""A live bar with the leader and the time left, for terminals and notebooks."""

import html
import sys
from collections.abc import Callable
from datetime import timedelta
from time import monotonic
from typing import Any

from parsearch.tracking.aggregator import Standing
from parsearch.tracking.work import Work

# A search that ends sooner than this shows nothing, unless a bar was asked for.
_DELAY_SECONDS = 0.5
_REFRESH_SECONDS = 0.2


def _in_notebook() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel")


class Progress:
    def __init__(self, wanted: bool | None, time_budget: float | None) -> None:
        self._notebook = _in_notebook()
        terminal = getattr(sys.stderr, "isatty", bool)()
        self._enabled = (self._notebook or terminal) if wanted is None else wanted
        self._budget = time_budget or float("inf")
        self._began = monotonic()
        self._due = self._began + (0 if wanted else _DELAY_SECONDS)
        self._display: Any = None
        #: Gives the proposals that have ended and their total, for a search whose fits cannot be foreseen.
        self.proposals: Callable[[], tuple[int, int]] | None = None

    def update(self, work: Work, leader: Callable[[], Standing | None]) -> None:
        if self._enabled and monotonic() >= self._due:
            self._due = monotonic() + _REFRESH_SECONDS
            self._show(work, leader(), final=False)

    def close(self, work: Work, leader: Callable[[], Standing | None]) -> None:
        if self._display is not None:
            self._show(work, leader(), final=True)
            if not self._notebook:
                self._display.stop()

    def _show(self, work: Work, leader: Standing | None, final: bool) -> None:
        done, total = (work.done, work.asked) if self.proposals is None else self.proposals()
        elapsed, fresh = monotonic() - self._began, done * (1 - work.resumed / max(work.done, 1))
        parts = [f"{done:,}/{total:,} {'fits' if self.proposals is None else 'proposals'}"]
        if final:
            parts.append(f"in {timedelta(seconds=round(elapsed))}")
        elif fresh:
            left = min(elapsed / fresh * (total - done), self._budget - elapsed)
            parts.append(f"{timedelta(seconds=round(max(left, 0)))} left")
        if work.failed:
            parts.append(f"{work.failed:,} failed")
        if leader is not None:
            settings = ", ".join(f"{name}={_brief(value)}" for name, value in leader.params.items())
            parts.append(f"best {leader.mean:.4g} ± {leader.std:.2g} {settings}")
        (self._in_cell if self._notebook else self._in_terminal)(done, max(total, 1), "  ".join(parts))

    def _in_terminal(self, done: int, total: int, text: str) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Column, Table
        from rich.text import Text

        row = Table.grid(
            Column(width=20), Column(no_wrap=True, overflow="ellipsis", ratio=1), padding=1, expand=True
        )
        row.add_row(ProgressBar(total=total, completed=done, width=20), Text(text))
        if self._display is None:
            self._display = Live(row, console=Console(stderr=True), auto_refresh=False, redirect_stdout=False)
            self._display.start()
        self._display.update(row, refresh=True)

    def _in_cell(self, done: int, total: int, text: str) -> None:
        from IPython.display import HTML, display

        bar = HTML(f'<progress value="{done}" max="{total}"></progress> {html.escape(text)}')
        if self._display is None:
            self._display = display(bar, display_id=True)
        else:
            self._display.update(bar)


def _brief(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else " ".join(repr(value).split())[:40]
