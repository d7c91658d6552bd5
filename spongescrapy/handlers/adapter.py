"""Runs another Scrapy download handler for http or https as a transport, so that the job's rules still apply."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote

from scrapy import Request, exceptions, signals
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from twisted.python.failure import Failure

from spongescrapy.errors import UsageError
from spongescrapy.handlers.http import ACCESS_HEADERS, HttpDownloadHandler
from spongescrapy.handlers.responses import head_of, headers_of, protocol_of
from spongescrapy.job.schema import Job
from spongescrapy.net import errors
from spongescrapy.net.credentials import has_secrets
from spongescrapy.net.head import compose_head
from spongescrapy.net.messages import REDIRECTS
from spongescrapy.net.restrictions import PUBLIC_ONLY, is_restricted
from spongescrapy.net.transport import Transfer
from spongescrapy.terminal import one_line
from spongescrapy.web.exchange import FetchError
from spongescrapy.web.urls import normalize

logger = logging.getLogger(__name__)

Download = Callable[[Request], Awaitable[Response]]

_ADDED_META = ("proxy", "download_timeout", "download_maxsize", "download_warnsize", "download_fail_on_dataloss")
_STOCK = "scrapy.core.downloader.handlers."


def prepare_for_handlers(crawler: Crawler, job: Job) -> None:
    """Puts the job's options into the settings that Scrapy's handlers read when they are made."""
    if is_restricted(PUBLIC_ONLY):
        raise UsageError(
            "This crawl may reach only public addresses, which another download handler for http or https cannot "
            "promise. Remove it from handlers. For HTTP/2 or SOCKS, set http.http2 or http.proxy."
        )
    everywhere = [job.http, *map(job.http_for, job.hosts)]
    options = {
        "DOWNLOAD_VERIFY_CERTIFICATES": any(http.verify_tls for http in everywhere),
        # A request that waited for a place in the handler's own pool would seem to meet a silent server.
        "CONCURRENT_REQUESTS": job.concurrency,
        "CONCURRENT_REQUESTS_PER_DOMAIN": job.concurrency,
    } | ({"HTTPX_HTTP2_ENABLED": True} if any(http.http2 for http in everywhere) else {})
    # Which handlers the job has is settled only once Scrapy has frozen its settings.
    settings, frozen = crawler.settings, crawler.settings.frozen
    settings.frozen = False
    settings.setdict(options, "cmdline")
    settings.frozen = frozen


@dataclass(slots=True)
class _Progress:
    """A download by one of Scrapy's own handlers, as its signals show it."""

    transfer: Transfer
    size: int = 0
    is_too_large: bool = False


