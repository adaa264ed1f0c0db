"""The process that forks children and clears up after them.

Importing scikit-learn takes most of a second, so it is done once, here, and each child is a cheap fork. The
fork server runs no user code and has one thread, which makes forking it safe.
When its parent goes, it kills them all.
"""

import ctypes
import gc
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from time import time
from typing import NoReturn

from parsearch.executors.isolation import channel
from parsearch.executors.isolation.messages import Heartbeat

_PR_SET_PDEATHSIG = 1
_PARENT_CHECK_SECONDS = 0.25
# A fork server that is forked from the caller holds modules from about this time.
_IMPORTED = time()


def serve(link: socket.socket, parent: int, modules: list[str]) -> NoReturn:
    children: set[int] = set()
    try:
        gc.disable()  # Collections during imports free nothing, and cost a tenth of the start-up.
        _import(["parsearch.executors.isolation.child", *modules])
        import_module("threadpoolctl").threadpool_limits(1)
        # The parent's own forks hold its end of the link open, so its death may not show there.
        while os.getppid() == parent:
            if select.select([link], [], [], _PARENT_CHECK_SECONDS)[0]:
                _answer(link, children)
    except (EOFError, ConnectionError):
        pass
    finally:
        for child in children:
            _end(child)
        os._exit(0)


def _answer(link: socket.socket, children: set[int]) -> None:
    (action, argument), descriptors = channel.receive(link)
    if action == "end":
        status = _end(argument) if argument in children else None
        children.discard(argument)
        channel.send(link, status)
        return
    _import(argument)
    gc.freeze()  # Otherwise a collection in the child would touch, and so copy, every shared page.
    child = os.fork()
    if child == 0:
        link.close()
        _become_child(*descriptors)
    with suppress(OSError):
        os.setpgid(child, child)  # A group of its own, so that whatever a fit starts dies with it.
    children.add(child)
    for descriptor in descriptors:
        os.close(descriptor)
    channel.send(link, child)


def _import(modules: list[str]) -> None:
    for module in modules:
        with suppress(ImportError):  # The child will meet it again, and report it.
            import_module(module)


def _end(child: int) -> int:
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    with suppress(OSError):
        os.kill(child, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def _become_child(link: int, heartbeat: int) -> NoReturn:
    status = 1
    try:
        from parsearch.executors.isolation.child import Child
        from parsearch.executors.modules.restore import OwnModules

        os.set_inheritable(link, False)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            with suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
                file.write("1000")  # If the kernel must kill something, let it be a fit.
        gc.enable()
        # Held until the exit: a link that closed sooner would have the child killed, and its status lost.
        child = Child(socket.socket(fileno=link), Heartbeat(heartbeat), OwnModules(_IMPORTED))
        child.serve()
        status = 0
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    finally:
        os._exit(status)
