import os
import pty
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
from IPython import display

from parsearch import GridSearchCV
from tests.doubles import NotedSleeper

SCRIPT = """
import numpy as np
from parsearch import GridSearchCV
from tests.doubles import NotedSleeper
GridSearchCV(NotedSleeper(seconds=0.2), {"level": [0, 5]}, n_jobs=2).fit(np.eye(20), np.arange(20) % 2)
"""


def test_a_terminal_shows_the_bar_and_the_leader():
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0
    assert all(text in shown.decode() for text in ("left", "10/10 fits", "level=0"))


def test_a_pipe_gets_nothing():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True)
    assert done.stdout == done.stderr == b""


def test_a_notebook_gets_one_updating_line_of_escaped_text(monkeypatch):
    shown = []

    def show(bar, display_id):
        shown.append(bar.data)
        return SimpleNamespace(update=lambda bar: shown.append(bar.data))

    monkeypatch.setattr("IPython.get_ipython", lambda: SimpleNamespace(kernel=None))
    monkeypatch.setattr(display, "display", show)
    model = NotedSleeper()
    GridSearchCV(model, {"log": ["/dev/null"]}, progress=True).fit(np.eye(20), np.arange(20) % 2)
    assert '<progress value="5" max="5">' in shown[-1] and "log=&#x27;/dev/null&#x27;" in shown[-1]
