"""Tells when a file that someone else writes is complete."""

import errno
import fcntl
import os
import signal
import sys
import time
from pathlib import Path

from spongescrapy.feeding.requests import stamp_of

QUIET = 2.0
"""Seconds for which a file must not change."""
QUIET_UNSURE = 5.0
"""The same, where the system does not say whether a program has it open."""


class FileWatcher:
    """Tells when a file that another program writes is complete."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp: object = None
        self._changed_at = self._met_at = time.monotonic()

    def quiet_for(self) -> float:
        stamp = stamp_of(self._path)
        if stamp != self._stamp:
            # At first sight its time is all we have. Later, our own clock is safer than a file server's.
            age = max(0.0, time.time() - stamp[1] / 1e9) if stamp and self._stamp is None else 0
            self._stamp, self._changed_at = stamp, time.monotonic() - min(age, QUIET)
        return time.monotonic() - self._changed_at if stamp else 0

    def is_settling(self) -> bool:
        """It is new here, and no program has it open. It will most likely be complete in a moment."""
        return time.monotonic() - self._met_at < QUIET_UNSURE and not is_open_for_writing(self._path)

    def is_complete(self) -> bool:
        quiet_for = self.quiet_for()
        if quiet_for < QUIET:
            return False
        is_open = is_open_for_writing(self._path)
        return quiet_for >= QUIET_UNSURE if is_open is None else not is_open


def is_open_for_writing(path: Path) -> bool | None:
    """None if the system cannot tell. Linux gives a file's owner a read lease only if nobody has it open to write."""
    if sys.platform != "linux":
        return None
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # The usual signal for a broken lease would kill us.
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return True if error.errno == errno.EAGAIN and not _is_remote(descriptor) else None
    finally:
        os.close(descriptor)
    return False


def _is_remote(descriptor: int) -> bool:
    """Network file systems refuse a lease in the same words, whether or not the file is open."""
    device = os.fstat(descriptor).st_dev
    try:
        mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    except OSError:
        return False
    own = (mount for mount in mounts if mount.split()[2] == f"{os.major(device)}:{os.minor(device)}")
    return any(mount.partition(" - ")[2].startswith(("nfs", "cifs", "smb")) for mount in own)
