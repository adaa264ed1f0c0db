"""Lets the workers of a ``LocalCluster`` map the caller's data, in place of each being sent a copy."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from distributed import Client, LocalCluster

from parsearch.core.records import Array
from parsearch.executors.isolation import blobs

# Below this, sending the bytes is about as quick as asking the workers whether they can do without.
_MIN_BYTES = 2**23


@dataclass(frozen=True)
class SharedArray:
    """A file that the caller holds open. Linux shows it to the other processes of the same user."""

    path: str
    #: Once a run is over, its descriptor's number may belong to another file.
    inode: int

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedArray, (self.path, self.inode)

    def in_reach(self) -> bool:
        return os.access(self.path, os.R_OK) and os.stat(self.path).st_ino == self.inode

    @cached_property
    def array(self) -> Array:
        if not self.in_reach():
            raise FileNotFoundError("The caller no longer holds the data of this search.")
        return blobs.as_array(os.open(self.path, os.O_RDONLY))


def to_scatter(client: Client, array: Array) -> Array | SharedArray:
    if array.nbytes < _MIN_BYTES or not isinstance(client.cluster, LocalCluster):
        return array
    descriptor = blobs.descriptor_of(array)
    nearby = SharedArray(f"/proc/{os.getpid()}/fd/{descriptor}", os.fstat(descriptor).st_ino)
    return nearby if all(client.run(nearby.in_reach).values()) else array