class HandlerAdapter:
    """The transport for a scheme that the job gives to another download handler.

    The handler gets a copy of the request with the job's headers, cookies and proxy, and its response is read as one
    from our own connections is. What the handler cannot be made to obey gets a warning, once.
    """

    def __init__(self, crawler: Crawler, handler: type[Any], download: Download) -> None:
        self._crawler, self._name, self._download = crawler, handler.__name__, download
        self._ours = HttpDownloadHandler(crawler)
        self._stock = {each.__name__ for each in handler.__mro__ if each.__module__.startswith(_STOCK)}
        self._stock &= {"HTTP11DownloadHandler", "H2DownloadHandler", "AiohttpDownloadHandler", "HttpxDownloadHandler"}
        self._progress: dict[Request, _Progress] = {}
        self._warned: set[str] = set()
        crawler.signals.connect(self._on_headers, signals.headers_received)
        crawler.signals.connect(self._on_bytes, signals.bytes_received)

    async def download_request(self, request: Request) -> Response:
        """Downloads one of the crawl's own requests, whose `meta` the handler may read and add to."""
        carrier = _Carrier(partial(self._carry, request.meta))
        response = await self._ours.download_over(carrier, request)
        if (given := carrier.response) is not None:
            response.flags, response.certificate = given.flags, given.certificate
            if "playwright" in given.flags:
                request.meta["rendered"] = True
        return response

    async def send(self, transfer: Transfer) -> None:
        """Carries a request of a login or of a rendered page."""
        await self._carry({}, transfer)

    async def _carry(self, meta: dict[str, Any], transfer: Transfer) -> Response:
        is_stock = bool(self._stock) and not meta.get("playwright")
        for warning in self._shortcomings(transfer, is_stock=is_stock, is_browser=bool(meta.get("playwright"))):
            self._warn(warning)
        request = _request_for(transfer, meta, is_stock=is_stock)
        progress = self._progress[request] = _Progress(transfer)
        if not is_stock:
            transfer.watch.allow_silence()
        try:
            response = await self._download_in_time(request, transfer)
        except exceptions.StopDownload:
            raise errors.stopped() from None
        except exceptions.NotSupported as error:
            cure = " Run it by scrapy crawl, with -s TWISTED_REACTOR_ENABLED=True." if "reactor" in str(error) else ""
            raise UsageError(f"The download handler {self._name} does not start ({error}).{cure}") from None
        except Exception as error:
            if (failure := _failure(error, transfer)) is None:
                raise
            raise failure from error
        finally:
            del self._progress[request]
            inner = request.meta.pop("exchange", None)
            meta.update({key: value for key, value in request.meta.items() if key not in _ADDED_META})
        if progress.is_too_large and response.status < 300:
            raise errors.too_large(transfer.request.http.max_bytes)
        if inner is not None and "playwright" not in response.flags:  # It has called our own handler, which decodes.
            response = response.replace(body=inner.payload)
        self._read(response, request, transfer, is_cut=progress.is_too_large)
        return response

    async def _download_in_time(self, request: Request, transfer: Transfer) -> Response:
        expiries: list[FetchError] = []

        def expire(failure: FetchError) -> None:
            expiries.append(failure)
            limit.reschedule(0)

        try:
            async with asyncio.timeout(None) as limit:
                transfer.watch.on_expiry = expire
                return await self._download(request)
        except Exception:
            if expiries:
                raise expiries[0] from None
            raise
        finally:
            transfer.watch.on_expiry = None

    def _read(self, response: Response, request: Request, transfer: Transfer, *, is_cut: bool) -> None:
        """Gives the handler's response to the transfer's reader."""
        reader = transfer.reader
        transfer.protocol = protocol_of(response)
        transfer.ip = str(response.ip_address) if response.ip_address and transfer.route.proxy is None else None
        if redirect := _followed_redirect(response, request):
            self._warn("follows redirects itself. They are reported as redirects, so each target is fetched twice")
            reader.feed(compose_head(redirect[0], [(b"Location", redirect[1].encode()), (b"Content-Length", b"0")]))
        elif is_cut or "download_stopped" in response.flags or "dataloss" in response.flags:
            pairs = ((name, value) for name, values in dict.items(response.headers) for value in values)
            if not reader.feed(compose_head(response.status, pairs)) and not reader.skipping:
                raise errors.cut_short("the body ends early") if "dataloss" in response.flags else errors.stopped()
        elif not (reader.feed(head_of(response, request.method)) or reader.skipping or reader.feed(response.body)):
            reader.finish(clean=True)

    def _on_headers(self, request: Request, headers: Headers, body_length: object) -> None:
        if (progress := self._progress.get(request)) is None:
            return
        transfer = progress.transfer
        transfer.reader.began = True
        transfer.watch.hear()
        # The signal does not tell the status. So a body is left unread only if no status would have it read.
        wants_body, types = transfer.request.wants_body, headers.getlist(b"Content-Type")
        content_type = types[-1].decode("latin-1") if types else None
        if wants_body is not None and not any(wants_body(status, content_type) for status in (200, 302, 404, 503)):
            raise exceptions.StopDownload(fail=False)

    def _on_bytes(self, request: Request, data: bytes) -> None:
        if (progress := self._progress.get(request)) is None:
            return
        progress.transfer.watch.hear()
        progress.size += len(data)
        if progress.size > progress.transfer.request.http.max_bytes:
            progress.is_too_large = True
            raise exceptions.StopDownload(fail=False)

    def _shortcomings(self, transfer: Transfer, *, is_stock: bool, is_browser: bool) -> Iterator[str]:
        route, http, settings = transfer.route, transfer.request.http, self._crawler.settings
        if is_browser:
            yield (
                "loads pages in a browser that has a network of its own. For what a page loads there, politeness, "
                "robots.txt, exclude, http.timeout and http.max_bytes do not hold, and a WARC gets only the rendered "
                "HTML. http.render has none of these limits"
            )
            if has_secrets(http):
                yield "gives the job's secret headers to its browser, whose redirects and frames may lead elsewhere"
            if b"Cookie" in transfer.request.headers:
                yield "has a browser that keeps cookies of its own, and sends none of the crawl's"
            if route.proxy is not None or (route.origin.tls and (route.ca_file or not route.verify_tls)):
                yield "has a browser that ignores the proxy, http.ca_file and http.verify_tls. Use PLAYWRIGHT_CONTEXTS"
        elif not is_stock:
            yield (
                "is not one of Scrapy's own. http.timeout does not hold for it, though http.max_time does. The proxy "
                'and the TLS options hold only if it reads meta["proxy"] and DOWNLOAD_VERIFY_CERTIFICATES'
            )
        elif "HttpxDownloadHandler" not in self._stock:
            if route.proxy is not None and route.proxy.socks:
                yield "cannot use a SOCKS proxy"
            if route.http2 and "H2DownloadHandler" not in self._stock:
                yield "does not speak HTTP/2, so http.http2 has no effect"
        if route.origin.tls and not is_browser:
            if route.verify_tls and route.ca_file:
                yield "does not read http.ca_file. Name that file in the environment variable SSL_CERT_FILE"
            if route.verify_tls != settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"):
                yield "checks the certificates of all hosts or of none, so one host's http.verify_tls has no effect"

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            logger.warning("The download handler %s %s.", self._name, warning)


