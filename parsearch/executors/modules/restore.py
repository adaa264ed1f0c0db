"""Keeps the user's modules, in a process that fits, as the caller of its present run has them."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from time import time

from parsearch.executors.modules.mismatch import Mismatch
from parsearch.executors.modules.nodes import ModuleState
from parsearch.executors.modules.origins import namespace, own_modules, version
from parsearch.executors.modules.rebuild import Rebuilder

# Files are stamped by a coarser clock.
_CLOCK_SECONDS = 0.02


class OwnModules:
    """``since`` is a time before this process imported any of them."""

    def __init__(self, since: float) -> None:
        self._since = since
        self._loads: dict[str, int] = {}
        self._incomplete = False
        self._unsent: set[str] = set()

    def restore(self, state: ModuleState | None, worker: str) -> None:
        self._unsent = set()
        if self._outdated(state):
            for name in own_modules():
                del sys.modules[name]
            self._since, self._loads, self._incomplete = time(), {}, False
        if state is None:
            return
        _compare_versions(state.libraries, worker)
        # All imports come first, since one module's may change another.
        imported = [name for name in sorted(state.modules) if self._import(name)]
        self._loads.update({name: state.modules[name].load for name in imported})
        rebuilder = Rebuilder(state)
        for name in imported:
            rebuilder.update(name)
        self._incomplete |= rebuilder.incomplete
        self._unsent = state.others - sys.modules.keys()

    def check_imports(self) -> None:
        """Call after fits, which may have imported a module under a name that they worked out."""
        for name in sorted(self._unsent & sys.modules.keys()):
            self._incomplete = True
            raise Mismatch(
                f"A fit imported the module {name!r} by a computed name, so the worker read its file, which "
                "may differ from what your process has. Name it in an import statement, or pass n_jobs=1."
            )

    def _outdated(self, state: ModuleState | None) -> bool:
        """Whether a new import would be closer to the caller's modules than the last one."""
        for name, module in state.modules.items() if state else ():
            # A process forked from the caller starts with the caller's own specs.
            if (
                name in sys.modules
                and self._loads.get(name, id(namespace(name).get("__spec__"))) != module.load
            ):
                return True
        return self._incomplete or any(map(self._edited, own_modules()))

    def _edited(self, name: str) -> bool:
        with suppress(OSError):
            return os.stat(namespace(name).get("__file__") or "").st_ctime > self._since - _CLOCK_SECONDS
        return False

    def _import(self, name: str) -> bool:
        try:
            import_module(name)
        except ModuleNotFoundError:  # Whatever needs it will meet this again, and report it.
            return False
        except Exception:  # The file is being edited. The caller's contents may be enough without it.
            self._incomplete = True
            spec = find_spec(name)
            if spec is None:
                raise
            sys.modules[name] = module_from_spec(spec)
        return True


def _compare_versions(expected: dict[str, str], worker: str) -> None:
    for package, wanted in expected.items():
        with suppress(ImportError):
            import_module(package)
            if (found := version(package)) not in (wanted, None):
                raise Mismatch(
                    f"The worker {worker} has {package} {found} where the caller has {wanted}. "
                    "Install the same versions on both."
                )
