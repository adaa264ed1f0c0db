"""Python objects as one array of bytes, backed by a file with no name.

Children map the file rather than copy it, and having no name it cannot outlive its users. Dask sees only a
NumPy array, so it never has to import or unpickle anything of the user's.
"""

import mmap
import os
import pickle
import struct
import tempfile
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import cloudpickle
import numpy as np

from parsearch.core.records import Array

_ALIGNMENT = 64
_LENGTH = struct.Struct("Q")
_descriptors: dict[int, int] = {}


def nameless_file(parts: Iterable[Any]) -> int:
    """Write each part at an aligned offset, and return the open descriptor."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("parsearch")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    try:
        with open(descriptor, "wb", closefd=False) as file:
            for part in parts:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                file.write(part)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def _dumps(value: Any, keep: Callable[[pickle.PickleBuffer], object]) -> bytes:
    return cloudpickle.dumps(value, protocol=5, buffer_callback=keep)


def write(value: Any, dumps: Callable[[Any, Callable[[pickle.PickleBuffer], object]], bytes] = _dumps) -> int:
    """Pickle into a nameless file, with arrays laid out so that `read` need not copy them."""
    buffers: list[pickle.PickleBuffer] = []
    header = dumps(value, buffers.append)
    parts = [memoryview(header), *(buffer.raw() for buffer in buffers)]
    sizes = pickle.dumps([part.nbytes for part in parts])
    return nameless_file([_LENGTH.pack(len(sizes)) + sizes, *parts])


def read(descriptor: int) -> Any:
    """Load what `write` wrote. Writes to the arrays stay private to this process."""
    view = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY))
    (length,) = _LENGTH.unpack_from(view)
    offset = _LENGTH.size + length
    parts = []
    for size in pickle.loads(view[_LENGTH.size : offset]):
        offset += -offset % _ALIGNMENT
        parts.append(view[offset : offset + size])
        offset += size
    return pickle.loads(parts[0], buffers=parts[1:])


def as_array(descriptor: int) -> Array:
    """The file as an array, which takes over the descriptor."""
    array = np.frombuffer(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ), dtype=np.uint8)
    _adopt(array, descriptor)
    return array


def descriptor_of(array: Array) -> int:
    """The file behind an array. One that came over the network is written out once."""
    if id(array) not in _descriptors:
        _adopt(array, nameless_file([array.data]))
    return _descriptors[id(array)]


def _adopt(array: Array, descriptor: int) -> None:
    _descriptors[id(array)] = descriptor
    weakref.finalize(array, _close, id(array))


def _close(key: int) -> None:
    os.close(_descriptors.pop(key))
