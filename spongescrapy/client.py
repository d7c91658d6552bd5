"""A client for `sponge serve`. Answers are the API's JSON, and lists are fetched a page at a time as they are read."""

import json
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import requests

__all__ = ["Client", "ServiceError"]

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

    def job(self, job_id: str) -> Json:
        return self._json("GET", _path(job_id))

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

    def run(self, job_id: str, *, full: bool = False, carry_on: bool = False) -> Json:
        """Runs the job again. `carry_on` is `--continue`."""
        return self._json("POST", _path(job_id, "run"), full=full, **{"continue": carry_on})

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
    ) -> Json:
        text = urls if isinstance(urls, str) else "\n".join(urls)
        flags = {"force": force, "done": done, "seeds": seeds, "scoped": scoped}
        return self._json("POST", _path(job_id, "feed"), text.encode(), **flags)

    def queue(self, job_id: str, *, host: str = "", pattern: str = "") -> Iterator[Json]:
        return self._items(_path(job_id, "queue"), host=host, pattern=pattern)

    def drop(self, job_id: str, *, host: str = "", pattern: str = "", all: bool = False) -> Json:
        """Drops queued URLs. If `finished` is false, the service goes on dropping."""
        return self._json("DELETE", _path(job_id, "queue"), host=host, pattern=pattern, all=all)

    def why(self, job_id: str, url: str) -> Json:
        return self._json("GET", _path(job_id, "why"), url=url)

    def runs(self, job_id: str) -> Iterator[Json]:
        return self._items(_path(job_id, "runs"))

    def records(self, job_id: str, run: RunNumber = "latest", *, type: str | None = None) -> Iterator[Json]:
        return self._items(self._run_path(job_id, run, "records"), type=type)

    def changes(self, job_id: str, run: RunNumber = "latest") -> Iterator[Json]:
        return self._items(self._run_path(job_id, run, "changes"))

    def errors(self, job_id: str, run: RunNumber = "latest") -> Iterator[Json]:
        return self._items(self._run_path(job_id, run, "errors"))

    def files(self, job_id: str, run: RunNumber = "latest") -> Iterator[Json]:
        """Each has a `size`, and the `path` that `download` takes."""
        return self._items(self._run_path(job_id, run, "files"))

    def download(self, job_id: str, name: str, target: Path | str, run: RunNumber = "latest") -> None:
        """Saves one of a run's files, such as records.jsonl."""
        with self._send("GET", _path(job_id, "runs", run, "files", name)) as answer, open(target, "wb") as file:
            file.writelines(answer.iter_content(1 << 16))

    def _run_path(self, job_id: str, run: RunNumber, part: str) -> str:
        """Names the run by its number, since another may become the latest between two pages."""
        status = self.job(job_id)["status"] if run == "latest" else None
        return _path(job_id, "runs", status["run"] if status else run, part)

    def _items(self, path: str, **query: Any) -> Iterator[Json]:
        after = None
        while True:
            page = self._json("GET", path, None, after=after, limit=1000, **query)
            yield from page["items"]
            if (after := page["next"]) is None:
                return

    def _json(self, method: str, path: str, body: Any = None, **query: Any) -> Json:
        answer: Json = self._send(method, path, body, **query).json()
        return answer

    def _send(self, method: str, path: str, body: bytes | None = None, **query: Any) -> requests.Response:
        answer = self._session.request(
            method,
            self._url + path,
            params={name: "true" if value is True else value for name, value in query.items() if value},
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


def _as_body(job: Json | str) -> bytes:
    return (job if isinstance(job, str) else json.dumps(job)).encode()


def _path(*parts: object) -> str:
    return "/api/jobs/" + "/".join(quote(str(part), safe="") for part in parts)
