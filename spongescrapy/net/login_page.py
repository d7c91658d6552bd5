"""A site's login page: fills in its form, and recognises it when it comes in place of another page."""

import re
from urllib.parse import parse_qsl, urlsplit

from spongescrapy.errors import PageError
from spongescrapy.job.schema import Login
from spongescrapy.net import errors
from spongescrapy.net.forms import Form, forms_of, login_form
from spongescrapy.net.messages import Fields, HttpRequest, HttpResponse, split_url
from spongescrapy.net.session import Session
from spongescrapy.web.document import Document
from spongescrapy.web.exchange import OPEN_FILES, FetchError
from spongescrapy.web.urls import host_of, normalize, origin_of

_MAX_REDIRECTS = 10
_PERMANENT = (301, 308)
_MAX_FORWARDING_PAGE = 4096
_PASSWORD_FIELD = re.compile(rb"""=\s*["']?[Pp](?:assword|ASSWORD)""")
_FORWARDS = re.compile(rb"refresh|location", re.IGNORECASE)
_QUOTED_TARGET = re.compile(r"""(?:url\s*=\s*|location(?:\.href)?\s*=\s*|location\.\w+\()["']?([^"'\s>)]+)""", re.I)


class UnusableFormError(Exception):
    """Trying again would not help."""


