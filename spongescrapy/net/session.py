"""The client together with the job's access rules."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from spongescrapy.frontier.contract import Frontier
from spongescrapy.job.schema import Job
from spongescrapy.net.access import Access
from spongescrapy.net.budget import MemoryBudget
from spongescrapy.net.client import HttpClient
from spongescrapy.net.messages import Fields, HttpRequest, HttpResponse
from spongescrapy.net.transport import Transport


class CrawlContext(Protocol):
    """What the network needs of the spider."""

    @property
    def job(self) -> Job: ...

    @property
    def frontier(self) -> Frontier | None: ...

    async def pace(self, url: str) -> None:
        """Waits for the host's delay."""

    def allows(self, url: str) -> bool:
        """Whether `exclude` and the known robots.txt rules permit the URL."""


class Session:
    """Sends requests with the job's credentials and cookies."""

    def __init__(
        self,
        crawl: CrawlContext,
        environment: Mapping[str, str] = os.environ,
        local_address: tuple[str, int] | None = None,
    ) -> None:
        self.crawl = crawl
        self.client = HttpClient(crawl.job.folder, environment, local_address)
        self.budget = MemoryBudget()
        self.transports: dict[str, Transport] = {}
        """By scheme, where the job has a download handler of its own."""
        self.access = Access(crawl.job, lambda: crawl.frontier)

    async def fetch(self, request: HttpRequest, *, anonymous: bool = False) -> HttpResponse:
        """For a request that does not pass through Scrapy's middlewares. An anonymous one leaves the jar alone."""
        transport = self.transports.get(request.url.partition(":")[0])
        if anonymous:
            headers = overlay(self.access.anonymous_headers(request.http), request.headers)
            return await self.client.fetch(replace(request, headers=headers), transport)
        headers = overlay(self.access.headers_for(request.url, request.http), request.headers)
        response = await self.client.fetch(replace(request, headers=headers), transport)
        self.access.learn(response.exchange, response.headers.get(b"Set-Cookie", ()), request.http)
        return response

    def close(self) -> None:
        self.access.shared.close()
        self.client.close()


def overlay(usual: Fields, own: Fields) -> Fields:
    """A request's own headers win, and its own cookies join the jar's."""
    if not own:
        return usual
    headers = usual | own
    if b"Cookie" in usual and b"Cookie" in own:
        headers[b"Cookie"] = [b"; ".join(own[b"Cookie"] + usual[b"Cookie"])]
    return headers
