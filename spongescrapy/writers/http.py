"""Requests to the HTTP server of a writer, with its faults sorted into passing and lasting ones."""

import re
import ssl
from pathlib import Path
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

import requests
from pydantic import AfterValidator
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from spongescrapy import __version__
from spongescrapy.errors import WriterError
from spongescrapy.writers.base import WriterUnavailableError

TOO_LARGE = 413

_TRY_LATER = frozenset({408, 425, 429})
_MAX_UNREAD = 1 << 16


def _check_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError(f"{name!r} is no header name")
        if not re.fullmatch(r"[\t -~\xa0-\xff]*", value.strip()):
            raise ValueError(f"the value of {name} must be one line of Latin-1")
    return {name: value.strip() for name, value in headers.items()}


RequestHeaders = Annotated[dict[str, str], AfterValidator(_check_headers)]


def is_passing(status: int) -> bool:
    return status in _TRY_LATER or status >= 500


class EndpointResponse(NamedTuple):
    status: int
    body: bytes
    summary: str
    """Names the server and the status, for a message."""

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


class HttpEndpoint:
    """A session with one server. It follows no redirect, so credentials and records go nowhere else."""

    def __init__(self, url: str, headers: dict[str, str], timeout: float, ca_file: Path | None = None) -> None:
        parts = urlsplit(url)
        self._url, self._timeout, self._ca_file = url, timeout, str(ca_file) if ca_file else None
        # The path is left out of messages, since it often is the secret.
        self.server = parts.netloc.rpartition("@")[2]
        self._session = requests.Session()
        self._session.headers.update({"Content-Type": "application/json", "User-Agent": f"spongescrapy/{__version__}"})
        self._session.headers.update(headers)
        # With no `auth` of its own, a session would take one from ~/.netrc.
        has_login = parts.username is not None
        self._session.auth = requests.utils.get_auth_from_url(url) if has_login else lambda request: request

    def send(self, method: str, path: str = "", body: bytes | None = None, *, read: bool = True) -> EndpointResponse:
        """Raises for an outage and a redirect. Without `read`, the response has no body."""
        url = self._url.rstrip("/") + path if path else self._url
        try:
            with self._session.request(
                method, url, data=body, timeout=self._timeout, allow_redirects=False, stream=True, verify=self._ca_file
            ) as response:
                content, length = response.content if read else b"", response.raw.length_remaining
                if length is not None and length < _MAX_UNREAD:  # Reading a short answer keeps the connection.
                    response.raw.drain_conn()
        except requests.RequestException as error:
            cause: BaseException = error
            while deeper := cause.__cause__ or cause.__context__:
                cause = deeper
            is_final = isinstance(cause, ssl.SSLCertVerificationError) or isinstance(error, ValueError)
            words = str(cause) if isinstance(cause, OSError) and cause is not error else type(cause).__name__
            raise (WriterError if is_final else WriterUnavailableError)(f"{self.server}: {words}") from None
        status, wait = response.status_code, _seconds(response.headers.get("Retry-After", "0"))
        summary = f"{self.server} answered {status} {response.reason}"
        if status == TOO_LARGE:
            self._session.close()  # The server may take the body's unread rest for the next request.
        if is_passing(status):
            rest = f", and asks for {wait:.0f} s of rest" if wait else ""
            said = f": {content[:300].decode(errors='replace')}" if content else ""
            raise WriterUnavailableError(summary + rest + said, wait=wait)
        if 300 <= status < 400:
            raise WriterError(f"{summary}. Redirects are not followed: put the final address in `url`")
        return EndpointResponse(status, content, summary)

    def close(self) -> None:
        self._session.close()


def _seconds(retry_after: str) -> float:
    try:
        return float(Retry().parse_retry_after(retry_after))
    except (InvalidHeader, ValueError, OverflowError):
        return 0
