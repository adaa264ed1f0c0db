"""Tells whether a journal is on a network volume, where SQLite's log is not safe.

The log relies on shared memory, which two machines do not have. SQLite's older way of writing needs only file
locks: https://www.sqlite.org/useovernet.html
"""

from pathlib import Path
from typing import NamedTuple

import psutil

_NETWORK_TYPES = (
    *("nfs", "cifs", "smb", "afpfs", "afs", "ceph", "lustre", "gpfs", "beegfs", "panfs", "wekafs", "gfs2"),
    *("ocfs2", "fuse.glusterfs", "fuse.ceph", "fuse.juicefs", "fuse.sshfs"),
)
#: With these mount options, one machine does not see the locks of another.
_LOCAL_LOCKS = {"nolock", "nolocks", "nobrl", "localflock", "noflock"}
_LOCAL_LOCKS |= {f"local_lock={kind}" for kind in ("all", "flock", "posix")}


class NetworkVolume(NamedTuple):
    type: str
    #: The mount options that keep locks from reaching other machines.
    local_locks: list[str]


def network_volume(path: Path) -> NetworkVolume | None:
    """``path`` must be resolved."""
    mounts = [each for each in psutil.disk_partitions(all=True) if path.is_relative_to(each.mountpoint)]
    # Of two mounts in one place, the later hides the earlier.
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    if mount is None or not mount.fstype.startswith(_NETWORK_TYPES):
        return None
    return NetworkVolume(mount.fstype, sorted(_LOCAL_LOCKS.intersection(mount.opts.split(","))))
