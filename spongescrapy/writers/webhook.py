import re
import ssl
from urllib.parse import urlsplit

import orjson
import requests
from pydantic import Field, field_validator
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from spongescrapy import __version__
from spongescrapy.errors import WriterError
from spongescrapy.frontier.history import Record
from spongescrapy.writers.base import ServerOptions, Writer, WriterContext, WriterUnavailableError
from spongescrapy.writers.servers import check_url

_TRY_LATER = frozenset({408, 425, 429})
_TOO_LARGE = 413
_MAX_ANSWER = 1 << 16


class WebhookOptions(ServerOptions):
    url: str = Field(description="Where to post. A redirect is not followed.")
    headers: dict[str, str] = Field(default={}, description="Sent with each request, such as `Authorization`.")
    batch_size: int = Field(default=100, ge=1, description="The most records in one request.")

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        return check_url(url, ("http", "https"), "https://host/path")

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
                raise ValueError(f"{name!r} is no header name")
            if not re.fullmatch(r"[\t -~\xa0-\xff]*", value.strip()):
                raise ValueError(f"the value of {name} must be one line of Latin-1")
        return {name: value.strip() for name, value in headers.items()}


class WebhookWriter(Writer):
    """Posts records in batches, each a JSON array."""

    Options = WebhookOptions

    def __init__(self, options: WebhookOptions, context: WriterContext) -> None:
        super().__init__(options, context)
        parts = urlsplit(options.url)
        # The path is left out of messages, since it often is the secret.
        self._server = parts.netloc.rpartition("@")[2]
        self._session = requests.Session()
        self._session.headers.update({"Content-Type": "application/json", "User-Agent": f"spongescrapy/{__version__}"})
        self._session.headers.update(options.headers)
        # With no `auth` of its own, a session would take one from ~/.netrc.
        has_login = parts.username is not None
        self._session.auth = requests.utils.get_auth_from_url(options.url) if has_login else lambda request: request

    def write(self, records: list[Record]) -> None:
        status, reason, wait = self._post(orjson.dumps(records))
        answer = f"{self._server} answered {status} {reason}"
        if status == _TOO_LARGE and len(records) > 1:
            self.write(records[: len(records) // 2])
            self.write(records[len(records) // 2 :])
        elif status in _TRY_LATER or status >= 500:
            raise WriterUnavailableError(f"{answer}, and asks for {wait:.0f} s of rest" if wait else answer, wait=wait)
        elif 300 <= status < 400:
            raise WriterError(f"{answer}. Redirects are not followed: put the final address in `url`")
        elif not 200 <= status < 300:
            raise WriterError(answer)

    def close(self) -> None:
        self._session.close()

    def _post(self, body: bytes) -> tuple[int, str, float]:
        url, timeout = self.options.url, self.options.timeout
        try:
            with self._session.post(url, body, timeout=timeout, allow_redirects=False, stream=True) as response:
                # Reading a short answer keeps the connection.
                length = response.raw.length_remaining
                if length is not None and length < _MAX_ANSWER:
                    response.raw.drain_conn()
                return response.status_code, response.reason, _seconds(response.headers.get("Retry-After", "0"))
        except requests.RequestException as error:
            cause: BaseException = error
            while deeper := cause.__cause__ or cause.__context__:
                cause = deeper
            is_final = isinstance(cause, ssl.SSLCertVerificationError) or isinstance(error, ValueError)
            words = str(cause) if isinstance(cause, OSError) and cause is not error else type(cause).__name__
            raise (WriterError if is_final else WriterUnavailableError)(f"{self._server}: {words}") from None


def _seconds(retry_after: str) -> float:
    try:
        return float(Retry().parse_retry_after(retry_after))
    except (InvalidHeader, ValueError, OverflowError):
        return 0
