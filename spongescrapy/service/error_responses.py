"""Errors as answers: `{"detail", "mistakes"}` with the status that fits."""

import json
import re
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from spongescrapy.errors import JobError, SpongeError, UsageError
from spongescrapy.queries.runs import MissingOutputError
from spongescrapy.service import errors

STATUSES: dict[type[Exception], int] = {
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    MissingOutputError: 404,
    errors.EditedMeanwhileError: 412,
    errors.UnfinishedRunError: 428,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.BusyError: 429,
    UsageError: 422,
    SpongeError: 503,
    OSError: 503,
    ClientDisconnect: 400,
}


def explain_errors(app: FastAPI) -> None:
    for kind in (*STATUSES, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _answer)


def _answer(request: Request, error: Exception) -> Response:
    detail, headers = str(error), None
    mistakes: list[dict[str, Any]] = []
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        mistakes = [{"key": str(each["loc"][-1]), "message": each["msg"]} for each in error.errors()]
        status, detail = 422, " ".join(f"`{each['key']}`: {each['message']}." for each in mistakes)
    else:
        status = next(status for kind, status in STATUSES.items() if isinstance(error, kind))
    if isinstance(error, JobError):
        mistakes = with_lines(request, error.mistakes)
    return Response(json.dumps({"detail": detail, "mistakes": mistakes}), status, headers, "application/json")


def with_lines(request: Request, mistakes: list[tuple[str, str]]) -> list[dict[str, Any]]:
    """Each with its place in the job that the request holds, if that can be told."""
    text = getattr(request.state, "job_text", "")
    return [
        {"key": key, "message": message} | ({"line": line} if (line := line_of(text, key, message)) else {})
        for key, message in mistakes
    ]


def line_of(text: str, key: str, message: str) -> int | None:
    """The line of a syntax error, or of as much of a dotted key as the text spells out."""
    if not key:
        return int(found[1]) if (found := re.match(r"line (\d+)", message)) else None
    place, wanted = None, key.split(".")
    path: list[str | int] = []
    matched = 0
    for token in re.finditer(r'"((?:[^"\\\n]|\\.)*+)"?(\s*+:)?|(?://|#)[^\n]*|/\*[\s\S]*?(?:\*/|\Z)|[\[\]{},]', text):
        mark = token[0]
        if mark[0] in "/#":
            continue
        if mark in "]}":
            del path[-1:]
        elif mark == ",":
            if path and isinstance(path[-1], int):
                path[-1] += 1
        else:
            if token[2] and path:
                path[-1] = token[1]
            parts = ".".join(map(str, path)).split(".")
            if len(parts) > matched and parts == wanted[: len(parts)]:
                place, matched = token.start(), len(parts)
            if mark in "[{":
                path.append(0 if mark == "[" else "")
        if matched == len(wanted) or len(path) > 40 or token.start() > 100_000:
            break
    return None if place is None else text.count("\n", 0, place) + 1
