"""One try at a job's run request: the vetting, the crawl's process, and what its end means."""

import logging
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from spongescrapy.crawl.run.state import RunState
from spongescrapy.errors import ExitCode, JobError, SpongeError
from spongescrapy.frontier.model import Batch, Run
from spongescrapy.queries.view import CrawlView
from spongescrapy.service.children import ChildEnvironment, ChildProcess, tail_of
from spongescrapy.service.crawls import CrawlManager
from spongescrapy.service.entries import ACTIVE, Change, JobEntry, JobRegistry

logger = logging.getLogger(__name__)

SUMMARIES = "service:summaries"
"""Notes: each ended run's summary, for the services of an ensemble that do not have its folder."""
MAX_FAILURES = 3
GRACE = 15.0
"""Seconds between SIGTERM and SIGKILL."""

_OPENING_SECONDS = 30
_MIN_WAIT_AFTER_FAILURE = 5
_LOG_BYTES = 1 << 20


class Backoff(NamedTuple):
    """A wait before this service tries a failed run request again."""

    key: str
    failures: int = 0
    until: float = 0
    message: str | None = None


class JobRunner:
    """Runs a job's requested run: vets the job, starts its process, and records how it ended."""

    def __init__(
        self, entry: JobEntry, crawls: CrawlManager, registry: JobRegistry, earlier: Backoff, on_end: Callable[[], None]
    ) -> None:
        self.entry = entry
        self.backoff = earlier
        self.ended = threading.Event()
        self._crawls = crawls
        self._registry = registry
        self._on_end = on_end
        self._cancelled = threading.Event()
        threading.Thread(target=self._live, name=f"job {entry.id}", daemon=True).start()

    def cancel(self) -> None:
        self._cancelled.set()

    def _live(self) -> None:
        try:
            try:
                self._try()
            except JobError as refusal:
                self._decline(refusal)
            except (SpongeError, OSError) as error:
                self._record_failure(str(error), may_pass=True)
            except Exception as error:
                logger.exception("%s met a fault in the service.", self.entry.name)
                self._record_failure(f"{type(error).__name__}: {error}", may_pass=True)
        except SpongeError as error:  # The outcome cannot be recorded just now, and will be found out again.
            logger.warning("%s: %s", self.entry.name, error)
            self.backoff = self.backoff._replace(until=time.monotonic() + 2)
        finally:
            self.ended.set()
            self._on_end()

    def _try(self) -> None:
        plan = self._crawls.plan(self.entry)
        if self._conclude():
            return
        if not plan.is_trusted:
            self._crawls.ensure_vetted(self.entry)
        while (flags := self._enrol()) is None:
            if self._cancelled.wait(0.2) or self._conclude():
                return
        code, said = self._crawl(flags, plan.job, plan.setting)
        if self._conclude() or self._cancelled.is_set():
            return
        if code == ExitCode.SIGINT:  # `sponge stop`
            self._change(lambda entry: replace(entry, state="stopped"))
        elif code in (ExitCode.FAILED, ExitCode.USAGE):
            self._record_failure(said, may_pass=self._crawls.ensemble is not None)
        else:
            self._record_failure(said if code == ExitCode.BUSY else f"The crawl ended with code {code}.", may_pass=True)

    def _enrol(self) -> list[str] | None:
        """The crawl's flags. None while another service is about to open the run, or has yet to notice an edit."""
        order, me, now = self.entry.order, self._crawls.root.id, time.time()
        with self._crawls.view(self.entry) as crawl:
            run = crawl.latest_run() if crawl else None
            if self._cancelled.is_set() or order.is_fulfilled_by(run):
                return None
            flags = order.flags(run)
            if run and not run.ended and self._has_others(crawl):
                if (latest := self._registry.entries().get(self.entry.id)) and latest.is_edit_pending:
                    return None
                if not flags and not self._is_outdated(run):
                    return ["--join"] if self._change(lambda entry: replace(entry, state="running")) else None
            if run and not run.ended and not flags and self._is_outdated(run):
                flags = ["--new-run", *["--full"] * order.full]

        def claim(entry: JobEntry) -> JobEntry:
            is_free = entry.opener in (None, me) or now - entry.opener_since > _OPENING_SECONDS
            claimed = replace(entry, state="running", opener=me, opener_since=now, is_edit_pending=False)
            return claimed if is_free else entry

        claimed = self._change(claim)
        return flags if claimed and claimed.opener == me else None

    def _is_outdated(self, run: Run) -> bool:
        """An edit that the run cannot take is stored only with leave to drop the run."""
        return self.entry.revision > 0 and bool(self.entry.keys_at_odds_with(run))

    def _has_others(self, crawl: CrawlView | None) -> bool:
        return self._crawls.ensemble is not None and crawl is not None and crawl.is_running(crawl.frontier.status())

    def _crawl(self, flags: list[str], job: object, setting: ChildEnvironment) -> tuple[int, str]:
        arguments = [*self._crawls.arguments(self.entry), *flags]
        path = self._crawls.folder(self.entry.id) / "messages.log"
        if path.exists() and path.stat().st_size > _LOG_BYTES:
            path.replace(path.with_suffix(".old"))
        with path.open("ab") as log:
            start, child = log.tell(), ChildProcess(arguments, job, setting, None, log)
        while (code := child.wait(0.1)) is None:
            if self._cancelled.is_set():
                child.send(signal.SIGTERM)
                if child.wait(GRACE) is None:
                    child.send(signal.SIGKILL)
        with path.open("rb") as log:
            lines = tail_of(log, start).splitlines()
        # A job's mistakes are indented below their heading. Any other cause is the last line.
        heading = max((index for index, line in enumerate(lines) if not line.startswith(" ")), default=0)
        return code, "\n".join(lines[heading:])

    def _conclude(self) -> bool:
        """Says whether the run request is fulfilled, and then records that."""
        with self._crawls.view(self.entry) as crawl:
            if crawl is None or not self.entry.order.is_fulfilled_by(run := crawl.latest_run()):
                return False
            state = RunState.of(run)
            summary = state.summary
            if self._crawls.ensemble:
                dated = summary | {"ended_at": state.ended_at}
                crawl.frontier.commit(None, Batch(notes={SUMMARIES: {str(run.number): dated}}))
        self._end(summary["outcome"] == "failed", summary["reason"], state.ended_at or time.time())
        return True

    def _end(self, has_failed: bool, message: str | None, at: float) -> None:
        def end(entry: JobEntry) -> JobEntry:
            if (due := entry.due_after(at, _MIN_WAIT_AFTER_FAILURE * has_failed)) is not None:
                return replace(entry, state="waiting", message=message, due=due)
            return replace(entry, state="failed" if has_failed else "finished", message=message)

        if entry := self._change(end):
            logger.info("%s: %s.%s", entry.name, entry.state, f" {message}" if message else "")

    def _record_failure(self, message: str, *, may_pass: bool) -> None:
        failures = self.backoff.failures + 1
        self.backoff = Backoff(self.entry.order.key, failures, time.monotonic() + min(2 ** (failures - 1), 60), message)
        self._change(lambda entry: replace(entry, opener=None) if entry.opener == self._crawls.root.id else entry)
        if may_pass and failures < MAX_FAILURES:
            logger.warning("%s: %s It will be tried again.", self.entry.name, message)
        elif not self._goes_on_elsewhere():
            self.backoff = Backoff(self.entry.order.key)
            self._end(True, message, time.time())

    def _goes_on_elsewhere(self) -> bool:
        if self._crawls.ensemble is None:
            return False
        self._registry.entries()  # While Redis is away this raises, and nothing is decided.
        try:
            with self._crawls.view(self.entry) as crawl:
                return self._has_others(crawl)
        except SpongeError:
            return False

    def _decline(self, refusal: JobError) -> None:
        if self._crawls.ensemble is None:
            self._change(lambda entry: replace(entry, state="failed", message=str(refusal)))
            return
        message = f"This service takes no part. {refusal}"
        logger.warning("%s: %s", self.entry.name, message)
        self.backoff = Backoff(self.entry.order.key, until=time.monotonic() + 600, message=message)

    def _change(self, change: Change) -> JobEntry | None:
        """Only while the run request is still wanted."""
        applied = False

        def guarded(entry: JobEntry) -> JobEntry:
            nonlocal applied
            applied = entry.order.key == self.entry.order.key and entry.state in ACTIVE
            return change(entry) if applied else entry

        entry = self._registry.update(self.entry.id, guarded)
        return entry if applied else None
