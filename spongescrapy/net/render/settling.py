"""Decides when a page is done, from a look at it every tenth of a second. It knows no browser and no clock."""

from typing import NamedTuple

POLL_SECONDS = 0.1
QUIET_POLLS = 3
"""Looks in a row that find nothing going on. They are counted, so a busy machine waits longer."""
EMPTY_POLLS = 20
"""The same for a page that is still empty, and so likely to be waiting for something that cannot be seen."""
RESTLESS_POLLS = 40
"""How long a page that neither loads nor builds may go on changing, as one with a clock does."""
BUSY_SHARE = 0.2
"""Of the time between two looks."""


class Activity(NamedTuple):
    """What a page did since the last look."""

    loading: bool = False
    building: float = 0
    """The share of the time that its scripts took, outside animations."""
    animating: float = 0
    """The share that animations took."""
    stirring: bool = False
    """It changed, or has a short timer pending."""
    computing: bool = False
    empty: bool = False
    found: bool = True


class Settling:
    """One wait for a page to come to rest."""

    def __init__(self) -> None:
        self._quiet = self._idle = self._busy = 0
        self._since_work = QUIET_POLLS

    def is_done_after(self, activity: Activity) -> bool:
        unseen_work = activity.computing or activity.animating > BUSY_SHARE
        is_busy = activity.building > BUSY_SHARE or (activity.empty and unseen_work)
        self._busy = self._busy + 1 if is_busy else 0
        # One busy look may be a clock's tick on a slow machine.
        self._idle = 0 if activity.loading or self._busy > 1 else self._idle + 1
        self._since_work = 0 if self._busy > 1 else self._since_work + 1
        self._quiet = 0 if activity.loading or is_busy or unseen_work or activity.stirring else self._quiet + 1
        is_quiet = self._quiet >= (EMPTY_POLLS if activity.empty else QUIET_POLLS)
        return activity.found and not is_busy and (is_quiet or self._idle >= RESTLESS_POLLS)

    @property
    def is_busy(self) -> bool:
        """A slow machine may put one look's script time down to the next, so one calm look does not end the work."""
        return self._busy > 0 or self._since_work < QUIET_POLLS
