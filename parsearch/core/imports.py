"""Makes heavy imports a fifth quicker. It must itself import nothing heavy."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collections() -> Iterator[None]:
    """Pause the garbage collector, which would go through every new module several times and free nothing."""
    if not gc.isenabled() or gc.get_freeze_count():  # The program manages the collector itself.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        # This moves the new objects to the oldest generation without visiting them.
        gc.freeze()
        gc.unfreeze()
        gc.enable()