class _Carrier:
    """A transport for one request, which keeps the handler's own response."""

    def __init__(self, carry: Callable[[Transfer], Awaitable[Response]]) -> None:
        self._carry = carry
        self.response: Response | None = None

    async def send(self, transfer: Transfer) -> None:
        self.response = await self._carry(transfer)


def _request_for(transfer: Transfer, meta: dict[str, Any], *, is_stock: bool) -> Request:
    outgoing, proxy = transfer.request, transfer.route.proxy
    dropped = (ACCESS_HEADERS, "exchange", "proxy", "redirect_reasons", "redirect_urls")
    meta = {key: value for key, value in meta.items() if key not in dropped} | {
        "verbatim_url": True,
        "download_timeout": outgoing.http.max_time + 1,  # Our timer is the one that tells the reason.
        # Scrapy's own handlers would refuse a long body that is not wanted at all.
        "download_maxsize": 0 if is_stock else outgoing.http.max_bytes,
        "download_warnsize": 0,
        "download_fail_on_dataloss": not is_stock,
    }
    headers = {name: values for name, values in outgoing.headers.items() if name != b"Proxy-Authorization"}
    if proxy is not None:
        meta["proxy"] = proxy.url
        user, password = proxy.user_and_password()
        if is_stock and proxy.authorization:
            headers[b"Proxy-Authorization"] = [proxy.authorization]
        elif user is not None:  # A handler that knows no proxies would pass the header on to the site.
            meta["proxy"] = proxy.url.replace("//", f"//{quote(user, '')}:{quote(password or '', '')}@", 1)
    url = outgoing.url if meta.get("playwright") else outgoing.url.partition("#")[0]
    request = Request(url, method=outgoing.method, body=outgoing.body, meta=meta, dont_filter=True)
    request.headers = headers_of({name: list(values) for name, values in headers.items()})
    return request


def _followed_redirect(response: Response, request: Request) -> tuple[int, str] | None:
    """The status and target of a redirect that the handler took, past the job's scope and robots.txt."""
    if reasons := request.meta.pop("redirect_reasons", None):
        urls = [*request.meta.pop("redirect_urls", [request.url]), response.url]
        if normalize(response.url) != normalize(request.url):
            return reasons[0] if reasons[0] in REDIRECTS else 302, urls[1]
    # A script that changes the address in a browser has not left the page.
    elif "playwright" not in response.flags and normalize(response.url) != normalize(request.url):
        return 302, response.url
    return None


def _failure(error: Exception, transfer: Transfer) -> FetchError | None:
    """What a handler's exception means. None for one that is not about the network."""
    route, causes = transfer.route, list(_causes(error))
    if isinstance(error, FetchError):
        return None
    if any(map(errors.is_out_of_files, causes)):
        return errors.open_files()
    reason = one_line(str(error))[:300]
    where = route.origin if route.proxy is None else route.proxy.origin
    if secured := next((cause for cause in reversed(causes) if isinstance(cause, ssl.SSLError)), None):
        if isinstance(error, exceptions.DownloadConnectionRefusedError):
            return errors.tls(route.origin, secured)
    elif any(type(cause).__module__.startswith(("OpenSSL", "service_identity")) for cause in causes):
        return errors.tls(route.origin, ssl.SSLCertVerificationError(0, reason) if "erif" in reason else ssl.SSLError())
    if isinstance(error, exceptions.CannotResolveHostError):
        failure = errors.dns(where.host, OSError(socket.EAI_NONAME, reason))
    elif isinstance(error, exceptions.DownloadConnectionRefusedError):
        failure = errors.no_route(where, reason)
    elif isinstance(error, exceptions.DownloadTimeoutError):
        return errors.silent(transfer.request.http.timeout)
    elif isinstance(error, exceptions.ResponseDataLossError):
        return errors.cut_short("the body ends early")
    elif isinstance(error, exceptions.DownloadFailedError):
        return errors.bad_response(reason)
    else:
        return None
    return failure if route.proxy is None else errors.unusable_proxy(failure)


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error and those that led to it, also where Twisted keeps them in a list."""
    found = [error]
    for each in found:
        yield each
        reasons = [reason.value for reason in getattr(each, "reasons", ()) if isinstance(reason, Failure)]
        found += [cause for cause in (each.__cause__, each.__context__, *reasons) if cause and cause not in found]
