"""``python -m parsearch.sharing.compiled`` compiles the tree builder now, as when building an image."""

import fcntl

from parsearch.sharing.compiled.cache import installed, writable_path
from parsearch.sharing.compiled.install import install

if __name__ == "__main__" and not installed():
    path = writable_path()
    with path.with_suffix(".log").open("ab") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        if not installed():
            install(path)
