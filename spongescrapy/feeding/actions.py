"""Heritrix's action directory: a file's suffix says what to do with its URLs."""

import logging
import os
import time
from pathlib import Path

from spongescrapy.errors import StoreError
from spongescrapy.feeding.requests import ImportAction, ImportRequest, stamp_of
from spongescrapy.feeding.watching import FileWatcher
from spongescrapy.formats.crawllog import compact_time
from spongescrapy.terminal import one_line

logger = logging.getLogger(__name__)

_ACTIONS = {
    "seeds": ImportAction.SCHEDULE,
    "recover": ImportAction.RECOVER,
    "include": ImportAction.DONE,
    "schedule": ImportAction.SCHEDULE,
    "force": ImportAction.FORCE,
}
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload", ".swp", "~")
_PATIENCE = 60
"""Seconds for which a file that is open and does not grow keeps the run from ending."""


class ActionFolder:
    """A crawl's `action/` folder, whose files are imported and then moved away."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._watches: dict[str, FileWatcher] = {}
        self.expects_more = False
        """The last scan met a file that is still being written."""

    def scan(self) -> list[ImportRequest]:
        """The complete files, in the order of their names. None overtakes one that is about to be complete."""
        try:
            with os.scandir(self._path) as entries:
                names = sorted(entry.name for entry in entries if entry.is_file())
        except OSError:
            names = []
        names = [name for name in names if not name.startswith((".", "~$")) and not name.endswith(_UNFINISHED)]
        self._watches = {name: self._watches.get(name) or FileWatcher(self._path / name) for name in names}
        complete = {name: watch.is_complete() for name, watch in self._watches.items()}
        self.expects_more = any(not complete[name] and self._watches[name].quiet_for() < _PATIENCE for name in names)
        requests = []
        for name, watch in self._watches.items():
            if not complete[name] and watch.is_settling():
                break
            if complete[name] and (request := self._request(self._path / name)):
                requests.append(request)
        return requests

    def expects_marks(self) -> bool:
        """The last scan met a file that marks URLs as done, and is about to be complete."""
        return any(
            _ACTIONS.get(_suffixes(name)[-1]) in (ImportAction.DONE, ImportAction.RECOVER)
            and not watch.is_complete()
            and watch.is_settling()
            for name, watch in self._watches.items()
        )

    def file_away(self, request: ImportRequest) -> None:
        """A file that grew while it was read stays, to be read again."""
        if _version(request.path) == request.version:
            self._move(request.path)

    def _request(self, path: Path) -> ImportRequest | None:
        name = f"{self._path.name}/{one_line(path.name)}"
        *rest, suffix = _suffixes(path.name)
        if suffix not in _ACTIONS:
            logger.warning("%s was not read: its name must end in .%s.", name, ", .".join(_ACTIONS))
            self._move(path)
            return None
        scoped = len(rest) > 1 and rest[-1] == "s"
        return ImportRequest(path, name, _version(path), _ACTIONS[suffix], seeds=suffix == "seeds", scoped=scoped)

    def _move(self, path: Path) -> None:
        done = self._path / "done"
        try:
            done.mkdir(exist_ok=True)
            path.rename(done / f"{compact_time(time.time())}.{os.fsdecode(os.fsencode(path.name)[-230:])}")
        except FileNotFoundError:
            return
        except OSError as error:
            raise StoreError(f"Cannot move {path} to {done}: {error.strerror}.") from error


def _suffixes(name: str) -> list[str]:
    return name.lower().removesuffix(".gz").split(".")


def _version(path: Path) -> str:
    """With the time of its arrival, since a file that comes back from `done` is to be read again."""
    try:
        return repr((stamp_of(path), path.stat().st_ctime_ns))
    except OSError:
        return ""
