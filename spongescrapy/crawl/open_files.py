"""Fits a crawl into the number of files that its process may open."""

import contextlib
import logging
import os
import resource

from spongescrapy.errors import SpongeError

logger = logging.getLogger(__name__)

FILES_PER_DOWNLOAD = 2
"""A connection, and a temporary file or a second address that is being tried."""
RESERVED_FILES = 20
"""For what the store and the writers open later."""
MIN_FILES = 40
"""With fewer, the event loop, the store and the writers may not start."""


def require_files() -> None:
    """Raises the soft limit on open files to the least that a crawl needs, or refuses."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < MIN_FILES:
        raise SpongeError(f"This process may open only {hard} files. Raise ulimit -n to at least {MIN_FILES}.")
    if 0 <= soft < MIN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (MIN_FILES, hard))


def fit_concurrency(wanted: int) -> int:
    """Raises the soft limit on open files as far as `wanted` needs. Gives the concurrency that fits in the limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    own = len(os.listdir("/dev/fd")) + RESERVED_FILES
    # A quarter of the limit is for idle connections.
    needed = (own + FILES_PER_DOWNLOAD * wanted) * 4 // 3 + 1
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return wanted
    raised = 2 * needed if hard == resource.RLIM_INFINITY else min(2 * needed, hard)
    with contextlib.suppress(OSError, ValueError):  # macOS has a ceiling below its hard limit.
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    fitting = max((soft - soft // 4 - own) // FILES_PER_DOWNLOAD, 1)
    if fitting < wanted:
        logger.warning(
            "This process may open only %d files (ulimit -n), so concurrency is %d and not %d. It takes %d for all.",
            *(soft, fitting, wanted, needed),
        )
    return min(fitting, wanted)
