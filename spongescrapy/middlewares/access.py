"""Gives each request its user agent, secrets and cookies, and keeps the crawl signed in."""

from typing import TYPE_CHECKING, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from spongescrapy.handlers.http import ACCESS_HEADERS, call_for, fields_of, response_for, session_of
from spongescrapy.net.messages import Answer, split_url
from spongescrapy.net.session import Session

if TYPE_CHECKING:
    from spongescrapy.net.login import Gate

_LOGINS = "logins"


class AccessMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._gates: dict[tuple[object, ...], Gate] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        url, meta = request.url, request.meta
        if not url.startswith(("http:", "https:")):
            return
        session = session_of(self._crawler)
        if "http" not in meta:
            meta["http"] = call_for(request, session).http
        if meta["http"].login is not None and (gate := self._gate(url, session)):
            await gate.enter(call_for(request, session))
            meta[_LOGINS] = gate.logins
        meta[ACCESS_HEADERS] = session.access.headers_for(url, meta["http"])

    async def process_response(self, request: Request, response: Response) -> Response:
        meta = request.meta
        logins = meta.pop(_LOGINS, None)
        if meta.pop(ACCESS_HEADERS, None) is None or "exchange" not in meta:
            return response
        session = session_of(self._crawler)
        session.access.learn(meta["exchange"], dict.get(response.headers, b"Set-Cookie", ()), meta["http"])
        if logins is not None and (gate := self._gate(request.url, session)):
            answer = Answer(meta["exchange"], fields_of(response.headers), response.body)
            checked = await gate.check(call_for(request, session), answer, logins, is_page=meta.get("is_page", True))
            if checked is not answer:
                return response_for(request, checked)
        return response

    def _gate(self, url: str, session: Session) -> "Gate | None":
        grant = session.access.credentials.grant_for(split_url(url)[0])
        if grant is None or (login := grant.http.login) is None:
            return None
        key = login.url, *login.fields.items()
        if key not in self._gates:
            from spongescrapy.net.login import Gate

            self._gates[key] = Gate(login, session)
        return self._gates[key] if self._gates[key].guards(url) else None
