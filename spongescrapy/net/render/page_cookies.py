"""The cookies that a page's scripts read and write. The crawl's jar stays the one that requests carry."""

import time
from contextlib import suppress

from playwright.async_api import BrowserContext, Error

from spongescrapy.job.schema import Http
from spongescrapy.net.access import Access
from spongescrapy.net.cookies import parse_set_cookie
from spongescrapy.net.messages import split_url


class PageCookies:
    def __init__(self, context: BrowserContext, access: Access, url: str, http: Http) -> None:
        self._context, self._access, self._url, self._http = context, access, url, http
        self._known: set[tuple[str, str]] = set()

    async def show(self) -> None:
        """Lets scripts read what the jar holds for the page, but for the HttpOnly ones."""
        for cookie in self._access.cookies_for(*split_url(self._url), self._http):
            if not cookie.http_only and (cookie.name, cookie.value) not in self._known:
                self._known.add((cookie.name, cookie.value))
                domain = cookie.domain if cookie.host_only else f".{cookie.domain}"
                with suppress(Error):  # One that Chromium finds malformed is still sent.
                    await self._context.add_cookies(
                        [
                            {
                                "name": cookie.name,
                                "value": cookie.value,
                                "domain": domain,
                                "path": cookie.path,
                                "secure": cookie.secure,
                            }
                        ]
                    )

    async def collect(self) -> None:
        """Puts into the jar what scripts have set."""
        if not self._http.cookies:
            return
        for found in await self._context.cookies(self._url):
            if (found["name"], found["value"]) not in self._known:
                self._known.add((found["name"], found["value"]))
                header = f"{found['name']}={found['value']}; Path={found['path']}"
                header += f"; Domain={found['domain']}" if found["domain"].startswith(".") else ""
                header += "; Secure" if found["secure"] else ""
                if cookie := parse_set_cookie(header.encode(errors="replace"), *split_url(self._url), time.time()):
                    self._access.keep(cookie._replace(expires=found["expires"] if found["expires"] > 0 else None))
