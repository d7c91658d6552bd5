"""Keeps a crawl signed in to a site that has a login form."""

import asyncio
import logging
import re

from spongescrapy.errors import SpongeError
from spongescrapy.job.schema import Login
from spongescrapy.net import faults
from spongescrapy.net.login_page import LoginPage, UnusableFormError
from spongescrapy.net.messages import Answer, Call, split_url
from spongescrapy.net.session import Session

logger = logging.getLogger(__name__)

MAX_REFUSALS = 3

_LOGOUT = re.compile(rb"(?:log|sign)[-_ ]?(?:out|off)", re.IGNORECASE)
_OTHER_PASSWORD = re.compile(rb"basic|digest|ntlm|negotiate", re.IGNORECASE)


class LoginError(SpongeError):
    """The login cannot succeed, so the run fails."""


class Gate:
    """One login, shared by all the requests that need it."""

    def __init__(self, login: Login, session: Session) -> None:
        self.logins = 0
        """How often it has signed in. A request notes this, so that one expiry leads to one login."""
        self._session, self._page = session, LoginPage(login, session)
        self._lock = asyncio.Lock()
        self._refusals = 0
        self._doubts: int | None = 0
        """Pages that a login did not open, while nothing has shown that it works. None once something has."""
        self._error: LoginError | None = None
        self._last_good_login = 0
        """The newest login under which a page has arrived."""

    def guards(self, url: str) -> bool:
        return split_url(url)[1] != "/robots.txt" and not self._page.is_at(url)

    async def enter(self, call: Call) -> None:
        """Signs in before the first request, and holds others back while a login is under way."""
        if self._error is None and self.logins and not self._lock.locked():
            return
        async with self._lock:
            if self._error is not None or not self.logins:
                await self._sign_in(call)
        await self._session.crawl.pace(call.url)

    async def check(self, call: Call, answer: Answer, logins: int, *, is_page: bool) -> Answer:
        """The answer, or if that was the login's, what the URL answers once the crawl has signed in again."""
        while (turned_away := await self._page.turns_away(answer, call.proxy)) or _may_have_expired(answer):
            async with self._lock:
                if logins == self.logins and not self._has_newer_session(call):
                    # A sitemap or an asset that is turned away just after a login will be so after the next one too.
                    if not is_page and self._last_good_login < logins:
                        return self._as_refused(answer, is_page=False)
                    if is_page and turned_away and logins == 1 and not self._is_believable():
                        self._refuse(f"{call.url} still leads to the login")
                    return await self._renew(call, is_page=is_page)
            await self._session.crawl.pace(call.url)
            logins = self.logins
            answer = await self._session.fetch(call)
        if is_page and answer.exchange.status < 400:
            self._last_good_login = max(self._last_good_login, logins)
            if self._doubts is not None and _LOGOUT.search(answer.body):
                self._doubts = None
        return answer

    def _has_newer_session(self, call: Call) -> bool:
        """Whether another worker has signed in. A second login could end its session."""
        origin, target = split_url(call.url)
        access = self._session.access
        before = access.jar.matching(origin, target, imported=True)
        access.shared.refresh(origin.host, at_once=True)
        return before != access.jar.matching(origin, target, imported=True)

    async def _renew(self, call: Call, *, is_page: bool) -> Answer:
        """Runs under the lock, so that no other request can use the session up before this one has tried it."""
        while True:
            await self._sign_in(call)
            await self._session.crawl.pace(call.url)
            answer = await self._session.fetch(call)
            if not await self._page.turns_away(answer, call.proxy):
                if not _may_have_expired(answer):
                    self._refusals, self._doubts, self._last_good_login = 0, None, self.logins
                return answer
            if self._is_believable() and self._page.is_only_a_box(answer):
                return answer
            if not is_page:
                return self._as_refused(answer, is_page=False)
            reason = f"{call.url} still leads to the login"
            if self._is_believable():
                self._doubt(reason)
                return self._as_refused(answer, is_page=True)
            self._refuse(reason)

    def _is_believable(self) -> bool:
        """Whether the last login seemed to work, so that a page that still turns the crawl away may be to blame."""
        return self._page.changed_cookies or (self._page.led_away and self._last_good_login > 0)

    def _doubt(self, reason: str) -> None:
        """A redirect with a new cookie is how a login succeeds. Either of them alone may come with a refusal too."""
        if self._doubts is not None and not (self._page.changed_cookies and self._page.led_away):
            self._doubts += 1
            if self._doubts >= MAX_REFUSALS:
                self._error = self._refused(reason)
                raise self._error

    async def _sign_in(self, call: Call) -> None:
        while self._error is None:
            try:
                refusal = await self._page.submit(call.proxy)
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

    def _as_refused(self, answer: Answer, *, is_page: bool) -> Answer:
        if answer.exchange.status >= 400 or (answer.location and not is_page):
            return answer
        raise faults.needs_login()


def _may_have_expired(answer: Answer) -> bool:
    """Some sites end a session with a bare 401. One that asks for Basic or the like wants another password."""
    challenge = b",".join(answer.headers.get(b"Www-Authenticate", ()))
    return answer.exchange.status == 401 and not _OTHER_PASSWORD.match(challenge)
