"""Tells whether a file is on a network file system, where hosts do not share the index of a write-ahead log."""

import os
from contextlib import suppress
from pathlib import Path

MOUNTS = Path("/proc/self/mountinfo")

_NETWORK = frozenset({"9p", "afs", "ceph", "cifs", "glusterfs", "lustre", "nfs", "nfs4", "smb3", "sshfs"})


def network_file_system(path: Path) -> str | None:
    """Its type, such as `nfs4`. None for a local disk, and on systems other than Linux."""
    with suppress(OSError):
        device = path.stat().st_dev
        for line in MOUNTS.read_text(errors="replace").splitlines():
            if line.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                kind = line.partition(" - ")[2].split()[0].removeprefix("fuse.")
                return kind if kind in _NETWORK else None
    return None
