"""What the writers to search servers have in common."""

import hashlib
import os
import re
from abc import abstractmethod
from typing import Any
from urllib.parse import urlsplit

import orjson
from pydantic import Field, ValidationInfo, field_validator

from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import Record
from spongescrapy.writers.base import ServerOptions, WriterContext
from spongescrapy.writers.http import TOO_LARGE, EndpointResponse, HttpEndpoint, RequestHeaders
from spongescrapy.writers.replica import DocumentWriter
from spongescrapy.writers.servers import check_url

FORBIDDEN = 403
NOT_FOUND = 404

_PLAIN_ID = re.compile(r"[A-Za-z0-9][\w-]{0,199}", re.ASCII)


class SearchServerOptions(ServerOptions):
    url: str = Field(description="The server, such as `https://search.example.org:9200`.")
    api_key: str | None = Field(default=None, description="The server's API key.")
    headers: RequestHeaders = Field(default={}, description="Sent with each request.")
    ca_file: str | None = Field(
        default=None, description="A PEM file of the certificates to trust, relative to the job's folder."
    )

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        if "?" in url or urlsplit(check_url(url, ("http", "https"), "https://host:9200")).fragment:
            raise ValueError("must have no query or fragment, and any ? # in its password percent-encoded")
        return url

    @field_validator("ca_file")
    @classmethod
    def _check_file(cls, path: str | None, info: ValidationInfo) -> str | None:
        if path and info.context and not (info.context["folder"] / os.path.expanduser(path)).is_file():
            raise ValueError("there is no such file. A relative path starts at the job file's folder")
        return path

    @field_validator("api_key")
    @classmethod
    def _check_key(cls, key: str | None) -> str | None:
        if key and not re.fullmatch(r"[ -~]+", key.strip()):
            raise ValueError("must be one line of ASCII")
        return key and key.strip()


class TooLarge(WriterError):
    """The server takes no request of this size."""


class SearchServerWriter(DocumentWriter):
    """Keeps an index on a server with a JSON API. It halves a batch that is too large for the server."""

    def __init__(self, options: Any, context: WriterContext) -> None:
        super().__init__(options, context)
        self.index: str = options.index or re.sub(r"[^a-z0-9]+", "-", context.job_name.lower()).strip("-") or "crawl"
        ca_file = options.ca_file and context.job_folder / os.path.expanduser(options.ca_file)
        headers = ({"Authorization": login} if (login := self.authorization()) else {}) | options.headers
        self.endpoint = HttpEndpoint(options.url, headers, options.timeout, ca_file or None)

    @abstractmethod
    def authorization(self) -> str | None:
        """The header's value."""

    @abstractmethod
    def send(self, documents: dict[str, Record], deleted: list[str]) -> None:
        """As `apply`, with ids that the server takes."""

    @abstractmethod
    def explain(self, error: Any) -> str:
        """The words of an error's JSON."""

    def apply(self, documents: dict[str, Record], deleted: list[str]) -> None:
        ids = [*documents, *deleted]
        try:
            self.send({document_id(id): each for id, each in documents.items()}, list(map(document_id, deleted)))
            return
        except TooLarge as error:
            if len(ids) == 1:
                url = documents.get(ids[0], {}).get("url")
                raise WriterError(f"the record of {url!s:.200} is too large: {error}") from None
        for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :]):
            kept = {id: documents[id] for id in half if id in documents}
            self.apply(kept, [id for id in half if id not in kept])

    def warn_if_empty(self, path: str, field: str) -> None:
        """For an index that its user has made or cleared. One who may only write is not told its size."""
        if not self.misses_unchanged:
            return
        found = self.endpoint.send("GET", path)
        if found.is_success and self.parse(found).get(field) == 0:
            self.warn_of_an_empty_store(f"The index {self.index}")

    def close(self) -> None:
        self.endpoint.close()

    def parse(self, response: EndpointResponse) -> dict[str, Any]:
        """The JSON of a success. Raises `WriterError` for any other response."""
        try:
            parsed = orjson.loads(response.body)
        except orjson.JSONDecodeError:
            parsed = None
        if not response.is_success:
            said = self.explain(parsed) if isinstance(parsed, dict) else response.body[:200].decode(errors="replace")
            raise (TooLarge if response.status == TOO_LARGE else WriterError)(f"{response.summary}: {said}")
        if not isinstance(parsed, dict):
            raise WriterError(f"{response.summary}, but not with its API's JSON. Check `url`")
        return parsed


def document_id(id: str) -> str:
    """The record's id, or its hash where a user's code gave one that a server would refuse."""
    return id if _PLAIN_ID.fullmatch(id) else hashlib.sha256(id.encode()).hexdigest()
