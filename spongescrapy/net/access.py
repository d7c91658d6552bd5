"""What each request says of who is asking: the user agent, the job's secrets, and cookies."""

import logging
import re
import time
from collections.abc import Callable, Sequence

from spongescrapy.frontier.contract import Frontier
from spongescrapy.job.needs import Need, writers_needing
from spongescrapy.job.schema import Http, Job
from spongescrapy.net.cookie_sharing import SharedJar
from spongescrapy.net.cookies import Cookie, CookieJar, domains_of, parse_set_cookie
from spongescrapy.net.credentials import Credentials, has_secrets
from spongescrapy.net.messages import Fields, Origin, split_url, user_agent
from spongescrapy.web.exchange import Exchange

logger = logging.getLogger(__name__)

_ACCEPT = b"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_MAX_SET_COOKIES = 300
_COOKIE_VALUE = re.compile(rb"(\r\nSet-Cookie2?[ \t]*:[ \t]*(?:[^=;\r]*=)?)[^;\r]*", re.IGNORECASE)


class Access:
    """Applies the user agent, credentials and cookies to requests, and takes cookies from responses."""

    def __init__(self, job: Job, frontier: Callable[[], Frontier | None]) -> None:
        self.credentials = Credentials(job)
        by_host = self.credentials.by_host
        self._private_domains = {domain for host in by_host for domain in domains_of(host.strip("[]"))}
        self.jar = CookieJar(self._private_domains)
        imported = self._import_cookies(job)
        secrets = [
            (
                host,
                sorted(host_credentials.headers.items()),
                sorted(host_credentials.http.login.fields.items()) if host_credentials.http.login else None,
            )
            for host, host_credentials in sorted(by_host.items())
        ]
        secret = repr((secrets, sorted(cookie.pair for cookie in imported))).encode() if by_host else b""
        self.shared = SharedJar(self.jar, frontier, secret)
        self.archives = bool(writers_needing(job, Need.EXCHANGES))
        # Every tool that replays an archive reads gzip, and many read nothing else.
        self._encodings = b"gzip" if self.archives else b"gzip, deflate, br, zstd"
        self._plain: dict[str | None, Fields] = {}
        self._may_hint = bool(by_host)
        self._may_warn_of_cookie = True
        if has_secrets(job.http) and not job.start_urls:
            logger.warning(
                "The secrets under http go only to the hosts of start_urls, and this job has none. "
                'Put them under "hosts" instead.'
            )

    def anonymous_headers(self, http: Http) -> Fields:
        headers = self._plain.get(http.user_agent)
        if headers is None:
            headers = self._plain[http.user_agent] = {
                b"User-Agent": [user_agent(http).strip().encode()],
                b"Accept": [_ACCEPT],
                b"Accept-Encoding": [self._encodings],
            }
        return headers

    def headers_for(self, url: str, http: Http, own_cookies: Sequence[bytes] = ()) -> Fields:
        """The caller must not change them. `own_cookies` are the request's, in the form of `Set-Cookie`."""
        headers = self.anonymous_headers(http)
        origin, target = split_url(url)
        if host_credentials := self.credentials.for_origin(origin):
            headers = headers | host_credentials.headers
        cookies = self.cookies_for(origin, target, http)
        if own_cookies:
            own = self._adopt(own_cookies, origin, target, http)
            cookies = own + [cookie for cookie in cookies if all(cookie.name != each.name for each in own)]
        if cookies:
            pairs = [*headers.get(b"Cookie", ()), *(cookie.pair.encode("latin-1") for cookie in cookies)]
            headers = headers | {b"Cookie": [b"; ".join(pairs)]}
        return headers

    def cookies_for(self, origin: Origin, target: str, http: Http) -> list[Cookie]:
        if http.cookies or http.login:
            self.shared.refresh(origin.host)
        if not self.jar.domains:
            return []
        host_credentials = self.credentials.for_origin(origin)
        cookies = self.jar.matching(
            origin, target, imported=bool(host_credentials and host_credentials.http.cookies_file)
        )
        return cookies if http.cookies or http.login else [cookie for cookie in cookies if cookie.imported]

    def learn(self, exchange: Exchange, set_cookies: Sequence[bytes], http: Http) -> None:
        """Takes in a response's cookies, and blanks their values in the exchange where they may be a session."""
        if not (self.credentials.by_host or set_cookies):
            return
        origin, target = split_url(exchange.url)
        granted = origin.name in self.credentials.by_host
        if granted:
            self.credentials.answered(origin)
        if exchange.status == 401 and self._may_hint and not self.credentials.for_origin(origin):
            self._hint(origin)
        if not set_cookies:
            return
        if granted or not self._private_domains.isdisjoint(domains_of(origin.host)[:-1]):
            exchange.response_head = _COOKIE_VALUE.sub(rb"\1redacted", exchange.response_head)
        if http.cookies or http.login:
            for header in set_cookies[:_MAX_SET_COOKIES]:
                if cookie := parse_set_cookie(header, origin, target, time.time()):
                    if granted and origin.tls and self.credentials.is_downgrade(origin._replace(tls=False)):
                        cookie = cookie._replace(secure=True)
                    self.keep(cookie)

    def keep(self, cookie: Cookie) -> None:
        if self.jar.put(cookie):
            self.shared.changed(cookie.domain)

    def _adopt(self, lines: Sequence[bytes], origin: Origin, target: str, http: Http) -> list[Cookie]:
        """Those of a request's own cookies that fit its URL. As in Scrapy, the jar keeps them for later requests."""
        own = CookieJar()
        for line in lines:
            if cookie := parse_set_cookie(line, origin, target, time.time()):
                own.put(cookie)
                if http.cookies:
                    self.keep(cookie)
            elif self._may_warn_of_cookie:
                self._may_warn_of_cookie = False
                logger.warning("A cookie in request.cookies is not sent: it is malformed, or not for %s.", origin.name)
        return own.matching(origin, target, imported=False)

    def _hint(self, origin: Origin) -> None:
        self._may_hint = False
        logger.info(
            "%s://%s asks for a password. The job's secrets go only to the hosts typed in start_urls or named under "
            '"hosts", and never from https down to http.',
            "https" if origin.tls else "http",
            origin.authority,
        )

    def _import_cookies(self, job: Job) -> list[Cookie]:
        domains_by_file: dict[str, set[str]] = {}
        for host, host_credentials in self.credentials.by_host.items():
            if host_credentials.http.cookies_file:
                domains_by_file.setdefault(host_credentials.http.cookies_file, set()).update(
                    domains_of(host.strip("[]"))
                )
        imported = []
        for name, domains in domains_by_file.items():
            from spongescrapy.net.cookie_file import read_cookie_file

            ours = [cookie for cookie in read_cookie_file(job.folder / name) if cookie.domain in domains]
            live = [cookie for cookie in ours if cookie.is_live(time.time())]
            if not live:
                reason = "only expired cookies" if ours else "no cookie"
                logger.warning("%s holds %s for this job's hosts. Sign in, and export it again.", name, reason)
            imported += live
        for cookie in imported:
            self.jar.put(cookie)
        return imported
