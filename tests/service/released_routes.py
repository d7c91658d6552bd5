"""A walk through every route of the first release, and the outline of its answers.

`released_routes.json` is that outline for the release itself (6359bda). It is recorded from the repository's root by
`python -m tests.service.released_routes URL`, with that service at URL, `--allow-private` and the tests' token.
"""

import json
import sys
import threading
from contextlib import closing
from pathlib import Path

import requests

from tests.service.serving import TOKEN, Served
from tests.support.programs import wait_for
from tests.support.site import Site, html

OUTLINE = Path(__file__).with_suffix(".json")
LITERAL = {
    "state",
    "status",
    "outcome",
    "verdict",
    "type",
    "change",
    "kind",
    "run",
    "pages",
    "queued",
    "dropped",
    "mode",
}
"""The fields whose values are compared. Of the others, only the types are."""


def walk(served):
    """Each step's status, media type and body."""
    gate, answers, job_id = threading.Event(), {}, ""
    pages = {"/": lambda asked: gate.wait(120) and html("/a", "/b", "/c", "/dead"), "/a": html(), "/b": html()}

    def step(route, data=None, *, case="", **query):
        method, path = route.split()
        filled = path.format(id=job_id, n="latest", path="records.jsonl")
        answer = served.ask(method, filled, data, **query)
        media_type = answer.headers["Content-Type"].partition(";")[0]
        body = answer.json() if media_type == "application/json" else answer.text
        answers[f"{route} {case}".strip()] = {"code": answer.status_code, "media": media_type, "body": body}
        return body

    with closing(Site(pages)) as site:
        job = {"start_urls": [site.url()], "politeness": {"delay": 0}, "sitemaps": False, "max_pages": 1}
        for route in ("GET /health", "GET /api/schema"):
            step(route)
        answers["GET /api/schema"]["body"] = dict.fromkeys(
            answers["GET /api/schema"]["body"]["else"]["properties"], True
        )
        step("POST /api/validate", job)
        step("POST /api/validate", job | {"max_page": 1}, case="with a mistake")
        step("POST /api/try", job, url=site.url("/a"))
        job_id = step("POST /api/jobs", job)["id"]
        del answers["POST /api/jobs"]["body"]["state"]  # It may have begun already.
        path = f"/api/jobs/{job_id}"
        wait_for(lambda: site.counts()["/"], 120)
        step("GET /api/jobs/{id}", case="running")
        step("POST /api/jobs/{id}/run", case="running")
        gate.set()
        served.wait(path)
        step("GET /api/jobs/{id}", case="at a limit")
        step("GET /api/jobs/{id}/queue", host="127.0.0.1", pattern="/a$")
        step("DELETE /api/jobs/{id}/queue", case="with no condition")
        step("DELETE /api/jobs/{id}/queue", host=site.url(), pattern="/c$")
        step("GET /api/jobs/{id}/why", url=site.url("/c"))
        step("POST /api/jobs/{id}/feed", f"{site.url('/fed')}\nno URL")
        for verb in ("pause", "resume", "stop"):
            step(f"POST /api/jobs/{{id}}/{verb}", case="finished")
        step("DELETE /api/jobs/{id}", case="finished")
        step("GET /api/jobs/{id}", case="deleted")

        del job["max_pages"]
        job_id = step("POST /job", job | {"check_links": True, "mode": "continuous", "interval": 86400})
        path = f"/api/jobs/{job_id}"
        served.wait(path, "waiting")
        pages["/a"] = html(title="Edited")
        del pages["/b"]
        step("POST /api/jobs/{id}/run")
        del answers["POST /api/jobs/{id}/run"]["body"]["state"]
        served.wait(path, "waiting")
        for route in ("GET /api/jobs", "GET /api/jobs/{id}/runs", "GET /job", "GET /job/{id}", "GET /metrics"):
            step(route)
        lines = answers["GET /metrics"]["body"].splitlines()
        answers["GET /metrics"]["body"] = {line: True for line in lines if line.startswith("# TYPE")}
        for part in ("records", "changes", "errors", "pace", "report", "files", "files/{path}"):
            step(f"GET /api/jobs/{{id}}/runs/{{n}}/{part}")
        with requests.get(f"{served.url}{path}/events", auth=("", TOKEN), stream=True, timeout=60) as stream:
            lines = stream.iter_lines(decode_unicode=True)
            event = {next(lines): json.loads(next(lines).removeprefix("data: "))}
            answers["GET /api/jobs/{id}/events"] = {"code": stream.status_code, "body": event}
        for verb in ("pause", "resume", "stop"):
            step(f"POST /api/jobs/{{id}}/{verb}")
        step("DELETE /job/{id}")
        step("GET /job/{id}", case="stopped")
    return answers


def outline(value, path=""):
    """Yields a line for each field. A list's items share their lines, so their order does not count."""
    name = path.rpartition(".")[2]
    if isinstance(value, dict) and name == "job" and not path.startswith("POST /api/validate"):
        yield f"{path}: the job"  # One answer is enough for its many keys.
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from outline(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        yield f"{path}: list"
        for item in value:
            yield from outline(item, f"{path}[]")
    elif name in LITERAL or name in ("code", "media") or value is None or isinstance(value, bool):
        yield f"{path}: {json.dumps(value)}"
    else:
        yield f"{path}: {'text' if isinstance(value, str) else 'number'}"


def outlines(answers):
    return {
        route: sorted({line.removeprefix(route) for line in outline(answer, route)})
        for route, answer in answers.items()
    }


if __name__ == "__main__":
    release = Served("unused")
    release.url = sys.argv[1]
    OUTLINE.write_text(json.dumps(outlines(walk(release)), indent=1) + "\n")
