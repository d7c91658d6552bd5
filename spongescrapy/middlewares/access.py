"""Gives each request its user agent, secrets and cookies, and keeps the crawl signed in."""

from typing import TYPE_CHECKING, Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from spongescrapy.handlers.http import ACCESS_HEADERS, http_request_for, session_of
from spongescrapy.handlers.responses import fields_of, response_for
from spongescrapy.net.messages import HttpResponse, split_url
from spongescrapy.net.session import Session

if TYPE_CHECKING:
    from spongescrapy.net.login import LoginSession

_LOGINS = "logins"


class AccessMiddleware:
    """Adds the job's headers and cookies to a request, and signs in where its answer asks for that."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._login_sessions: dict[tuple[object, ...], LoginSession] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        url, meta = request.url, request.meta
        if not url.startswith(("http:", "https:")):
            return
        session = session_of(self._crawler)
        if "http" not in meta:
            meta["http"] = http_request_for(request, session).http
        if meta["http"].login is not None and (login_session := self._login_session(url, session)):
            await login_session.enter(http_request_for(request, session))
            meta[_LOGINS] = login_session.logins
        own = _set_cookie_lines(request) if request.cookies else ()
        headers = session.access.headers_for(url, meta["http"], own)
        if (referer := meta.pop("referer", None)) and b"Referer" not in headers:
            headers = headers | {b"Referer": [referer.encode()]}
        meta[ACCESS_HEADERS] = headers

    async def process_response(self, request: Request, response: Response) -> Response:
        meta = request.meta
        logins = meta.pop(_LOGINS, None)
        if meta.pop(ACCESS_HEADERS, None) is None or "exchange" not in meta:
            return response
        session = session_of(self._crawler)
        session.access.learn(meta["exchange"], dict.get(response.headers, b"Set-Cookie", ()), meta["http"])
        if logins is not None and (login_session := self._login_session(request.url, session)):
            received = HttpResponse(meta["exchange"], fields_of(response.headers), response.body)
            checked = await login_session.check(
                http_request_for(request, session), received, logins, is_page=meta.get("is_page", True)
            )
            if checked is not received:
                return response_for(request, checked)
        return response

    def _login_session(self, url: str, session: Session) -> "LoginSession | None":
        host_credentials = session.access.credentials.for_origin(split_url(url)[0])
        if host_credentials is None or (login := host_credentials.http.login) is None:
            return None
        key = login.url, *login.fields.items()
        if key not in self._login_sessions:
            from spongescrapy.net.login import LoginSession

            self._login_sessions[key] = LoginSession(login, session)
        return self._login_sessions[key] if self._login_sessions[key].guards(url) else None


def _set_cookie_lines(request: Request) -> list[bytes]:
    """`request.cookies`, in either of Scrapy's forms, as a server would set them."""
    given: Any = request.cookies
    cookies = [{"name": name, "value": value} for name, value in given.items()] if isinstance(given, dict) else given
    lines = []
    for cookie in cookies:
        parts = {
            key: value if isinstance(value, bytes) else str(value).encode()
            for key, value in cookie.items()
            if value is not None
        }
        if "name" in parts and "value" in parts:
            line = b"%b=%b; Path=%b" % (parts["name"], parts["value"], parts.get("path", b"/"))
            secure = b"; Secure" if cookie.get("secure", request.url.startswith("https:")) else b""
            lines.append(b"%b; Domain=%b%b" % (line, parts.get("domain", b""), secure))
    return lines
