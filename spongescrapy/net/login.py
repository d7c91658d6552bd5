"""Keeps a crawl signed in to a site that has a login form."""

import asyncio
import logging
import re

from spongescrapy.errors import SpongeError
from spongescrapy.job.schema import Login
from spongescrapy.net import errors
from spongescrapy.net.login_page import LoginPage, UnusableFormError
from spongescrapy.net.messages import HttpRequest, HttpResponse, split_url
from spongescrapy.net.session import Session

logger = logging.getLogger(__name__)

MAX_REFUSALS = 3

_LOGOUT = re.compile(rb"(?:log|sign)[-_ ]?(?:out|off)", re.IGNORECASE)
_OTHER_PASSWORD = re.compile(rb"basic|digest|ntlm|negotiate", re.IGNORECASE)


class LoginError(SpongeError):
    """The login cannot succeed, so the run fails."""


class LoginSession:
    """One login, shared by all the requests that need it."""

    def __init__(self, login: Login, session: Session) -> None:
        self.logins = 0
        """How often it has signed in. A request notes this, so that one expiry leads to one login."""
        self._session, self._page = session, LoginPage(login, session)
        self._lock = asyncio.Lock()
        self._refusals = 0
        self._unconfirmed_logins: int | None = 0
        """Pages that a login did not open, while nothing has shown that it works. None once something has."""
        self._error: LoginError | None = None
        self._last_good_login = 0
        """The newest login under which a page has arrived."""

    def guards(self, url: str) -> bool:
        return split_url(url)[1] != "/robots.txt" and not self._page.is_at(url)

    async def enter(self, request: HttpRequest) -> None:
        """Signs in before the first request, and holds others back while a login is under way."""
        if self._error is None and self.logins and not self._lock.locked():
            return
        async with self._lock:
            if self._error is not None or not self.logins:
                await self._sign_in(request)
        await self._session.crawl.pace(request.url)

    async def check(self, request: HttpRequest, response: HttpResponse, logins: int, *, is_page: bool) -> HttpResponse:
        """The response, or if that was the login's, what the URL answers once the crawl has signed in again."""
        while (turned_away := await self._page.turns_away(response, request.proxy)) or _may_have_expired(response):
            async with self._lock:
                if logins == self.logins and not self._has_newer_session(request):
                    # A sitemap or an asset that is turned away just after a login will be so after the next one too.
                    if not is_page and self._last_good_login < logins:
                        return self._as_refused(response, is_page=False)
                    if is_page and turned_away and logins == 1 and not self._is_believable():
                        self._refuse(f"{request.url} still leads to the login")
                    return await self._renew(request, is_page=is_page)
            await self._session.crawl.pace(request.url)
            logins = self.logins
            response = await self._session.fetch(request)
        if is_page and response.exchange.status < 400:
            self._last_good_login = max(self._last_good_login, logins)
            if self._unconfirmed_logins is not None and _LOGOUT.search(response.body):
                self._unconfirmed_logins = None
        return response

    def _has_newer_session(self, request: HttpRequest) -> bool:
        """Whether another worker has signed in. A second login could end its session."""
        origin, target = split_url(request.url)
        access = self._session.access
        before = access.jar.matching(origin, target, imported=True)
        access.shared.refresh(origin.host, at_once=True)
        return before != access.jar.matching(origin, target, imported=True)

    async def _renew(self, request: HttpRequest, *, is_page: bool) -> HttpResponse:
        """Runs under the lock, so that no other request can use the session up before this one has tried it."""
        while True:
            await self._sign_in(request)
            await self._session.crawl.pace(request.url)
            response = await self._session.fetch(request)
            if not await self._page.turns_away(response, request.proxy):
                if not _may_have_expired(response):
                    self._refusals, self._unconfirmed_logins, self._last_good_login = 0, None, self.logins
                return response
            if self._is_believable() and self._page.is_only_a_box(response):
                return response
            if not is_page:
                return self._as_refused(response, is_page=False)
            reason = f"{request.url} still leads to the login"
            if self._is_believable():
                self._count_unconfirmed_login(reason)
                return self._as_refused(response, is_page=True)
            self._refuse(reason)

    def _is_believable(self) -> bool:
        """Whether the last login seemed to work, so that a page that still turns the crawl away may be to blame."""
        return self._page.changed_cookies or (self._page.led_away and self._last_good_login > 0)

    def _count_unconfirmed_login(self, reason: str) -> None:
        """A redirect with a new cookie is how a login succeeds. Either of them alone may come with a refusal too."""
        if self._unconfirmed_logins is not None and not (self._page.changed_cookies and self._page.led_away):
            self._unconfirmed_logins += 1
            if self._unconfirmed_logins >= MAX_REFUSALS:
                self._error = self._refused(reason)
                raise self._error

    async def _sign_in(self, request: HttpRequest) -> None:
        while self._error is None:
            try:
                refusal = await self._page.submit(request.proxy)
            except UnusableFormError as error:
                self._error = LoginError(f"The login at {self._page.url} failed: {error}")
                break
            if refusal is None:
                logger.log(logging.DEBUG if self.logins else logging.INFO, "Signing in at %s", self._page.url)
                self.logins += 1
                if self._page.changed_cookies:
                    self._refusals = 0
                self._session.access.shared.save()
                return
            self._refuse(refusal)
        raise self._error

    def _refuse(self, reason: str) -> None:
        self._refusals += 1
        if self._refusals >= MAX_REFUSALS:
            self._error = self._refused(reason)

    def _refused(self, reason: str) -> LoginError:
        return LoginError(
            f"The login at {self._page.url} was refused {MAX_REFUSALS} times: {reason}. "
            f"Check http.login.fields.{self._page.hint()}"
        )

    def _as_refused(self, response: HttpResponse, *, is_page: bool) -> HttpResponse:
        if response.exchange.status >= 400 or (response.location and not is_page):
            return response
        raise errors.needs_login()


def _may_have_expired(response: HttpResponse) -> bool:
    """Some sites end a session with a bare 401. One that asks for Basic or the like wants another password."""
    challenge = b",".join(response.headers.get(b"Www-Authenticate", ()))
    return response.exchange.status == 401 and not _OTHER_PASSWORD.match(challenge)
