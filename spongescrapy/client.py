"""A client for `sponge serve`. Answers are the API's JSON, and lists are fetched a page at a time as they are read."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import requests

__all__ = ["Client", "PartialResultError", "ServiceError"]

Json = dict[str, Any]
RunNumber = int | Literal["latest"]


class ServiceError(Exception):
    """The service refused a request. For a wrong job, each of `mistakes` has a `key` and a `message`."""

    def __init__(self, status: int, detail: str, mistakes: list[Json]) -> None:
        super().__init__(status, detail, mistakes)
        self.status = status
        self.detail = detail
        self.mistakes = mistakes

    def __str__(self) -> str:
        return f"{self.status}: {self.detail}"


class PartialResultError(Exception):
    """What was asked for is not whole, and `allow_partial` was not given. Each of `reasons` is a sentence."""

    def __init__(self, reasons: list[str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons

    def __str__(self) -> str:
        return f"{' '.join(self.reasons)} Pass allow_partial=True to take what there is."


class Client:
    """A client for the REST API of `sponge serve`."""

    def __init__(
        self, url: str, token: str | None = None, *, session: requests.Session | None = None, timeout: float = 120
    ) -> None:
        """The token defaults to SPONGE_TOKEN. A service that cannot be reached raises the errors of `requests`."""
        self._url = url.rstrip("/")
        self._token = (token or os.environ.get("SPONGE_TOKEN", "")).strip()  # The token's file ends in a newline.
        self._session = session or requests.Session()
        self._timeout = timeout

    def validate(self, job: Json | str) -> Json:
        """The job with its defaults filled in. A job is a dict, the text of a job file, or a URL."""
        checked: Json = self._send("POST", "/api/validate", _as_body(job)).json()["job"]
        return checked

    def submit(self, job: Json | str) -> Json:
        return self._json("POST", "/api/jobs", _as_body(job))

    def jobs(self) -> Iterator[Json]:
        return self._items("/api/jobs")

    def job_list(self, *, search: str = "", problems: bool = False) -> Iterator[Json]:
        """The jobs in brief, each with its `last_run` and its `problems`."""
        return self._items("/api/job-list", search=search, problems=problems)

    def job(self, job_id: str) -> Json:
        return self._json("GET", _path(job_id))

    def source(self, job_id: str) -> Json:
        """The `job` as it was written, with its secrets masked, and its `revision`."""
        return self._json("GET", _path(job_id, "source"))

    def edit(
        self, job_id: str, job: Json | str, *, revision: int | None = None, new_run: bool = False, run: bool = False
    ) -> Json:
        """Replaces the job, and keeps its history and its masked secrets. `run` also starts it.

        With the `revision` from `source`, it is refused if somebody else has edited the job since.
        """
        return self._json("PUT", _path(job_id), _as_body(job), revision=revision, new_run=new_run, run=run)

    def copy(self, job_id: str, job: Json | str | None = None) -> Json:
        """Submits a copy, or `job` in its place, whose masked secrets keep the original's values."""
        body = _as_body(self.source(job_id)["job"] if job is None else job)
        return self._json("POST", "/api/jobs", body, **{"from": job_id})

    def wait(self, job_id: str, timeout: float | None = None, *, interval: float = 1) -> Json:
        """Until the job is neither queued nor running. Raises TimeoutError."""
        started = time.monotonic()
        while (info := self.job(job_id))["state"] in ("queued", "running"):
            if timeout is not None and time.monotonic() - started >= timeout:
                raise TimeoutError(f"The job is still {info['state']} after {timeout:g} s.")
            time.sleep(interval)
        return info

    def pause(self, job_id: str) -> Json:
        return self._json("POST", _path(job_id, "pause"))

    def resume(self, job_id: str) -> Json:
        return self._json("POST", _path(job_id, "resume"))

    def stop(self, job_id: str) -> Json:
        return self._json("POST", _path(job_id, "stop"))

    def run(
        self,
        job_id: str,
        *,
        full: bool = False,
        carry_on: bool = False,
        new_run: bool = False,
        accept_loss: bool = False,
    ) -> Json:
        """Runs the job again. `carry_on` is `--continue`, and `accept_loss` lifts `recrawl.max_gone` for this run."""
        flags = {"full": full, "continue": carry_on, "new_run": new_run, "accept_loss": accept_loss}
        return self._json("POST", _path(job_id, "run"), None, **flags)

    def delete(self, job_id: str) -> None:
        self._send("DELETE", _path(job_id))

    def feed(
        self,
        job_id: str,
        urls: Iterable[str] | str,
        *,
        force: bool = False,
        done: bool = False,
        seeds: bool = False,
        scoped: bool = False,
        name: str = "",
    ) -> Json:
        """Hands URLs to the open run, or else keeps them for the next, as a list called `name`."""
        text = urls if isinstance(urls, str) else "\n".join(urls)
        flags = {"force": force, "done": done, "seeds": seeds, "scoped": scoped}
        return self._json("POST", _path(job_id, "feed"), text.encode(), name=name, **flags)

    def download_bad_lines(self, job_id: str, upload: str, target: Path | str) -> None:
        """Saves all the lines of a fed list that hold no URL. `upload` is in the answer of `feed`."""
        with self._send("GET", _path(job_id, "feed", "bad-lines", upload)) as answer:
            _save(answer, Path(target))

    def backlog(self, job_id: str) -> Iterator[Json]:
        """The lists that are kept for the next run."""
        return self._items(_path(job_id, "backlog"))

    def backlog_urls(self, job_id: str, list_id: str) -> Iterator[Json]:
        return self._items(_path(job_id, "backlog", list_id))

    def remove_list(self, job_id: str, list_id: str) -> None:
        """Takes a list out of the backlog."""
        self._json("DELETE", _path(job_id, "backlog", list_id))

    def queue(self, job_id: str, *, section: str = "", host: str = "", pattern: str = "") -> Iterator[Json]:
        """The queued URLs. A `section` is a URL, a host, a path such as /blog/, a query such as ?q=1, or any text."""
        return self._items(_path(job_id, "queue"), section=section, host=host, pattern=pattern)

    def count(self, job_id: str, *, section: str = "", host: str = "", pattern: str = "") -> int:
        """How many queued URLs match."""
        pages = self._pages(_path(job_id, "queue", "count"), section=section, host=host, pattern=pattern)
        return sum(page["count"] for page in pages)

    def drop(self, job_id: str, *, section: str = "", host: str = "", pattern: str = "", all: bool = False) -> Json:
        """Drops queued URLs. If `finished` is false, the service goes on dropping."""
        return self._json("DELETE", _path(job_id, "queue"), section=section, host=host, pattern=pattern, all=all)

    def exclude(self, job_id: str, *, section: str = "", host: str = "", pattern: str = "") -> Json:
        """Drops queued URLs as `drop` does, and adds the one condition to the job's `exclude`, to keep them out."""
        return self._json("POST", _path(job_id, "queue", "exclude"), section=section, host=host, pattern=pattern)

    def why(self, job_id: str, url: str, run: RunNumber = "latest") -> Json:
        return self._json("GET", _path(job_id, "why"), url=url, run=None if run == "latest" else run)

    def runs(self, job_id: str) -> Iterator[Json]:
        return self._items(_path(job_id, "runs"))

    def records(
        self, job_id: str, run: RunNumber = "latest", *, type: str | None = None, search: str = "", url: str = ""
    ) -> Iterator[Json]:
        """The run's records. `search` is a phrase in a URL, a title or a value, and `url` is exact."""
        return self._items(self._run_path(job_id, run, "records"), type=type, q=search, url=url)

    def changes(
        self, job_id: str, run: RunNumber = "latest", *, details: bool = False, allow_partial: bool = False
    ) -> Iterator[Json]:
        """The new, changed and gone URLs. `details` adds the edits by word, the causes, and the unknown pages."""
        return self._items(self._run_path(job_id, run, "changes"), allow_partial=allow_partial, details=details)

    def errors(
        self, job_id: str, run: RunNumber = "latest", *, details: bool = False, allow_partial: bool = False
    ) -> Iterator[Json]:
        """The URLs that failed. With `details`, they are those that the run's summary counts."""
        return self._items(self._run_path(job_id, run, "errors"), allow_partial=allow_partial, details=details)

    def links(
        self,
        job_id: str,
        run: RunNumber = "latest",
        *,
        type: str | None = None,
        by: Literal["target", "page"] = "target",
        allow_partial: bool = False,
    ) -> Iterator[Json]:
        """What `check_links` found. Raises PartialResultError unless the check was complete."""
        return self._items(self._run_path(job_id, run, "links"), allow_partial=allow_partial, type=type, by=by)

    def seeds(self, job_id: str, run: RunNumber = "latest") -> Iterator[Json]:
        """What came of each seed."""
        return self._items(self._run_path(job_id, run, "seeds"))

    def results(self, job_id: str, run: RunNumber = "latest") -> Iterator[Json]:
        """Each `kind` that `download_result` can save, with why it is `partial` or `unavailable`."""
        return self._items(self._run_path(job_id, run, "results"))

    def download_result(
        self,
        job_id: str,
        target: Path | str,
        run: RunNumber = "latest",
        *,
        kind: str | None = None,
        allow_partial: bool = False,
    ) -> list[str]:
        """Saves the site as of that run in one file, by default the first kind of `results`.

        A partial result raises PartialResultError. With `allow_partial` it is saved, and the reasons are returned.
        """
        path = self._run_path(job_id, run)
        kind = kind or next((each["kind"] for each in self._items(f"{path}/results")), None)
        # `result` redirects for links, and on a redirect an entry in ~/.netrc would replace the token.
        route, query = ("links.csv", {}) if kind == "links" else ("result", {"kind": kind})
        with self._send("GET", f"{path}/{route}", None, **query) as answer:
            reasons: list[str] = json.loads(answer.headers["Sponge-Partial"])
            if reasons and not allow_partial:
                raise PartialResultError(reasons)
            _save(answer, Path(target))
        return reasons

    def files(self, job_id: str, run: RunNumber = "latest") -> Iterator[Json]:
        """Each has a `size`, and the `path` that `download` takes."""
        return self._items(self._run_path(job_id, run, "files"))

    def download(self, job_id: str, name: str, target: Path | str, run: RunNumber = "latest") -> None:
        """Saves one of a run's files, such as records.jsonl."""
        with self._send("GET", _path(job_id, "runs", run, "files", name)) as answer:
            _save(answer, Path(target))

    def _run_path(self, job_id: str, run: RunNumber, *parts: str) -> str:
        """Names the run by its number, since another may become the latest between two pages."""
        status = self.job(job_id)["status"] if run == "latest" else None
        return _path(job_id, "runs", status["run"] if status else run, *parts)

    def _items(self, path: str, *, allow_partial: bool = False, **query: Any) -> Iterator[Json]:
        for page in self._pages(path, limit=1000, **query):
            if not allow_partial and (gap := _gap_in(page)):
                raise PartialResultError([gap])
            yield from page["items"]

    def _pages(self, path: str, **query: Any) -> Iterator[Json]:
        after = None
        while True:
            yield (page := self._json("GET", path, None, after=after, **query))
            if (after := page["next"]) is None:
                return

    def _json(self, method: str, path: str, body: Any = None, **query: Any) -> Json:
        answer: Json = self._send(method, path, body, **query).json()
        return answer

    def _send(self, method: str, path: str, body: bytes | None = None, **query: Any) -> requests.Response:
        answer = self._session.request(
            method,
            self._url + path,
            params={name: "true" if value is True else value for name, value in query.items() if _is_set(value)},
            data=body,
            auth=self._authorize,  # A plain header would lose to an entry in ~/.netrc.
            timeout=self._timeout,
            stream=True,
        )
        if answer.ok:
            return answer
        try:
            fault = answer.json()
            raise ServiceError(answer.status_code, fault["detail"], fault["mistakes"])
        except (ValueError, KeyError, TypeError):  # A proxy's own error page.
            raise ServiceError(answer.status_code, answer.reason, []) from None

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def _is_set(value: object) -> bool:
    """0 counts, since it is a job's first revision."""
    return value is not None and value is not False and value != ""


def _gap_in(page: Json) -> str | None:
    """What a list lacks: the links that a check left out, or the details that a run did not keep."""
    check = page.get("check")
    gap: str | None = check["message"] if check and check["state"] != "complete" else page.get("note")
    return gap


def _save(answer: requests.Response, target: Path) -> None:
    """Replaces the file only once the whole body is in. A pipe or a device is written directly."""
    real = target.resolve()
    if target.exists() and not real.is_file():
        with open(target, "wb") as file:
            file.writelines(answer.iter_content(1 << 16))
        return
    # Not `files.replacing`, which Windows lacks the locks for: the client runs where a crawl cannot.
    with tempfile.TemporaryDirectory(dir=real.parent, prefix=".") as folder:
        with open(draft := Path(folder, "download"), "wb") as file:
            file.writelines(answer.iter_content(1 << 16))
        if real.exists():
            shutil.copymode(real, draft)
        draft.replace(real)


def _as_body(job: Json | str) -> bytes:
    return (job if isinstance(job, str) else json.dumps(job)).encode()


def _path(*parts: object) -> str:
    return "/api/jobs/" + "/".join(quote(str(part), safe="") for part in parts)
