"""scrapy-redis's scheduler, queue and dupefilter, over a frontier that loses no URL and pickles nothing."""

import json
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, cast

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings
from scrapy_redis.connection import SETTINGS_PARAMS_MAP
from scrapy_redis.dupefilter import RFPDupeFilter
from scrapy_redis.queue import Base
from scrapy_redis.scheduler import Scheduler

from spongescrapy.engine.scheduler import FrontierScheduler
from spongescrapy.errors import StoreError
from spongescrapy.frontier.model import REFUSALS, Verdict
from spongescrapy.frontier.redis import RedisFrontier
from spongescrapy.frontier.redis.start_urls import StartUrlFeed
from spongescrapy.web.identity import UrlKeys
from spongescrapy.web.urls import normalize

if TYPE_CHECKING:
    from spongescrapy.spiders.sponge import SpongeSpider

_ADDRESS_PARAMS = {"url", "host", "port", "unix_socket_path", "sentinels"}


def backend_options(settings: BaseSettings, url: str | None = None) -> dict[str, Any] | None:
    """The frontier's options by scrapy-redis's settings, or None if they name no server. `url` wins over them."""
    params = settings.getdict("REDIS_PARAMS")
    params |= {name: settings[setting] for setting, name in SETTINGS_PARAMS_MAP.items() if settings.get(setting)}
    if url is None and not _ADDRESS_PARAMS & params.keys():
        return None
    if isinstance(client := params.get("redis_cls"), type):
        params["redis_cls"] = f"{client.__module__}.{client.__qualname__}"  # The crawl directory stores JSON.
    own_url = params.pop("url", None)
    options = {"url": url or own_url, "params": params, "start_urls_key": settings["REDIS_START_URLS_KEY"]}
    return {name: value for name, value in options.items() if value}


class FrontierQueue(Base):  # type: ignore[misc]
    """All workers' queue. A request that is popped stays in it, on lease, until its outcome is committed."""

    spider: "SpongeSpider"

    def __len__(self) -> int:
        return self.spider.frontier.status().queued

    def push(self, request: Request) -> bool:
        return self.spider.feed(request.url, force=request.dont_filter)

    def pop(self, timeout: float = 0) -> Request | None:
        return self.spider.next_request()

    def clear(self) -> None:
        keys = (visit.task.key for visit in self.spider.frontier.visits([Verdict.QUEUED]))
        while some := list(islice(keys, 500)):
            self.spider.frontier.drop(some)


class FrontierDupeFilter(RFPDupeFilter):  # type: ignore[misc]
    """Asks the run's seen set, by the job's own notion of which URLs are one page."""

    def __init__(self, spider: "SpongeSpider") -> None:
        super().__init__(None, spider.job.name)
        self._spider, self._keys = spider, UrlKeys(spider.job.identity)

    @classmethod
    def from_spider(cls, spider: "SpongeSpider") -> Self:
        return cls(spider)

    def request_fingerprint(self, request: Request) -> str:
        url = normalize(request.url)
        return self._keys.key(url) if url else request.url

    def request_seen(self, request: Request) -> bool:
        try:
            visits = self._spider.frontier.lookup([self.request_fingerprint(request)])
        except StoreError:
            return False  # The commit that queues it checks again.
        return any(visit.verdict not in REFUSALS for visit in visits.values())

    def clear(self) -> None:
        """The seen set is the run's record, and goes only when the next run opens."""


class RedisScheduler(FrontierScheduler, Scheduler):  # type: ignore[misc]
    def __init__(self, crawler: Crawler) -> None:
        FrontierScheduler.__init__(self, crawler)
        Scheduler.__init__(self, server=None, persist=True, dupefilter=FrontierDupeFilter.from_spider(self.spider))
        self.queue = FrontierQueue(None, self.spider, self.queue_key, serializer=json)
        self._feed: StartUrlFeed | None = None

    def open(self, spider: Spider) -> None:
        if self.spider.invocation.worker_number == 0:
            frontier = cast(RedisFrontier, self.spider.frontier)
            self._feed = StartUrlFeed(frontier, UrlKeys(self.spider.job.identity), self._own_token)
            self._feed.start()

    def close(self, reason: str) -> None:
        if self._feed is not None:
            self._feed.close()

    def enqueue_request(self, request: Request) -> bool:
        if "fetch" in request.meta:
            return super().enqueue_request(request)
        if not request.dont_filter and self.df.request_seen(request):
            self.df.log(request, self.spider)
            return False
        return self.queue.push(request)

    def next_request(self) -> Request | None:
        return super().next_request() if self.has_pending_requests() else self.queue.pop()

    def _own_token(self) -> str | None:
        worker = self.spider.worker
        return worker.token if worker else None
