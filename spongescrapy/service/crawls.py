"""Where each job's crawl is, and how its processes are run."""

import json
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from spongescrapy.directory import CrawlDirectory
from spongescrapy.errors import JobError
from spongescrapy.frontier.backends import SQLITE_FILE, open_backend
from spongescrapy.frontier.model import Run
from spongescrapy.queries.view import CrawlView
from spongescrapy.service.children import STDIN, ChildEnvironment, run_child
from spongescrapy.service.entries import JobEntry
from spongescrapy.service.errors import SOURCE
from spongescrapy.service.kept_secrets import with_secrets
from spongescrapy.service.root import ServiceRoot, write_privately
from spongescrapy.service.trust import TOKEN_VARIABLE, TrustPolicy

if TYPE_CHECKING:
    from spongescrapy.service.ensemble import RedisRegistry

CHECK_SECONDS = 30


class CrawlPlan(NamedTuple):
    """A job that is ready to run, and the environment of its process."""

    job: dict[str, Any]
    setting: ChildEnvironment
    is_trusted: bool


class CheckedJob(NamedTuple):
    """A job's stored form, and its warnings with their keys."""

    stored: dict[str, Any]
    warnings: list[tuple[str, str]]


class CrawlManager:
    """Finds each job's crawl directory, and builds the command that crawls it."""

    def __init__(self, root: ServiceRoot, trust: TrustPolicy, ensemble: "RedisRegistry | None") -> None:
        self.root = root
        self.trust = trust
        self.ensemble = ensemble
        self._vetted: dict[str, dict[str, Any]] = {}
        self._making = threading.Lock()

    def folder(self, job_id: str) -> Path:
        return self.root.jobs / job_id

    def directory(self, entry: JobEntry) -> CrawlDirectory:
        """Made if it is missing. In an ensemble it leads to Redis, also where the job has never run."""
        directory = CrawlDirectory(self.folder(entry.id) / "crawl")
        with self._making:
            if not directory.exists():
                directory.create()
            if self.ensemble and directory.backend is None:
                backend = self._backend(entry, self.ensemble.masked_url)
                open_backend(self._backend(entry, self.ensemble.url), directory.state).close()
                directory.use_backend(backend)
        return directory

    @contextmanager
    def view(self, entry: JobEntry) -> Iterator[CrawlView | None]:
        """None until a run has been opened."""
        # A look at a job that has just been deleted must not bring its folder back.
        if self.ensemble is None and not CrawlDirectory(self.folder(entry.id) / "crawl").exists():
            yield None
            return
        directory = self.directory(entry)
        backend = self._backend(entry, self.ensemble.url) if self.ensemble else directory.backend
        if backend is None and not (directory.state / SQLITE_FILE).exists():
            yield None
            return
        with closing(open_backend(backend, directory.state)) as frontier:
            yield CrawlView(directory, frontier) if frontier.status().run else None

    def latest_run(self, entry: JobEntry) -> Run | None:
        with self.view(entry) as crawl:
            return crawl.latest_run() if crawl else None

    def vouch_for(self, job_id: str, raw: dict[str, Any], folder: Path) -> None:
        """Trust is kept in the root, so that nothing in a shared Redis can claim it."""
        write_privately(self.folder(job_id) / "trusted.json", json.dumps({"job": raw, "folder": str(folder)}).encode())

    def plan(self, entry: JobEntry) -> CrawlPlan:
        """An untrusted job must pass `ensure_vetted` before it is run."""
        passwords = self.ensemble.password_variables if self.ensemble else {}
        try:
            vouched = json.loads((self.folder(entry.id) / "trusted.json").read_bytes())
        except FileNotFoundError:
            folder, environment = self.untrusted_setting()
            return CrawlPlan(entry.raw, ChildEnvironment(folder, {**environment, **passwords}), False)
        own = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
        return CrawlPlan(vouched["job"], ChildEnvironment(Path(vouched["folder"]), own | passwords), True)

    def untrusted_setting(self) -> ChildEnvironment:
        return ChildEnvironment(self.root.path, self.trust.environment(os.environ))

    def unmask(self, job: dict[str, Any], earlier: JobEntry | None) -> dict[str, Any]:
        """The job with each mask replaced by its secret in the job that it was edited or copied from."""
        environment = self.trust.readable(os.environ)
        if earlier is None:
            return with_secrets(job, {}, environment, "a new job has no secrets to keep, unless it is a copy.")
        if earlier.from_command_line:
            return with_secrets(job, {}, environment, "a job from the command line lends no secrets.")
        return with_secrets(job, earlier.raw, environment)

    def check(self, raw: dict[str, Any]) -> CheckedJob:
        """Vets and validates a job from the API."""
        request = {"job": raw, "trust": asdict(self.trust)}
        reply = run_child(["spongescrapy.service.inspector"], request, self.untrusted_setting(), CHECK_SECONDS)
        if reply.code is None:
            raise JobError(SOURCE, [("", f"Checking it took over {CHECK_SECONDS} s. Simplify its patterns.")])
        if reply.answer is None:
            raise JobError(SOURCE, [("", f"It could not be checked: the check ended with code {reply.code}.")])
        if "mistakes" in reply.answer:
            raise JobError(SOURCE, [(key, message) for key, message in reply.answer["mistakes"]])
        self.check_frontier(reply.answer["stored"], SOURCE)
        return CheckedJob(reply.answer["stored"], [(key, message) for key, message in reply.answer["warnings"]])

    def admit(self, job_id: str, raw: dict[str, Any]) -> JobEntry:
        entry = JobEntry(job_id, raw, self.check(raw).stored)
        self._vetted[job_id] = raw
        return entry

    def ensure_vetted(self, entry: JobEntry) -> None:
        """The job may be another service's, or from a start with laxer flags."""
        if self._vetted.get(entry.id) != entry.raw:
            self.admit(entry.id, entry.raw)

    def check_frontier(self, stored: dict[str, Any], source: str) -> None:
        if self.ensemble and stored["frontier"]:
            raise JobError(source, [("frontier", "cannot be set: this service keeps every job in its own Redis.")])

    def arguments(self, entry: JobEntry) -> list[str]:
        """Of `sponge crawl`, for one run. The service itself repeats a continuous job."""
        name = json.dumps(self._name(entry).replace("${", "$${"))
        own = [f"--dir={self.directory(entry).path}", f"--set=name={name}", "--set=mode=once"]
        own += ["--set=recrawl.max_gone=1"] * entry.order.accepts_loss
        shared = [f"--redis={self.ensemble.masked_url}"] if self.ensemble else []
        return ["spongescrapy", "crawl", STDIN, *own, *shared, f"--run-key={entry.order.key}"]

    def erase(self, job_id: str) -> None:
        self._vetted.pop(job_id, None)
        if self.ensemble:
            self.ensemble.purge(job_id)
        folder = self.folder(job_id)
        shutil.rmtree(folder / "crawl", ignore_errors=True)  # First, so that the mark of deletion goes last.
        shutil.rmtree(folder, ignore_errors=True)

    def _name(self, entry: JobEntry) -> str:
        """A shared store tells crawls apart by name alone."""
        is_shared = self.ensemble is not None or entry.stored["frontier"]
        return f"{entry.crawl_name[:40].replace('$', '')}-{entry.id}".lstrip(". ") if is_shared else entry.crawl_name

    def _backend(self, entry: JobEntry, url: str) -> dict[str, Any]:
        return {"type": "redis", "name": self._name(entry), "folder": str(self.root.path), "options": {"url": url}}
