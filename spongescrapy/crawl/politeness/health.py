"""How a host is coping, and so how gently it is crawled."""

from dataclasses import dataclass, field, fields
from os.path import commonprefix
from typing import Any

from spongescrapy.job.schema import Politeness

MIN_EXTRA_DELAY = 0.05
MAX_EXTRA_DELAY = 10.0
STREAK = 5
"""Bad responses in a row that tell a struggling host from a few bad pages."""
SUSPECT_STREAK = 4
"""URLs that fail in a row before others of their folder make way."""
MAX_FOLDERS = 20
OVERLOAD_SHARE = 0.2
"""A host that refuses more than this, and serves what it refused on a retry, is asked too fast."""
SEVERE_OVERLOAD_SHARE = 0.6
"""So is one that refuses more than this and still serves some, though every retry so far was refused too."""

_SHARE_WEIGHT = 0.05
_FORMAT_1_NAMES = {"holds": "backoffs", "held_for": "backoff_seconds", "slow_answers": "slow_responses"}


def folder_of(url: str) -> str:
    path = url.partition("?")[0]
    return path[: path.rfind("/") + 1]


def is_root(folder: str) -> bool:
    return folder.count("/") <= 3


def _top_folder(url: str) -> str:
    return "/".join(folder_of(url).split("/")[:-1][:4]) + "/"


@dataclass(slots=True)
class HostHealth:
    """What is known of one host. It passes from worker to worker as the host's state in the frontier."""

    crawl_delay: float = 0
    extra_delay: float = 0
    usual_seconds: float = 0
    peak_seconds: float = 0
    """Its slowest recent response."""
    slow_responses: int = 0
    server_errors: int = 0
    robots_tries: int = 0
    overload: int = 0
    """How many more 503s are put down to the pace, because it refuses many and has just served a retry."""
    error_share: float = 0
    """How many of its recent responses were 5xx."""
    throttled_pages: int = 0
    """URLs whose first try was told to wait, or that were served on a retry."""
    good_url: str = ""
    """The last page that it served."""
    sick: dict[str, int] = field(default_factory=dict)
    """Folders that fail while the host answers, each with the number of its URLs that have failed since."""
    expiries: int = 0
    """Short first tries that ran out, since one last turned out to be only slow."""
    silent: bool = False
    """It may answer nothing at all, so its requests take the slow lane."""

    # The rest counts from its last good response.
    backoffs: int = 0
    backoff_seconds: float = 0
    failure_points: int = 0
    failed_urls: int = 0
    failed_folders: list[str] = field(default_factory=list)
    """Those of the last few."""
    suspects: list[str] = field(default_factory=list)
    """Folders whose URLs make way, so that a URL from elsewhere can show whether the host is up."""
    deferrals: int = 0
    wants_control: bool = False
    """`good_url` is asked for next, to tell a host that is down from sick URLs."""

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "HostHealth":
        named = {_FORMAT_1_NAMES.get(name, name): value for name, value in state.items()}
        return cls(**{name: value for name, value in named.items() if name in _FIELDS})

    def state(self) -> dict[str, Any]:
        values = ((name, getattr(self, name)) for name in _FIELDS)
        return {name: round(value, 4) if isinstance(value, float) else value for name, value in values if value}

    def sick_folder(self, url: str) -> str | None:
        return next((folder for folder in self.sick if url.startswith(folder)), None)

    def add_failure(self, url: str, *, may_stick: bool) -> None:
        """Counts one more URL that failed. `may_stick`: the failure could be its folder's."""
        self.failed_urls += 1
        if not may_stick:
            return
        self.failed_folders = [*self.failed_folders, folder_of(url)][-SUSPECT_STREAK:]
        is_streak = len(self.failed_folders) >= (2 if self.backoffs else SUSPECT_STREAK)
        if is_streak and not url.startswith(tuple(self.suspects)) and len(self.suspects) < MAX_FOLDERS:
            shared = folder_of(commonprefix(self.failed_folders))  # noqa: RUF071
            self.suspects.append(_top_folder(url) if is_root(shared) else shared)

    def mark_sick(self, folders: list[str]) -> None:
        self.sick = dict([*(dict.fromkeys(folders, 0) | self.sick).items()][:MAX_FOLDERS])

    def end_streak(self) -> None:
        self.backoff_seconds = self.backoffs = self.failure_points = self.failed_urls = self.deferrals = 0
        self.failed_folders, self.suspects, self.wants_control = [], [], False

    def add_response(self, seconds: float) -> None:
        """Sets `extra_delay` by one more good response."""
        self.server_errors = 0
        self.error_share *= 1 - _SHARE_WEIGHT
        if self.error_share < OVERLOAD_SHARE / 2:
            self.overload = 0
        slow = seconds > 1 and seconds > 4 * self.usual_seconds > 0
        self.slow_responses = self.slow_responses + 1 if slow else 0
        # A host that stays slow becomes usual in the end, and gets its pace back.
        weight = 0.02 if slow else 0.2 if self.usual_seconds else 1
        self.usual_seconds += weight * (seconds - self.usual_seconds)
        self.peak_seconds = max(seconds, 0.98 * self.peak_seconds)
        if self.slow_responses >= STREAK:
            self.extra_delay = max(self.extra_delay, min(seconds / 2, MAX_EXTRA_DELAY))
        else:
            self.extra_delay *= 0.8 if self.extra_delay > 1 and not self.overload else 0.95
            if self.extra_delay < MIN_EXTRA_DELAY / 5:
                self.extra_delay = 0

    def add_server_error(self, politeness: Politeness) -> None:
        self.server_errors += 1
        self.error_share += _SHARE_WEIGHT * (1 - self.error_share)
        if self.server_errors >= STREAK:
            self.extra_delay = max(self.extra_delay, min(4 * politeness.delay, MAX_EXTRA_DELAY), MIN_EXTRA_DELAY)

    def slow_down(self, delay: float, factor: float = 2) -> None:
        """`delay` has turned out to be too short."""
        self.extra_delay = min(max(factor * delay, self.extra_delay, MIN_EXTRA_DELAY), MAX_EXTRA_DELAY)


_FIELDS = dict.fromkeys(each.name for each in fields(HostHealth))