class LoginPage:
    """Submits a login form, and recognises the form when it comes in place of a page."""

    def __init__(self, login: Login, session: Session) -> None:
        self.url = normalize(login.url) or login.url
        self.changed_cookies = False
        self.led_away = False
        """These two are what the last submission did, and so the signs that it worked."""
        self._fields, self._session = login.fields, session
        self._places = [_place(self.url)]
        self._form: Form | None = None
        self._title: str | None = None
        self._box_on_pages = False

    def is_at(self, url: str) -> bool:
        if not any(path in url for _, path, _ in self._places):
            return False
        host, path, query = _place(url)
        # With the login at a site's root, the query tells the other pages from it.
        return any(own[:2] == (host, path) and (own[2] <= query if path else own[2] == query) for own in self._places)

    async def turns_away(self, response: HttpResponse, proxy: str | None) -> bool:
        """Whether the response shows the login's form, or leads there, also by way of other temporary redirects."""
        passed = {response.exchange.url}
        while not self._is_next(response):
            target = None if response.exchange.status in _PERMANENT and len(passed) == 1 else _redirect(response)
            if target is None or target in passed or len(passed) > _MAX_REDIRECTS:
                return False
            if not (self._may_have_password(target) and self._session.crawl.allows(target)):
                return False
            passed.add(target)
            await self._session.crawl.pace(target)
            http = self._session.crawl.job.http_for(host_of(target))
            try:
                response = await self._session.fetch(
                    HttpRequest(target, http, {}, wants_body=_may_hold_form, proxy=proxy)
                )
            except FetchError as failure:
                if failure.kind == OPEN_FILES:
                    raise
                return False
        return True

    def _is_next(self, response: HttpResponse) -> bool:
        if target := _redirect(response) or _forwarding(response):
            # A site that has the form on its front page also sends visitors there for other reasons.
            return self.is_at(target) and not (response.exchange.status in _PERMANENT and not _place(target)[1])
        shown = self._form_in(response)
        return shown is not None and not (self._box_on_pages and self._is_box(*shown))

    def is_only_a_box(self, response: HttpResponse) -> bool:
        """For a page that shows the form just after a login: whether that is a box in a page with other content."""
        shown = self._form_in(response)
        is_box = response.exchange.status == 200 and shown is not None and self._is_box(*shown)
        self._box_on_pages |= is_box
        return is_box

    def hint(self) -> str:
        if self._form is None:
            return " The page has no login form in its HTML. If scripts build it, use http.cookies_file instead."
        if self._fields.keys() - self._form.asked - {name for name, _ in self._form.filled}:
            return f" The form's fields are: {', '.join(sorted(self._form.asked))[:300]}."
        return ""

    async def submit(self, proxy: str | None) -> str | None:
        """Signs in once. Gives the reason if the site refused, and raises `FetchError` if it is in trouble."""
        page = await self._follow(await self._send(self.url, proxy), proxy)
        shown_at, document = page.exchange.url, page.document()
        if elsewhere := _redirect(page):
            raise UnusableFormError(f"it leads to {elsewhere}, which is not a host that may have the password.")
        form = login_form(document, self._fields)
        self.changed_cookies = self.led_away = False
        if form is not None:
            self._form, self._title = form, document.title
            if not self.is_at(shown_at) and len(self._places) < _MAX_REDIRECTS:
                self._places.append(_place(shown_at.partition("?")[0] if _place(shown_at)[1] else shown_at))
        elif not self.is_at(shown_at) and self._cookies(self.url):
            self.led_away = True  # Many sites send a visitor who is signed in away from the form.
            return None
        action = self.url if form is None else form.action or shown_at
        if not self._may_have_password(action):
            raise UnusableFormError(
                f"its form posts to {origin_of(action)}, which may not have the password. "
                "It goes only to the hosts of login.url and start_urls, and never from https down to http."
            )
        body = (form or Form(None, [], frozenset(), False, "utf-8")).body(self._fields)
        headers = {
            b"Content-Type": [b"application/x-www-form-urlencoded"],
            b"Origin": [origin_of(shown_at).encode()],
            b"Referer": [shown_at.encode()],
        }
        before = self._cookies(action)
        response = await self._send(action, proxy, headers, body)
        for _ in range(_MAX_REDIRECTS):
            target = _redirect(response)
            if response.exchange.status not in (307, 308) or not target or not self._may_have_password(target):
                break
            response = await self._send(target, proxy, headers, body)
        self.changed_cookies, self.led_away = before != self._cookies(action), response.location is not None
        return await self._judge(response, proxy)

    async def _judge(self, response: HttpResponse, proxy: str | None) -> str | None:
        if response.exchange.status >= 400:
            return f"the site answered with status {response.exchange.status}"
        try:
            landing = await self._follow(response, proxy, signed_in=True)
        except FetchError:
            return None  # The pages will show whether it worked.
        shown = self._form_in(landing)
        if shown is not None and (landing is response or self.is_at(landing.exchange.url) or not self._is_box(*shown)):
            return "the site showed the form again"
        return None

    async def _follow(self, response: HttpResponse, proxy: str | None, *, signed_in: bool = False) -> HttpResponse:
        for _ in range(_MAX_REDIRECTS):
            target = _redirect(response)
            if target is None or not self._may_have_password(target):
                return response
            if signed_in and not (self.is_at(target) or self._session.crawl.allows(target)):
                return response
            response = await self._send(target, proxy)
        raise errors.login_trouble(self.url, f"it redirects more than {_MAX_REDIRECTS} times")

    async def _send(
        self, url: str, proxy: str | None, headers: Fields | None = None, body: bytes | None = None
    ) -> HttpResponse:
        crawl = self._session.crawl
        # The session is in the cookies, whatever host the form is on and whatever http.cookies says.
        http = crawl.job.http_for(host_of(url)).model_copy(update={"cookies": True})
        await crawl.pace(url)
        try:
            response = await self._session.fetch(
                HttpRequest(url, http, headers or {}, "GET" if body is None else "POST", body or b"", proxy=proxy)
            )
        except FetchError as failure:
            if failure.kind == OPEN_FILES:
                raise
            raise errors.login_trouble(self.url, failure.detail) from None
        if response.exchange.status >= 500 or response.exchange.status == 429:
            raise errors.login_trouble(self.url, f"it answers with status {response.exchange.status}")
        return response

    def _may_have_password(self, url: str) -> bool:
        if not url.startswith(("http:", "https:")):
            return False
        origin, typed = split_url(url)[0], split_url(self.url)[0]
        if typed.tls and not origin.tls:
            return False
        host_credentials = self._session.access.credentials.for_origin(origin)
        return origin.host == typed.host or bool(
            host_credentials and host_credentials.http.login and host_credentials.http.login.fields == self._fields
        )

    def _cookies(self, url: str) -> set[str]:
        return {cookie.pair for cookie in self._session.access.jar.matching(*split_url(url), imported=True)}

    def _form_in(self, response: HttpResponse) -> tuple[Form, Document] | None:
        """Not any form with a password: one that changes it, or signs up, asks for other fields or posts elsewhere."""
        known = self._form
        if known is None or (known.has_password and not _PASSWORD_FIELD.search(response.body)):
            return None
        document = response.document()
        try:
            forms = forms_of(document)
        except PageError:
            return None
        for form in forms:
            if form.asked == known.asked and form.has_password == known.has_password:
                action = form.action or document.url
                places = [_place(url)[:2] for url in (document.url, known.action or self.url)]
                if self.is_at(action) or _place(action)[:2] in places:
                    return form, document
        return None

    def _is_box(self, form: Form, document: Document) -> bool:
        return form.action not in (None, document.url) and document.title != self._title


def _place(url: str) -> tuple[str, str, set[tuple[str, str]]]:
    parts = urlsplit(url)
    query = set(parse_qsl(parts.query, keep_blank_values=True))
    return host_of(url).removeprefix("www."), parts.path.partition(";")[0].rstrip("/"), query


def _redirect(response: HttpResponse) -> str | None:
    return None if response.location is None else normalize(response.location, response.exchange.url)


def _may_hold_form(status: int, content_type: str | None) -> bool:
    return "html" in (content_type or "html").lower()


def _forwarding(response: HttpResponse) -> str | None:
    """Where a page with no links, only a refresh or a line of script, sends the visitor."""
    if len(response.body) > _MAX_FORWARDING_PAGE or not _FORWARDS.search(response.body):
        return None
    document = response.document()
    found = _QUOTED_TARGET.search(document.text) if document.is_html and len(document.visible_text) < 100 else None
    target = found and normalize(found[1], document.url)
    return target if target and set(document.links) <= {target} else None
