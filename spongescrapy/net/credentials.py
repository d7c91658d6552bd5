"""Which of the job's secrets a URL may be sent."""

from typing import NamedTuple

from spongescrapy.job.schema import Http, Job
from spongescrapy.net.messages import Fields, Origin, split_url
from spongescrapy.net.proxies import basic, basic_from_url
from spongescrapy.web.urls import normalize


class HostCredentials(NamedTuple):
    """The secrets of one host."""

    http: Http
    """Only its `auth`, `headers`, `login` and `cookies_file` count."""
    headers: Fields


class Credentials:
    """The job's secrets belong to the hosts of `start_urls`, and those in a `hosts` entry to that host alone."""

    def __init__(self, job: Job) -> None:
        self.by_host: dict[str, HostCredentials] = {}
        """By host, for those that have any secret."""
        self._from_urls: dict[Origin, bytes] = {}
        self._typed_plain: set[str] = set()
        self._encrypted: set[str] = set()
        sources = {host: own.http for host, own in job.hosts.items()}
        passwords = {}
        for typed in job.start_urls:
            url = normalize(typed)
            if url is None or not url.startswith(("http:", "https:")):
                continue
            origin, _ = split_url(url)
            sources[origin.name] = job.http_for(origin.name)
            (self._encrypted if origin.tls else self._typed_plain).add(origin.name)
            if "@" in typed and (userinfo := _userinfo(typed)):
                passwords[origin.name] = self._from_urls[origin] = basic_from_url(userinfo)
        for host, http in sources.items():
            if host in passwords or has_secrets(http):
                self.by_host[host] = HostCredentials(http, _headers(http, passwords.get(host)))

    def for_origin(self, origin: Origin) -> HostCredentials | None:
        host_credentials = self.by_host.get(origin.name)
        if host_credentials is None or self.is_downgrade(origin):
            return None
        if origin in self._from_urls:
            return host_credentials._replace(
                headers=host_credentials.headers | {b"Authorization": [self._from_urls[origin]]}
            )
        return host_credentials

    def is_downgrade(self, origin: Origin) -> bool:
        """Plain http, to a host that is known by https and was never typed with http."""
        return not origin.tls and origin.name in self._encrypted and origin.name not in self._typed_plain

    def answered(self, origin: Origin) -> None:
        """A `hosts` entry names no scheme, so its host's first response over https settles it."""
        if origin.tls:
            self._encrypted.add(origin.name)


def has_secrets(http: Http) -> bool:
    return bool(http.auth or http.headers or http.login or http.cookies_file)


def _userinfo(url: str) -> str:
    from ada_url import URL

    parsed = URL(url)
    return f"{parsed.username}:{parsed.password}" if parsed.username or parsed.password else ""


def _headers(http: Http, from_url: bytes | None) -> Fields:
    authorization = basic(http.auth.user.encode(), http.auth.password.encode()) if http.auth else from_url
    headers = {b"Authorization": [authorization]} if authorization else {}
    return headers | {name.strip().title().encode(): [value.strip().encode()] for name, value in http.headers.items()}
